"""Grading submissions again, with their stored seeds and the lab as the server now has it.

    start ──> open: workers fill in a proposal for each submission ──> applied, or discarded

`regrade` skips all that, for the command line: with no proposal to go to, a new result replaces the old one at once.
"""

from collections.abc import Sequence
from http import HTTPStatus

from sqlalchemy import ColumnElement, Update, case, delete, func, insert, literal, select, update
from sqlalchemy.orm import Session

from blocklab.catalog import Lab
from blocklab.intake import find_lab
from blocklab_server.domain import audit, forecasts, grades, labs, previews, results, standings
from blocklab_server.domain.marks import Scope
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import Forecast, JobKind, Proposal, Regrade, RegradeState, Submission, User, now
from blocklab_server.service import Service

SHOWN = 20


def regrade(service: Service, lab: Lab) -> int:
    """Queue every finished submission to a lab, behind all live ones, and say how many there are."""
    with service.db.begin() as db:
        standings.lock(db)
        if labs.current_versions(db).get(lab.id) != lab.version:
            raise Problem(say("regrade_other_version", lab=lab.id), HTTPStatus.CONFLICT)
        _refuse_overlap(db, Submission.lab == lab.id)
        count = db.connection().execute(_regrading(service, lab)).rowcount
        audit.record(db, None, "regrade_direct", lab=lab.id, count=count)
    return count


def start(service: Service, actor: User, lab: Lab | None, user: User | None, submission_id: str | None = None) -> int:
    """Queue the finished submissions that match all that is given, and return the regrade's number."""
    chosen = {lab.id: lab} if lab else service.labs
    covered: list[ColumnElement[bool]] = [Submission.lab.in_(chosen)]
    if user:
        covered.append(Submission.user_id == user.id)
    if submission_id:
        covered.append(Submission.id == submission_id)
    with service.db.begin() as db:
        standings.lock(db)
        _refuse_overlap(db, *covered)
        if submission_id and not db.scalar(select(Submission.id).where(*covered)):
            raise Problem(say("submission_unknown"), HTTPStatus.NOT_FOUND)
        db.add(begun := Regrade(lab=lab and lab.id, user_id=user and user.id, submission_id=submission_id))
        db.flush()
        finished = select(Submission.id, literal(begun.id)).where(*covered, Submission.job.is_(None)).with_for_update()
        db.execute(insert(Proposal).from_select(["submission_id", "regrade_id"], finished))
        for each in chosen.values():
            begun.total += db.connection().execute(_regrading(service, each).where(_part_of(begun))).rowcount
        if not begun.total:
            raise Problem(say("regrade_nothing"), HTTPStatus.CONFLICT)
        _record(db, actor, "regrade_started", begun, count=begun.total)
    return begun.id


def stop(db: Session, actor: User, number: int) -> None:
    """Give up on the submissions that are still waiting. The rest can then be previewed and applied."""
    running = _open(db, number)
    if count := _cancel_jobs(db, running):
        _record(db, actor, "regrade_stopped", running, count=count)
    db.commit()


def apply(db: Session, actor: User, number: int) -> None:
    ready = _open(db, number)
    if previews.progress(db, ready).waiting:
        raise Problem(say("regrade_unfinished"), HTTPStatus.CONFLICT)
    scope = Scope([ready.user_id] if ready.user_id else None, [ready.lab] if ready.lab else None)
    changes = [change for change in forecasts.changes(db, scope) if change.regrade_id == number and change.gain]
    for change in changes:
        told = {"before": grades.points(change.before.grade), "after": grades.points(change.after.grade)}
        audit.record(db, actor, "regraded", user_id=change.user_id, lab=change.lab, number=number, **told)
    results.adopt_proposals(db.connection(), number)
    ready.changed = len(changes)
    _close(db, ready, "applied")
    _record(db, actor, "regrade_applied", ready, count=len(changes))
    db.commit()
    standings.catch_up(db)


def discard(db: Session, actor: User, number: int) -> None:
    unwanted = _open(db, number)
    _cancel_jobs(db, unwanted)  # first, or a result that found no proposal would replace the real one
    _close(db, unwanted, "discarded")
    _record(db, actor, "regrade_discarded", unwanted)
    db.commit()


def get(db: Session, number: int) -> Regrade:
    if found := db.get(Regrade, number, populate_existing=True):
        return found
    raise Problem(say("not_found"), HTTPStatus.NOT_FOUND)


def latest(db: Session) -> Sequence[Regrade]:
    """Those that await a decision come first."""
    return db.scalars(select(Regrade).order_by(Regrade.state != "open", Regrade.id.desc()).limit(SHOWN)).all()


def remaining(db: Session) -> dict[str, int]:
    """How many submissions are still to be regraded, by lab."""
    query = select(Submission.lab, func.count()).where(Submission.job == "regrade")
    # Grouped by the job too, or SQLite would walk a whole index to save sorting these few rows.
    return dict(db.execute(query.group_by(Submission.job, Submission.lab)).all())


def retry(service: Service, submission_id: str, actor: User | None = None) -> None:
    """Give a submission that ended as `error` a new set of attempts, as a live job."""
    failed = (Submission.id == submission_id, Submission.status == "error", Submission.job.is_(None))
    with service.db.begin() as db:
        standings.lock(db)
        found = db.execute(select(Submission.lab, Submission.user_id).where(*failed).with_for_update()).first()
        if found is None:
            raise Problem(say("retry_not_an_error"), HTTPStatus.CONFLICT)
        lab = find_lab(service.labs, found.lab)
        service.events.forget(submission_id)  # or a reader would be handed the old error
        waiting = {"status": "queued", "report": None, "finished_at": None, "max_score": lab.max_score}
        db.execute(_again(lab, "live").where(*failed).values(waiting))
        db.execute(delete(Proposal).where(Proposal.submission_id == submission_id))  # this result will be the newer
        forecasts.store(db, Scope([found.user_id], [lab.id]))
        audit.record(db, actor, "retry", user_id=found.user_id, lab=lab.id, submission=submission_id)


def _open(db: Session, number: int) -> Regrade:
    standings.lock(db)
    if (found := get(db, number)).state != "open":
        raise Problem(say("regrade_decided"), HTTPStatus.CONFLICT)
    return found


def _close(db: Session, regrade: Regrade, state: RegradeState) -> None:
    regrade.state = state
    for table in (Proposal, Forecast):
        db.connection().execute(delete(table).where(table.regrade_id == regrade.id))


def _refuse_overlap(db: Session, *covered: ColumnElement[bool]) -> None:
    """Or the older result could be applied last."""
    if number := db.scalar(select(Proposal.regrade_id).join(Submission).where(*covered).limit(1)):
        raise Problem(say("regrade_overlaps", number=number), HTTPStatus.CONFLICT)


def _part_of(regrade: Regrade) -> ColumnElement[bool]:
    return Submission.id.in_(select(Proposal.submission_id).where(Proposal.regrade_id == regrade.id))


def _cancel_jobs(db: Session, regrade: Regrade) -> int:
    """A worker that holds one finds its lease gone, and stores nothing."""
    unfinished = update(Submission).where(Submission.job == "regrade", _part_of(regrade))
    return db.connection().execute(unfinished.values(job=None, lease_until=None, not_before=None, fault=None)).rowcount


def _record(db: Session, actor: User, action: str, regrade: Regrade, **details: int) -> None:
    audit.record(db, actor, action, user_id=regrade.user_id, lab=regrade.lab, number=regrade.id, **details)


def _regrading(service: Service, lab: Lab) -> Update:
    again = _again(lab, "regrade").where(Submission.lab == lab.id)
    if lab.manifest.queue == "cpu":
        again = again.values(queue=case((Submission.seconds > service.settings.slow_job_seconds, "slow"), else_="cpu"))
    return again


def _again(lab: Lab, kind: JobKind) -> Update:
    job = {"job": kind, "job_version": lab.version, "queue": lab.manifest.queue, "queued_at": now()}
    return update(Submission).where(Submission.job.is_(None)).values(**job, faults=0, interruptions=0, fault=None)
