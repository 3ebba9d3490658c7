"""How grading is going: the workers, the queues, and how long learners wait."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from redis import RedisError
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from blocklab_server.domain import jobs
from blocklab_server.domain.metrics import LANES
from blocklab_server.models import Lane, Submission, now
from blocklab_server.service import Service

RECENT_JOBS = 1000


@dataclass(frozen=True)
class QueueState:
    lane: Lane
    workers: int | None  # None while Redis is away
    running: int
    waiting: int  # regrades are among them
    longest_wait: float | None  # seconds so far, of the learners' submissions that wait


@dataclass(frozen=True)
class Spread:
    """Of times, in seconds."""

    median: float
    p95: float
    longest: float


@dataclass(frozen=True)
class Times:
    lane: Lane
    jobs: int
    waiting: Spread
    grading: Spread


def queues(service: Service, db: Session) -> list[QueueState]:
    workers: dict[Lane, int] = {}
    with suppress(RedisError):
        workers = {lane: service.broker.ready_count(lane) for lane in LANES}
    depths = jobs.depths(db)
    waits = select(Submission.queue, func.min(Submission.queued_at)).group_by(Submission.queue)
    oldest = db.execute(waits.where(Submission.job == "live", Submission.lease_until.is_(None)))
    longest = {lane: max(0, (now() - since).total_seconds()) for lane, since in oldest}
    return [
        QueueState(
            lane,
            workers.get(lane),
            depths.get((lane, "running"), 0),
            depths.get((lane, "queued"), 0),
            longest.get(lane),
        )
        for lane in LANES
    ]


def recent_times(db: Session) -> list[Times]:
    """For each queue that graded any of the latest submissions."""
    times = (Submission.created_at, Submission.queued_at, Submission.started_at, Submission.seconds)
    ended = select(Submission.queue, *times).where(
        Submission.finished_at.is_not(None), Submission.started_at.is_not(None), Submission.fault.is_(None)
    )
    rows = db.execute(ended.order_by(Submission.created_at.desc()).limit(RECENT_JOBS))
    live = [job for job in rows if job.queued_at - job.created_at < timedelta(seconds=1)]  # a regrade is meant to wait
    found = []
    for lane in LANES:
        if own := [job for job in live if job.queue == lane]:
            waits = [max(0, (job.started_at - job.queued_at).total_seconds()) for job in own]
            found.append(Times(lane, len(own), _spread(waits), _spread([job.seconds for job in own])))
    return found


def _spread(seconds: Sequence[float]) -> Spread:
    """By nearest rank, so that each figure is a time that some job took."""
    ordered = sorted(seconds)
    return Spread(*(ordered[math.ceil(len(ordered) * percent / 100) - 1] for percent in (50, 95, 100)))
