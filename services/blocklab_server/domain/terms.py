"""The terms on which one person may submit to a lab just now."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from blocklab.catalog import Lab
from blocklab.text import Text, lines
from blocklab_server.domain import clock, course, grades, rules
from blocklab_server.messages import say
from blocklab_server.models import Counts, Extension, Submission, User, now


@dataclass(frozen=True)
class Terms:
    """The lab's rule with their extension. Staff see the class's terms, and are refused nothing."""

    opens_at: datetime | None
    due_at: datetime | None
    late_penalty: float
    weight: float
    attempt_limit: int | None
    counts: Counts
    extended: bool  # their deadline is later than the class's
    attempts_used: int  # those being graded too, but no platform error
    zone: str
    is_staff: bool
    is_open: bool
    days_late: int  # of a submission sent now
    penalty_now: float

    @property
    def attempts_left(self) -> int | None:
        if self.attempt_limit is None or self.is_staff:
            return None
        return max(0, self.attempt_limit - self.attempts_used)

    @property
    def refusal(self) -> Text | None:
        if not (self.is_open or self.is_staff):
            return say("refused_not_open", time=clock.shown(self.opens_at, self.zone))
        return say("refused_no_attempts", limit=self.attempt_limit) if self.attempts_left == 0 else None

    @property
    def notice(self) -> Text | None:
        """For a submission that has just been accepted on these terms."""
        if self.is_staff:
            return None
        key = "notice_late" if self.penalty_now else "notice_late_free"
        late = say(key, days=self.days_late, penalty=f"{self.penalty_now:g}") if self.days_late else None
        left = (
            say("notice_attempts", left=self.attempts_left - 1, limit=self.attempt_limit)
            if self.attempts_left
            else None
        )
        return lines(late, left) if late or left else None


def terms_for(db: Session, user: User, lab: Lab, moment: datetime | None = None) -> Terms:
    return all_terms(db, user, [lab.id], moment)[lab.id]


def all_terms(db: Session, user: User, labs: Collection[str], moment: datetime | None = None) -> dict[str, Terms]:
    moment, zone = moment or now(), course.get(db).time_zone
    extensions = {row.lab: row for row in db.scalars(select(Extension).where(Extension.user_id == user.id))}
    theirs = (Submission.user_id == user.id, Submission.lab.in_(labs), Submission.status != "error")
    used = dict(db.execute(select(Submission.lab, func.count()).where(*theirs).group_by(Submission.lab)).all())
    found = {}
    for lab, rule in rules.of_labs(db, labs).items():
        own = rule.extended(extensions.get(lab))
        days = grades.days_late(moment, own.due_at, ZoneInfo(zone))
        found[lab] = Terms(
            **asdict(own),
            extended=own.due_at != rule.due_at,
            attempts_used=used.get(lab, 0),
            zone=zone,
            is_staff=user.is_staff,
            is_open=own.opens_at is None or own.opens_at <= moment,
            days_late=days,
            penalty_now=own.penalty(days),
        )
    return found
