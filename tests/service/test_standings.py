"""Stored standings always equal a fresh computation, whatever has happened and in whatever order."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from classroom import in_process
from sqlalchemy import event, select
from terming import DUE, report, scoring, stored_grades, work

from blocklab.text import Text
from blocklab_server.domain import course, extensions, faults, forecasts, grades, overrides, regrades, rules, standings
from blocklab_server.domain.grades import Mark, Rule
from blocklab_server.domain.marks import Scope
from blocklab_server.errors import Problem
from blocklab_server.models import Extension, Finding, Forecast, Override, Standing, Submission


@pytest.fixture
def room(service, tmp_path):
    yield from in_process(service, tmp_path)


def fresh(db, user, lab):
    """The grade and the attempts, from the tables that standings are made of and with no code of theirs."""
    theirs = select(Submission).filter_by(user_id=user.id, lab=lab, status="graded")
    found = db.scalars(theirs.order_by(Submission.created_at, Submission.id)).all()
    override = db.get(Override, (user.id, lab))
    rule = rules.of_labs(db, [lab])[lab].extended(db.get(Extension, (user.id, lab)))
    marks = [Mark(each.id, each.created_at, each.score, each.max_score) for each in found]
    grade = grades.lab_grade(rule, ZoneInfo(course.get(db).time_zone), marks, override)
    return (*grade, len(found)) if found or override else None


def happen(room, chance, instructor, learners):
    service = room.service
    user, lab = chance.choice([*learners, instructor]), chance.choice(list(service.labs.values()))
    when = DUE + timedelta(hours=chance.randint(-3, 50), minutes=30)

    def submit(status="graded"):
        score = chance.randint(0, 2)
        room.result(user, lab.id, status, score, created_at=when, report=scoring(lab, score))

    def decide():
        for regrade in regrades.latest(db)[:2]:
            chance.choice([regrades.apply] * 3 + [regrades.stop, regrades.discard])(db, instructor, regrade.id)

    rule = Rule(None, chance.choice([DUE, DUE, None]), chance.choice([25, 100]), counts=chance.choice(["best", "last"]))
    with service.db() as db, suppress(Problem):  # as for an extension where there is no deadline
        chance.choice(
            [
                *[submit] * 4,
                lambda: submit("error"),
                lambda: rules.set_rules(db, instructor, {lab.id: rule}),
                lambda: rules.set_time_zone(db, instructor, chance.choice(["UTC", "America/New_York"])),
                lambda: extensions.grant(db, instructor, user, lab, when),
                lambda: extensions.withdraw(db, instructor, user, lab),
                lambda: overrides.put(db, instructor, user, lab, 1.5, "By agreement"),
                lambda: overrides.remove(db, instructor, user, lab),
                lambda: regrades.regrade(service, lab),
                lambda: regrades.start(service, instructor, lab, chance.choice([user, None])),
                *[lambda: work(service, lambda _: chance.randint(0, 2), chance.choice([2, 50]))] * 2,
                *[decide] * 2,
                lambda: standings.tally(db),
                lambda: faults.retry_all(service, instructor),
            ]
        )()


def assert_fresh(room, learners):
    with room.service.db() as db:
        standings.catch_up(db)
        columns = [getattr(Standing, name) for name in (*grades.Grade._fields, "attempts")]
        stored = {
            (row[0], row[1]): tuple(row[2:]) for row in db.execute(select(Standing.user_id, Standing.lab, *columns))
        }
        forecast = {(row.regrade_id, row.user_id, row.lab): row.gain for row in db.scalars(select(Forecast))}
        assert forecast == {change[:3]: change.gain for change in forecasts.changes(db, Scope())}
        expected = {(user.id, lab): fresh(db, user, lab) for user in learners for lab in room.service.labs}
    assert stored == {key: value for key, value in expected.items() if value}


def test_standings_equal_a_fresh_computation_through_a_random_term(room, monkeypatch):
    monkeypatch.setattr(standings, "BATCH", 2)
    chance, instructor, learners = random.Random(7), room.add("instructor"), [room.add(), room.add()]
    for _ in range(60):
        for _ in range(chance.randint(1, 4)):
            happen(room, chance, instructor, learners)
        assert_fresh(room, learners)
    with room.service.db() as db:
        assert {regrade.state for regrade in regrades.latest(db)} >= {"applied", "discarded"}


def test_they_do_so_when_everything_happens_at_once(room):
    instructor, learners = room.add("instructor"), [room.add()]

    def term(seed):
        chance = random.Random(seed)
        for _ in range(30):
            happen(room, chance, instructor, learners)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(term, range(4)))
    assert_fresh(room, learners)


def test_what_the_dashboard_counts(room):
    learner, lab = room.add(), room.service.labs["plain"]
    reports = [
        report(lab, "failed", "skipped", message=Text("It does not load.", "无法加载。")),
        report(lab, "failed", "skipped", "unscaled"),
        report(lab, "passed", "failed"),
        report(lab, "failed", "failed", "unscaled"),
    ]
    ids = [
        room.result(learner, score=each.score, report=each, created_at=DUE + timedelta(minutes=number)).id
        for number, each in enumerate(reports)
    ]
    room.result(learner, status="error")
    with room.service.db() as db:
        standings.catch_up(db)
        standing = db.get(Standing, (learner.id, "plain"))
        found = {(row.kind, row.key): (row.times, row.is_current, row.submission_id) for row in db.query(Finding)}
    assert (standing.attempts, standing.attempts_to_pass, standing.attempts_since_gain, standing.best) == (
        4,
        None,
        1,
        50,
    )
    assert standing.failing_first == standing.failing_last == "first,second"
    assert found == {
        ("unnamed", ""): (1, False, ids[0]),
        ("mistake", "unscaled"): (2, True, ids[3]),
        ("unnamed", "second"): (1, False, ids[2]),
    }
    for _ in range(2):
        room.result(learner)
    with room.service.db() as db:
        standing = standings.of_user(db, learner)["plain"]
    assert (standing.attempts_to_pass, standing.failing_last) == (5, "")


def test_staff_see_their_own_standing_and_are_not_in_the_class(room):
    assistant = room.add("assistant")
    room.result(assistant, score=1)
    assert stored_grades(room) == {}
    statements = []
    with room.service.db() as db:
        assert standings.of_user(db, assistant)["plain"].grade == 50
        event.listen(room.service.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))
        standings.catch_up(db)
    assert len(statements) == 1, "with nothing new, catching up is one read"
