"""A small course with one heavy lab, and ways to put people and results into a server that has no worker."""

import itertools
from dataclasses import dataclass

from fastapi.testclient import TestClient
from sandboxes import write_lab

from blocklab.report import Report
from blocklab.text import LANGUAGES
from blocklab_server.domain import credentials, labs, users
from blocklab_server.models import Submission, now
from blocklab_server.service import Service
from blocklab_server.web.app import create_app
from blocklab_server.web.context import SESSION_COOKIE

HEAVY_MANIFEST = 'queue = "gpu"\nleaderboard = "speed"\nsizes = {cpu = {steps = 20}, gpu = {steps = 200}}\n'
HEAVY_CHECKS = """
from blocklab.lab import check, record, same, sized

@check(trials=1)
def first(learner):
    same(learner.attempt(), 1)

@check(trials=1, needs=["first"])
def second(learner):
    record("loss", [4 / (step + 1) for step in range(sized("steps"))])
    record("speed", 1.25)
    same(learner.other(), 2)
"""
numbers = itertools.count(1)


def write_course(folder):
    """The labs `plain` and `heavy`, each worth 2 points."""
    write_lab(folder / "labs/heavy", HEAVY_CHECKS, manifest=HEAVY_MANIFEST)
    write_lab(folder / "labs/plain")
    for language in LANGUAGES:
        (folder / "docs" / language).mkdir(parents=True)
        (folder / "docs" / language / "index.md").write_text("# Home\n")
        for lab in (folder / "labs").iterdir():
            (lab / f"task.{language}.md").write_text("Return 1 and 2.\n")
    return folder


@dataclass
class Classroom:
    service: Service

    def add(self, role="learner", name=None):
        with self.service.db() as db:
            return users.add(db, name or f"{role}-{next(numbers)}", role)

    def secret(self, user, kind):
        with self.service.db() as db:
            return credentials.issue(db, self.service.settings, user, kind)

    def headers(self, user, kind="session"):
        """What a request from the server's own page carries, or else from a script."""
        if kind == "token":
            return {"Authorization": f"Bearer {self.secret(user, kind)}"}
        return {"Cookie": f"{SESSION_COOKIE}={self.secret(user, kind)}", "Sec-Fetch-Site": "same-origin"}

    def result(self, user, lab="plain", status="graded", score=2, **columns):
        """A submission whose job has ended."""
        version, score = self.service.labs[lab].version, score if status == "graded" else None
        defaults = {
            "report": Report(lab, version, status, score, 2, 1),
            "source": "",
            "fault": "It broke." if status == "error" else None,
            **dict.fromkeys(["queued_at", "started_at", "finished_at"], now()),
        }
        fixed = {"lab_version": version, "filename": "a.py", "seed": 1, "max_score": 2}
        submission = Submission(user_id=user.id, lab=lab, status=status, score=score, **fixed, **defaults | columns)
        with self.service.db.begin() as db:
            db.add(submission)
        return submission


def in_process(service, folder, **settings):
    """The web application on the small course, over the database and Redis of `service`."""
    course = write_course(folder / "course")
    room = Classroom(Service(service.settings.model_copy(update={"course": course, **settings})))
    labs.publish(room.service)
    with TestClient(
        create_app(room.service, course / "docs"), follow_redirects=False, client=("127.0.0.1", 1)
    ) as room.client:
        yield room
    room.service.close()
