"""The builder and its cache, on a course of one small chapter."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from bs4 import BeautifulSoup

from blocklab.catalog import load_labs
from blocklab.course import read_course
from blocklab_server.site import SiteError, cache, ensure_site, release
from blocklab_server.site.inputs import gather

CHAPTER = """# Sums

<!-- figure: sign -->

??? question "Folded"

    <!-- cell: answer -->

<!-- cell: picture -->
"""
CELLS = """# %% tags=["answer"]
print(6 * 7, "```", "<b>")

# %% tags=["picture"]
from IPython.display import SVG

SVG('<svg xmlns="http://www.w3.org/2000/svg"/>')
"""
COURSE = {
    **{f"docs/{language}/index.md": "# Home\n\n<!-- contents -->\n" for language in ("en", "zh")},
    **{f"docs/{language}/chapters/10-sums.md": CHAPTER for language in ("en", "zh")},
    **{f"docs/{language}/chapters/9-ones.md": "# Ones\n" for language in ("en", "zh")},
    "docs/cells/10-sums.py": CELLS,
    "docs/figures/sign.svg": '<svg><text lang="en">plus</text><text lang="zh">加</text></svg>',
    "docs/manual/notes.md": "For developers.",
    "labs/add/lab.toml": 'language = "python"\nchapter = 10\ntitle = {en = "Add", zh = "加法"}\nfunctions = ["add"]',
    "labs/add/checks.py": "@check()\ndef adds(): ...\n",
    "labs/add/mistakes.toml": "",
    "labs/add/solution.py": "",
    "labs/add/task.en.md": "# Another title\n\nAdd them.\n",
    "labs/add/task.zh.md": "# 另一个标题\n\n把它们加起来。\n",
}


def write_course(folder):
    for name, text in COURSE.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


def append(path, text):
    path.write_text(path.read_text("utf-8") + text, "utf-8")


def inputs(course):
    return gather(read_course(course), load_labs(course).values())


def page(site, path):
    return BeautifulSoup((site / path / "index.html").read_text("utf-8"), "html.parser")


@pytest.fixture
def small_course(tmp_path, monkeypatch):
    monkeypatch.setenv("BLOCKLAB_CACHE", str(tmp_path / "cache"))
    return write_course(tmp_path / "course")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """One build, asked for by two callers at once."""
    folder = tmp_path_factory.mktemp("first")
    course, runs, told = write_course(folder / "course"), folder / "runs", []
    append(course / "docs/cells/10-sums.py", f"\n# %%\nprint('ran', file=open({str(runs)!r}, 'a'), flush=True)\n")
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor() as pool:
        patch.setenv("BLOCKLAB_CACHE", str(folder / "cache"))
        sites = list(pool.map(lambda _: ensure_site(course, told.append), range(2)))
    return SimpleNamespace(
        course=course, cache=folder / "cache", site=sites[0], sites=sites, told=told, runs=runs.read_text().split()
    )


def test_cells_run_once_for_two_languages_and_two_callers(first):
    assert first.runs == ["ran"]
    assert first.sites[0] == first.sites[1]
    assert "Building the course site ..." in first.told


def test_a_hit_needs_no_build_and_no_heavy_import(first, tmp_path):
    copy = shutil.copytree(first.course, tmp_path / "elsewhere")
    script = (
        "import pathlib, sys; from blocklab_server.site import ensure_site;"
        "print(ensure_site(pathlib.Path(sys.argv[1]), sys.exit), *{'mkdocs', 'torch', 'nbformat'} & set(sys.modules))"
    )
    environment = os.environ | {"BLOCKLAB_CACHE": str(first.cache)}
    assert (
        subprocess.check_output([sys.executable, "-c", script, copy], env=environment, text=True) == f"{first.site}\n"
    )


@pytest.mark.parametrize("name", COURSE)
def test_only_what_the_site_shows_changes_the_fingerprint(small_course, name):
    before = inputs(small_course)
    append(small_course / name, "\n")
    changed = [
        new.language
        for old, new in zip(before, inputs(small_course), strict=True)
        if old.fingerprint() != new.fingerprint()
    ]
    unseen = name.endswith(("notes.md", "checks.py", "mistakes.toml", "solution.py", "lab.toml"))
    assert changed == ([] if unseen else re.findall(r"\b(en|zh)\b", name) or ["en", "zh"])


def test_an_edit_builds_only_its_language_and_prunes_only_what_nobody_uses(first, tmp_path, monkeypatch):
    monkeypatch.setenv("BLOCKLAB_CACHE", str(first.cache))
    monkeypatch.setattr(cache, "KEEP", 3)
    course, root = shutil.copytree(first.course, tmp_path / "course"), first.site.parent
    for age, name in enumerate(
        ["scratch-killed", "scratch-busy", "build-served", "build-left", "build-a", "build-b"], 1
    ):
        (root / name / "en").mkdir(parents=True)
        if name.endswith(("busy", "served", "left")):
            cache._hold(root / name)
        os.utime(root / name, (age, age))
    release(root / "build-left")
    append(course / "docs/en/chapters/10-sums.md", "\nA new sentence.\n")
    site = ensure_site(course, print)
    assert "A new sentence." in page(site, "en/chapters/10-sums").text
    assert "sentence" in (site / "en/search/search_index.json").read_text()
    assert page(site, "en/notebooks/10-sums").article == page(first.site, "en/notebooks/10-sums").article
    assert (first.course.parent / "runs").read_text().split() == ["ran"]
    assert (site / "zh/index.html").stat().st_mtime == (first.site / "zh/index.html").stat().st_mtime
    kept = {site.name, first.site.name, "scratch-busy", "build-served", "build-b"}
    assert {path.name for path in root.glob("*-*/")} == kept


@pytest.mark.parametrize(("language", "sign"), [("en", "plus"), ("zh", "加")])
def test_a_chapter_gets_real_outputs_and_its_own_language_of_a_figure(first, language, sign):
    chapter = page(first.site, f"{language}/chapters/10-sums")
    assert chapter.select_one("details .cell-output").text.strip() == "42 ``` <b>"
    assert chapter.select_one("img.cell-plot")["src"].startswith("data:image/svg+xml;base64,")
    assert chapter.select_one(".course-figure").text.strip() == sign


def test_navigation_and_lab_pages_come_from_the_files(first):
    home, lab = page(first.site, "zh"), page(first.site, "zh/labs/add").article
    for links in (home.select(".md-nav--primary .md-nav .md-nav__item a"), home.select("article td a")):
        assert [link.text.strip() for link in links] == ["9. Ones", "10. Sums", "加法"]
    assert [heading.text for heading in lab.select("h1")] == ["加法¶"]
    assert [link["href"] for link in lab.select(".page-links a")] == ["../../chapters/10-sums/", "#submit"]
    assert lab.select_one("#submit + #lab-desk")["data-lab"] == "add"
    assert "把它们加起来。" in lab.text


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("docs/cells/10-sums.py", "# %%\n1 / 0", r"(?s)10-sums\.py.*ZeroDivisionError"),
        ("docs/en/chapters/10-sums.md", "# Sums\n<!-- cell: anwser -->", r"en/chapters/10-sums\.md.*anwser"),
        ("labs/add/task.en.md", "[Read](../chapters/10-sums.md#nowhere)", r"labs/add\.md.*#nowhere"),
        ("docs/en/chapters/11-more.md", "# More", r"Missing: docs/zh/chapters/11-more\.md"),
    ],
    ids=["failing cell", "unknown cell", "broken link", "one language"],
)
def test_a_fault_fails_the_build_and_is_named(small_course, tmp_path, name, text, complaint):
    (small_course / name).write_text(text)
    with pytest.raises(SiteError, match=complaint):
        ensure_site(small_course, print)
    assert not list(tmp_path.glob("cache/site/*-*/"))


def test_without_katex_the_build_says_what_to_install(small_course, tmp_path, monkeypatch):
    from blocklab_server.site import build

    monkeypatch.setattr(build, "KATEX", tmp_path / "absent")
    with pytest.raises(SiteError, match=r"Install Node\.js and npm.*pip install"):
        build.build(inputs(small_course)[0], tmp_path)
