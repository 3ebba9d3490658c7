"""Putting a regrade's result in the place of a submission's own, which is kept with the version that gave it."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, insert, select, update
from sqlalchemy.orm import Session

from blocklab_server.domain import audit
from blocklab_server.models import EarlierResult, Proposal, Submission

SHOWN = 50

_RESULT = ("lab_version", "score", "max_score", "device", "measure", "report")
_REPLACED = {"status": "graded", "tallied": False}


def deliver(connection: Connection, submission_id: str, result: Mapping[str, Any]) -> None:
    """To its proposal, where it waits for a decision. With none, it takes effect now."""
    if connection.execute(update(Proposal).where(Proposal.submission_id == submission_id).values(result)).rowcount:
        return
    this = Submission.id == submission_id
    old = connection.execute(
        select(Submission.user_id, Submission.lab, Submission.score, Submission.max_score).where(this)
    ).one()
    _keep(connection, this)
    connection.execute(update(Submission).where(this).values(**result, **_REPLACED))
    before = None if old.score is None else f"{old.score}/{old.max_score}"
    if (after := f"{result['score']}/{result['max_score']}") != before:
        with Session(connection) as db:
            change = {"submission": submission_id, "before": before, "after": after}
            audit.record(db, None, "rescored", user_id=old.user_id, lab=old.lab, **change)
            db.flush()


def adopt_proposals(connection: Connection, regrade_id: int) -> None:
    proposed = (Proposal.regrade_id == regrade_id, Proposal.score.is_not(None), Proposal.submission_id == Submission.id)
    _keep(connection, *proposed)
    result = {name: getattr(Proposal, name) for name in _RESULT}
    connection.execute(update(Submission).where(*proposed).values(**result, **_REPLACED))


def earlier(db: Session, user_id: int, lab: str) -> Sequence[tuple[EarlierResult, datetime]]:
    """The latest results that were replaced, each with the time of its submission."""
    query = select(EarlierResult, Submission.created_at).join(Submission).filter_by(user_id=user_id, lab=lab)
    return [(result, at) for result, at in db.execute(query.order_by(EarlierResult.id.desc()).limit(SHOWN))]


def _keep(connection: Connection, *which: ColumnElement[bool]) -> None:
    kept = select(Submission.id, Submission.lab_version, Submission.score, Submission.report)
    names = ["submission_id", "lab_version", "score", "report"]
    connection.execute(insert(EarlierResult).from_select(names, kept.where(*which, Submission.status == "graded")))
