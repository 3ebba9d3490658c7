"""The ways in which the class fails: known mistakes, and other failures by the checks that they fail."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from blocklab.catalog import CheckInfo, Lab, Mistake
from blocklab_server.domain import cohort, paging
from blocklab_server.models import Finding, FindingKind, Submission, User

EXAMPLES = 3


@dataclass(frozen=True)
class Failure:
    """One way of failing a lab. A learner counts once, however often they have sent it."""

    lab: Lab
    kind: FindingKind
    key: str
    learners: int
    still: int  # those whose last attempt shows it

    @property
    def mistake(self) -> Mistake | None:
        """None also for one that the lab's author has since taken out."""
        return self.lab.mistakes.get(self.key) if self.kind == "mistake" else None

    @property
    def checks(self) -> list[CheckInfo]:
        """Those that fail, where no mistake is named. There are none if the file does not load."""
        return [check for check in self.lab.checks if self.kind == "unnamed" and check.id in self.key.split(",")]


def commonest(db: Session, labs: Mapping[str, Lab], kind: FindingKind, section: str) -> list[Failure]:
    """By learners affected."""
    way = (Finding.lab, Finding.kind, Finding.key)
    query = select(*way, func.count(), func.count().filter(Finding.is_current)).group_by(*way)
    query = query.where(Finding.lab.in_(labs), Finding.kind == kind, cohort.tallied_for(section, Finding.user_id))
    found = [Failure(labs[lab], kind, key, learners, still) for lab, _, key, learners, still in db.execute(query)]
    return sorted(found, key=lambda failure: (-failure.learners, -failure.still, failure.lab.id, failure.key))


def to_reteach(db: Session, labs: Mapping[str, Lab], section: str) -> list[Failure]:
    """Known mistakes, first those that most learners have not got past."""
    known = (failure for failure in commonest(db, labs, "mistake", section) if failure.mistake)
    return sorted(known, key=lambda failure: -failure.still)


def one(db: Session, lab: Lab, kind: FindingKind, key: str, section: str) -> Failure:
    found = (failure for failure in commonest(db, {lab.id: lab}, kind, section) if failure.key == key)
    return next(found, Failure(lab, kind, key, 0, 0))


def affected(db: Session, failure: Failure, section: str, page: int) -> paging.Page[Any]:
    """Rows of a user and their finding. Those who have not got past it come first."""
    way = (Finding.lab == failure.lab.id, Finding.kind == failure.kind, Finding.key == failure.key)
    query = select(User, Finding).join_from(Finding, User).where(*way, cohort.members(section))
    return paging.page(db, query.order_by(Finding.is_current.desc(), Finding.seen_at.desc(), User.id), page)


def examples(db: Session, found: Sequence[Finding]) -> dict[str, Submission]:
    """By id, the submissions that show the first few of these. The same code is shown once."""
    ids = [finding.submission_id for finding in found[: 3 * EXAMPLES]]
    different: dict[str, Submission] = {}
    for each in sorted(db.scalars(select(Submission).where(Submission.id.in_(ids))), key=lambda s: ids.index(s.id)):
        different.setdefault(each.source, each)
    return {each.id: each for each in list(different.values())[:EXAMPLES]}
