"""Regrades with a preview, with the test in the worker's place."""

import dataclasses
from datetime import timedelta

import pytest
from classroom import in_process
from queueing import let_time_pass, stored
from sqlalchemy import select
from terming import DUE, logged, page, post, scoring, stored_grades, words, work

from blocklab_server.domain import audit, jobs, labs, overrides, regrades, rules
from blocklab_server.domain.grades import Rule
from blocklab_server.errors import Problem
from blocklab_server.models import EarlierResult


@pytest.fixture
def room(service, tmp_path):
    yield from in_process(service, tmp_path)


@pytest.fixture
def instructor(room):
    return room.add("instructor")


def start(room, instructor, **scope):
    return post(room, instructor, "/dashboard/regrades", **scope).headers["Location"].partition("?")[0]


def correct(room, version):
    room.service.labs = room.service.labs | {"plain": dataclasses.replace(room.service.labs["plain"], version=version)}
    labs.publish(room.service)


def test_nothing_changes_until_the_preview_is_applied(room, instructor):
    rises, falls, same, overridden, unlucky = (room.add(name=name) for name in "abcde")
    old_version = room.service.labs["plain"].version
    with room.service.db() as db:
        rules.set_rules(db, None, {"plain": Rule(due_at=DUE, late_penalty=20)})
        overrides.put(db, None, overridden, room.service.labs["plain"], 0.5, "By agreement")
    first = room.result(rises, score=1, created_at=DUE + timedelta(hours=1))
    for user, score in ((falls, 2), (same, 2), (overridden, 1), (instructor, 0)):
        room.result(user, score=score, created_at=DUE)
    room.result(unlucky, status="error", created_at=DUE)
    before = stored_grades(room)
    correct(room, "corrected")
    assert words(page(room, instructor, "/dashboard/regrades").select_one("[data-lab=plain] strong")) == "4"

    path = start(room, instructor, lab="plain")
    done = work(room.service, lambda job: 1 if job.user_id == falls.id else 2, limit=2)
    assert "2 of 6" in page(room, instructor, path).select_one("#regrade-progress").text
    assert post(room, instructor, f"{path}/apply").status_code == 409
    done += work(room.service, lambda job: 1 if job.user_id == falls.id else 2)
    assert {(job.seed, job.job_version) for job in done} == {(first.seed, "corrected")}
    preview = page(room, instructor, path).select_one("#preview")
    assert "regraded: 6. Grades that would rise: 2; that would fall: 1." in preview.text
    assert [words(row) for row in preview.select("tbody tr")] == [
        "b 100% ▼ 50% 2/2 → 1/2",
        "e 0% ▲ 100% \N{EN DASH} → 2/2",
        "a 40% ▲ 80% 1/2 → 2/2",
        "d 25% 25% the override stands 1/2 → 2/2",
    ]
    assert (stored_grades(room), stored(room.service, first.id).score) == (before, 1)

    assert [post(room, instructor, f"{path}/{step}").status_code for step in ("apply", "apply", "discard")] == [
        303,
        409,
        409,
    ]
    assert stored_grades(room) == {rises.id: 80, falls.id: 50, same.id: 100, overridden.id: 25, unlucky.id: 100}
    result = stored(room.service, first.id)
    assert (result.score, result.report.score, result.lab_version, result.created_at) == (
        2,
        2,
        "corrected",
        first.created_at,
    )
    with room.service.db() as db:
        earlier = {row.submission_id: row for row in db.scalars(select(EarlierResult))}
    assert (len(earlier), earlier[first.id].report.score, earlier[first.id].lab_version) == (5, 1, old_version)
    assert (
        old_version[:8] in page(room, instructor, f"/dashboard/users/{rises.id}?lab=plain").select_one("#regrade").text
    )
    assert {(entry.user_id, audit.describe(entry).en) for entry in logged(room)[-4:]} == {
        (rises.id, "Regrade 1 changed the grade: 40% → 80%"),
        (falls.id, "Regrade 1 changed the grade: 100% → 50%"),
        (unlucky.id, "Regrade 1 changed the grade: 0% → 100%"),
        (None, "Applied regrade 1. Grades changed: 3"),
    }
    assert not page(room, instructor, "/dashboard/regrades").select("[data-lab=plain] strong")


def test_a_discarded_regrade_changes_nothing_even_with_a_job_in_a_workers_hands(room, instructor):
    learner, lab = room.add(), room.service.labs["plain"]
    ids = [room.result(learner, score=1).id for _ in range(3)]
    path = start(room, instructor, lab="plain")
    work(room.service, lambda _: 2, limit=1)
    held = jobs.claim(room.service)
    post(room, instructor, f"{path}/discard")
    jobs.finish(room.service, held, lab, scoring(lab, 2), 0.01)
    assert jobs.claim(room.service) is None
    assert ([stored(room.service, id).score for id in ids], stored_grades(room)) == ([1, 1, 1], {learner.id: 50})


def test_what_failed_or_was_stopped_keeps_its_result(room, instructor):
    learner = room.add()
    ids = [room.result(learner, score=1, queued_at=DUE).id for _ in range(3)]
    path = start(room, instructor, lab="plain")
    [done] = work(room.service, lambda _: 0, limit=1)
    jobs.lose(room.service, jobs.claim(room.service), "outage", "no sandbox")
    post(room, instructor, f"{path}/stop")
    let_time_pass(room.service)
    correct(room, "edited again")
    preview = page(room, instructor, path).select_one("#preview").text
    assert "keep their results: 2." in preview and "edited since" in preview and jobs.claim(room.service) is None
    post(room, instructor, f"{path}/apply")
    assert [stored(room.service, id).score for id in ids] == [int(id != done.id) for id in ids]


def test_a_regrade_covers_a_submission_a_learner_or_a_lab_and_never_overlaps_another(room, instructor):
    learner, other = room.add(), room.add()
    one, two, heavy, others = (room.result(*at).id for at in [(learner,), (learner,), (learner, "heavy"), (other,)])
    for scope, covered in [
        ({"lab": "plain", "user": learner.id, "submission": one}, {one}),
        ({"lab": "plain", "user": learner.id, "submission": ""}, {one, two}),
        ({"lab": "", "user": learner.id}, {one, two, heavy}),
        ({"lab": "plain", "user": ""}, {one, two, others}),
    ]:
        path = start(room, instructor, **scope)
        assert {job.id for job in work(room.service, lambda _: 2)} == covered
        assert post(room, instructor, "/dashboard/regrades", lab="plain").status_code == 409
        with pytest.raises(Problem, match=path):
            regrades.regrade(room.service, room.service.labs["plain"])
        post(room, instructor, f"{path}/discard")
    for scope, status in [({}, 422), ({"user": other.id, "submission": one}, 404), ({"user": instructor.id}, 409)]:
        assert post(room, instructor, "/dashboard/regrades", **scope).status_code == status


def test_the_commands_regrade_applies_by_itself_and_is_logged(room):
    learner = room.add()
    changed, _ = room.result(learner, score=1), room.result(learner, score=0)
    assert stored_grades(room) == {learner.id: 50}
    regrades.regrade(room.service, room.service.labs["plain"])
    work(room.service, lambda job: 2 if job.id == changed.id else 0)
    assert stored_grades(room) == {learner.id: 100}
    assert [(entry.actor, audit.describe(entry).en) for entry in logged(room)[-2:]] == [
        (None, "Started a regrade with no preview. Submissions: 2"),
        (None, f"The regrade changed the score of submission {changed.id}: 1/2 → 2/2"),
    ]
