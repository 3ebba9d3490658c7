"""The real course, in a browser, under the server's content security policy."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from blocklab.catalog import BUNDLED, load_labs
from blocklab.sandbox.base import ONE_THREAD
from blocklab.text import LANGUAGES

CHAPTER = "chapters/05-residual-stream/"
# The page's text outside code, where a dollar sign is a formula that was not recognised.
PROSE = """() => {
    const article = document.querySelector("article").cloneNode(true);
    article.querySelectorAll("pre, code, script, style, .katex, [class*=clipboard]").forEach(node => node.remove());
    return article.textContent;
}"""


def is_fault(line):
    return line.type == "error" and "/static/" not in line.location["url"]  # those are the server's


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_page_is_whole_on_a_phone_and_calls_no_other_host(reader, built_course, origin, language):
    faults, requests = [], []
    reader.on("request", lambda request: requests.append(request.url))
    reader.on("pageerror", lambda error: faults.append(error.message))
    reader.on("response", lambda reply: reply.status < 400 or "/static/" in reply.url or faults.append(reply))
    # A request that the policy refuses is never made, and shows only in the console.
    reader.on("console", lambda line: is_fault(line) and faults.append(line.text))
    reader.set_viewport_size({"width": 360, "height": 740})
    for file in (built_course / language).rglob("*.html"):
        requests.clear()
        reader.goto(f"/{file.relative_to(built_course)}")
        assert not faults, file
        assert all(url.startswith(f"{origin}/") for url in requests), file
        assert {f"{origin}/static/desk.js", f"{origin}/static/desk.css"} <= set(requests), file
        assert reader.locator("header nav#account-links").count() == 1, file
        assert reader.evaluate("document.documentElement.scrollWidth") <= 360, file
        assert reader.locator(".katex-error, .arithmatex:not(:has(.katex))").count() == 0, file
        ids = reader.evaluate("[...document.querySelectorAll('article [id]')].map(element => element.id)")
        assert len(ids) == len(set(ids)), file
        assert file.stat().st_size < (150_000 if "chapters" in file.parts else 250_000), file
        assert "$" not in reader.evaluate(PROSE), file


def test_the_language_switch_keeps_the_page_and_the_anchor(reader, origin):
    reader.goto(f"/en/{CHAPTER}")
    reader.get_by_role("link", name="State against update").click()
    reader.get_by_role("link", name="中文").click()
    expect(reader).to_have_url(f"{origin}/zh/{CHAPTER}#rms")
    expect(reader.get_by_role("heading", name="状态与更新量")).to_be_in_viewport()
    reader.get_by_role("link", name="English").click()
    expect(reader).to_have_url(f"{origin}/en/{CHAPTER}#rms")


def test_anchors_match_across_languages_and_include_those_that_feedback_links_to(built_course):
    for lab in load_labs().values():
        (chapter,) = built_course.glob(f"en/chapters/{lab.manifest.chapter:02}-*")
        english, chinese = (
            re.findall(
                r'<h[23] id="(.+?)"', (built_course / f"{language}/chapters/{chapter.name}/index.html").read_text()
            )
            for language in LANGUAGES
        )
        assert english == chinese
        assert {mistake.section for mistake in lab.mistakes.values()} <= {None, *english}


def test_the_palette_follows_the_system_until_it_is_chosen(reader):
    reader.emulate_media(color_scheme="dark")
    reader.goto("/en/")
    expect(reader.locator("body")).to_have_attribute("data-md-color-scheme", "slate")
    reader.get_by_title("Switch to light mode").click()
    reader.wait_for_function("() => JSON.parse(localStorage['/.__palette']).color.scheme === 'default'")
    reader.goto(f"/zh/{CHAPTER}")
    expect(reader.locator("body")).to_have_attribute("data-md-color-scheme", "default")


@pytest.mark.parametrize(
    ("language", "sections"),
    [
        # 植树 occurs only in mid-sentence, so it is found only if the text was split into words.
        ("zh", {"植树": "stack", "流水线": "switches", "雅可比矩阵": "gradient-path", "ablation": "switches"}),
        ("en", {"broadcasting": "misconceptions", "Jacobian": "gradient-path", "ablat": "switches"}),
    ],
)
def test_search_finds_the_section(reader, language, sections):
    reader.goto(f"/{language}/")
    box = reader.locator(".md-search__input")
    for query, section in sections.items():
        box.fill(query)
        box.press("End")
        found = reader.locator(f'.md-search-result a[href*="/{language}/{CHAPTER}"][href$="#{section}"]')
        expect(found).to_be_attached(timeout=15_000)


def test_a_course_term_is_searched_as_one_word(reader):
    reader.goto("/zh/")
    reader.locator(".md-search__input").fill("均方根")
    reader.keyboard.press("End")
    marks = reader.locator(".md-search-result mark")
    expect(marks.first).to_be_attached(timeout=15_000)
    assert set(marks.all_text_contents()) == {"均方根"}


@pytest.mark.parametrize("path", [CHAPTER, "labs/residual-stream/", "notebooks/05-residual-stream/"])
def test_formulas_are_set_in_the_bundled_fonts(reader, path):
    reader.goto(f"/zh/{path}")
    expect(reader.locator(".katex").first).to_be_visible()
    assert "$" not in reader.locator("article").inner_text()
    reader.wait_for_function("() => [...document.fonts].some(f => f.family == 'KaTeX_Math' && f.status == 'loaded')")


@pytest.mark.parametrize(("language", "first"), [("en", "Attention 1"), ("zh", "注意力 1")])
def test_the_figure_does_by_keyboard_what_the_chapter_says(reader, language, first):
    reader.goto(f"/{language}/{CHAPTER}")
    figure = reader.locator("#stream-figure")
    moved, mixed = figure.locator("[name=moved]"), figure.locator("[name=mixed]")
    states = figure.locator(".step > .size")

    def press(*keys):
        for key in keys:
            reader.keyboard.press(key)

    assert moved.inner_text() == "0%"
    assert float(mixed.inner_text()) > 0
    figure.get_by_role("checkbox", name=first, exact=True).focus()
    press("Space", "Tab", "Tab", "Space", "Tab", "Tab", "Space")  # the three attentions
    assert moved.inner_text() != "0%"
    assert mixed.inner_text() == "0.00"
    press("Tab", "Space", "Shift+Tab", "Shift+Tab", "Space", "Shift+Tab", "Shift+Tab", "Space")  # the three MLPs
    assert states.all_inner_texts() == [states.first.inner_text()] * 7
    press("Shift+Tab", "Shift+Tab", "Enter")  # reset
    assert moved.inner_text() == "0%"
    press("Shift+Tab", "Space", "Tab", "Tab", "Space")  # replace, with one branch off
    assert states.last.inner_text() == "0.00"


def test_the_downloaded_notebook_runs_by_itself_and_prints_what_the_chapter_shows(reader, tmp_path):
    reader.goto(f"/zh/{CHAPTER}")
    shown = [text.strip() for text in reader.locator(".cell-output code").all_inner_texts()]
    with reader.expect_download() as download:
        reader.get_by_role("link", name="下载 .ipynb").click()
    file = tmp_path / download.value.suggested_filename
    download.value.save_as(file)
    subprocess.run(
        [Path(sys.executable).with_name("jupyter-execute"), "--inplace", file],
        cwd=tmp_path,
        check=True,
        env=os.environ | ONE_THREAD,
    )
    cells = json.loads(file.read_text("utf-8"))["cells"]
    prose = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown"]
    assert {"试一试" in text for text in prose} == {True}
    printed = ["".join("".join(out["text"]) for out in cell["outputs"]) for cell in cells if cell.get("outputs")]
    assert [text.strip() for text in printed] == shown


def test_the_notebook_page_has_working_contents_and_each_cell_once(reader):
    reader.goto(f"/zh/{CHAPTER}")
    reader.get_by_role("link", name="阅读配套笔记本").click()
    reader.get_by_role("link", name="梯度的通路").click()
    expect(reader.get_by_role("heading", name="梯度的通路")).to_be_in_viewport()
    assert reader.locator("article").inner_text().count("def make_mlp") == 1
    assert reader.request.get(reader.locator("a[download]").evaluate("link => link.href")).json()["nbformat"] == 4


OPERATED = [
    f"{language}/chapters/{chapter.stem}/"
    for language in LANGUAGES
    for chapter in sorted((BUNDLED / "docs" / language / "chapters").glob("*.md"))
    if any(f"figure: {figure.stem} " in chapter.read_text("utf-8") for figure in BUNDLED.glob("docs/figures/*.html"))
]


def test_each_starred_chapter_has_a_figure_to_operate():
    assert {1, 2, 3, 5, 6, 9} <= {int(path.split("/")[2][:2]) for path in OPERATED}


@pytest.mark.parametrize("path", OPERATED)
def test_every_control_of_a_figure_works_by_keyboard_on_a_phone(reader, path):
    faults = []
    reader.on("pageerror", lambda error: faults.append(error.message))
    reader.set_viewport_size({"width": 360, "height": 740})
    reader.goto(f"/{path}")
    figure = reader.locator(".course-figure:has(input, select, button)")
    controls = figure.locator("input, select, button").element_handles()
    assert len(controls) > 1

    def changes_it(control):
        if not control.is_visible() or not control.is_enabled():
            return False
        kind = control.evaluate("control => control.type")
        for key in (
            ["Space"] if kind in ("button", "submit", "reset", "checkbox", "radio") else ["ArrowUp", "ArrowDown"]
        ):
            before = figure.inner_html()
            control.press(key)
            if figure.inner_html() != before:
                return True
        return False

    # A reset, a step back or a chosen radio button has nothing to do until another control has been used.
    idle = [control for control in controls if not changes_it(control)]
    for control in idle:
        others = (other for other in controls if other is not control)
        assert changes_it(control) or any(changes_it(other) and changes_it(control) for other in others), (
            control.evaluate("control => control.outerHTML")
        )
    assert not faults
    assert not re.search(r"NaN|undefined", figure.inner_text())
    assert reader.evaluate("document.documentElement.scrollWidth") <= 360


def test_hints_open_one_at_a_time(reader):
    reader.goto("/zh/labs/attention/")
    hints = reader.locator("#hints ~ details:visible > summary")
    for shown in (1, 2):
        assert hints.count() == shown
        hints.last.press("Enter")
    assert hints.count() == 3
