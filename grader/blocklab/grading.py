"""Grading from the outside: keep a sandbox warm, hand it jobs, and turn its outcomes into a report."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import Self, TypeVar

from msgspec import DecodeError, msgpack, structs

from blocklab.catalog import CheckInfo, Lab
from blocklab.engine.channel import Garbled
from blocklab.engine.protocol import Broken, Build, Built, Done, Event, Job, LabData, Outcome, Pause, Ready, Request
from blocklab.report import CheckResult, Device, Report
from blocklab.sandbox.base import Launcher, Sandbox, SandboxError, SandboxLost
from blocklab.text import Text, say

E = TypeVar("E")
OnCheck = Callable[[CheckResult], None]
OnPause = Callable[[], None]
log = logging.getLogger(__name__)
_events = msgpack.Decoder(Event)
_START_SECONDS = 120
_GRACE_SECONDS = 30  # past a job's own limit, after which the judge itself is taken to be stuck


class Grader:
    """One sandbox, and one job at a time. Not thread-safe."""

    def __init__(self, launcher: Launcher) -> None:
        self.launcher = launcher
        self.sandbox: Sandbox | None = None
        self.fault: SandboxError | None = None  # the cause of the last `error` report; may quote a lab's code
        self._ready = False
        self._jobs_left = 0
        self._deadline = math.inf
        self._built: dict[str, dict[str, bytes]] = {}  # by the lab's version; nothing in it comes from a submission

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Wait until a clean sandbox is ready for a job. Raises SandboxError if none can be had.

        Grading does this itself. Call it between jobs, so that nobody has to wait for it.
        """
        if self.sandbox and self._jobs_left > 0 and not (self._ready and self.sandbox.ended()):
            with contextlib.suppress(SandboxError):  # one that cannot show that it is clean is replaced
                self._await_ready()
                return
        self.close()
        self.sandbox, self._jobs_left = self.launcher.launch(), self.launcher.jobs
        threading.Thread(target=self._enforce_deadlines, args=[self.sandbox], daemon=True).start()
        self._await_ready()

    def close(self) -> None:
        sandbox, self.sandbox, self._ready = self.sandbox, None, False
        if sandbox:
            sandbox.close()

    def prepare(self, lab: Lab) -> dict[str, bytes]:
        """Compile, once, the parts of a lab that every submission shares."""
        if lab.manifest.language == "python":
            return {}
        if lab.version not in self._built:
            with self._job(Build(_data(lab, "cpu")), _START_SECONDS):
                self._built[lab.version] = self._expect(Built).files
        return self._built[lab.version]

    def grade(
        self, lab: Lab, source: str, seed: int, on_check: OnCheck | None = None, on_pause: OnPause | None = None
    ) -> Report:
        """`on_check` hears of each check. They come in bunches, and `on_pause` follows each bunch but the last.

        A fault of the platform's is logged, and reported as `error`.
        """
        return self.grade_on(lab, source, [seed], on_check, on_pause)[0]

    def grade_on(
        self, lab: Lab, source: str, seeds: list[int], on_check: OnCheck | None = None, on_pause: OnPause | None = None
    ) -> list[Report]:
        """A report for each seed, from one job."""
        try:
            device = self._device(lab)
            job = Job(_data(lab, device), self.prepare(lab), source, seeds, device)
            with self._job(job, len(seeds) * job.lab.manifest.limits.job_seconds + _GRACE_SECONDS):
                return [self._report(lab, seed, on_check, on_pause) for seed in seeds]
        except SandboxError as error:
            self.fault = error
            log.error("Grading %s failed: %s", lab.id, error)
            checks, message = [_result(lab, check, Outcome("error")) for check in lab.checks], say("platform-error")
            return [Report(lab.id, lab.version, "error", None, lab.max_score, seed, checks, message) for seed in seeds]

    def _device(self, lab: Lab) -> Device:
        return self.launcher.device if lab.manifest.queue == "gpu" else "cpu"

    def _report(self, lab: Lab, seed: int, on_check: OnCheck | None, on_pause: OnPause | None) -> Report:
        results = []
        for check in lab.checks:
            results.append(_result(lab, check, self._expect(Outcome, on_pause)))
            if on_check:
                on_check(results[-1])
        done = self._expect(Done, on_pause)
        if done.hit_limit:
            self._jobs_left = 0
        score = sum(result.points for result in results)
        about_file = (done.message, done.line, done.output, self._device(lab), _note(lab, self._device(lab)))
        return Report(lab.id, lab.version, "graded", score, lab.max_score, seed, results, *about_file)

    @contextlib.contextmanager
    def _job(self, request: Request, seconds: float) -> Iterator[None]:
        self.start()
        assert self.sandbox
        self._ready = False
        self._jobs_left -= 1
        with self._within(seconds):
            with contextlib.suppress(OSError):  # reading will find it gone, and say why
                self.sandbox.channel.send(b"", msgpack.encode(request))
            yield

    def _await_ready(self) -> None:
        if not self._ready:
            with self._within(_START_SECONDS):
                self._expect(Ready)
            self._ready = True

    @contextlib.contextmanager
    def _within(self, seconds: float) -> Iterator[None]:
        """Whatever goes wrong in here, the sandbox is in an unknown state and is not used again."""
        self._deadline = time.monotonic() + seconds
        try:
            yield
        except BaseException:
            self.close()
            raise
        finally:
            self._deadline = math.inf

    def _enforce_deadlines(self, sandbox: Sandbox) -> None:
        while self.sandbox is sandbox:
            if time.monotonic() > self._deadline:
                sandbox.kill()
            time.sleep(1)

    def _receive(self) -> Event:
        assert self.sandbox
        try:
            event: Event = _events.decode(self.sandbox.channel.receive()[1])
        except (EOFError, OSError, Garbled, DecodeError) as error:
            raise SandboxLost(f"The grading process stopped. {self.sandbox.log()}".strip()) from error
        return event

    def _expect(self, kind: type[E], on_pause: OnPause | None = None) -> E:
        while isinstance(event := self._receive(), Pause):
            if on_pause:
                on_pause()
        if not isinstance(event, kind):
            raise SandboxError(
                event.detail if isinstance(event, Broken) else f"{kind.__name__} was due, and did not come"
            )
        return event


def _data(lab: Lab, device: Device) -> LabData:
    limits = (device == "cuda" and lab.manifest.gpu_limits) or lab.manifest.limits
    files = {name: text for name, text in lab.files.items() if name not in ("lab.toml", "mistakes.toml")}
    return LabData(structs.replace(lab.manifest, limits=limits), lab.checks, lab.mistakes, files)


def _note(lab: Lab, device: Device) -> Text | None:
    if lab.manifest.queue == "cpu":
        return None
    sizes = lab.manifest.sizes["gpu" if device == "cuda" else "cpu"]
    return say(f"graded-on-{device}", sizes=", ".join(f"{name} = {size}" for name, size in sizes.items()))


def _result(lab: Lab, check: CheckInfo, outcome: Outcome) -> CheckResult:
    points = check.points if outcome.status == "passed" else 0
    if check.hidden and outcome.status in ("passed", "failed"):
        outcome = Outcome(outcome.status, None if outcome.status == "passed" else say("hidden-check"))
    mistake = outcome.mistake if outcome.mistake in lab.mistakes else None
    details = (outcome.message, mistake, outcome.line, outcome.output, outcome.records, outcome.picture)
    return CheckResult(check.id, check.title, outcome.status, points, check.points, *details)
