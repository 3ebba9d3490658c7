"""A submission on its way to a report, for whoever watches it."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import lru_cache

from anyio import to_thread
from sqlalchemy import select

from blocklab.report import CheckResult, Report, Status
from blocklab.text import Text, lines
from blocklab_server.domain import turns
from blocklab_server.events import QUIET_SECONDS, Event
from blocklab_server.messages import say
from blocklab_server.models import Submission
from blocklab_server.service import Service


@dataclass(frozen=True)
class Progress:
    """An unfinished submission has started running, or has another place or reason to wait than before."""

    status: Status
    reason: Text | None


async def follow(service: Service, submission: Submission) -> AsyncIterator[list[Event | Progress]]:
    """Each check as it finishes, then the report, in the bunches that they come in. A quiet spell is an empty one.

    It ends with no report only when the server is stopping.
    """
    seen: dict[str, CheckResult] = {}

    def unseen(checks: list[CheckResult]) -> list[Event | Progress]:
        new: list[Event | Progress] = []
        for check in checks:
            if seen.get(check.id) != check:  # a second attempt repeats the first's checks
                seen[check.id] = check
                new.append(check)
        return new

    report, progress = submission.report, Progress(submission.status, None)
    bunches = service.events.read(submission.id)
    while report is None:
        if events := await anext(bunches):
            report = next((event for event in events if isinstance(event, Report)), None)
            if new := unseen([event for event in events if isinstance(event, CheckResult)]):
                yield new
        elif service.closing.is_set():
            return
        elif isinstance(stored := await _stored_state(service, submission.id), Report):
            report = stored
        else:
            yield [stored] if stored and stored != progress else []
            progress = stored or progress
    yield [*unseen(report.checks), report]


def unfinished(service: Service) -> dict[str, Progress]:
    """By submission. A place in the queue can slip, because whoever has had no turn goes first."""
    found: dict[str, Progress] = {}
    reasons: dict[object, Text | None] = {}
    places = Counter[str]()
    with service.db() as db:
        waiting = db.execute(turns.IN_TURN).all()
    for submission in waiting:
        reason = None
        if submission.status == "queued":
            if (kind := (submission.queue, submission.lab, bool(submission.fault))) not in reasons:
                reasons[kind] = turns.waiting_reason(service, submission)
            places[submission.queue] += 1
            reason, place = reasons[kind], places[submission.queue]
            if place > 1 or not reason:  # with nobody ahead, a reason says it all
                reason = lines(reason, say("queue_place", place=place))
        found[submission.id] = Progress(submission.status, reason)
    return found


@lru_cache(1)
def _unfinished_in(service: Service, _period: float) -> asyncio.Task[dict[str, Progress]]:
    """Before a deadline hundreds watch, and each would rank the whole queue every second."""
    return asyncio.create_task(to_thread.run_sync(unfinished, service))


async def _stored_state(service: Service, submission_id: str) -> Report | Progress | None:
    ranked = await asyncio.shield(_unfinished_in(service, time.monotonic() // QUIET_SECONDS))
    if progress := ranked.get(submission_id):
        return progress
    report = select(Submission.report).where(Submission.id == submission_id)
    return await service.look_up(lambda db: db.execute(report).scalar_one())
