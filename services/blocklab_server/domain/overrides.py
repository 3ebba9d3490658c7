"""Grades set by hand. One stands, with no late penalty, until an instructor removes it."""

from sqlalchemy import delete
from sqlalchemy.orm import Session

from blocklab.catalog import Lab
from blocklab_server.domain import audit, entries, grades, rows, standings
from blocklab_server.messages import say
from blocklab_server.models import Override, User, now

MAX_REASON = 500


def put(db: Session, actor: User | None, user: User, lab: Lab, points: float, reason: str) -> None:
    reason = entries.words(reason, say("override_reason"), MAX_REASON)
    standings.lock(db)
    change = {"before": _points(db, user, lab), "after": points, "most": lab.max_score}
    values = {"points": points, "max_score": lab.max_score, "reason": reason, "created_at": now()}
    rows.put(db, Override, {"user_id": user.id, "lab": lab.id}, **values)
    audit.record(db, actor, "override", user_id=user.id, lab=lab.id, reason=reason, **change)
    standings.refresh(db, user.id, lab.id)
    db.commit()


def remove(db: Session, actor: User | None, user: User, lab: Lab) -> None:
    standings.lock(db)
    before = _points(db, user, lab)
    if db.connection().execute(delete(Override).filter_by(user_id=user.id, lab=lab.id)).rowcount:
        change = {"before": before, "after": _points(db, user, lab), "most": lab.max_score}
        audit.record(db, actor, "override_removed", user_id=user.id, lab=lab.id, **change)
        standings.refresh(db, user.id, lab.id)
    db.commit()


def _points(db: Session, user: User, lab: Lab) -> float | None:
    standing = standings.of_user(db, user, lab.id).get(lab.id)
    return grades.points(standing.grade, lab.max_score) if standing else None
