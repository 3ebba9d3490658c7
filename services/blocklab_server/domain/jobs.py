"""Submissions as workers see them. Each step is one conditional UPDATE, so any number of workers may try it at once.

    waiting ── claim ──> held ── finish ──> a result
       ^                  │
       └────── lose ──────┴──> after too many attempts, `error`, unless there is a score already

A worker renews the lease on the job that it holds. When a lease runs out, the sweep takes the attempt to be lost.
"""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any, Literal

from sqlalchemy import Connection, Update, bindparam, case, func, select, update
from sqlalchemy.orm import Session

from blocklab.catalog import Lab
from blocklab.report import Report
from blocklab_server.domain import results, turns
from blocklab_server.messages import say
from blocklab_server.models import JobKind, Lane, Submission, now
from blocklab_server.service import Service

log = logging.getLogger(__name__)

# A fault would happen again, and an interruption is likely to have been bad luck. An outage has had its retries.
Loss = Literal["fault", "interruption", "outage"]
_KINDS: tuple[JobKind, ...] = ("live", "regrade")


@dataclass(frozen=True)
class Job:
    """One attempt at grading a submission. The fields are its columns, as they were when it was claimed."""

    id: str
    job: JobKind
    queue: Lane
    user_id: int
    attempts: int
    faults: int
    interruptions: int
    lab: str
    job_version: str
    max_score: int
    seed: int
    source: str


_JOB = [getattr(Submission, name) for name in Job.__annotations__]
# The attempt's number shuts out a worker that wakes up after its job has been given to another.
_HELD = (
    Submission.id == bindparam("held"),
    Submission.attempts == bindparam("attempt"),
    Submission.lease_until.is_not(None),
)
# It runs for every job, so it is built once. It sets the columns that its further parameters name.
_WHILE_HELD = update(Submission).where(*_HELD)
_ENDED = {"job": None, "lease_until": None, "not_before": None}


@cache
def _claiming(kind: JobKind, lanes: tuple[Lane, ...]) -> Update:
    best = turns.next_job(kind, lanes).with_for_update(of=Submission, skip_locked=True, key_share=True)
    status = case((Submission.status == "queued", "running"), else_=Submission.status)
    taken = update(Submission).where(Submission.id == best.scalar_subquery())
    return taken.values(status=status, attempts=Submission.attempts + 1).returning(*_JOB)


def claim(service: Service, lanes: tuple[Lane, ...] = ("cpu",)) -> Job | None:
    """Take the best job that waits in these lanes. A regrade comes only when no live submission waits."""
    moment = now()
    parameters = {"now": moment, "started_at": moment, "lease_until": _lease(service)}
    with service.engine.begin() as connection:
        for kind in _KINDS:
            if row := connection.execute(_claiming(kind, lanes), parameters).first():
                return Job(*row)
    return None


def any_waits(service: Service, lanes: tuple[Lane, ...]) -> bool:
    with service.engine.connect() as connection:
        return any(connection.scalar(turns.next_job(kind, lanes), {"now": now()}) for kind in _KINDS)


def renew(service: Service, job: Job) -> None:
    with service.engine.begin() as connection:
        _change(connection, job, lease_until=_lease(service))


def finish(service: Service, job: Job, lab: Lab, report: Report, seconds: float) -> None:
    """Store and announce a graded report, unless the job has been given to another worker meanwhile."""
    moment = now()
    result: dict[str, Any] = {"report": report, "measure": _measure(lab, report)}
    result |= {name: getattr(report, name) for name in ("score", "max_score", "lab_version", "device")}
    own = {"status": "graded", **result} if job.job == "live" else {}
    with service.engine.begin() as connection:
        if not _change(
            connection, job, **own, **_ENDED, fault=None, tallied=False, finished_at=moment, seconds=seconds
        ):
            return
        if job.job == "live":
            slow = job.queue != "gpu" and seconds > service.settings.slow_job_seconds
            turns.charge(connection, job.user_id, moment, seconds, slow)
        else:
            results.deliver(connection, job.id, result)
    _announce(service, job, report, seconds)


def lose(service: Service, job: Job, loss: Loss, cause: str, *, if_overdue: bool = False) -> None:
    """Put the job back, for a pause that grows each time, or give it up if this was its last attempt."""
    settings, moment = service.settings, now()
    faults, interruptions = job.faults + (loss == "fault"), job.interruptions + (loss == "interruption")
    columns: dict[str, Any] = {"fault": cause, "faults": faults, "interruptions": interruptions}
    last = loss == "outage" or faults >= settings.grading_attempts or interruptions >= settings.grading_interruptions
    report = Report(job.lab, job.job_version, "error", None, job.max_score, job.seed, [], say("grading_failed"))
    if last:
        columns |= {**_ENDED, "finished_at": moment}
    else:
        pause = timedelta(seconds=settings.lease_seconds * min(1, (faults + interruptions - 1) / 4))
        columns |= {"lease_until": None, "not_before": moment + pause}
        if job.queue == "cpu" and interruptions >= 2:  # it may be what kills sandboxes, so it gets one to itself
            columns["queue"] = "slow"
    if job.job == "live":
        columns |= (
            {"status": "error", "report": report, "lab_version": job.job_version} if last else {"status": "queued"}
        )
    statement = _WHILE_HELD.where(Submission.lease_until <= moment) if if_overdue else _WHILE_HELD
    with service.engine.begin() as connection:
        if not _change(connection, job, statement, **columns):
            return
    log.warning("Attempt %d at submission %s to %s was lost: %s", job.attempts, job.id, job.lab, cause)
    if last:
        _announce(service, job, report, 0)


def sweep(service: Service) -> None:
    """Recover the jobs whose workers have gone quiet."""
    with service.engine.connect() as connection:
        overdue = connection.execute(select(*_JOB).where(Submission.lease_until <= now())).all()
    for row in overdue:
        lose(service, Job(*row), "interruption", "The worker stopped while it held the job.", if_overdue=True)


def depths(db: Session) -> dict[tuple[Lane, str], int]:
    """How many jobs there are, by lane and by `queued` or `running`. Regrades are among them."""
    counts = select(Submission.queue, func.count(), func.count(Submission.lease_until))
    found: dict[tuple[Lane, str], int] = {}
    for lane, total, held in db.execute(counts.where(Submission.job.is_not(None)).group_by(Submission.queue)):
        found |= {(lane, "queued"): total - held, (lane, "running"): held}
    return found


def _change(connection: Connection, held: Job, statement: Update = _WHILE_HELD, /, **columns: object) -> bool:
    return bool(connection.execute(statement, {"held": held.id, "attempt": held.attempts, **columns}).rowcount)


def _measure(lab: Lab, report: Report) -> float | None:
    if lab.manifest.leaderboard is None or report.score != report.max_score:
        return None
    recorded = (check.records.get(lab.manifest.leaderboard) for check in report.checks)
    return next((value for value in recorded if isinstance(value, int | float)), None)


def _announce(service: Service, job: Job, report: Report, seconds: float) -> None:
    if job.job == "live":
        service.events.publish(job.id, report)
    fields = {"submission": job.id, "lab": job.lab, "job": job.job, "status": report.status, "seconds": seconds}
    log.info("graded", extra=fields)


def _lease(service: Service) -> datetime:
    return now() + timedelta(seconds=service.settings.lease_seconds)
