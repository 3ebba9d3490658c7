"""Claims, leases, lost attempts, repeated requests and events, step by step, with the test in the worker's place."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from queueing import FIRST, SECOND, finish, graded, let_time_pass, reason, send, stored
from sqlalchemy import func, select

from blocklab_server.domain import jobs, submissions, watching
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import Submission
from blocklab_server.service import Service
from blocklab_server.throttle import Throttle

pytestmark = pytest.mark.usefixtures("course")
ANY_CPU = ("cpu", "slow")


def test_each_job_is_claimed_by_one_of_many_workers(service):
    ids = [send(service) for _ in range(12)]
    with ThreadPoolExecutor(8) as pool:
        claimed = [job for job in pool.map(lambda _: jobs.claim(service), range(24)) if job]
    assert sorted(job.id for job in claimed) == sorted(ids)
    with service.db() as db:
        assert jobs.depths(db) == {("cpu", "queued"): 0, ("cpu", "running"): 12}
    for job in claimed:
        finish(service, job)
    let_time_pass(service)
    jobs.sweep(service)
    assert jobs.claim(service) is None


def test_a_renewed_lease_keeps_the_job(service):
    id, job = send(service), jobs.claim(service)
    let_time_pass(service)
    jobs.renew(service, job)
    jobs.sweep(service)
    jobs.lose(service, job, "interruption", "", if_overdue=True)  # a sweep that looked just before the renewal
    assert stored(service, id).status == "running"


def test_a_worker_that_lost_its_lease_cannot_write_a_result(service):
    id, stale = send(service), jobs.claim(service)
    let_time_pass(service)
    jobs.sweep(service)
    assert reason(service, id) == say("waiting_to_retry")
    current = jobs.claim(service)
    finish(service, stale, score=1)
    assert stored(service, id).report is None
    assert service.redis.keys("blocklab:events:*") == []
    finish(service, current)
    jobs.lose(service, current, "outage", "")
    result = stored(service, id)
    assert (result.status, result.score, result.fault) == ("graded", 2, None)


@pytest.mark.parametrize(("worker_dies", "attempts"), [(True, 8), (False, 3)])
def test_a_job_that_keeps_failing_ends_as_an_error_with_no_score(service, worker_dies, attempts):
    id = send(service)
    for _ in range(12):
        if (job := jobs.claim(service, ANY_CPU)) and not worker_dies:
            jobs.lose(service, job, "fault", "a line of the checks")
        let_time_pass(service)
        jobs.sweep(service)
        let_time_pass(service)
    result = stored(service, id)
    assert (result.status, result.score, result.attempts, result.report.status) == ("error", None, attempts, "error")
    assert result.fault and result.fault not in repr(result.report)


def test_unlucky_kills_are_waited_out(service):
    id = send(service)
    for lost in range(1, 6):
        jobs.lose(service, jobs.claim(service, ANY_CPU), "interruption", "killed")
        if lost > 1:  # each further attempt waits, and keeps away from the ordinary jobs' sandbox
            assert (jobs.claim(service, ANY_CPU), stored(service, id).queue) == (None, "slow")
        let_time_pass(service)
    finish(service, jobs.claim(service, ANY_CPU))
    assert stored(service, id).score == 2


def test_repeats_of_a_key_make_one_submission_and_count_once(service, learner):
    service.submission_limit = Throttle(1, 60, "too_many_submissions")
    with ThreadPoolExecutor(8) as pool:
        [id] = set(pool.map(lambda _: send(service, key="k"), range(16)))
    for other in ({"before": "x = 1"}, {"lab": "heavy"}):
        with pytest.raises(Problem) as refusal:
            send(service, key="k", **other)
        assert refusal.value.status == 422
    assert send(service, "learner-2", key="k") != id
    with service.db() as db:
        assert db.scalar(select(func.count()).select_from(Submission)) == 2


def test_a_key_that_another_server_stores_first_is_answered_with_that_submission(service, learner, monkeypatch):
    theirs = []

    def meanwhile(_account):
        monkeypatch.undo()
        lab = service.labs["tiny"]
        theirs.append(submissions._store(service, learner, lab, lab.filename, f"\n{lab.solution}", "k").id)

    monkeypatch.setattr(service.submission_limit, "count", meanwhile)
    assert [send(service, key="k")] == theirs


def test_a_submission_is_accepted_while_redis_is_away(service, course, tmp_path):
    cut_off = Service(service.settings.model_copy(update={"redis_url": f"unix://{tmp_path}/none", "course": course}))
    waiting = stored(service, send(cut_off))
    assert cut_off.health() == {"database": True, "redis": False, "worker": False}
    finish(cut_off, job := jobs.claim(cut_off))
    assert follow(cut_off, waiting) == [FIRST, SECOND, graded(job)]
    cut_off.close()


def follow(service, submission, after_first=lambda: None):
    async def collect():
        events = []
        async for bunch in watching.follow(service, submission):
            if bunch and not events:
                after_first()
            events += bunch
        await service.events.close()
        return events

    # On a thread of its own, because Playwright may have left an event loop running on this one.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, asyncio.wait_for(collect(), 60)).result()


@pytest.mark.parametrize("redis_forgets", [True, False])
def test_a_reader_gets_each_check_once_and_then_the_report(service, redis_forgets):
    id, job = send(service), jobs.claim(service)
    service.events.publish(id, FIRST)

    def grade_on():
        for check in (FIRST, SECOND):  # as a second attempt would
            service.events.publish(id, check)
        finish(service, job)
        [key] = service.redis.keys("blocklab:events:*")
        assert service.redis.ttl(key) > 0
        if redis_forgets:
            service.redis.flushall()

    assert follow(service, stored(service, id), grade_on) == [FIRST, SECOND, graded(job)]


def test_a_reader_is_told_why_it_waits_and_is_let_go_when_the_server_stops(service):
    events = follow(service, stored(service, send(service)), service.closing.set)
    assert events == [watching.Progress("queued", say("waiting_for_worker"))]
