"""Each lab's rules, and the time zone that they are read in. A change applies at once to all that was submitted."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import datetime
from http import HTTPStatus

from sqlalchemy import select
from sqlalchemy.orm import Session

from blocklab_server.domain import audit, clock, course, rows, standings
from blocklab_server.domain.grades import Rule
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import LabRule, User

_BEAR_ON_A_LAB_GRADE = {"due_at", "late_penalty", "counts"}


def of_labs(db: Session, labs: Iterable[str]) -> dict[str, Rule]:
    stored = {row.lab: row for row in db.scalars(select(LabRule).execution_options(populate_existing=True))}
    return {lab: Rule.of(stored.get(lab)) for lab in labs}


def weights(db: Session, labs: Iterable[str]) -> dict[str, float]:
    return {lab: rule.weight for lab, rule in of_labs(db, labs).items()}


def set_rules(db: Session, actor: User | None, rules: Mapping[str, Rule]) -> int:
    """All of them or none. It says how many learners' lab grades changed."""
    standings.lock(db)
    zone, touched = course.get(db).time_zone, set()
    for lab, old in of_labs(db, rules).items():
        before, after = asdict(old), asdict(rules[lab])
        if changed := [name for name in after if after[name] != before[name]]:
            rows.put(db, LabRule, {"lab": lab}, **after)
        for name in changed:
            values = {"before": _told(before[name], zone), "after": _told(after[name], zone)}
            audit.record(db, actor, "rule", lab=lab, rule=say(f"rule_{name}"), **values)
        if _BEAR_ON_A_LAB_GRADE.intersection(changed):
            touched.add(lab)
    count = standings.apply_rules(db, touched) if touched else 0
    db.commit()
    return count


def set_time_zone(db: Session, actor: User | None, name: str) -> None:
    """Every deadline stays the instant that it was."""
    if name not in clock.zones():
        raise Problem(say("zone_unknown"), HTTPStatus.UNPROCESSABLE_ENTITY)
    standings.lock(db)
    if (before := course.get(db).time_zone) != name:
        course.put(db, time_zone=name)
        audit.record(db, actor, "time_zone", before=before, after=name)
        # A day late ends by the clock, and zones change their clocks on different days.
        standings.apply_rules(db, db.scalars(select(LabRule.lab).where(LabRule.due_at.is_not(None))).all())
    db.commit()


def _told(value: datetime | float | str | None, zone: str) -> audit.Detail:
    if isinstance(value, datetime):
        return clock.shown(value, zone)
    return say(f"counts_{value}") if isinstance(value, str) else value
