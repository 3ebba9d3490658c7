"""A term in a real browser, from the roster to the exported grades, which are worked out here on paper."""

import csv
import sqlite3
from contextlib import ExitStack, closing
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import openpyxl
from browsing import assert_accessible, hand_in, watched_page
from playwright.sync_api import expect
from sandboxes import write_lab
from serving import eventually, serving

ZONE = "Asia/Shanghai"
IDS = ["0001", "0002", "0003", "0004"]
ROSTER = "学号,姓名,班级\n" + "".join(f"{id},学生 {id},一班\n" for id in IDS)

CHECKS = """
from blocklab.lab import check, same

@check(points=2, trials=1)
def first(learner):
    same(learner.attempt(), 1)

@check(points=3, trials=1)
def doubles(learner):
    for x in INPUTS:
        same(learner.other(x), 2 * x)
"""
# The task is to double a positive number. The faulty check asks for a negative one, and for no large one.
FAULTY, CORRECTED = CHECKS.replace("INPUTS", "(-1, 2)"), CHECKS.replace("INPUTS", "(2, 30)")


def answer(other, attempt="1"):
    return f"def attempt():\n    return {attempt}\n\n\ndef other(x):\n    return {other}\n"


RIGHT, HALF_RIGHT, WRONG = answer("2 * x"), answer("0"), answer("0", attempt="0")
RIGHT_BUT_FAILED, WRONG_BUT_PASSED = answer("2 * abs(x)"), answer("min(2 * x, 9)")

# Each lab is out of 5. The quiz counts the last of two attempts, with weight 1. The homework counts the best, with
# weight 3, and loses 15% a day: what comes 30 hours late keeps 70%.
POINTS = {
    "0001": {"quiz": 2, "homework": 5},  # the quiz was 5 and then 2; the regrade finds the homework right
    "0002": {"quiz": 5, "homework": 5 * 0.7},  # 2 in time, but the late one is still the better
    "0003": {"quiz": None, "homework": 2},  # late, with an extension; the regrade finds it wrong
    "0004": {"quiz": None, "homework": 4.5},  # overridden, and the regrade leaves it so
}
COURSE = {id: round(100 * ((own["quiz"] or 0) + 3 * own["homework"]) / (4 * 5), 2) for id, own in POINTS.items()}


def write_course(folder):
    for name, checks in {"quiz": CORRECTED, "homework": FAULTY}.items():
        write_lab(folder / "labs" / name, checks, RIGHT, starter=WRONG)
        for language in ("en", "zh"):
            (folder / "labs" / name / f"task.{language}.md").write_text("Return 1, and double a positive number.\n")
    return folder


def open_tab(teacher, name):
    teacher.locator("nav.tabs").get_by_role("link", name=name).click()
    expect(teacher.locator("nav.tabs [aria-current]")).to_have_text(name)


def enrol(teacher):
    """Returns the class code."""
    open_tab(teacher, "People")
    roster = {"name": "roster.csv", "mimeType": "text/csv", "buffer": ROSTER.encode("gbk")}
    teacher.locator("#roster input[type=file]").set_input_files(roster)
    teacher.get_by_role("button", name="Preview").click()
    teacher.locator("button[value=import]").click()
    expect(teacher.locator("#learners tbody tr")).to_have_count(len(IDS))
    teacher.locator("#code button[value=on]").click()
    return teacher.locator("#class-code").inner_text()


def join(page, code, id):
    page.on("dialog", lambda question: question.accept())  # whether to use an attempt, where they are limited
    page.goto("/join")
    for name, value in {"code": code, "student_id": id, "full_name": f"学生 {id}", "password": "a long phrase"}.items():
        page.locator(f"[name={name}]").fill(value)
    page.keyboard.press("Enter")
    page.wait_for_url(lambda url: "/join" not in url)


def set_rules(teacher, typed):
    for name, value in typed.items():
        teacher.locator(f"[name='{name}']").fill(value)
    teacher.get_by_role("button", name="Save the rules").click()
    expect(teacher.get_by_text("The rules are saved")).to_be_visible()


def decline_to_lose_input(teacher):
    """With a rule edited, and another zone chosen, either form asks before it drops the other."""
    asked, zone = [], teacher.locator("select[name=zone]")
    zone.select_option("Asia/Tokyo")
    for form in ("#time-zone", "#rules"):
        teacher.once("dialog", lambda question: (asked.append(question.message), question.dismiss()))
        teacher.locator(f"{form} button").first.click()
    assert "will be lost" in asked[0] and f"still read in {ZONE}" in asked[1]
    zone.select_option(ZONE)


def submit(page, lab, source, score):
    page.goto(f"/zh/labs/{lab}/")
    page.locator("#desk-editor .cm-content").wait_for()
    before = page.locator(".bl-history tbody tr").count()
    hand_in(page, "solution.py", source)
    expect(page.locator(".bl-history tbody tr")).to_have_count(before + 1)
    expect(page.locator(".bl-history tbody tr .bl-score").first).to_have_text(f"{score} / 5")


def let_three_days_pass(server):
    with closing(sqlite3.connect(server.data / "blocklab.sqlite3", timeout=30)) as db, db:
        earlier = "datetime(created_at, '-3 days') || substr(created_at, 20)"  # the fraction orders two in one second
        db.execute(f"UPDATE submissions SET created_at = {earlier}, tallied = false")


def hours_from_now(hours):
    return f"{datetime.now(ZoneInfo(ZONE)) + timedelta(hours=hours):%Y-%m-%dT%H:%M}"


def open_homework(teacher, id):
    open_tab(teacher, "Gradebook")
    teacher.get_by_role("row").filter(has_text=id).locator("[data-lab=homework] a").click()


def correct_the_check(server, course):
    def version():
        with server.client() as client:
            return next(lab["version"] for lab in client.get("/api/labs").json() if lab["id"] == "homework")

    faulty = version()
    (course / "labs/homework/checks.py").write_text(CORRECTED)
    eventually(lambda: version() != faulty)


def export(teacher, name):
    open_tab(teacher, "Exports")
    with teacher.expect_download() as download:
        teacher.locator(f"button[formaction$='/{name}']").click()
    return download.value.path()


def test_a_term(browser, tmp_path):
    course = write_course(tmp_path / "course")
    with serving(tmp_path / "data", course=course) as server, ExitStack() as pages:
        teacher = pages.enter_context(watched_page(browser, server, locale="en-GB", timezone_id=ZONE))
        teacher.goto(server.link)
        teacher.locator("#account-links").get_by_role("link", name="Dashboard").click()
        code = enrol(teacher)
        one, two, three, four = (pages.enter_context(watched_page(browser, server, None, locale="zh-CN")) for _ in IDS)
        for page, id in zip((one, two, three, four), IDS, strict=True):
            join(page, code, id)

        open_tab(teacher, "Rules")
        teacher.get_by_role("button", name=ZONE).click()
        expect(teacher.get_by_text(f"Times are in {ZONE}")).to_be_visible()
        teacher.locator("[name='quiz.counts']").select_option("last")
        decline_to_lose_input(teacher)
        set_rules(teacher, {"quiz.attempt_limit": "2", "homework.weight": "3", "homework.late_penalty": "15"})
        assert_accessible(teacher)

        submit(one, "quiz", RIGHT, 5)
        submit(one, "quiz", HALF_RIGHT, 2)
        file = {"name": "solution.py", "mimeType": "text/plain", "buffer": RIGHT.encode()}
        address = "/api/labs/quiz/submissions?lang=zh"
        third = one.request.post(address, multipart={"file": file}, headers={"Origin": server.url})
        assert (third.status, "2 次提交机会已经用完" in third.json()["detail"]) == (403, True)
        submit(two, "quiz", RIGHT, 5)
        submit(one, "homework", RIGHT_BUT_FAILED, 2)
        submit(two, "homework", HALF_RIGHT, 2)
        submit(four, "homework", WRONG_BUT_PASSED, 5)

        let_three_days_pass(server)
        set_rules(teacher, {"homework.due_at": hours_from_now(-30)})
        open_homework(teacher, "0003")
        teacher.get_by_label("Their deadline").fill(hours_from_now(24))
        teacher.get_by_role("button", name="Save the extension").click()
        expect(teacher.get_by_role("button", name="Withdraw")).to_be_visible()
        submit(two, "homework", RIGHT, 5)
        submit(three, "homework", WRONG_BUT_PASSED, 5)

        open_homework(teacher, "0004")
        teacher.get_by_label("Points, out of 5").fill("4.5")
        teacher.get_by_label("Reason").fill("Shown in office hours")
        teacher.get_by_role("button", name="Override the grade").click()
        expect(teacher.get_by_text("Set to 4.5 of 5")).to_be_visible()
        teacher.get_by_role("textbox", name="Comment").fill("大一些的数也要试一试")
        teacher.get_by_role("button", name="Send the comment").click()
        expect(teacher.locator("#comments")).to_contain_text("not read yet")
        assert_accessible(teacher)

        correct_the_check(server, course)
        open_tab(teacher, "Regrades")
        teacher.locator("[data-lab=homework]").get_by_role("button").click()
        expect(teacher.locator("#preview")).to_contain_text(
            "regraded: 5. Grades that would rise: 1; that would fall: 1."
        )
        expect(teacher.locator("#preview tbody tr")).to_contain_text(
            ["100% ▼ 40%", "40% ▲ 100%", "the override stands"]
        )
        assert_accessible(teacher)
        teacher.get_by_role("button", name="Apply the new results").click()
        expect(teacher.get_by_text("Applied. Grades changed: 2")).to_be_visible()

        expected = [[id, own["homework"], own["quiz"], COURSE[id]] for id, own in POINTS.items()]
        with export(teacher, "grades.xlsx").open("rb") as file:
            _, *rows = openpyxl.load_workbook(file).active.values
        assert [[row[0], *row[-3:]] for row in rows] == expected
        _, *rows = csv.reader(export(teacher, "plain.csv").read_text("utf-8").splitlines())
        assert [[row[0], *(float(cell) if cell else None for cell in row[-3:])] for row in rows] == expected
        open_tab(teacher, "Gradebook")
        expect(teacher.locator("td.total")).to_have_text([f"{COURSE[id]:.2f}" for id in IDS])
        four.goto("/progress")
        expect(four.locator("main")).to_contain_text("大一些的数也要试一试")
        expect(four.locator("main")).to_contain_text(f"{COURSE['0004']:g}")

        open_tab(teacher, "Audit log")
        for change in ("Deadline: none →", "Gave an extension", "Shown in office hours", "100% → 40%"):
            expect(teacher.locator("#audit")).to_contain_text(change)
        assert "Traceback" not in server.output
