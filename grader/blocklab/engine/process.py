"""The judge's hold on the learner's process: starting it, keeping it within its limits, and reading what it printed."""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

import psutil
from msgspec import msgpack

from blocklab.catalog import Limits
from blocklab.engine.channel import Channel, max_body
from blocklab.engine.protocol import Load

Limit = Literal["time", "job-time", "memory", "output", "threads", "disk", "calls", "garbled"]
MAX_PRINTED = 1 << 20  # bytes in one check
MAX_THREADS = 32
MAX_FILES = 1000  # made in one check
_TICK = 0.05
_EXCERPT = 64 << 10


@dataclass
class Child:
    pid: int
    channel: Channel
    output: int  # a file descriptor for what it prints


class Spawner(Protocol):
    """Makes learner processes, one at a time."""

    def spawn(self) -> Child: ...

    def reap(self) -> int:
        """End the last one with all that it started, and return its exit status, negative for a signal."""

    def wipe(self) -> None:
        """Remove what can be removed of the files that they left behind."""

    def clean(self) -> None:
        """Remove all that they left behind."""

    def files(self) -> int:
        """How many files are on the disk that they write to."""


@dataclass
class Ending:
    limit: Limit | None  # the limit that it was stopped for; None if it ended by itself
    status: int
    printed: str  # its last words, where a crash report is


class LearnerProcess:
    def __init__(self, spawner: Spawner) -> None:
        self.spawner = spawner
        self.limits = Limits()
        self.deadline = float("inf")
        self.hit_limit = False
        self.has_printed = False  # whether a reply has come with output that is still unread
        self.seconds = 0.0
        self.received = 0  # bytes of replies, within this allowance
        self.on_tick: Callable[[], None] = lambda: None  # called from the watchdog's thread
        self._lock = threading.RLock()  # so that the watchdog never signals a process that has been reaped
        self._watching = self._waiting = False
        self._stopped: Limit | None = None
        self._child: Child | None = None
        self._cores: set[int] | None = None  # those to go back to, while it shares one with the judge
        self._read_to = self._printed_before = 0
        threading.Thread(target=self._watch, daemon=True).start()

    def renew(self) -> None:
        """Between jobs: nothing of the last one's is left, and a new process waits for the next."""
        if self._child:
            self.end()
        self.hit_limit, self.deadline = False, float("inf")
        self.spawner.clean()
        self._spawn()

    def begin_job(self, limits: Limits) -> None:
        self.limits = limits
        self.deadline = time.monotonic() + limits.job_seconds

    @property
    def max_body(self) -> int:
        return max_body(self.limits.memory_mb)

    def load(self, load: Load, wipe: bool = False) -> None:
        """Hand the submission to a process that has run nothing yet, and with `wipe` finds no earlier one's files."""
        if not self._child:
            if wipe:
                self.spawner.wipe()
            self._spawn()
        assert self._child
        self._child.channel.max_body = self.max_body
        self.allow(self.limits.load_seconds)
        self.send(b"", msgpack.encode(load))

    def allow(self, seconds: float) -> None:
        """Start a new allowance of time and output."""
        with self._lock:
            self.seconds, self._asleep, self._watching, self._began = seconds, 0.0, True, time.monotonic()
            self.received = 0
            self._cpu_before = sum(self._process.cpu_times()[:4])
            self._printed_before, self._files_before = self._printed_size(), self.spawner.files()

    def share_core(self) -> None:
        """The two only ever take turns, and waking another core for each turn takes longer than most turns do."""
        with self._lock, contextlib.suppress(OSError):
            if sys.platform == "linux" and self._child and not self._cores:
                self._cores = os.sched_getaffinity(0)
                self._run_on({psutil.Process().cpu_num()})

    def send(self, head: bytes, body: bytes = b"") -> None:
        """It leaves with the next wait for a reply at the latest, so that a bunch of calls wakes the process once."""
        assert self._child
        self._waiting = True
        self._child.channel.send(head, body, flush=False)
        self._waiting = False

    def receive(self) -> tuple[bytes, bytes]:
        assert self._child
        self._waiting = True
        self._child.channel.flush()
        frame = self._child.channel.receive()
        self._waiting = False
        self.received += len(frame[0]) + len(frame[1])
        printed = self._printed_size()
        self.has_printed = printed > self._read_to
        if printed - self._printed_before > MAX_PRINTED:
            self.stop("output")
        if self._stopped:
            raise EOFError
        return frame

    def printed(self, start: bool = False) -> str:
        """The end, or the start, of what was printed since this was last asked."""
        size, self.has_printed = self._printed_size(), False
        offset, self._read_to = self._read_to if start else max(self._read_to, size - _EXCERPT), size
        if not self._child or offset >= size:
            return ""
        os.lseek(self._child.output, offset, os.SEEK_SET)
        return os.read(self._child.output, min(size - offset, _EXCERPT)).decode(errors="replace")

    def stop(self, limit: Limit) -> None:
        """Abort first: Python and AddressSanitizer both answer that by saying which line was running."""
        with self._lock, contextlib.suppress(psutil.Error):
            if self._stopped or not self._child:
                return
            self._stopped, self.hit_limit = limit, True
            if psutil.POSIX:
                self._process.send_signal(signal.SIGABRT)
                patience = time.monotonic() + 1
                while self._process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < patience:
                    time.sleep(0.005)
            self._process.kill()

    def end(self) -> Ending:
        """Make sure that the process is gone, and say how it went."""
        with self._lock:
            assert self._child
            self._watching = False
            self._part_cores()
            status = self.spawner.reap()
            if self._printed_size() - self._printed_before > MAX_PRINTED:
                self._stopped, self.hit_limit = self._stopped or "output", True
            if psutil.POSIX and status == -signal.SIGXFSZ:
                self._stopped, self.hit_limit = self._stopped or "disk", True
            ending = Ending(self._stopped, status, self.printed())
            self._child.channel.close()
            os.close(self._child.output)
            self._child = None
            return ending

    def _spawn(self) -> None:
        with self._lock:
            self._child = self.spawner.spawn()
            self._child.channel.receive()  # it has started, so what it spends from here on is the submission's
            self._process = psutil.Process(self._child.pid)
            self._memory_before = self._process.memory_info().rss
            self._stopped, self._read_to, self._printed_before = None, 0, 0

    def _part_cores(self) -> None:
        cores, self._cores = self._cores, None
        if cores:
            with contextlib.suppress(OSError):
                self._run_on(cores)

    def _run_on(self, cores: set[int]) -> None:
        for pid in (os.getpid(), self._process.pid):
            os.sched_setaffinity(pid, cores)

    def _printed_size(self) -> int:
        return os.fstat(self._child.output).st_size if self._child else 0

    def _watch(self) -> None:
        while True:
            time.sleep(_TICK)
            with contextlib.suppress(OSError):
                self.on_tick()
            with self._lock, contextlib.suppress(psutil.Error):
                # A look costs more than most checks take, and those that end within a tick need none.
                if not self._watching or time.monotonic() - self._began < _TICK:
                    continue
                self._part_cores()
                if limit := self._exceeded():
                    self.stop(limit)

    def _exceeded(self) -> Limit | None:
        if time.monotonic() > self.deadline:
            return "job-time"
        family = [self._process, *self._process.children(recursive=True)]  # a compiler has children
        # Time is what it spent computing or asleep. Waiting for a core is not counted, so a busy machine fails nobody.
        if self._waiting and all(
            member.status() in (psutil.STATUS_SLEEPING, psutil.STATUS_STOPPED) for member in family
        ):
            self._asleep += _TICK
        if sum(sum(member.cpu_times()[:4]) for member in family) - self._cpu_before + self._asleep > self.seconds:
            return "time"
        # The largest, because a child that has not yet become the compiler shows its parent's memory as its own.
        if max(member.memory_info().rss for member in family) - self._memory_before > self.limits.memory_mb << 20:
            return "memory"
        if self._printed_size() - self._printed_before > MAX_PRINTED:
            return "output"
        if self.spawner.files() - self._files_before > MAX_FILES:
            return "disk"
        return "threads" if self._process.num_threads() > MAX_THREADS else None
