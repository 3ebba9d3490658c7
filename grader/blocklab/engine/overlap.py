"""Trials that overlap: the judge works on some while the learner's process answers the calls of others.

Time, prints and crashes then belong to no one check. So all of these trials together get less than one check's
allowance, and anything but quick, quiet and small answers leaves them `Disturbed`. The judge then starts again, one
trial at a time, in a new process.
"""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from greenlet import greenlet

from blocklab.engine.program import Program
from blocklab.engine.trials import BrokenCheck, Check, Trial
from blocklab.engine.values import Call, Reply

SECONDS = 0.25
_BUNCH = 6  # trials are begun this many at a time, once no more than as many are still waiting


class Disturbed(Exception):
    pass


class _Unwanted(BaseException):
    """Ends a trial whose check has been decided without it."""


class Overlap:
    """Each trial runs in a greenlet, which steps aside after a call. No clock has a say in the order."""

    def __init__(self, program: Program, checks: Sequence[Check]) -> None:
        self._program = program
        self._planned = deque((check, number) for check in checks for number in range(check.info.trials))
        self._waiting: deque[greenlet] = deque()  # in the order of their calls, and so of the replies
        self._idle: list[greenlet] = []  # kept, because a new one has to map a stack
        self._ended: dict[tuple[Check, int], Trial] = {}
        self._undecided = deque(checks)
        self._checks: dict[greenlet, Check] = {}
        self._judge = greenlet.getcurrent()
        program.process.allow(min(SECONDS, program.process.limits.check_seconds))
        program.await_turn = self._await_turn

    def trial(self, check: Check, number: int) -> Trial:
        """To ask about the next check is to have no use for more trials of the last."""
        while self._undecided[0] is not check:
            self._undecided.popleft()
        while self._planned and self._planned[0][0] not in self._undecided:
            self._planned.popleft()
        while (check, number) not in self._ended:
            if self._planned and len(self._waiting) <= _BUNCH:
                for _ in range(min(_BUNCH, len(self._planned))):
                    self._resume(self._idle.pop() if self._idle else greenlet(self._work), *self._planned.popleft())
            else:
                self._resume(self._waiting.popleft())
        return self._ended.pop((check, number))

    def finish(self) -> None:
        """Leave the process with no call on its way, and no longer on the short allowance."""
        self._undecided.clear()
        while self._waiting:
            self._resume(self._waiting.popleft())
        self._program.process.allow(self._program.process.limits.check_seconds)
        self._require_calm()

    def close(self) -> None:
        self._program.await_turn = lambda: None
        for worker in (*self._waiting, *self._idle):
            worker.throw()

    def perform(self, call: Call) -> Reply:
        reply = self._program.perform(call)
        if self._checks[greenlet.getcurrent()] not in self._undecided:
            raise _Unwanted
        return reply

    def _work(self, check: Check, number: int) -> None:
        while True:
            self._checks[greenlet.getcurrent()] = check
            with suppress(_Unwanted):
                self._ended[check, number] = check.run(number, self)
            self._idle.append(greenlet.getcurrent())
            check, number = self._judge.switch()

    def _await_turn(self) -> None:
        self._waiting.append(greenlet.getcurrent())
        self._judge.switch()

    def _resume(self, worker: greenlet, *args: object) -> None:
        try:
            worker.switch(*args)
        except BrokenCheck as error:
            raise Disturbed from error
        self._require_calm()

    def _require_calm(self) -> None:
        process = self._program.process
        if not self._program.running or process.hit_limit or process.has_printed or process.received > process.max_body:
            raise Disturbed
