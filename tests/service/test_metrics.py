"""`/metrics`, over results that any worker may have stored."""

from datetime import timedelta

import pytest
from classroom import in_process
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import Engine, event

from blocklab_server.domain import metrics
from blocklab_server.models import now

TOKEN = {"Authorization": "Bearer only-for-metrics"}


@pytest.fixture
def room(service, tmp_path):
    yield from in_process(service, tmp_path, metrics_token="only-for-metrics")


def scrape(room):
    families = text_string_to_metric_families(room.client.get("/metrics", headers=TOKEN).raise_for_status().text)
    return {
        (sample.name.removeprefix("blocklab_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_each_job_is_counted_once_and_the_token_opens_nothing_else(room, monkeypatch):
    learner, earlier = room.add(), now() - timedelta(seconds=4)
    room.result(learner, finished_at=earlier - timedelta(days=1))  # before this server started
    room.result(learner, created_at=earlier, queued_at=earlier, started_at=earlier + timedelta(seconds=3), seconds=0.5)
    room.result(learner, score=1, created_at=earlier, seconds=0.25)  # a regrade
    room.result(learner, "heavy", "error")
    room.result(learner, "heavy", "queued", job="live", queue="gpu", finished_at=None)
    room.result(learner, status="running", job="live", lease_until=now(), finished_at=None)
    for slot in ("one machine", "another"):
        room.service.broker.mark_ready("cpu", slot)
    expected = {
        ("workers", "cpu"): 2,
        ("workers", "gpu"): 0,
        ("queue_depth", "gpu"): 1,
        ("queue_depth", "cpu"): 0,
        ("jobs_running", "cpu"): 1,
        ("jobs_total", "plain", "full_marks"): 1,
        ("jobs_total", "plain", "lost_marks"): 1,
        ("jobs_total", "heavy", "error"): 1,
        ("wait_seconds_count", "cpu"): 1,
        ("wait_seconds_sum", "cpu"): 3,
        ("grading_seconds_sum", "plain"): 0.75,
    }
    first = scrape(room)
    assert {key: first[key] for key in expected} == expected

    room.result(learner, finished_at=now() - timedelta(microseconds=1000))
    slow_to_commit = now()
    assert scrape(room)["jobs_total", "plain", "full_marks"] == 2
    room.result(learner, finished_at=slow_to_commit)
    assert scrape(room)["jobs_total", "plain", "full_marks"] == 3

    monkeypatch.setattr(metrics, "OVERLAP", timedelta())
    scrape(room)
    read = []
    listener = Engine, "before_cursor_execute", lambda *call: read.append(call[2])  # SQLite has a second engine
    event.listen(*listener)
    try:
        assert scrape(room)["jobs_total", "plain", "full_marks"] == 3
    finally:
        event.remove(*listener)
    assert len(read) == 3  # the token, the new results and the queues

    assert room.client.get("/api/labs/plain/submissions", headers=TOKEN).status_code == 401
    for wrong in (b"Bearer only-for", b"Bearer \xff", b"Basic only-for-metrics"):
        assert room.client.get("/metrics", headers={"Authorization": wrong}).status_code == 401
