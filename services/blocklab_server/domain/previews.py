"""What an instructor sees of regrades: where one is called for, how far it has come, and what it would change."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from blocklab.catalog import Lab
from blocklab_server.domain import forecasts, labs, paging, standings
from blocklab_server.domain.marks import Scope
from blocklab_server.models import Forecast, Proposal, Regrade, Standing, Submission, User


@dataclass(frozen=True)
class Progress:
    done: int
    waiting: int
    left_out: int  # it failed, or the regrade was stopped
    needs_gpu: bool
    is_stale: bool  # a lab has been edited since some of the results were made


@dataclass(frozen=True)
class Page:
    rises: int
    falls: int
    rows: list[tuple[User, forecasts.Change]]
    number: int
    last: int


class Exposure(NamedTuple):
    submissions: int = 0
    outdated: int = 0  # learners with a result from another version than the current one


def progress(db: Session, regrade: Regrade) -> Progress:
    its = Proposal.regrade_id == regrade.id
    made = select(Proposal.lab_version, func.count()).where(its, Proposal.lab_version.is_not(None))
    versions = dict(db.execute(made.group_by(Proposal.lab_version)).all())
    jobs = select(func.count(), func.count().filter(Submission.device == "cuda")).join_from(Proposal, Submission)
    waiting, on_gpu = db.execute(jobs.where(its, Proposal.lab_version.is_(None), Submission.job == "regrade")).one()
    done, is_stale = sum(versions.values()), not versions.keys() <= set(labs.current_versions(db).values())
    return Progress(done, waiting, max(0, regrade.total - done - waiting), on_gpu > 0, is_stale)


def page(db: Session, regrade: Regrade, number: int) -> Page:
    """The greatest falls first, then the greatest rises. Call `standings.catch_up` first."""
    its = Forecast.regrade_id == regrade.id
    counts = select(func.count().filter(Forecast.gain > 0), func.count().filter(Forecast.gain < 0))
    rises, falls = db.execute(counts.where(its)).one()
    order = (Forecast.gain >= 0, func.abs(Forecast.gain).desc(), User.id, Forecast.lab)
    query = select(User, Forecast.lab).join_from(Forecast, User).where(its).order_by(*order)
    shown = paging.page(db, query, number)
    scope = Scope({user.id for user, _ in shown.rows}, {lab for _, lab in shown.rows})
    found = {change[:3]: change for change in forecasts.changes(db, scope)}
    rows = [(user, found[key]) for user, lab in shown.rows if (key := (regrade.id, user.id, lab)) in found]
    return Page(rises, falls, rows, shown.number, shown.last)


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
