"""Each lab's rules, and the time zone that they are read in. A change applies at once to all that was submitted."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import datetime
from http import HTTPStatus

from sqlalchemy import select
from sqlalchemy.orm import Session

from blocklab.catalog import Lab
from blocklab_server.domain import audit, clock, course, entries, labs, rows, standings
from blocklab_server.domain.grades import Rule
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import Counts, LabRule, User

MAX_WEIGHT = 1000
MAX_ATTEMPTS = 1000

_BEAR_ON_A_LAB_GRADE = {"due_at", "late_penalty", "counts"}


def of_labs(db: Session, lab_ids: Iterable[str]) -> dict[str, Rule]:
    stored = {row.lab: row for row in db.scalars(select(LabRule).execution_options(populate_existing=True))}
    return {lab: Rule.of(stored.get(lab)) for lab in lab_ids}


def weights(db: Session, lab_ids: Iterable[str]) -> dict[str, float]:
    return {lab: rule.weight for lab, rule in of_labs(db, lab_ids).items()}


def typed(rule: Rule, zone: str) -> dict[str, str]:
    """As a form holds it."""
    return {
        "opens_at": clock.typed(rule.opens_at, zone),
        "due_at": clock.typed(rule.due_at, zone),
        "late_penalty": f"{rule.late_penalty:g}" + ("%" if 0 < rule.late_penalty < 1 else ""),
        "weight": f"{rule.weight:g}",
        "attempt_limit": str(rule.attempt_limit or ""),
        "counts": rule.counts,
    }


def read(fields: Mapping[str, str], zone: str) -> Rule:
    """A rule from what was typed. An empty field has its default."""
    opens_at, due_at = clock.read(fields["opens_at"], zone), clock.read(fields["due_at"], zone)
    if opens_at and due_at and due_at <= opens_at:
        raise Problem(say("rules_due_before_opening"), HTTPStatus.UNPROCESSABLE_ENTITY)
    penalty = entries.per_cent(fields["late_penalty"], say("rule_late_penalty"))
    weight = entries.number(fields["weight"], say("rule_weight"), 0, MAX_WEIGHT)
    limit = entries.whole_number(fields["attempt_limit"], say("rule_attempt_limit"), 1, MAX_ATTEMPTS)
    counts: Counts = "last" if fields["counts"] == "last" else "best"
    return Rule(opens_at, due_at, penalty or 0, Rule.weight if weight is None else weight, limit, counts)


def set_rules(db: Session, actor: User | None, rules: Mapping[str, Rule]) -> int:
    """All of them or none. It says how many learners' lab grades changed."""
    standings.lock(db)
    zone, touched = course.get(db).time_zone, set()
    for lab, old in of_labs(db, rules).items():
        before, after = asdict(old), asdict(rules[lab])
        if changed := [name for name in after if after[name] != before[name]]:
            rows.put(db, LabRule, {"lab": lab}, **after)
        for name in changed:
            was, becomes = _told(before[name], zone), _told(after[name], zone)
            audit.record(db, actor, "rule", lab=lab, rule=say(f"rule_{name}"), before=was, after=becomes)
        if _BEAR_ON_A_LAB_GRADE.intersection(changed):
            touched.add(lab)
    count = standings.apply_rules(db, touched) if touched else 0
    db.commit()
    return count


def set_time_zone(db: Session, actor: User | None, name: str) -> None:
    """Every deadline stays the instant that it was."""
    clock.require_zone(name)
    standings.lock(db)
    if (before := course.get(db).time_zone) != name:
        course.put(db, time_zone=name)
        audit.record(db, actor, "time_zone", before=before, after=name)
        # A day late ends by the clock, and zones change their clocks on different days.
        standings.apply_rules(db, db.scalars(select(LabRule.lab).where(LabRule.due_at.is_not(None))).all())
    db.commit()


def set_require_gpu(db: Session, actor: User, lab: Lab, required: bool) -> None:
    if lab.manifest.queue != "gpu":
        raise Problem(say("not_found"), HTTPStatus.NOT_FOUND)
    audit.record(db, actor, "require_gpu" if required else "allow_cpu", lab=lab.id)
    labs.set_require_gpu(db, lab, required)


def _told(value: datetime | float | str | None, zone: str) -> audit.Detail:
    if isinstance(value, datetime):
        return clock.shown(value, zone)
    return say(f"counts_{value}") if isinstance(value, str) else value
