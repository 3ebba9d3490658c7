"""What a grade is. Every page and export shows what these functions return. They read no clock and no database."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple
from zoneinfo import ZoneInfo

from blocklab_server.models import Counts, Extension, LabRule, Override


@dataclass(frozen=True)
class Rule:
    """The opening time and the limit decide what is accepted. All that was accepted counts, whatever they become."""

    opens_at: datetime | None = None
    due_at: datetime | None = None
    late_penalty: float = 0  # per cent of the score, for each day begun
    weight: float = 1
    attempt_limit: int | None = None
    counts: Counts = "best"

    @classmethod
    def of(cls, row: LabRule | None) -> "Rule":
        return cls(*(getattr(row, field.name) for field in fields(cls))) if row else cls()

    def extended(self, extension: Extension | None) -> "Rule":
        """One learner's rule. An extension never leaves them with less than the class has."""
        if extension is None:
            return self
        due_at = self.due_at and max(self.due_at, extension.due_at or self.due_at)
        limit = self.attempt_limit and self.attempt_limit + extension.extra_attempts
        return replace(self, due_at=due_at, attempt_limit=limit)

    def penalty(self, days: int) -> float:
        return min(100, days * self.late_penalty)


class Mark(NamedTuple):
    """A graded submission."""

    id: str
    received_at: datetime
    score: int
    max_score: int  # which changes when the lab does


class Grade(NamedTuple):
    """The columns of a `Standing` that the rules decide."""

    grade: float = 0
    overridden: bool = False
    submission_id: str | None = None
    score: int | None = None
    max_score: int | None = None
    days_late: int = 0
    penalty: float = 0


def lab_grade(rule: Rule, zone: ZoneInfo, marks: Sequence[Mark], override: Override | None = None) -> Grade:
    """`rule` is the learner's own, and `marks` are in the order in which they were received."""
    each = [_alone(rule, zone, mark) for mark in marks]
    if rule.counts == "last":
        # Practice after a lab has closed must not wipe out what was earned in time.
        each = ([grade for grade in each if grade.penalty < 100] or each)[-1:]
    counted = max(each, key=lambda grade: grade.grade, default=Grade())  # the earliest of equals
    return counted._replace(grade=100 * override.points / override.max_score, overridden=True) if override else counted


def course_grade(weights: Mapping[str, float], grades: Mapping[str, float]) -> float:
    """Per cent. `weights` names the course's labs, and one with no grade counts as nought."""
    total = sum(weights.values())
    return sum(weight * grades.get(lab, 0) for lab, weight in weights.items()) / total if total else 0


def points(grade: float, max_score: float = 100) -> float:
    """A grade in per cent as points, to two decimals. A half goes up, as on paper and in a spreadsheet."""
    exact = Decimal(f"{grade * max_score / 100:.9f}")  # without the float's own error, which would tip a half
    return float(exact.quantize(Decimal("0.01"), ROUND_HALF_UP))


def days_late(received_at: datetime, due_at: datetime | None, zone: ZoneInfo) -> int:
    """Days begun since the deadline. Each ends at the deadline's time on the course's clocks, so it may have 23 hours.

    Deadlines are set and shown to the minute, so the whole of that minute is in time.
    """
    if due_at is None or (received_at := received_at.replace(second=0, microsecond=0)) <= due_at:
        return 0
    local = due_at.astimezone(zone)
    days = max(1, (received_at - due_at).days - 1)
    while received_at > _later_reading(local + timedelta(days=days)):
        days += 1
    return days


def _later_reading(local: datetime) -> datetime:
    """A time that the clocks show twice, or skip, has two readings. The learner gets the kinder."""
    return max(local.replace(fold=fold).astimezone(UTC) for fold in (0, 1))


def _alone(rule: Rule, zone: ZoneInfo, mark: Mark) -> Grade:
    days = days_late(mark.received_at, rule.due_at, zone)
    penalty = rule.penalty(days)
    return Grade(
        mark.score * (100 - penalty) / mark.max_score, False, mark.id, mark.score, mark.max_score, days, penalty
    )
