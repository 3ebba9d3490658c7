"""One sandbox, and the jobs that go through it one at a time.

    Celery's thread    takes a job as soon as a message says that there is one
    the poll thread    takes jobs that no message told of, so that Redis is needed only for speed
    the pulse thread   renews the lease, says that the sandbox is warm, sweeps up lost jobs and tallies grades

A job is claimed only once the sandbox is ready for it, so an outage uses up nobody's attempts.
"""

import logging
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial

from sqlalchemy.exc import OperationalError

from blocklab.catalog import Lab
from blocklab.grading import Grader
from blocklab.report import CheckResult
from blocklab.sandbox.base import SandboxLost
from blocklab_server.domain import jobs, labs, standings
from blocklab_server.models import Lane
from blocklab_server.service import Service
from blocklab_server.worker.sandbox import KeptSandbox

log = logging.getLogger(__name__)

POLL_SECONDS = 1
# Beyond a lab's own limit, a job may have to wait for a C lab to be built and for a new sandbox after that.
SPARE_SECONDS = 300


class Slot:
    """For the lane `cpu` or `gpu`. Its sandbox is kept warm."""

    def __init__(self, service: Service, lane: Lane) -> None:
        self._service = service
        self._lane = lane
        self._name = secrets.token_hex(8)
        self._sandbox = KeptSandbox(service.settings, "gpu" if lane == "gpu" else "cpu")
        self._lab = lru_cache(64)(self._read_lab)
        self._prepared: set[tuple[str, str]] = set()
        self._busy = threading.Lock()
        self._closed = threading.Event()
        self._held: jobs.Job | None = None
        self._deadline = float("inf")
        self._last_trouble: dict[str, str] = {}

    def start(self) -> None:
        """It returns at once, because Celery kills a process that is slow to start."""
        for loop in (self._poll, self._pulse):
            threading.Thread(target=loop, name=f"{self._lane}{loop.__name__}", daemon=True).start()

    def wake(self) -> None:
        """Take one job. If the poll thread is at work, it will come to that job itself."""
        if self._busy.acquire(timeout=POLL_SECONDS):
            try:
                with self._outlasting("Taking a job"):
                    self._take_job()
            finally:
                self._busy.release()

    def close(self) -> None:
        self._closed.set()
        if not self._busy.acquire(timeout=1):
            self._sandbox.kill()  # which puts the job back, with no wait for its lease
            if not self._busy.acquire(timeout=1):
                return
        self._sandbox.close()

    def _poll(self) -> None:
        while not self._closed.is_set():
            worked = False
            with self._busy, self._outlasting("Looking for jobs"):
                worked = self._take_job() or self._idle()
            if not worked:
                self._closed.wait(POLL_SECONDS)

    def _lanes(self) -> tuple[Lane, ...]:
        return (self._lane,)

    def _take_job(self) -> bool:
        if self._closed.is_set():
            return False
        was_warm = self._sandbox.warm
        if (grader := self._sandbox.ready()) is None:
            return self._give_up_job()
        if not was_warm:
            with self._outlasting("Saying that the sandbox is warm"):
                self._say_ready()
        if (job := jobs.claim(self._service, self._lanes())) is None:
            return False
        self._held = job
        try:
            self._store(self._grade(grader, job))
        finally:
            self._held, self._deadline = None, float("inf")
        self._sandbox.ready()  # tidied now, while nobody waits for it
        return True

    def _grade(self, grader: Grader, job: jobs.Job) -> Callable[[], None]:
        """Returns the step that records the outcome."""
        lose = partial(jobs.lose, self._service, job)
        try:
            lab = self._lab(job.lab, job.job_version)
            limits = (self._lane == "gpu" and lab.manifest.gpu_limits) or lab.manifest.limits
            began = time.monotonic()
            self._deadline = began + limits.job_seconds + SPARE_SECONDS
            news: list[CheckResult] = []  # the last bunch is never announced, since the report holds it
            report = grader.grade(lab, job.source, job.seed, news.append, partial(self._announce, job, news))
            seconds = time.monotonic() - began
        except OperationalError as error:
            return partial(lose, "interruption", f"The lab could not be read from the database: {error.orig}")
        except Exception as error:
            log.exception("Submission %s to %s could not be graded", job.id, job.lab)
            return partial(lose, "fault", f"{type(error).__name__}: {error}")
        if report.status == "graded":
            return partial(jobs.finish, self._service, job, lab, report, seconds)
        # One that outlasted the lab's limit was killed for being stuck, and would be again.
        unlucky = isinstance(grader.fault, SandboxLost) and seconds < limits.job_seconds
        return partial(lose, "interruption" if unlucky else "fault", str(grader.fault))

    def _announce(self, job: jobs.Job, news: list[CheckResult]) -> None:
        if job.job == "live":
            self._service.events.publish(job.id, *news)
        news.clear()

    def _store(self, step: Callable[[], None]) -> None:
        """An outcome is kept for as long as the database is away or full."""
        self._deadline = float("inf")
        while True:
            try:
                return step()
            except OperationalError as error:
                self._complain("Storing a result", error)
                if self._closed.wait(POLL_SECONDS):
                    return None

    def _give_up_job(self) -> bool:
        """When no sandbox has started for a long time, and no other worker has one, waiting will not help.

        A GPU worker gives up nothing: without it, its jobs go to a CPU or wait as the instructor has asked.
        """
        if self._lane == "gpu" or not self._sandbox.is_hopeless() or self._service.broker.ready_count(self._lane):
            return False
        if job := jobs.claim(self._service, self._lanes()):
            jobs.lose(self._service, job, "outage", f"No sandbox could be started: {self._sandbox.failure}")
        return job is not None

    def _idle(self) -> bool:
        """Compile one C lab's shared parts, so that a job that arrives meanwhile waits for one at most."""
        if self._lane == "gpu" or self._closed.is_set() or (grader := self._sandbox.ready()) is None:
            return False
        with self._service.db() as db:
            new = labs.current_versions(db).items() - self._prepared
        if new:
            self._prepared.add(version := new.pop())
            grader.prepare(self._lab(*version))  # if this fails, the lab's first job tries again
        return bool(new)

    def _read_lab(self, lab_id: str, version: str) -> Lab:
        with self._service.db() as db:
            return labs.stored(db, lab_id, version)

    def _pulse(self) -> None:
        period = min(POLL_SECONDS, self._service.settings.lease_seconds / 4)
        while not self._closed.wait(period):
            if time.monotonic() > self._deadline:
                log.critical("A job is stuck, so this process ends and Celery starts another.")
                os._exit(1)
            with self._outlasting("The sweep"):
                if job := self._held:
                    jobs.renew(self._service, job)
                jobs.sweep(self._service)
            with self._outlasting("Saying that the sandbox is warm"):
                self._say_ready()
            if self._lane == "cpu" and not self._busy.locked():
                with self._outlasting("Tallying grades"), self._service.db() as db:
                    standings.tally(db)  # so that the next page of grades has little to catch up on

    def _say_ready(self) -> None:
        if self._sandbox.warm:
            self._service.broker.mark_ready(self._lane, self._name)
            if file := self._service.settings.ready_file:
                file.touch()

    @contextmanager
    def _outlasting(self, task: str) -> Iterator[None]:
        """Redis or the database may be away, and these threads must still be there when it is back."""
        try:
            yield
        except Exception as error:
            self._complain(task, error)
        else:
            self._last_trouble.pop(task, None)

    def _complain(self, task: str, error: Exception) -> None:
        reason = str(error).partition("\n")[0]
        if self._last_trouble.get(task) != reason:
            log.warning("%s failed, and will be tried again: %s", task, reason)
        self._last_trouble[task] = reason
