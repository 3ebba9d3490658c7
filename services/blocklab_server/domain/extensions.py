"""More time or more attempts for one learner in one lab."""

from collections.abc import Sequence
from datetime import datetime
from http import HTTPStatus

from sqlalchemy import delete, select
from sqlalchemy.orm import Session, contains_eager

from blocklab.catalog import Lab
from blocklab.text import Text
from blocklab_server.domain import audit, clock, course, rows, rules, standings
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import Extension, User


def grant(
    db: Session, actor: User | None, user: User, lab: Lab, due_at: datetime | None, extra_attempts: int = 0
) -> None:
    """In place of any that they had. It applies to what they have submitted already too."""
    zone = course.get(db).time_zone
    if reason := _why_pointless(db, lab, due_at, extra_attempts, zone):
        raise Problem(reason, HTTPStatus.UNPROCESSABLE_ENTITY)
    standings.lock(db)
    rows.put(db, Extension, {"user_id": user.id, "lab": lab.id}, due_at=due_at, extra_attempts=extra_attempts)
    audit.record(
        db, actor, "extension", user_id=user.id, lab=lab.id, due=clock.shown(due_at, zone), extra=extra_attempts
    )
    standings.refresh(db, user.id, lab.id)
    db.commit()


def withdraw(db: Session, actor: User | None, user: User, lab: Lab) -> None:
    standings.lock(db)
    if db.connection().execute(delete(Extension).filter_by(user_id=user.id, lab=lab.id)).rowcount:
        audit.record(db, actor, "extension_withdrawn", user_id=user.id, lab=lab.id)
        standings.refresh(db, user.id, lab.id)
    db.commit()


def latest(db: Session, limit: int) -> Sequence[Extension]:
    """Those that end last, with their learners."""
    query = select(Extension).join(User).options(contains_eager(Extension.user))
    return db.scalars(query.order_by(Extension.due_at.desc().nulls_last(), User.name, Extension.lab).limit(limit)).all()


def _why_pointless(db: Session, lab: Lab, due_at: datetime | None, extra_attempts: int, zone: str) -> Text | None:
    rule = rules.of_labs(db, [lab.id])[lab.id]
    if not (due_at or extra_attempts):
        return say("extension_empty")
    if due_at and rule.due_at is None:
        return say("extension_no_deadline")
    if due_at and rule.due_at and due_at <= rule.due_at:
        return say("extension_not_later", time=clock.shown(rule.due_at, zone))
    return say("extension_no_limit") if extra_attempts and rule.attempt_limit is None else None
