"""What the tests of a term share: results to arrange, and pages and grades to look at."""

from datetime import UTC, datetime

from bs4 import BeautifulSoup
from sqlalchemy import select

from blocklab.report import CheckResult, Report
from blocklab.text import Text
from blocklab_server.domain import jobs, standings
from blocklab_server.models import AuditEntry, Standing

DUE = datetime(2020, 3, 7, 15, 59, tzinfo=UTC)
MARKUP = "<img src=x onerror=alert(1)> {braces}"


def report(lab, first="passed", second="passed", mistake=None, **fields):
    """Of a lab with two checks. The mistake is named at those that failed."""
    checks = [
        CheckResult(
            id, Text(id, id), status, int(status == "passed"), 1, mistake=mistake if status == "failed" else None
        )
        for id, status in (("first", first), ("second", second))
    ]
    return Report(lab.id, lab.version, "graded", sum(check.points for check in checks), 2, 1, checks, **fields)


def scoring(lab, score):
    return report(lab, *["passed"] * score, *["failed"] * (2 - score))


def work(service, score, limit=1000):
    """Stand in for a worker. `score` gives each job's. Returns the jobs."""
    done = []
    while len(done) < limit and (job := jobs.claim(service, ("cpu", "gpu"))):
        lab = service.labs[job.lab]
        jobs.finish(service, job, lab, scoring(lab, score(job)), 0.01)
        done.append(job)
    return done


def stored_grades(room, lab="plain"):
    with room.service.db() as db:
        standings.catch_up(db)
        return dict(db.execute(select(Standing.user_id, Standing.grade).where(Standing.lab == lab)).all())


def logged(room):
    with room.service.db() as db:
        return db.scalars(select(AuditEntry).order_by(AuditEntry.id)).all()


def post(room, user, path, /, **form):
    return room.client.post(path, data=form, headers=room.headers(user))


def read(response):
    return BeautifulSoup(response.text, "html.parser")


def page(room, user, path):
    return read(room.client.get(path, headers=room.headers(user)).raise_for_status())


def words(element):
    return " ".join(element.text.split())
