"""Fairness, regrades and routing, with the test in the worker's place."""

import pytest
from msgspec import structs
from queueing import FIRST, finish, let_time_pass, reason, send, stored
from sqlalchemy import select

from blocklab.catalog import load_labs
from blocklab_server.domain import jobs, labs, regrades
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import EarlierResult

pytestmark = pytest.mark.usefixtures("course")
FALLBACK = ("slow", "gpu")


def order(service, lanes=("cpu",)):
    return [finish(service, job) for job in iter(lambda: jobs.claim(service, lanes), None)]


def edit(service, course):
    with (course / "labs/tiny/checks.py").open("a") as checks:
        checks.write("# corrected\n")
    service.labs = load_labs(course)
    return service.labs["tiny"]


def test_learners_take_turns(service):
    flood = [send(service) for _ in range(3)]
    others = [send(service, "learner-2"), send(service, "learner-3"), send(service, "learner-2")]
    assert order(service) == [flood[0], others[0], others[1], flood[1], others[2], flood[2]]


def test_a_free_slot_goes_to_someone_who_has_none(service):
    first, second, other = send(service), send(service), send(service, "learner-2")
    assert [jobs.claim(service).id for _ in range(3)] == [first, other, second]


def test_a_flood_of_slow_jobs_is_set_aside_but_a_mended_file_is_not(service):
    service.broker.mark_ready("cpu", "a slot")
    flood = [send(service) for _ in range(3)]
    finish(service, jobs.claim(service), seconds=30)
    flood.append(send(service))
    other = send(service, "learner-2")
    assert reason(service, flood[-1]) == say("waiting_aside")
    assert (order(service), order(service, ("slow",))) == ([other], flood[1:])
    assert [send(service)] == order(service)
    let_time_pass(service)
    assert [send(service), send(service)] == order(service)


def test_a_regrade_yields_and_keeps_the_earlier_result(service, course):
    id, old = send(service), service.labs["tiny"]
    finish(service, first := jobs.claim(service), score=1)
    new = edit(service, course)
    with pytest.raises(Problem, match="not the one that the server has"):
        regrades.regrade(service, new)
    labs.publish(service)
    assert (regrades.regrade(service, new), regrades.regrade(service, new)) == (1, 0)
    live = send(service)
    assert finish(service, jobs.claim(service)) == live
    job = jobs.claim(service)
    assert (job.id, job.seed, job.job_version) == (id, first.seed, new.version)
    assert (stored(service, id).status, stored(service, id).score) == ("graded", 1)
    finish(service, job)
    finish(service, job)
    assert (stored(service, id).score, stored(service, id).lab_version) == (2, new.version)
    with service.db() as db:
        [earlier] = db.scalars(select(EarlierResult))
        assert (earlier.score, earlier.lab_version, earlier.report.score) == (1, old.version, 1)
        assert regrades.remaining(db) == {}


def test_a_failed_regrade_leaves_the_score(service):
    id = send(service)
    finish(service, jobs.claim(service), seconds=30)
    regrades.regrade(service, service.labs["tiny"])
    assert jobs.claim(service) is None  # it is known to be slow
    while job := jobs.claim(service, ("slow",)):
        jobs.lose(service, job, "fault", "a broken check")
        let_time_pass(service)
    result = stored(service, id)
    assert (result.status, result.score, result.report.score) == ("graded", 2, 2)
    assert (result.fault, result.attempts) == ("a broken check", 4)


def test_only_an_error_can_be_retried(service):
    id = send(service)
    jobs.lose(service, jobs.claim(service), "outage", "no image")
    regrades.retry(service, id)
    assert (stored(service, id).status, stored(service, id).report) == ("queued", None)
    assert service.redis.keys("blocklab:events:*") == []
    assert order(service) == [id]
    with pytest.raises(Problem):
        regrades.retry(service, id)


def test_a_waiting_job_is_graded_with_the_lab_as_edited_or_as_it_last_was(service, course):
    removed, edited = service.labs["heavy"], send(service)
    send(service, lab="heavy")
    new = edit(service, course)
    del service.labs["heavy"]
    labs.publish(service)
    claimed = [jobs.claim(service), jobs.claim(service, ("gpu",))]
    with service.db() as db:
        found = [labs.stored(db, job.lab, job.job_version) for job in claimed]
    assert claimed[0].id == edited
    for lab, wanted in zip(found, (new, removed), strict=True):
        assert vars(lab) == vars(wanted) | {"folder": lab.folder, "public": {}}


def test_a_heavy_job_goes_to_a_gpu_and_says_why_it_waits(service):
    service.broker.mark_ready("cpu", "a slot")
    id = send(service, lab="heavy")
    assert jobs.claim(service) is None and jobs.any_waits(service, FALLBACK)
    assert reason(service, id) == say("waiting_for_cpu_instead")
    with service.db() as db:
        labs.set_require_gpu(db, service.labs["heavy"], True)
    assert (jobs.claim(service, FALLBACK), reason(service, id)) == (None, say("waiting_for_gpu"))
    service.broker.mark_ready("gpu", "a slot")
    assert reason(service, id) == say("waiting_behind_gpu_jobs")
    send(service, lab="heavy")
    assert (service.redis.llen("gpu"), service.redis.llen("cpu")) == (1, 0)
    assert jobs.claim(service, ("gpu",)).id == id


def test_a_gpus_result_is_measured_for_full_marks_and_is_not_regraded_on_a_cpu(service):
    timed = [structs.replace(FIRST, records={"speed": 0.5})]
    for score, measure in ((1, None), (2, 0.5)):
        id = send(service, lab="heavy")
        finish(service, jobs.claim(service, ("gpu",)), score=score, checks=timed, device="cuda")
        assert (stored(service, id).measure, stored(service, id).device) == (measure, "cuda")
    assert regrades.regrade(service, service.labs["heavy"]) == 2
    assert jobs.claim(service, FALLBACK) is None and jobs.claim(service, ("gpu",))
