"""Whose job goes next, and to which kind of slot.

    slot   takes
    cpu    ordinary jobs
    slow   jobs that were set aside, and heavy ones while no GPU worker is alive
    gpu    heavy jobs

A running job is never stopped for another. So order alone cannot keep a flood of slow jobs from delaying everyone,
and such a flood is set aside for a slot of its own.
"""

from datetime import datetime, timedelta
from functools import cache
from typing import Any

from redis import RedisError
from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, case, exists, or_, select, update

from blocklab.catalog import Lab
from blocklab.text import Text
from blocklab_server.domain import labs
from blocklab_server.messages import say
from blocklab_server.models import JobKind, LabRule, Lane, Submission, User
from blocklab_server.service import Service

SLOW_FOR = timedelta(minutes=10)

_CHARGE = update(User).where(User.id == bindparam("user"))
_UNHELD = Submission.lease_until.is_(None)
_TURN = case((User.next_turn > Submission.queued_at, User.next_turn), else_=Submission.queued_at)
# Every submission that has no result yet, with only what says why it waits.
IN_TURN = (
    select(Submission.id, Submission.status, Submission.queue, Submission.lab, Submission.fault)
    .join(User)
    .where(Submission.job == "live")
    .order_by(_TURN, Submission.queued_at)
)


@cache
def next_job(kind: JobKind, lanes: tuple[Lane, ...]) -> Select[str]:
    """The id of the job whose turn it is at the parameter `now`, among those that a slot for `lanes` may take."""
    query = select(Submission.id).where(
        Submission.job == kind,
        or_(*(Submission.queue == lane for lane in lanes)),
        _UNHELD,
        or_(Submission.not_before.is_(None), Submission.not_before <= bindparam("now")),
    )
    if lanes != ("gpu",) and "gpu" in lanes:
        query = query.where(or_(Submission.queue != "gpu", _fit_for_a_cpu()))
    if kind == "live":
        held = Submission.__table__.alias("held")
        being_served = Submission.user_id.in_(select(held.c.user_id).where(held.c.lease_until.is_not(None)))
        query = query.join(User).order_by(being_served, _TURN)
    return query.order_by(Submission.queued_at).limit(1).correlate(None)


def _fit_for_a_cpu() -> ColumnElement[bool]:
    """A regrade at the smaller size must not replace a result from a GPU."""
    required = select(LabRule.lab).where(LabRule.require_gpu)
    return Submission.lab.not_in(required) & Submission.device.is_distinct_from("cuda")


def lane_for(service: Service, user: User, lab: Lab, moment: datetime) -> Lane:
    """Someone who mends an endless loop and sends the file again is not set aside: they have nothing else waiting."""
    if lab.manifest.queue == "cpu" and user.slow_until and user.slow_until > moment:
        with service.db() as db:
            if db.scalar(select(exists().where(Submission.user_id == user.id, Submission.job == "live"))):
                return "slow"
    return lab.manifest.queue


def charge(connection: Connection, user_id: int, moment: datetime, seconds: float, slow: bool) -> None:
    """Send a learner to the back of the queue, and further back by the time that their job took."""
    columns = {"next_turn": moment + timedelta(seconds=seconds)}
    if slow:
        columns["slow_until"] = moment + SLOW_FOR
    connection.execute(_CHARGE, {"user": user_id, **columns})
    if slow:
        theirs = (Submission.user_id == user_id, Submission.job == "live", Submission.queue == "cpu", _UNHELD)
        connection.execute(update(Submission).where(*theirs).values(queue="slow"))


def waiting_reason(service: Service, submission: Submission | Row[*tuple[Any, ...]]) -> Text | None:
    """Why a queued submission waits, if there is more to it than others being ahead."""
    if submission.status != "queued":
        return None
    if submission.fault:
        return say("waiting_to_retry")
    try:
        if submission.queue == "gpu":
            if service.broker.ready_count("gpu"):
                return say("waiting_behind_gpu_jobs")
            with service.db() as db:
                if submission.lab in labs.requiring_gpu(db):
                    return say("waiting_for_gpu")
        if not service.broker.ready_count("cpu"):
            return say("waiting_for_worker")
    except RedisError:
        return None
    return {"gpu": say("waiting_for_cpu_instead"), "slow": say("waiting_aside")}.get(submission.queue)
