"""The other submissions that one can be compared with: those by the same person, to the same lab."""

from collections.abc import Sequence

from sqlalchemy import Select, select
from sqlalchemy.orm import Session, defer

from blocklab_server.models import Submission

MAX_OFFERED = 200


def others(db: Session, submission: Submission) -> Sequence[Submission]:
    """Newest first, without their code."""
    return db.scalars(_others(submission).options(defer(Submission.source)).limit(MAX_OFFERED)).all()


def previous(db: Session, submission: Submission) -> Submission | None:
    return db.scalar(_others(submission).where(Submission.created_at < submission.created_at).limit(1))


def _others(submission: Submission) -> Select[Submission]:
    query = select(Submission).filter_by(user_id=submission.user_id, lab=submission.lab)
    query = query.where(Submission.id != submission.id).order_by(Submission.created_at.desc())
    return query.options(defer(Submission.report))
