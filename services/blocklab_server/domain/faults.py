"""Jobs that the platform has given up on, for an instructor to look into."""

from contextlib import suppress
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session, joinedload, load_only

from blocklab_server.domain import paging, regrades
from blocklab_server.errors import Problem
from blocklab_server.models import Submission, User
from blocklab_server.service import Service

_FINAL = (Submission.fault.is_not(None), Submission.job.is_(None))


def count(db: Session) -> int:
    return db.scalar(select(func.count()).select_from(Submission).where(*_FINAL)) or 0


def page(db: Session, number: int) -> paging.Page[Any]:
    """Rows of a submission, the latest first."""
    columns = load_only(Submission.lab, Submission.status, Submission.finished_at, Submission.fault, raiseload=True)
    query = select(Submission).where(*_FINAL).options(columns, joinedload(Submission.user))
    return paging.page(db, query.order_by(Submission.finished_at.desc()), number)


def retry_all(service: Service, actor: User | None = None) -> None:
    errors = select(Submission.id).where(*_FINAL, Submission.status == "error", Submission.lab.in_(service.labs))
    with service.db() as db:
        oldest_first = db.scalars(errors.order_by(Submission.created_at)).all()
    for submission_id in oldest_first:
        with suppress(Problem):  # someone else has just retried it
            regrades.retry(service, submission_id, actor)
