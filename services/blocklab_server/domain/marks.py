"""Reading what grades are computed from, for many learners at once."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, SQLColumnExpression, select
from sqlalchemy.orm import Session

from blocklab_server.domain import course, grades
from blocklab_server.domain.grades import Grade, Mark, Rule
from blocklab_server.models import Extension, Finding, Forecast, LabRule, Override, Standing, Submission

Key = tuple[int, str]  # a user and a lab
_Keyed = type[Submission | Standing | Finding | Forecast | Extension | Override]


@dataclass(frozen=True)
class Scope:
    """These users in these labs. None stands for all."""

    users: Collection[int] | None = None
    labs: Collection[str] | None = None

    def of(self, table: _Keyed) -> list[ColumnElement[bool]]:
        pairs = ((table.user_id, self.users), (table.lab, self.labs))
        return [column.in_(values) for column, values in pairs if values is not None]


def grader(db: Session, scope: Scope) -> Callable[[Key, Sequence[Mark]], Grade]:
    """What grade anyone in the scope has for given marks, by the rules, extensions and overrides as they stand."""
    zone = ZoneInfo(course.get(db).time_zone)
    rules = defaultdict(Rule, {row.lab: Rule.of(row) for row in _current(db, LabRule)})
    extensions = {(row.user_id, row.lab): row for row in _current(db, Extension, *scope.of(Extension))}
    overrides = {(row.user_id, row.lab): row for row in _current(db, Override, *scope.of(Override))}
    return lambda key, its: grades.lab_grade(rules[key[1]].extended(extensions.get(key)), zone, its, overrides.get(key))


def by_key(db: Session, scope: Scope) -> defaultdict[Key, list[Mark]]:
    found = defaultdict(list)
    for user_id, lab, *mark in graded(db, scope):
        found[user_id, lab].append(Mark(*mark))
    return found


def graded(db: Session, scope: Scope, *more: SQLColumnExpression[Any]) -> list[Any]:
    """Rows of a key, a mark and `more`, in the order in which they were received."""
    mark = (Submission.id, Submission.created_at, Submission.score, Submission.max_score)
    query = select(Submission.user_id, Submission.lab, *mark, *more)
    found = db.connection().execute(query.where(Submission.status == "graded", *scope.of(Submission))).all()
    # Sorted here, because SQLite would rather walk the whole class's index of times than sort a few rows.
    return sorted(found, key=lambda row: (row[3], row[2]))


def _current(db: Session, table: type[Any], *where: ColumnElement[bool]) -> Sequence[Any]:
    """Rows as they are now, whatever this session has read before."""
    return db.scalars(select(table).where(*where).execution_options(populate_existing=True)).all()
