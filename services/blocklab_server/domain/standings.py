"""Keeping each learner's standing in each lab equal to what their submissions and the rules make it.

A learner waits for their report, so grading only leaves a submission untallied. The worker's pulse tallies those, and
so does whoever is about to read standings. A change of rule, extension or override brings its own rows up to date.
Whatever writes standings takes `lock` before it reads, or it could store what another has just made stale.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, SQLColumnExpression, Text, case, delete, insert, select, text, type_coerce, update
from sqlalchemy.orm import Session

from blocklab_server.domain import course, grades, rows, tallies
from blocklab_server.domain.grades import Grade, Mark, Rule
from blocklab_server.models import UNTALLIED, Extension, Finding, LabRule, Override, Standing, Submission, User

BATCH = 500  # untallied submissions. It bounds how long SQLite's other writers wait.

Key = tuple[int, str]  # a user and a lab
Columns = dict[str, Any]

_UNTALLIED = select(Submission.user_id, Submission.lab).where(text(UNTALLIED)).order_by(Submission.user_id)
_MARK = (Submission.id, Submission.created_at, Submission.score, Submission.max_score)
_REPORT_IF_FAILED = type_coerce(case((Submission.score < Submission.max_score, Submission.report)), Text)


@dataclass(frozen=True)
class Scope:
    """These users in these labs. None stands for all."""

    users: Collection[int] | None = None
    labs: Collection[str] | None = None

    def of(self, table: type[Submission | Standing | Finding | Extension | Override]) -> list[ColumnElement[bool]]:
        pairs = ((table.user_id, self.users), (table.lab, self.labs))
        return [column.in_(values) for column, values in pairs if values is not None]


def lock(db: Session) -> None:
    rows.lock(db, "standings")


def catch_up(db: Session) -> None:
    """Call it before reading standings or findings."""
    while tally(db):
        pass


def tally(db: Session) -> bool:
    """Take in one batch of new results, and say whether there may be more."""
    if not (waiting := db.execute(_UNTALLIED.limit(BATCH)).all()):
        return False
    scope = Scope({row.user_id for row in waiting}, {row.lab for row in waiting})
    lock(db)
    # Marked before they are read: a result that changes after this is marked as untallied again.
    db.connection().execute(update(Submission).where(text(UNTALLIED), *scope.of(Submission)).values(tallied=True))
    _store(db, scope)
    db.commit()
    return len(waiting) == BATCH


def refresh(db: Session, user_id: int, lab: str | None = None) -> None:
    """After a change to one person's role, extension or override. The caller commits."""
    lock(db)
    _store(db, Scope([user_id], [lab] if lab else None))


def apply_rules(db: Session, labs: Collection[str] | None = None) -> int:
    """After a change of rules, which needs no report read. It says how many grades changed. The caller commits."""
    lock(db)
    scope, changed, count = Scope(labs=labs), [], 0
    grade, found = grader(db, scope), marks(db, scope)
    stored = select(Standing.user_id, Standing.lab, *(getattr(Standing, name) for name in Grade._fields))
    for user_id, lab, *before in db.execute(stored.where(*scope.of(Standing))).all():
        if (after := grade((user_id, lab), found[user_id, lab])) != tuple(before):
            changed.append({"user_id": user_id, "lab": lab, **after._asdict()})
            count += after.grade != before[0]
    db.execute(update(Standing), changed)
    return count


def of_user(db: Session, user: User, lab: str | None = None) -> dict[str, Standing]:
    """Worked out afresh and not stored, so it waits for no lock, and staff have one too."""
    found, _ = _work_out(db, Scope([user.id], [lab] if lab else None))
    return {columns["lab"]: Standing(**columns) for columns in found}


def grader(db: Session, scope: Scope) -> Callable[[Key, Sequence[Mark]], Grade]:
    """What grade anyone in the scope has for given marks, by the rules, extensions and overrides as they stand."""
    zone = ZoneInfo(course.get(db).time_zone)
    rules = defaultdict(Rule, {row.lab: Rule.of(row) for row in _current(db, LabRule)})
    extensions = {(row.user_id, row.lab): row for row in _current(db, Extension, *scope.of(Extension))}
    overrides = {(row.user_id, row.lab): row for row in _current(db, Override, *scope.of(Override))}
    return lambda key, its: grades.lab_grade(rules[key[1]].extended(extensions.get(key)), zone, its, overrides.get(key))


def marks(db: Session, scope: Scope) -> defaultdict[Key, list[Mark]]:
    found = defaultdict(list)
    for user_id, lab, *mark in _graded(db, scope):
        found[user_id, lab].append(Mark(*mark))
    return found


def _store(db: Session, scope: Scope) -> None:
    learners = set(db.scalars(select(User.id).where(User.id.in_(scope.users or ()), User.role == "learner")))
    standings, findings = _work_out(db, Scope(learners, scope.labs))
    connection = db.connection()
    for table, found in ((Standing, standings), (Finding, findings)):
        connection.execute(delete(table).where(*scope.of(table)))
        if found:
            connection.execute(insert(table), found)


def _work_out(db: Session, scope: Scope) -> tuple[list[Columns], list[Columns]]:
    grade = grader(db, scope)
    overridden = db.execute(select(Override.user_id, Override.lab).where(*scope.of(Override)))
    attempts: dict[Key, tuple[list[Mark], list[tallies.Outcome]]] = {(user, lab): ([], []) for user, lab in overridden}
    for user_id, lab, *mark, version, report in _graded(db, scope, Submission.lab_version, _REPORT_IF_FAILED):
        its_marks, outcomes = attempts.setdefault((user_id, lab), ([], []))
        its_marks.append(Mark(*mark))
        outcomes.append(tallies.outcome(version, report))
    standings, findings = [], []
    for key, (its_marks, outcomes) in attempts.items():
        whose = {"user_id": key[0], "lab": key[1]}
        standings.append(whose | grade(key, its_marks)._asdict() | tallies.progress(its_marks, outcomes))
        findings += [whose | finding for finding in tallies.findings(its_marks, outcomes)]
    return standings, findings


def _graded(db: Session, scope: Scope, *more: SQLColumnExpression[Any]) -> list[Any]:
    query = select(Submission.user_id, Submission.lab, *_MARK, *more)
    found = db.connection().execute(query.where(Submission.status == "graded", *scope.of(Submission)))
    # Sorted here, because SQLite would rather walk the whole class's index of times than sort a few rows.
    return sorted(found, key=lambda row: (row[3], row[2]))


def _current(db: Session, table: type[Any], *where: ColumnElement[bool]) -> Sequence[Any]:
    """Rows as they are now, whatever this session has read before."""
    return db.scalars(select(table).where(*where).execution_options(populate_existing=True)).all()
