"""Running one check, trial by trial, against any code that can be called."""

import inspect
from collections.abc import Callable
from contextvars import Context, copy_context
from dataclasses import dataclass, field

from blocklab.catalog import CheckInfo
from blocklab.engine.values import Backend, Call, Failure, Handle, Reply, Returned
from blocklab.lab.heavy import Run, current_run
from blocklab.lab.inputs import Draws, current
from blocklab.lab.subject import Step, Subject, Transcript


@dataclass
class Trial:
    number: int
    steps: list[Step]
    failure: Failure | None
    context: Context = field(default_factory=copy_context)  # its draws, for a replay that calls the check's functions


class BrokenCheck(Exception):
    """The check's own code raised, or the solution did. `steps` are the calls that it had made by then."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps


@dataclass
class _Reference:
    """Keeps a fault in the solution from being reported as the learner's."""

    backend: Backend

    def perform(self, call: Call) -> Reply:
        try:
            reply = self.backend.perform(call)
        except Failure as failure:
            raise RuntimeError(f"the solution failed: {failure.text.en}") from failure
        if not isinstance(reply, Returned):
            raise RuntimeError(f"the solution failed: {reply}")
        return reply


class Check:
    def __init__(
        self, info: CheckInfo, function: Callable[..., None], seed: int, reference: Callable[[], Backend], heavy: Run
    ) -> None:
        self.info = info
        self.heavy = heavy
        self.function = function
        self.seed = seed
        self.reference = reference if inspect.unwrap(function).__code__.co_argcount > 1 else None

    def run(self, number: int, backend: Backend) -> Trial:
        """The same number gives the same inputs, whichever code they go to."""
        current.set(Draws(self.seed, self.info.id, number))
        current_run.set(self.heavy)
        transcripts = [Transcript(backend)]
        if self.reference:
            transcripts.append(Transcript(_Reference(self.reference()), trusted=True))
        steps = transcripts[0].steps
        try:
            self.function(*[Subject(transcript, Handle(0)) for transcript in transcripts])
        except Failure as failure:
            return Trial(number, steps, failure.with_traceback(None))  # or a cycle would keep every reply
        except Exception as error:
            raise BrokenCheck(steps) from error
        return Trial(number, steps, None)
