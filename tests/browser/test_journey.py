"""From `make run` through a chapter and its lab to full marks, in a real browser and in both languages."""

import re
import shlex

import pytest
from browsing import LOCALES, PHONE, assert_accessible, code_in, editor, hand_in, watched_page, write
from playwright.sync_api import expect
from school import LAB, LABS, Relay, school_of
from serving import serving, still_running

from blocklab_server.messages import say

both_languages = pytest.mark.parametrize("language", LOCALES)


def make_run(arguments):
    return ["make", "run", f"ARGS={shlex.join(arguments)}"]


@pytest.fixture(scope="module")
def school(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("journey") / "data", command=make_run) as server:
        with school_of(server) as school:
            yield school
        assert still_running(server.stop()) == []
        assert "Traceback" not in server.output


def button(page, key, language):
    return page.get_by_role("button", name=say(key)[language], exact=True)


def expect_full_marks(page, language, submissions):
    expect(page.locator(".bl-summary")).to_contain_text(say("full_marks")[language])
    expect(page.locator(".bl-history tr")).to_have_count(submissions)


def test_the_printed_link_leads_to_a_c_lab_and_the_dashboard(browser, school):
    lab = LABS["c-block"]
    mistake = lab.mistakes["unbiased_variance"]
    with watched_page(browser, school, locale="zh-CN") as page:
        page.goto(school.server.link)
        expect(page).to_have_url("/zh/")
        page.locator(f"article a[href$='labs/{lab.id}/']").click()
        with page.expect_download() as download:
            page.get_by_role("link", name=say("download_starter", name=lab.filename).zh).click()
        assert download.value.path().read_text("utf-8") == lab.starter == code_in(page)
        expect(editor(page).locator(".tok-typeName").first).to_be_attached()  # read as C

        hand_in(page, lab.filename, mistake.apply(lab.solution))
        expect(page.locator("[data-status=graded] .bl-mistake").first).to_contain_text(mistake.zh)
        expect(page.locator(".cm-lintRange").first).to_be_visible()
        page.locator(".bl-history a").click()
        expect(page.locator(".listing")).to_contain_text(mistake.edits[0][1])
        page.locator("#language-switch").click()
        expect(page.locator(".bl-mistake").first).to_contain_text(mistake.en)
        assert_accessible(page)
        page.locator("#account-links").get_by_role("link", name="Dashboard").click()
        expect(page).to_have_url("/dashboard?lang=en")


@both_languages
def test_a_mistake_is_named_mended_and_kept_in_the_history(browser, school, language):
    mistake = LAB.mistakes["replaces_state"]
    wrong = mistake.apply(LAB.solution) + "print('<b>hello</b>')\n"
    with watched_page(browser, school, locale=LOCALES[language]) as page:
        school.sign_in(page)
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(f"/{language}/chapters/05-residual-stream/")
        expect(page.locator(".md-nav--primary [data-mark=next]")).to_have_count(1)
        assert not any("codemirror" in url for url in fetched)
        page.locator(f"article a[href$='labs/{LAB.id}/']").first.click()
        assert code_in(page) == LAB.starter
        task, desk = page.locator("h1").bounding_box(), page.locator("#desk-editor").bounding_box()
        assert task["x"] + task["width"] <= desk["x"]

        write(page, wrong)
        page.keyboard.press("Control+Enter")
        named = page.locator("[data-status=graded] [data-mistake=replaces_state]").first
        expect(named).to_contain_text(mistake.text[language])
        expect(named).to_be_in_viewport()
        expect(page.locator(".bl-picture svg rect").first).to_be_attached()
        expect(page.locator(".bl-output").first).to_contain_text("<b>hello</b>")
        expect(page.locator(".cm-line:has(.cm-lintRange)").first).to_contain_text("def residual_update")
        assert_accessible(page)
        named.get_by_role("link").click()
        expect(page.locator(f"article [id='{mistake.section}']")).to_be_in_viewport()
        page.go_back()
        expect(named).to_be_visible()  # the desk opens on the latest result

        page.locator(".cm-line", has_text="return branch_update").click()
        page.keyboard.press("End")
        page.keyboard.type(" + hidden_states")
        mended = wrong.replace("return branch_update", "return branch_update + hidden_states")
        page.reload()
        assert code_in(page) == mended
        button(page, "desk_submit", language).click()
        expect_full_marks(page, language, submissions=2)
        expect(page.locator(".cm-lintRange")).to_have_count(0)
        expect(page.locator("#desk-terms")).to_contain_text(f"{LAB.max_score} / {LAB.max_score}")
        expect(page.locator("#desk-history time").first).not_to_contain_text("UTC")  # still in the learner's own time
        expect(page.locator(".md-nav--primary a:has([data-mark=done])")).to_contain_text(LAB.manifest.title[language])

        button(page, "desk_compare", language).first.click()
        expect(page.locator("dialog .bl-removed td:last-child")).to_have_text(["return branch_update"])
        expect(page.locator("dialog .bl-added td:last-child")).to_have_text(["return branch_update + hidden_states"])
        assert_accessible(page)
        page.keyboard.press("Escape")
        button(page, "desk_restore", language).nth(1).click()
        expect(page.locator("#desk-kept")).to_be_visible()
        assert code_in(page) == wrong

        page.locator("#account-links").get_by_role("link", name=say("progress")[language]).click()
        expect(page.locator("li:has([data-mark=done])")).to_have_attribute("data-lab", LAB.id)
        assert_accessible(page)


def tab_to(page, target, key="Tab"):
    target.wait_for()
    for _ in range(100):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press(key)
    pytest.fail(f"{key} never reaches {target}")


@both_languages
def test_the_loop_by_keyboard_alone_on_a_phone_in_the_dark(browser, school, language):
    with watched_page(browser, school, viewport=PHONE, color_scheme="dark") as page:
        school.sign_in(page)
        page.goto(f"/{language}/labs/{LAB.id}/")
        editor(page).wait_for()
        title = page.locator(".md-header__topic .md-ellipsis").first
        assert title.evaluate("element => element.scrollWidth <= element.clientWidth")
        tab_to(page, page.locator(".page-links [href='#submit']"))
        page.keyboard.press("Enter")
        expect(editor(page)).to_be_focused()
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(LAB.solution.replace(".sqrt().item()", ".sqrt().itme()"))
        page.keyboard.press("Control+Enter")
        expect(page.locator("[data-status=graded] .bl-check.bl-failed").first).to_contain_text("itme")
        assert_accessible(page)

        typed = code_in(page)
        page.keyboard.press("Tab")
        assert code_in(page) == typed + "    "
        page.keyboard.press("Shift+Tab")
        page.keyboard.press("Control+Home")
        page.keyboard.press("Enter")  # the faulty line moves down
        page.keyboard.press("Escape")
        tab_to(page, page.locator("#results a[data-line]").first)
        page.keyboard.press("Enter")
        expect(page.locator(".cm-line:has(.cm-lintRange)")).to_be_in_viewport()
        for _ in "me()":
            page.keyboard.press("Backspace")
        page.keyboard.type("em()")
        page.keyboard.press("Meta+Enter")
        expect_full_marks(page, language, submissions=2)

        page.keyboard.press("Escape")
        tab_to(page, button(page, "desk_compare", language).first)
        page.keyboard.press("Enter")
        expect(page.locator("dialog .bl-removed")).to_contain_text("itme")
        page.keyboard.press("Escape")
        tab_to(page, page.locator(".page-links [href='#submit']"), "Shift+Tab")  # straight through the editor
        assert code_in(page) == "\n" + LAB.solution


@both_languages
def test_a_dropped_connection_costs_no_attempt_and_no_result(browser, school, language):
    # It stalls as it loads, until the page is listening, and once in the last function, after the first checks have
    # ticked in. Sleep counts towards a check's two seconds.
    stalling = "import time\ntime.sleep(1)\npauses = [1.2]\n" + LAB.solution.replace(
        "    states = [x]\n", "    time.sleep(pauses.pop() if pauses else 0)\n    states = [x]\n"
    )
    with Relay(school.url) as network, watched_page(browser, network, refusals=None) as page:
        school.sign_in(page)
        page.goto(f"/{language}/labs/{LAB.id}/")
        notice = page.get_by_text(say("desk_reconnecting")[language])

        network.withholds = b"event: report"
        write(page, stalling)
        page.keyboard.press("Control+Enter")
        expect(page.locator("[aria-busy] .bl-check.bl-passed").first).to_be_visible()
        page.keyboard.press("Control+Enter")  # impatience
        network.down = True
        expect(notice).to_be_visible()
        network.down, network.withholds = False, None
        expect_full_marks(page, language, submissions=1)
        expect(notice).to_be_hidden()

        network.loses_receipts = True
        write(page, LAB.starter)
        page.keyboard.press("Control+Enter")
        expect(notice).to_be_visible()
        network.loses_receipts = False
        expect(page.locator(".bl-summary")).to_contain_text(re.compile(rf"^\s*0 / {LAB.max_score}"))
        expect(page.locator(".bl-history .bl-failed")).to_have_count(1)
        expect(page.locator(".bl-history tr")).to_have_count(2)
