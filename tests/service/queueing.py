"""What the queue's tests share: arranging submissions, and standing in for a worker."""

from datetime import timedelta

from sqlalchemy import update

from blocklab.report import CheckResult, Report
from blocklab.text import Text
from blocklab_server.domain import jobs, submissions, turns, users
from blocklab_server.models import Submission, User, now

FIRST, SECOND = (CheckResult(name, Text(name, name), "passed", 1, 1) for name in ("first", "second"))


def send(service, name="learner-1", lab="tiny", before="", key=None):
    """The solution, after the code `before`, from a learner who is read afresh, as for a request."""
    with service.db() as db:
        user = users.named(db, name) or users.add(db, name, "learner")
    lab = service.labs[lab]
    return submissions.submit(service, user, lab, lab.filename, f"{before}\n{lab.solution}".encode(), key).id


def stored(service, id):
    with service.db() as db:
        return db.get(Submission, id)


def graded(job, score=2, checks=(FIRST, SECOND), device="cpu"):
    return Report(job.lab, job.job_version, "graded", score, job.max_score, job.seed, list(checks), device=device)


def finish(service, job, seconds=0.01, **report):
    jobs.finish(service, job, service.labs[job.lab], graded(job, **report), seconds)
    return job.id


def let_time_pass(service):
    """Leases run out, and pauses end."""
    past = now() - timedelta(seconds=1)
    with service.db.begin() as db:
        for column in (Submission.lease_until, Submission.not_before):
            db.execute(update(Submission).where(column.is_not(None)).values({column: past}))
        db.execute(update(User).where(User.slow_until.is_not(None)).values(slow_until=past))


def reason(service, id):
    return turns.waiting_reason(service, stored(service, id))
