"""Who is stuck, and who has not started."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Select, exists, func, select
from sqlalchemy.orm import Session

from blocklab_server.domain import cohort, paging
from blocklab_server.models import Finding, Standing, Submission, User

STUCK_AFTER = 3  # attempts in a row that do not raise the best score

# An override means that an instructor has dealt with it.
STUCK = Standing.attempts_to_pass.is_(None) & (Standing.attempts_since_gain >= STUCK_AFTER) & ~Standing.overridden


def stuck(db: Session, labs: Collection[str], section: str, page: int) -> paging.Page[Any]:
    """Rows of a user, their standing in a lab, and a known mistake in their last attempt. The latest come first."""
    theirs = (Finding.user_id == Standing.user_id, Finding.lab == Standing.lab, Finding.is_current)
    mistake = select(Finding.key).where(*theirs, Finding.kind == "mistake").order_by(Finding.times.desc(), Finding.key)
    query = select(User, Standing, mistake.limit(1).scalar_subquery()).join_from(Standing, User)
    query = query.where(STUCK, Standing.lab.in_(labs), cohort.members(section))
    return paging.page(db, query.order_by(Standing.last_at.desc(), User.id, Standing.lab), page)


def count_stuck(db: Session, labs: Collection[str], section: str) -> int:
    """Learners, each once however many labs they are stuck in."""
    where = (STUCK, Standing.lab.in_(labs), cohort.tallied_for(section, Standing.user_id))
    return db.scalar(select(func.count(Standing.user_id.distinct())).where(*where)) or 0


def not_started(db: Session, labs: Collection[str], section: str, page: int) -> paging.Page[Any]:
    """Rows of a user who has handed in nothing for any of these labs."""
    return paging.page(db, _not_started(labs, section).order_by(*cohort.IN_ROSTER_ORDER), page)


def count_not_started(db: Session, labs: Collection[str], section: str) -> int:
    return db.scalar(_not_started(labs, section).with_only_columns(func.count(User.id))) or 0


def _not_started(labs: Collection[str], section: str) -> Select[User]:
    # Not from the standings: someone whose only file still waits for a worker has started.
    started = exists().where(Submission.user_id == User.id, Submission.lab.in_(labs))
    return select(User).where(cohort.members(section), ~started)
