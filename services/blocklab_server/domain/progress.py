"""One person's way through the course: what is done, what is due, and what comes next."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from sqlalchemy.orm import Session

from blocklab.catalog import Lab
from blocklab.text import Text
from blocklab_server.domain import grades, standings, terms
from blocklab_server.models import Standing, User

_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class LabProgress:
    lab: Lab
    terms: terms.Terms
    standing: Standing | None

    @property
    def done(self) -> bool:
        """The submission that counts passed every check, or an instructor has settled the grade."""
        return self.standing is not None and (
            self.standing.overridden or self.standing.score == self.standing.max_score
        )

    @property
    def points(self) -> float:
        return grades.points(self.standing.grade if self.standing else 0, self.lab.max_score)

    @property
    def due_date(self) -> Text | None:
        if self.terms.due_at is None:
            return None
        local = self.terms.due_at.astimezone(ZoneInfo(self.terms.zone))
        return Text(f"{local.day} {local:%b}", f"{local.month}月{local.day}日")


@dataclass(frozen=True)
class CourseProgress:
    labs: list[LabProgress]  # in the course's order

    @property
    def upcoming(self) -> LabProgress | None:
        """Of the labs in which points can still be earned, the one that is due first, or else the first."""
        left = (each for each in self.labs if not (each.done or each.terms.refusal or each.terms.penalty_now >= 100))
        return min(left, key=lambda each: each.terms.due_at or _NEVER, default=None)

    @property
    def grade(self) -> float:
        weights = {each.lab.id: each.terms.weight for each in self.labs}
        earned = {each.lab.id: each.standing.grade for each in self.labs if each.standing}
        return grades.points(grades.course_grade(weights, earned))

    @property
    def finished_chapters(self) -> set[int]:
        chapters = {each.lab.manifest.chapter for each in self.labs}
        return chapters - {each.lab.manifest.chapter for each in self.labs if not each.done}


def of_user(db: Session, user: User, labs: Mapping[str, Lab]) -> CourseProgress:
    own_terms, own_standings = terms.all_terms(db, user, labs.keys()), standings.of_user(db, user)
    return CourseProgress([LabProgress(lab, own_terms[id], own_standings.get(id)) for id, lab in labs.items()])
