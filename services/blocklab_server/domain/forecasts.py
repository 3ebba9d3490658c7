"""What open regrades would change, worked out by the same code as the grades and kept up to date with the standings."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import delete, exists, insert, or_, select
from sqlalchemy.orm import Session

from blocklab_server.domain import marks
from blocklab_server.domain.grades import Grade, Mark
from blocklab_server.domain.marks import Scope
from blocklab_server.models import Forecast, Proposal, Regrade, Submission, User


class Change(NamedTuple):
    """One learner's lab, in which a regrade would change the score of some submission."""

    regrade_id: int
    user_id: int
    lab: str
    before: Grade
    after: Grade
    scores: list[tuple[Mark | None, Mark]]  # old and new. A platform error had no score.

    @property
    def gain(self) -> float:
        return round(self.after.grade - self.before.grade, 9)  # two ways to one grade may differ in the last digit


def store(db: Session, scope: Scope) -> None:
    """The caller holds the standings' lock."""
    if not db.scalar(select(exists().where(Regrade.state == "open"))):
        return
    db.connection().execute(delete(Forecast).where(*scope.of(Forecast)))
    names = ("regrade_id", "user_id", "lab", "gain")
    if found := [{name: getattr(change, name) for name in names} for change in changes(db, scope)]:
        db.connection().execute(insert(Forecast), found)


def changes(db: Session, scope: Scope) -> list[Change]:
    """Staff appear only in a regrade of their own."""
    new = (Submission.id, Submission.created_at, Proposal.score, Proposal.max_score)
    query = select(Proposal.regrade_id, Submission.user_id, Submission.lab, *new).join_from(Proposal, Submission)
    query = query.join(User, User.id == Submission.user_id).join(Regrade, Regrade.id == Proposal.regrade_id)
    query = query.where(
        *scope.of(Submission),
        Proposal.score.is_not(None),
        or_(Proposal.score.is_distinct_from(Submission.score), Proposal.max_score != Submission.max_score),
        or_(User.role == "learner", User.id == Regrade.user_id),
    )
    proposed: dict[tuple[int, int, str], dict[str, Mark]] = defaultdict(dict)
    for row in db.connection().execute(query).all():
        proposed[row.regrade_id, row.user_id, row.lab][row.id] = Mark._make(row[3:])
    if not proposed:
        return []
    affected = Scope({user_id for _, user_id, _ in proposed}, {lab for _, _, lab in proposed})
    grade, held, found = marks.grader(db, affected), marks.by_key(db, affected), []
    for (regrade_id, user_id, lab), fresh in proposed.items():
        key = (user_id, lab)
        old = {mark.id: mark for mark in held[key]}
        merged = sorted((old | fresh).values(), key=lambda mark: (mark.received_at, mark.id))
        scores = [(old.get(mark.id), mark) for mark in merged if mark.id in fresh]
        found.append(Change(regrade_id, user_id, lab, grade(key, held[key]), grade(key, merged), scores))
    return found
