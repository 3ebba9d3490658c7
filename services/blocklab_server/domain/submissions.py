"""Submissions as people see them: handing one in, and reading it."""

import threading
from collections.abc import Sequence
from functools import cache
from http import HTTPStatus
from pathlib import PureWindowsPath

from sqlalchemy import Insert, bindparam, exists, insert, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, defer, joinedload

from blocklab.catalog import Lab
from blocklab.intake import read_submission
from blocklab.report import Report, new_seed
from blocklab.text import Text
from blocklab_server.columns import encodable
from blocklab_server.domain import rows, terms, turns
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import LabRule, Submission, User, new_id, now
from blocklab_server.service import Service

MAX_FILENAME = 200
PAGE_SIZE = 50

# Repeats of one key take turns, so that only the first counts towards the limit.
_KEY_LOCKS = [threading.Lock() for _ in range(64)]
_GET = select(Submission).where(Submission.id == bindparam("id")).options(joinedload(Submission.user, innerjoin=True))
_GET = _GET.execution_options(populate_existing=True)


def submit(service: Service, user: User, lab: Lab, filename: str, data: bytes, key: str | None = None) -> Submission:
    """Store a file for good and queue it. One that is refused is not stored, and uses no attempt.

    With a `key` that this user has sent before, the answer is the submission that was made then.
    """
    # A Windows path splits at either kind of slash. The end of a name is kept because it says what the file is.
    filename = encodable(PureWindowsPath(filename).name[-MAX_FILENAME:]).replace("\0", "\ufffd") or lab.filename
    source = read_submission(lab, filename, data, service.labs.values())
    if key is None:
        return _store(service, user, lab, filename, source, None)
    with _KEY_LOCKS[hash((user.id, key)) % len(_KEY_LOCKS)]:
        if (first := _with_key(service, user, key)) is None:
            try:
                return _store(service, user, lab, filename, source, key)
            except IntegrityError:  # another server has just stored it
                if (first := _with_key(service, user, key)) is None:
                    raise
    if (first.lab, first.source) != (lab.id, encodable(source)):
        raise Problem(say("key_reused"), HTTPStatus.UNPROCESSABLE_ENTITY)
    return first


def _with_key(service: Service, user: User, key: str) -> Submission | None:
    with service.db() as db:
        return db.scalar(select(Submission).where(Submission.user_id == user.id, Submission.idempotency_key == key))


def _store(service: Service, user: User, lab: Lab, filename: str, source: str, key: str | None) -> Submission:
    service.submission_limit.count(str(user.id))
    moment = now()
    columns = {
        "id": new_id(),
        "user_id": user.id,
        "lab": lab.id,
        "lab_version": lab.version,
        "filename": filename,
        "source": source,
        "seed": new_seed(),
        "idempotency_key": key,
        "created_at": moment,
        "status": "queued",
        "max_score": lab.max_score,
        "job": "live",
        "job_version": lab.version,
        "queue": turns.lane_for(service, user, lab, moment),
        "queued_at": moment,
    }
    submission = Submission(**columns)
    with service.engine.begin() as connection:  # a learner is waiting, and a session's bookkeeping takes longer
        is_stored = connection.execute(_inserting_unless_ruled(tuple(columns)), columns).rowcount
    if not is_stored:
        with service.db.begin() as db:
            rows.lock(db, f"attempts of {user.id}")  # or two submissions could both take the last one
            theirs = terms.terms_for(db, user, lab, moment)
            if theirs.refusal:
                raise Problem(theirs.refusal, HTTPStatus.FORBIDDEN)
            db.connection().execute(insert(Submission), columns)
        submission.notice = theirs.notice
    service.broker.announce_work(submission.queue)
    return submission


@cache
def _inserting_unless_ruled(names: tuple[str, ...]) -> Insert:
    """One statement stores a submission that no opening time, deadline or limit has anything to say about."""
    given = {name: bindparam(name, type_=Submission.__table__.c[name].type) for name in names}
    moment = given["created_at"]
    ruled = (LabRule.opens_at > moment) | (LabRule.due_at < moment) | LabRule.attempt_limit.is_not(None)
    row = select(*given.values()).where(~exists().where(LabRule.lab == given["lab"], ruled))
    return insert(Submission).from_select(names, row).execution_options(preserve_rowcount=True)


def get(db: Session, viewer: User, submission_id: str) -> Submission:
    """A learner gets the same answer for another's submission as for one that does not exist."""
    submission = db.scalar(_GET, {"id": submission_id})
    if submission is None or not (viewer.is_staff or submission.user_id == viewer.id):
        raise Problem(say("submission_unknown"), HTTPStatus.NOT_FOUND)
    return submission


def history(db: Session, user: User, lab: Lab | None, page: int = 1) -> Sequence[Submission]:
    """One page of a user's submissions, newest first, without their code and reports."""
    query = select(Submission).where(Submission.user_id == user.id).order_by(Submission.created_at.desc())
    query = query.options(defer(Submission.source, raiseload=True), defer(Submission.report, raiseload=True))
    if lab:
        query = query.where(Submission.lab == lab.id)
    return db.scalars(query.limit(PAGE_SIZE).offset((page - 1) * PAGE_SIZE)).all()


def report_so_far(submission: Submission, reason: Text | None = None) -> Report:
    """The stored report, or an empty one until there is one. The seed would give the inputs away, so it is left out."""
    return submission.report or Report(
        submission.lab, submission.lab_version, submission.status, None, submission.max_score, seed=0, message=reason
    )
