"""The judge: takes a request, runs the checks against the learner's process, and reports each as it ends."""

import contextlib
import functools
import gc
import itertools
import random
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

import torch
from msgspec import msgpack

from blocklab.engine import overlap
from blocklab.engine.channel import Channel
from blocklab.engine.languages import PROGRAMS
from blocklab.engine.process import LearnerProcess
from blocklab.engine.program import Program
from blocklab.engine.protocol import (
    MAX_OUTPUT_CHARS,
    Broken,
    Build,
    Built,
    Done,
    Event,
    Outcome,
    Pause,
    Ready,
    Request,
)
from blocklab.engine.recognise import Recogniser
from blocklab.engine.trials import BrokenCheck, Check, Trial
from blocklab.engine.values import Failure
from blocklab.engine.warm_up import start_device
from blocklab.lab.explain import show_call
from blocklab.lab.heavy import Run
from blocklab.report import Device
from blocklab.text import Text, lines, printable, say

_requests = msgpack.Decoder(Request)
_OBJECTS_IN_A_JOB = 50_000  # more than an ordinary one keeps, so that garbage is collected between jobs


def serve(worker: Channel, process: LearnerProcess, cap_heap: Callable[[int], None], device: Device) -> None:
    """Answer requests one at a time. Raises EOFError when the worker has gone."""
    outbox = _Outbox(worker)
    tell, process.on_tick = outbox.tell, outbox.tick
    start_device(device)
    gc.freeze()  # or each collection would walk all of torch
    gc.set_threshold(_OBJECTS_IN_A_JOB)
    process.renew()
    while True:
        tell(Ready())
        request = _requests.decode(worker.receive()[1])
        # A check's own functions run here, on whatever tensors the learner's code passes them.
        cap_heap(request.lab.manifest.limits.memory_mb)
        try:
            if isinstance(request, Build):
                tell(Built(PROGRAMS[request.lab.manifest.language].build(request.lab)))
            else:
                with contextlib.closing(PROGRAMS[request.lab.manifest.language](request, process)) as program:
                    Judge(program).run(tell)
        except Exception:
            tell(Broken(traceback.format_exc()[-8000:]))
            return
        gc.collect()
        process.renew()


class _Outbox:
    """Each flush wakes the worker, Redis and the API, which slows the checks. So outcomes wait a tick for company."""

    def __init__(self, worker: Channel) -> None:
        self.worker = worker
        self.lock = threading.RLock()
        self.ticks_waited: int | None = None  # by the oldest outcome that is still here

    def tell(self, event: Event) -> None:
        with self.lock:
            waits = isinstance(event, Outcome)
            self.worker.send(b"", msgpack.encode(event), flush=not waits)
            self.ticks_waited = (self.ticks_waited or 0) if waits else None

    def tick(self) -> None:
        with self.lock:
            if self.ticks_waited:
                self.tell(Pause())
            elif self.ticks_waited is not None:
                self.ticks_waited += 1


@functools.lru_cache(64)
def _compiled(checks: str) -> CodeType:
    """Only code is kept from job to job. Each job runs it in a namespace of its own."""
    return compile(checks, "checks.py", "exec")


class Judge:
    def __init__(self, program: Program) -> None:
        self.job = program.job
        self.process = program.process
        self.program = program
        self.recogniser = Recogniser(self.program)
        self.reference = functools.cache(program.reference)
        self.unloadable: Failure | None = None
        self.may_overlap = self.job.lab.manifest.stateless

    def run(self, tell: Callable[[Event], None]) -> None:
        self.process.begin_job(self.job.lab.manifest.limits)
        began, notice = time.monotonic(), self._start()
        # A disturbed overlap loads the file again, and the learner should not wait twice for a slow one.
        self.may_overlap &= time.monotonic() - began < overlap.SECONDS and not self.unloadable
        output = _shown(self.program.printed(), start=True)
        message, line = self._describe(notice) if notice else (None, None)
        namespace: dict[str, Any] = {"__name__": "checks"}
        exec(_compiled(self.job.lab.files["checks.py"]), namespace)
        for seed in self.job.seeds:
            for outcome in self._outcomes(namespace, seed):
                tell(outcome)
            tell(Done(self.process.hit_limit, message, line, output))
            self.process.begin_job(self.job.lab.manifest.limits)

    def _outcomes(self, namespace: dict[str, Any], seed: int) -> Iterator[Outcome]:
        checks = self._begin(namespace, seed)
        try:
            overlapped = self._overlapped(checks)
        except overlap.Disturbed:
            self.program.abandon()
            self.may_overlap, self.recogniser = False, Recogniser(self.program)
            checks, overlapped = self._begin(namespace, seed), []
        unmet: dict[str, Text] = {}
        for check, known in itertools.zip_longest(checks, overlapped):
            outcome = known or self._in_turn(check, unmet)
            if outcome.status != "passed":
                unmet[check.info.id] = check.info.title
            yield outcome

    def _begin(self, namespace: dict[str, Any], seed: int) -> list[Check]:
        random.seed(seed)
        torch.default_generator.manual_seed(seed)
        self.recogniser.named = []
        sizes = self.job.lab.manifest.sizes.get("gpu" if self.job.device == "cuda" else "cpu", {})
        return [
            Check(info, namespace[info.id], seed, self.reference, Run(self.job.device, sizes))
            for info in self.job.lab.checks
        ]

    def _overlapped(self, checks: list[Check]) -> list[Outcome]:
        """The outcomes of the first checks, up to one that is slow or that waits for another."""
        if not self.may_overlap or not self.program.running or self.process.hit_limit:
            return []
        checks = list(itertools.takewhile(lambda check: check.info.replay and not check.info.needs, checks))
        with contextlib.closing(overlap.Overlap(self.program, checks)) as trials:
            outcomes = [self._verdict(check, trials.trial, lambda: "") for check in checks]
            trials.finish()
        return outcomes

    def _start(self) -> Failure | None:
        try:
            return self.program.start()
        except Failure as failure:
            self.unloadable = failure
            return failure

    def _in_turn(self, check: Check, unmet: dict[str, Text]) -> Outcome:
        if not self.unloadable and (needed := next((unmet[id] for id in check.info.needs if id in unmet), None)):
            return Outcome("skipped", say("needs-check", title=needed))
        if not self.unloadable and time.monotonic() > self.process.deadline:
            return Outcome("skipped", say("out-of-time", job=f"{self.process.limits.job_seconds:g}"))
        if not self.unloadable and not self.program.running:
            self._start()
            self.program.printed()  # what loading prints is already in the report
        if self.unloadable:
            message, line = self._describe(self.unloadable)
            return Outcome("failed", message, line=line)

        # One endless loop is usually met by many checks. The learner should not wait out the full time in each.
        self.process.allow(self.process.limits.check_seconds / (4 if self.process.hit_limit else 1))
        self.process.share_core()
        return self._verdict(check, self._trial, self.program.printed)

    def _verdict(self, check: Check, run: Callable[[Check, int], Trial], read_printed: Callable[[], str]) -> Outcome:
        trials: list[Trial] = []
        failed, printed, mistake = None, "", None
        # Trials go on after a failure, as evidence for or against each known mistake, unless an earlier check has
        # already proved one that explains it.
        for number in range(check.info.trials):
            trials.append(trial := run(check, number))
            if trial.failure and not failed:
                failed, printed = trial, read_printed()
                mistake = self.recogniser.name(check, trials, new=False)
            if trial.failure and (mistake or trial.failure.conclusive or not check.info.replay):
                break
            if failed and self.process.received > self.process.max_body:  # the judge has no room for more evidence
                break
        rest = read_printed()
        if not failed or not failed.failure:
            return Outcome("passed", output=_shown(rest), records=check.heavy.records)

        mistake = mistake or self.recogniser.name(check, trials)
        message, line = self._describe(
            failed.failure,
            self.job.lab.mistakes[mistake].text if mistake else None,
            say("in-call", call=show_call(failed.steps[-1].call)) if failed.steps else None,
        )
        picture = failed.failure.misses.picture() if failed.failure.misses else None
        return Outcome("failed", message, mistake, line, _shown(printed), check.heavy.records, picture)

    def _trial(self, check: Check, number: int) -> Trial:
        try:
            return check.run(number, self.program)
        except BrokenCheck as broken:
            # If the solution gets through the same trial, it was the learner's answer that the check choked on.
            if check.run(number, self.recogniser.imitation(None)).failure:
                raise
            return Trial(number, broken.steps, Failure(say("unusable"), conclusive=True))

    def _describe(self, failure: Failure, *before: Text | None) -> tuple[Text, int | None]:
        code = self.program.source_line(failure.line)
        place = None if code is None else say("at-line", line=failure.line, code=code.strip()[:200])
        text = lines(*before, failure.in_full(), place)
        return Text(_shown(text.en, start=True), _shown(text.zh, start=True)), failure.line if place else None


def _shown(text: str, start: bool = False) -> str:
    """Text made safe to show, and cut down to its start or its end."""
    text = printable(text.replace("\r\n", "\n"))
    if len(text) <= MAX_OUTPUT_CHARS:
        return text
    return text[: MAX_OUTPUT_CHARS - 1] + "…" if start else "…" + text[1 - MAX_OUTPUT_CHARS :]
