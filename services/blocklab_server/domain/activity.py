"""When work is handed in: by the class day by day, just now, and by one learner."""

import itertools
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session, defer, joinedload, load_only

from blocklab.catalog import Lab
from blocklab_server.domain import cohort, paging
from blocklab_server.models import Standing, Submission, User, now

DAYS = 28
ACTIVE_DAYS = 7
LATEST = 8

_NEWEST_FIRST = (Submission.created_at.desc(), Submission.id.desc())


def by_day(db: Session, zone: str, section: str) -> list[tuple[date, int]]:
    """Learners' submissions on each of the course's calendar days, up to today. A day may have 23 or 25 hours."""
    today = now().astimezone(ZoneInfo(zone)).date()
    days = [today - timedelta(days=ago) for ago in range(DAYS - 1, -2, -1)]
    midnights = [datetime.combine(day, time(), ZoneInfo(zone)) for day in days]
    # The staff are few, so leaving them out is quicker than looking each learner up.
    counted = _sent_by(section) if section else Submission.user_id.not_in(select(User.id).where(~cohort.members("")))
    counts = (
        select(func.count()).where(counted, Submission.created_at >= start, Submission.created_at < end)
        for start, end in itertools.pairwise(midnights)
    )
    return list(zip(days[:-1], db.execute(select(*(day.scalar_subquery() for day in counts))).one(), strict=True))


def count_active(db: Session, section: str) -> int:
    lately = (Standing.last_at >= now() - timedelta(days=ACTIVE_DAYS), cohort.tallied_for(section, Standing.user_id))
    return db.scalar(select(func.count(Standing.user_id.distinct())).where(*lately)) or 0


def latest(db: Session, section: str) -> Sequence[Submission]:
    """The newest submissions. The staff's own are among them, so that an instructor who tries a lab sees it arrive."""
    columns = (Submission.lab, Submission.status, Submission.score, Submission.max_score, Submission.created_at)
    query = select(Submission).options(load_only(*columns, raiseload=True), joinedload(Submission.user))
    if section:
        query = query.where(_sent_by(section))
    return db.scalars(query.order_by(Submission.created_at.desc()).limit(LATEST)).all()


def timeline(db: Session, user: User, lab: Lab | None, page: int) -> paging.Page[Any]:
    """Rows of a submission with its report and without its code, newest first. With no lab, they are to all."""
    query = select(Submission).where(Submission.user_id == user.id).options(defer(Submission.source, raiseload=True))
    return paging.page(db, (query.where(Submission.lab == lab.id) if lab else query).order_by(*_NEWEST_FIRST), page)


def _sent_by(section: str) -> ColumnElement[bool]:
    # Adding nought keeps SQLite on the index of times. It would otherwise read all that the section has ever sent.
    return (Submission.user_id + 0).in_(select(User.id).where(cohort.members(section)))
