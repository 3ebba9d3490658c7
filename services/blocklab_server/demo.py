"""`blocklab demo`: the whole service on a made-up class, in a folder that is deleted afterwards."""

import math
import random
import secrets
import signal
import tempfile
from contextlib import ExitStack
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from blocklab.catalog import Lab, load_labs
from blocklab.grading import Grader
from blocklab_server import database, datafolder, hosting, processes
from blocklab_server.domain import course, credentials, rules, sample, standings, users
from blocklab_server.messages import say
from blocklab_server.models import Submission, User, now
from blocklab_server.serve import serve
from blocklab_server.settings import Settings
from blocklab_server.site import ensure_site
from blocklab_server.worker.launcher import launcher_for

LEARNERS = 120
MISTAKES = 5  # of each lab's. Every one is graded before the demo starts.
TAUGHT = 0.55  # the share of the labs that the class has reached


def demo(asked: Settings, tell: hosting.Tell) -> None:
    signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))  # the terminal was closed
    with hosting.until_stopped(asked), ExitStack() as running:
        with hosting.listen(asked.host, asked.port) as listener:  # a busy port is reported before the grading
            port = listener.getsockname()[1]
        folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="blocklab-demo-")))
        # Each is set outright, or the worker would take a real course's database and Redis from the environment.
        own = {"data": folder, "database_url": f"sqlite:///{folder}/demo.sqlite3", "redis_url": None}
        settings = asked.model_copy(update=own | {"port": port, "public_url": None})
        running.enter_context(processes.private_redis(settings))
        launcher = launcher_for(settings, lambda _: None)
        labs = list(load_labs(settings.course).values())
        tell(say("demo_grading"))
        with database.migrated_session(settings) as db:
            with Grader(launcher) as grader:
                counts = _fill(db, grader, labs)
            ensure_site(settings.course, tell, labs)  # a first build takes minutes, and the links must not wait for it
            tell(say("demo_ready", **counts, **_ways_in(db, settings)))
        serve(settings.model_copy(update={"redis_url": settings.redis_address}), tell)


def _fill(db: Session, grader: Grader, labs: list[Lab]) -> dict[str, int]:
    chance, moment, reached = random.Random(7), now(), math.ceil(TAUGHT * len(labs))
    timetable = sample.timetable(labs, reached, moment)
    rules.set_rules(db, None, timetable)
    course.put(db, is_sample=True)
    due: list[datetime] = [rule.due_at for rule in timetable.values() if rule.due_at]
    rows = sample.people(LEARNERS, due[0] - sample.LAB_LASTS - timedelta(days=3))
    ids = db.scalars(insert(User).returning(User.id, sort_by_parameter_order=True), rows).all()

    taught = [sample.answers(lab, MISTAKES, chance) for lab in labs[:reached]]
    results = {(each.lab.id, s): sample.graded(grader, each.lab, s) for each in taught for s in each.sources}
    submissions = []
    for attempt in sample.term(list(zip(taught, due, strict=False)), LEARNERS, moment, chance):
        result = results[attempt.lab, attempt.source]
        submissions.append(result | sample.received(attempt, result["seconds"]) | {"user_id": ids[attempt.learner - 1]})
    db.execute(insert(Submission), submissions)
    db.commit()
    standings.catch_up(db)
    return {"learners": LEARNERS, "submissions": len(submissions), "files": len(results)}


def _ways_in(db: Session, settings: Settings) -> dict[str, str]:
    """A link works once, so a password lets a visitor change between the two in one browser."""
    instructor = users.add(db, "instructor", "instructor")
    learner = db.scalars(select(User).where(User.role == "learner").order_by(User.id)).first()
    assert learner
    password = secrets.token_hex(6)
    instructor.password_hash = learner.password_hash = users.hashed(password)
    address = datafolder.local_url(settings.host, settings.port)
    return {
        "instructor_link": credentials.issue_link(db, settings, instructor, address) + "?next=/dashboard",
        "learner_link": credentials.issue_link(db, settings, learner, address),
        "learner": learner.name,
        "password": password,
    }
