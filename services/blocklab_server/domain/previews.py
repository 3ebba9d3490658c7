"""What a regrade would change, worked out by the same code as the grades themselves."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from blocklab.catalog import Lab
from blocklab_server.domain import labs, standings
from blocklab_server.domain.grades import Grade, Mark
from blocklab_server.models import Proposal, Regrade, Standing, Submission, User


@dataclass(frozen=True)
class Progress:
    done: int
    waiting: int
    left_out: int  # it failed, or the regrade was stopped
    needs_gpu: bool
    is_stale: bool  # a lab has been edited since some of the results were made


class Change(NamedTuple):
    """One learner's lab, in which the score of some submission would change."""

    user_id: int
    lab: str
    before: Grade
    after: Grade
    scores: list[tuple[Mark | None, Mark]]  # old and new. A platform error had no score.

    @property
    def gain(self) -> float:
        return self.after.grade - self.before.grade


class Exposure(NamedTuple):
    submissions: int = 0
    outdated: int = 0  # learners with a result from another version than the current one


def progress(db: Session, regrade: Regrade) -> Progress:
    its = Proposal.regrade_id == regrade.id
    jobs = select(func.count(), func.count().filter(Submission.device == "cuda")).join_from(Proposal, Submission)
    waiting, on_gpu = db.execute(jobs.where(its, Submission.job == "regrade")).one()
    made = select(Proposal.lab_version, func.count()).where(its, Proposal.score.is_not(None))
    versions = dict(db.execute(made.group_by(Proposal.lab_version)).all())
    done, is_stale = sum(versions.values()), not versions.keys() <= set(labs.current_versions(db).values())
    return Progress(done, waiting, max(0, regrade.total - done - waiting), on_gpu > 0, is_stale)


def changes(db: Session, regrade: Regrade) -> list[Change]:
    """The greatest falls first, then the greatest rises. Staff appear only in a regrade of their own."""
    new = (Submission.id, Submission.created_at, Proposal.score, Proposal.max_score)
    query = select(Submission.user_id, Submission.lab, *new).join_from(Proposal, Submission).join(User)
    query = query.where(
        Proposal.regrade_id == regrade.id,
        Proposal.score.is_not(None),
        or_(Proposal.score.is_distinct_from(Submission.score), Proposal.max_score != Submission.max_score),
        or_(User.role == "learner", User.id == regrade.user_id),
    )
    proposed: dict[standings.Key, dict[str, Mark]] = defaultdict(dict)
    for row in db.connection().execute(query).all():
        proposed[row.user_id, row.lab][row.id] = Mark._make(row[2:])
    scope = standings.Scope({user_id for user_id, _ in proposed}, {lab for _, lab in proposed})
    grade, marks, found = standings.grader(db, scope), standings.marks(db, scope), []
    for key, fresh in proposed.items():
        old = {mark.id: mark for mark in marks[key]}
        merged = sorted((old | fresh).values(), key=lambda mark: (mark.received_at, mark.id))
        scores = [(old.get(mark.id), mark) for mark in merged if mark.id in fresh]
        found.append(Change(*key, grade(key, marks[key]), grade(key, merged), scores))
    return sorted(found, key=lambda change: (change.gain >= 0, -abs(change.gain), change.user_id, change.lab))


def people(db: Session, shown: Iterable[Change]) -> dict[int, User]:
    return {user.id: user for user in db.scalars(select(User).where(User.id.in_({each.user_id for each in shown})))}


def exposure(db: Session, course: Mapping[str, Lab]) -> dict[str, Exposure]:
    """For each lab, how much a regrade would cover, and whether one is called for."""
    standings.catch_up(db)
    found = dict.fromkeys(course, Exposure())
    query = select(Standing.lab, Standing.lab_version, func.sum(Standing.attempts), func.count())
    query = query.where(Standing.attempts > 0).group_by(Standing.lab_version, Standing.lab)
    for lab, version, submissions, learners in db.execute(query):
        if lab in found:
            outdated = learners if version != course[lab].version else 0
            found[lab] = Exposure(found[lab].submissions + submissions, found[lab].outdated + outdated)
    return found
