"""Keeping each learner's standing in each lab equal to what their submissions and the rules make it.

A learner waits for their report, so grading only leaves a submission untallied. The worker's pulse tallies those, and
so does whoever is about to read standings. A change of rule, extension or override brings its own rows up to date.
Whatever writes standings takes `lock` before it reads, or it could store what another has just made stale.
"""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Text, case, delete, insert, select, text, type_coerce, update
from sqlalchemy.orm import Session

from blocklab_server.domain import forecasts, marks, rows, tallies
from blocklab_server.domain.grades import Grade, Mark
from blocklab_server.domain.marks import Key, Scope
from blocklab_server.models import UNTALLIED, Finding, Override, Standing, Submission, User

BATCH = 500  # untallied submissions. It bounds how long SQLite's other writers wait.

Columns = dict[str, Any]

_UNTALLIED = select(Submission.user_id, Submission.lab).where(text(UNTALLIED)).order_by(Submission.user_id)
_REPORT_IF_FAILED = type_coerce(case((Submission.score < Submission.max_score, Submission.report)), Text)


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
    grade, found = marks.grader(db, scope), marks.by_key(db, scope)
    stored = select(Standing.user_id, Standing.lab, *(getattr(Standing, name) for name in Grade._fields))
    for user_id, lab, *before in db.execute(stored.where(*scope.of(Standing))).all():
        if (after := grade((user_id, lab), found[user_id, lab])) != tuple(before):
            changed.append({"user_id": user_id, "lab": lab, **after._asdict()})
            count += after.grade != before[0]
    db.execute(update(Standing), changed)
    forecasts.store(db, scope)
    return count


def of_user(db: Session, user: User, lab: str | None = None) -> dict[str, Standing]:
    """Worked out afresh and not stored, so it waits for no lock, and staff have one too."""
    found, _ = _work_out(db, Scope([user.id], [lab] if lab else None))
    return {columns["lab"]: Standing(**columns) for columns in found}


def _store(db: Session, scope: Scope) -> None:
    learners = set(db.scalars(select(User.id).where(User.id.in_(scope.users or ()), User.role == "learner")))
    standings, findings = _work_out(db, Scope(learners, scope.labs))
    connection = db.connection()
    for table, found in ((Standing, standings), (Finding, findings)):
        connection.execute(delete(table).where(*scope.of(table)))
        if found:
            connection.execute(insert(table), found)
    forecasts.store(db, scope)


def _work_out(db: Session, scope: Scope) -> tuple[list[Columns], list[Columns]]:
    grade = marks.grader(db, scope)
    overridden = db.execute(select(Override.user_id, Override.lab).where(*scope.of(Override)))
    attempts: dict[Key, tuple[list[Mark], list[tallies.Outcome]]] = {(user, lab): ([], []) for user, lab in overridden}
    for user_id, lab, *mark, version, report in marks.graded(db, scope, Submission.lab_version, _REPORT_IF_FAILED):
        its_marks, outcomes = attempts.setdefault((user_id, lab), ([], []))
        its_marks.append(Mark(*mark))
        outcomes.append(tallies.outcome(version, report))
    standings, findings = [], []
    for key, (its_marks, outcomes) in attempts.items():
        whose = {"user_id": key[0], "lab": key[1]}
        standings.append(whose | grade(key, its_marks)._asdict() | tallies.progress(its_marks, outcomes))
        findings += [whose | finding for finding in tallies.findings(its_marks, outcomes)]
    return standings, findings
