"""Work in the editor is never lost, and never shown to the next person at the computer."""

import json

import pytest
from browsing import assert_accessible, code_in, drop, editor, hand_in, watched_page, write
from playwright.sync_api import expect
from school import LAB, school_of
from serving import serving

from blocklab_server.domain import grades, rules
from blocklab_server.messages import say

PAGE = f"/en/labs/{LAB.id}/"


@pytest.fixture(scope="module")
def school(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("drafts") / "data") as server, school_of(server) as school:
        yield school


@pytest.fixture
def page(browser, school):
    with watched_page(browser, school, refusals=None) as page:
        yield page


def restore_kept(page, why):
    page.locator(f"#desk-kept tr:has([data-why={why}]:visible) button").first.click()
    return code_in(page)


def test_a_visitors_draft_outlasts_a_language_switch_and_signing_in(page, school):
    school.sign_in(page, learner := school.enrol())
    page.goto("/en/")
    page.locator("[data-md-component=palette] label:visible").click()
    page.get_by_role("link", name="Account").click()
    expect(page.locator("html")).to_have_attribute("data-md-color-scheme", "slate")  # as chosen in the course
    page.get_by_label("New password").fill("a long enough pass-phrase")
    page.keyboard.press("Enter")
    page.get_by_text("Your password is saved.").wait_for()
    page.goto(PAGE)
    write(page, "# signed in")
    page.get_by_role("link", name="Account").click()
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("/en/")

    page.goto(PAGE)
    assert code_in(page) == LAB.starter
    write(page, "# 未登录")
    page.locator("#language-switch").click()
    page.wait_for_url("/zh/**")
    assert code_in(page) == "# 未登录"
    editor(page).press("Control+Enter")
    expect(page.locator("#desk-problem")).to_contain_text(say("desk_sign_in").zh)
    assert_accessible(page)
    page.get_by_role("link", name=say("sign_in_to_submit").zh).click()
    page.locator("[name=name]").fill(learner.name)
    page.locator("[name=password]").fill("a long enough pass-phrase")
    page.keyboard.press("Enter")
    assert code_in(page) == "# 未登录"
    assert restore_kept(page, "sign-in") == "# signed in"


def test_a_draft_outlasts_its_session_and_is_not_the_next_persons(page, school):
    first = school.sign_in(page)
    page.goto(PAGE)
    write(page, "# mine")
    page.context.clear_cookies()
    page.keyboard.type(" alone")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#desk-problem")).to_contain_text(say("desk_expired").en)

    # Someone else signs in while the page is open. It must not submit for them.
    school.sign_in(page)
    with page.expect_navigation():
        page.keyboard.press("Control+Enter")
    assert code_in(page) == LAB.starter
    expect(page.locator(".bl-history, #desk-kept:visible")).to_have_count(0)

    # What a stranger typed while signed out, in a tab of their own, is offered and not put in the editor.
    page.context.clear_cookies()
    with page.context.new_page() as strangers:
        strangers.goto(PAGE)
        write(strangers, "# a stranger's")
    school.sign_in(page, first)
    page.reload()
    assert code_in(page) == "# mine alone"
    page.get_by_role("button", name=say("desk_visitor_take").en).click()
    assert code_in(page) == "# a stranger's"


def test_two_tabs_show_one_draft_and_keep_what_the_other_replaces(page, school):
    school.sign_in(page)
    other = page.context.new_page()
    for tab in (page, other):
        tab.goto(PAGE)
    write(page, "# first tab")
    expect(editor(other)).to_have_text("# first tab")
    write(other, "# second tab")
    expect(editor(page)).to_have_text("# second tab")
    assert restore_kept(page, "tab") == "# first tab"
    expect(editor(other)).to_have_text("# first tab")

    # A browser freezes a tab that is out of sight, and it hears of nothing.
    frozen = page.context.new_page()
    frozen.add_init_script("addEventListener('storage', (event) => event.stopImmediatePropagation())")
    frozen.goto(PAGE)
    editor(frozen).wait_for()
    write(page, "# an hour's work")
    expect(editor(other)).to_have_text("# an hour's work")
    other.close()
    page.close()
    editor(frozen).press("x")
    assert restore_kept(frozen, "tab") == "# an hour's work"


def test_a_file_is_read_by_the_server_and_nothing_that_replaces_the_text_loses_it(page, school):
    school.sign_in(page)
    page.goto(PAGE)
    write(page, "# before the reset")
    page.get_by_role("button", name="Reset to starter").click()
    assert code_in(page) == LAB.starter
    page.reload()
    assert restore_kept(page, "reset") == "# before the reset"

    drop(page, "report.pdf", b"%PDF-1.7")
    expect(page.locator("#desk-problem")).to_contain_text("PDF")
    assert code_in(page) == "# before the reset"

    def commented(comment):
        return f"# 残差流：把更新量加回状态。{comment}\n{LAB.solution}"

    cells = [{"cell_type": "code", "source": commented("notebook").rstrip()}]
    for count, (comment, name, content) in enumerate(
        [
            ("gbk", "实验 3 (1).py", commented("gbk").replace("\n", "\r\n").encode("gbk")),
            ("utf-16", "solution.py.txt", commented("utf-16").encode("utf-16")),
            ("notebook", "lab.ipynb", json.dumps({"cells": cells}).encode()),
        ],
        1,
    ):
        drop(page, name, content)
        expect(page.locator(".bl-history .bl-passed")).to_have_count(count)
        expect(editor(page)).to_contain_text(comment)
        assert code_in(page) == commented(comment)
    page.locator("#desk-kept button").last.click()
    assert code_in(page) == "# before the reset"

    page.evaluate("localStorage.clear()")  # as on another computer
    page.reload()
    assert code_in(page) == commented("notebook")


def test_a_drop_asks_before_it_uses_one_of_a_few_attempts(page, school):
    school.sign_in(page)
    with school.service.db() as db:
        rules.set_rules(db, None, {"attention": grades.Rule(attempt_limit=1)})
    page.goto("/en/labs/attention/")
    asked = []
    page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    drop(page, "a.py", b"# by accident")
    assert asked == [say("desk_use_attempt").en]
    hand_in(page, "a.py", "# on purpose")
    expect(page.locator("#desk-terms")).to_contain_text("Attempts left: 0 of 1")
    expect(editor(page)).to_have_text("# on purpose")
    editor(page).press("Control+Enter")
    expect(page.locator("#desk-problem")).to_have_text(say("refused_no_attempts", limit=1).en, use_inner_text=True)


def test_full_storage_is_said_and_the_text_stays(page):
    page.goto(PAGE)
    fill = """() => {
        for (let size = 2 ** 22; size >= 1; size /= 2) try { localStorage.setItem(size, "x".repeat(size)) } catch {}
    }"""
    page.evaluate(fill)
    write(page, LAB.solution)
    expect(page.get_by_text(say("desk_unsaved").en)).to_be_visible()
    page.get_by_role("button", name="Reset to starter").click()
    assert restore_kept(page, "reset") == LAB.solution
