"""A lab's rules and the exceptions to them, through the pages and the API."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from classroom import in_process
from sqlalchemy import event
from terming import DUE, MARKUP, logged, page, post, read, stored_grades, words

from blocklab_server.domain import audit, comments, extensions, jobs, rules, submissions
from blocklab_server.domain.grades import Rule
from blocklab_server.errors import Problem
from blocklab_server.models import now


@pytest.fixture
def room(service, tmp_path):
    yield from in_process(service, tmp_path, submissions_per_minute=1000)


@pytest.fixture
def instructor(room):
    return room.add("instructor")


def set_rule(room, **rule):
    with room.service.db() as db:
        rules.set_rules(db, None, {"plain": Rule(**rule)})


def rule_of(room, lab="plain"):
    with room.service.db() as db:
        return rules.of_labs(db, [lab])[lab]


def send(room, user, filename="a.py", content="def attempt(): ...", **headers):
    headers |= room.headers(user, "token")
    return room.client.post("/api/labs/plain/submissions", files={"file": (filename, content)}, headers=headers)


def fields(shown):
    """What a browser would send for the form of rules."""
    chosen = {select["name"]: select.select_one("[selected]")["value"] for select in shown.select("#rules select")}
    return {field["name"]: field["value"] for field in shown.select("#rules input")} | chosen


def told(room):
    return [audit.describe(entry).en for entry in logged(room) if entry.action != "user_added"]


def test_rules_are_typed_in_the_courses_zone_and_regrade_what_was_submitted(room, instructor):
    learner = room.add()
    room.result(learner, created_at=DUE + timedelta(hours=25))
    assert stored_grades(room) == {learner.id: 100}
    post(room, instructor, "/dashboard/rules/zone", zone="Asia/Shanghai")
    typed = {"plain.due_at": "2020-03-07T23:59", "plain.late_penalty": "12.5", "plain.weight": "3"}
    saved = post(room, instructor, "/dashboard/rules", **fields(page(room, instructor, "/dashboard/rules")) | typed)
    shown = page(room, instructor, saved.headers["Location"])
    assert "Lab grades that changed: 1." in shown.text and words(shown.select_one("#rule-plain .number")) == "75.0%"
    assert rule_of(room) == Rule(due_at=DUE, late_penalty=12.5, weight=3)
    assert stored_grades(room) == {learner.id: 75}
    assert told(room)[-4:] == [
        "Time zone: UTC → Asia/Shanghai",
        "Deadline: none → 2020-03-07 23:59 (Asia/Shanghai)",
        "Late penalty, % a day: 0 → 12.5",
        "Weight: 1 → 3",
    ]


def test_a_page_left_open_undoes_no_other_change_and_keeps_its_zone(room, instructor):
    stale = fields(page(room, instructor, "/dashboard/rules"))
    set_rule(room, weight=5)
    post(room, instructor, "/dashboard/rules/zone", zone="Asia/Shanghai")
    post(room, instructor, "/dashboard/rules", **stale | {"heavy.due_at": "2020-03-07T15:59"})
    assert (rule_of(room).weight, rule_of(room, "heavy").due_at) == (5, DUE)


def test_a_refused_form_saves_nothing_and_keeps_all_that_was_typed(room, instructor):
    post(room, instructor, "/dashboard/rules/zone", zone="America/New_York")
    blank = fields(page(room, instructor, "/dashboard/rules"))
    for wrong, reason in [
        ({"plain.due_at": "2027-03-14T02:30"}, "clocks go forward"),
        ({"plain.due_at": "2027-11-07T01:30"}, "clocks go back"),
        ({"plain.opens_at": "2027-02-02T00:00", "plain.due_at": "2027-02-01T00:00"}, "after the opening time"),
        ({"plain.late_penalty": "101"}, "from 0 to 100"),
        ({"plain.attempt_limit": "0"}, "whole number from 1"),
        ({"plain.weight": MARKUP}, "Weight: enter a number"),
    ]:
        typed = blank | {"heavy.weight": "2"} | wrong
        refused = post(room, instructor, "/dashboard/rules", **typed)
        assert (refused.status_code, fields(read(refused))) == (422, typed)
        assert reason in read(refused).select_one("[role=alert]").text
    both = read(post(room, instructor, "/dashboard/rules", **blank | {"plain.weight": "x", "heavy.weight": "y"}))
    assert len(both.select("[role=alert] li")) == len(both.select("tr.refused")) == 2
    assert (rule_of(room), rule_of(room, "heavy")) == (Rule(), Rule())
    assert post(room, instructor, "/dashboard/rules/zone", zone="../../zone").status_code == 422


def test_a_lab_that_is_not_open_takes_only_the_staffs_files(room):
    learner = room.add()
    set_rule(room, opens_at=datetime(2099, 1, 1, tzinfo=UTC), attempt_limit=1)
    refused = send(room, learner)
    assert (refused.status_code, "opens at 2099-01-01 00:00 (UTC)" in refused.json()["detail"]) == (403, True)
    assistant = room.add("assistant")
    assert [send(room, assistant).status_code for _ in range(2)] == [202, 202]
    set_rule(room, opens_at=now(), attempt_limit=1)
    assert send(room, learner).status_code == 202


def test_a_refused_file_a_repeat_and_a_platform_error_use_no_attempt(room):
    learner, key = room.add(), {"Idempotency-Key": "once"}
    set_rule(room, attempt_limit=2)
    assert send(room, learner, "report.pdf", "%PDF-1.7").status_code == 415
    assert send(room, learner).json()["notice"] == "Attempts left: 1 of 2."
    jobs.lose(room.service, jobs.claim(room.service), "outage", "no sandbox")
    assert send(room, learner).json()["notice"] == "Attempts left: 1 of 2."
    assert send(room, learner, **key).json()["id"] == send(room, learner, **key).json()["id"]
    refused = send(room, learner)
    assert (refused.status_code, "used every attempt" in refused.json()["detail"]) == (403, True)
    with room.service.db() as db:
        extensions.grant(db, None, learner, room.service.labs["plain"], None, 1)
    assert [send(room, learner).status_code for _ in range(2)] == [202, 403]


def test_the_limit_holds_when_submissions_arrive_together(room):
    learner, lab = room.add(), room.service.labs["plain"]
    set_rule(room, attempt_limit=3)

    def is_accepted(_):
        try:
            return bool(submissions.submit(room.service, learner, lab, "a.py", b"def attempt(): ..."))
        except Problem:
            return False

    with ThreadPoolExecutor(12) as pool:
        assert sum(pool.map(is_accepted, range(24))) == 3


def test_a_submission_in_time_is_one_statement_and_a_late_one_is_told_its_cost(room):
    learner, statements = room.add(), []
    set_rule(room, opens_at=DUE, due_at=now() + timedelta(hours=1))
    event.listen(room.service.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))
    submissions.submit(room.service, learner, room.service.labs["plain"], "a.py", b"def attempt(): ...")
    assert len(statements) == 1
    set_rule(room, due_at=now() - timedelta(hours=30), late_penalty=15)
    assert send(room, learner).json()["notice"] == "This is late (days: 2), so 30% comes off its score."


def test_an_extension_lifts_one_learners_penalty_until_it_is_withdrawn(room, instructor):
    learner, other = room.add(), room.add()
    path = f"/dashboard/users/{learner.id}/labs/plain/extension"
    assert "no deadline to extend" in post(room, instructor, path, due_at="2020-03-09T00:00").text
    set_rule(room, due_at=DUE, late_penalty=50)
    for user in (learner, other):
        room.result(user, created_at=DUE + timedelta(hours=1))
    for typed, reason in [({}, "Give a later"), ({"extra_attempts": "1"}, "no attempt limit")]:
        assert reason in post(room, instructor, path, **typed).text
    early = read(post(room, instructor, path, due_at="2020-03-01T00:00"))
    assert "must end after" in early.text and early.select_one("[name=due_at]")["value"] == "2020-03-01T00:00"

    post(room, instructor, path, due_at="2020-03-09T00:00")
    assert stored_grades(room) == {learner.id: 100, other.id: 50}
    assert "2020-03-09 00:00" in page(room, instructor, "/dashboard/rules").select_one("#extensions").text
    post(room, instructor, f"{path}/withdraw")
    assert stored_grades(room) == {learner.id: 50, other.id: 50}
    assert [entry.action for entry in logged(room)[-2:]] == ["extension", "extension_withdrawn"]


def test_an_override_needs_a_reason_and_stands_until_it_is_removed(room, instructor):
    learner = room.add()
    path = f"/dashboard/users/{learner.id}/labs/plain/override"
    for points, reason in [("1", " "), ("", "Why"), ("2.01", "Why"), ("1", "x" * 501)]:
        refused = post(room, instructor, path, points=points, reason=reason)
        kept = [field["value"] for field in read(refused).select("#override .fields input")]
        assert (refused.status_code, kept, stored_grades(room)) == (422, [points, reason], {})
    post(room, instructor, path, points="0", reason=MARKUP)
    assert stored_grades(room) == {learner.id: 0}
    room.result(learner, score=1)
    assert stored_grades(room) == {learner.id: 0}
    assert "onerror" not in str(page(room, learner, "/progress"))
    post(room, instructor, f"{path}/remove")
    assert stored_grades(room) == {learner.id: 50}

    log = page(room, instructor, f"/dashboard/audit?user={learner.id}&lab=plain")
    assert [words(cell) for cell in log.select("td.written")] == [
        "Removed the override: 0 → 1 of 2",
        f"Overrode the grade: none → 0 of 2. Reason: {MARKUP}",
    ]
    assert instructor.name in log.select_one("tbody").text and not log.select("#audit img")
    assert "手动改分" in page(room, instructor, "/dashboard/audit?lang=zh").select_one("tbody").text


def test_a_comment_reaches_its_learner_alone(room, instructor):
    learner, other = room.add(), room.add()
    path, own, others = f"/dashboard/users/{learner.id}/labs/plain/comments", room.result(learner), room.result(other)
    assert post(room, instructor, path, text="Hello", submission=others.id).status_code == 404
    post(room, instructor, path, text=MARKUP, submission=own.id)

    def unread():
        with room.service.db() as db:
            return sum(comment.read_at is None for comment in comments.for_user(db, learner))

    assert MARKUP in page(room, instructor, f"/submissions/{own.id}").text and unread() == 1
    assert MARKUP not in page(room, other, "/desk/labs/plain").text
    assert MARKUP in page(room, learner, "/desk/labs/plain").text and unread() == 0
    removal = page(room, instructor, f"/dashboard/users/{learner.id}?lab=plain").select_one("#comments .choice form")
    post(room, instructor, removal["action"])
    assert MARKUP not in page(room, learner, "/desk/labs/plain").text


def test_an_assistant_sees_what_stands_and_has_nothing_to_press(room, instructor):
    learner, assistant = room.add(), room.add("assistant")
    set_rule(room, due_at=DUE)
    room.result(learner)
    post(room, instructor, f"/dashboard/users/{learner.id}/labs/plain/override", points="1", reason="By agreement")
    regrade = post(room, instructor, "/dashboard/regrades", lab="plain").headers["Location"]
    for path, seen in [
        ("/dashboard/rules", "2020-03-07T15:59"),
        ("/dashboard/regrades", "Not applied yet"),
        (regrade, "0 of 1"),
        (f"/dashboard/users/{learner.id}?lab=plain", "By agreement"),
    ]:
        shown = page(room, assistant, path).main
        assert seen in str(shown) and not shown.select("form[method=post] button")
