"""A submission as the judge sees it. Each language fills in how it is loaded, called and explained."""

import contextlib
import re
import signal
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Protocol

from blocklab.engine.channel import Channel, Garbled
from blocklab.engine.process import MAX_THREADS, Ending, LearnerProcess
from blocklab.engine.protocol import Job, LabData, Load
from blocklab.engine.values import Backend, Call, Failure, Reply
from blocklab.lab.subject import Step
from blocklab.text import Text, say

_TYPED_FOR = {"“": '"', "”": '"', "‘": "'", "’": "'", "。": ".", "【": "[", "】": "]", "、": ",", "—": "-", "−": "-"}


class Confinement(Protocol):
    def __call__(self, memory_mb: int | None) -> None:
        """Give up starting processes, and cap the heap. Called last thing before the submission runs."""


class Program(ABC):
    def __init__(self, job: Job, process: LearnerProcess) -> None:
        self.job = job
        self.process = process
        self.running = False
        self.await_turn: Callable[[], None] = lambda: None  # returns when the next reply is to the call just sent
        self._last_words = ""

    @staticmethod
    def build(lab: LabData) -> dict[str, bytes]:
        """In a job of its own: whatever can be compiled before there is a submission."""
        return {}

    @staticmethod
    @abstractmethod
    def serve(load: Load, channel: Channel, confine: Confinement) -> None:
        """In the learner's process: load the submission and answer calls until the channel closes."""

    @abstractmethod
    def reference(self) -> Backend:
        """The solution, as exactly as it can be computed."""

    @abstractmethod
    def imitation(self, mistake: str | None) -> Backend:
        """A known mistake, or else the solution, run as a submission would be."""

    def sift(self, mistakes: list[str], steps: list[Step]) -> list[str]:
        """Without those that a quick look shows would not have answered this trial's calls in this way."""
        return mistakes

    @abstractmethod
    def _load(self) -> Failure | None: ...

    @abstractmethod
    def _call(self, call: Call) -> Reply: ...

    @abstractmethod
    def _read_crash(self, printed: str) -> tuple[str, Failure | None]:
        """From a dead process's last words: the part to show, and the fault that they report."""

    def start(self) -> Failure | None:
        """Load the submission in a new process. Raises what keeps it from running; returns what merely went wrong."""
        with self._watched():
            notice = self._load()
        self.running = True
        return notice

    def abandon(self) -> None:
        """End the process, and hold nothing that it did against the submission."""
        if self.running:
            self.process.end()
        self.running = self.process.hit_limit = False
        self._last_words = ""

    def close(self) -> None:  # noqa: B027
        """End whatever was started for the solution and the known mistakes."""

    def perform(self, call: Call) -> Reply:
        with self._watched():
            return self._call(call)

    def printed(self) -> str:
        text, self._last_words = self._last_words + self.process.printed(), ""
        return text

    def source_line(self, line: int | None) -> str | None:
        lines = self.job.source.split("\n")
        return lines[line - 1] if line and 0 < line <= len(lines) else None

    def mistyped(self, line: int | None, candidates: Callable[[str], str]) -> Text | None:
        """Names a character that an input method put where the ASCII one was meant."""
        for character in candidates(self.source_line(line) or ""):
            meant = _TYPED_FOR.get(character) or unicodedata.normalize("NFKC", character)
            if meant != character and meant.isascii():
                code = f"U+{ord(character):04X}"
                return say("mistyped-space" if meant == " " else "mistyped", found=character, code=code, meant=meant)
        return None

    @contextlib.contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError, Garbled, MemoryError) as error:
            if isinstance(error, Garbled | MemoryError):  # either may leave half a frame unread
                self.process.stop("garbled")
            self.running = False
            raise self._explain(self.process.end()) from None

    def _explain(self, ending: Ending) -> Failure:
        self._last_words, fault = self._read_crash(ending.printed)
        if ending.limit:
            limits = self.process.limits
            sizes = {"job": f"{limits.job_seconds:g}", "memory": limits.memory_mb, "threads": MAX_THREADS}
            text = say(f"limit-{ending.limit}", seconds=f"{self.process.seconds:g}", **sizes)
            return Failure(
                text, fault.line if fault else None, True, "out-of-memory" if ending.limit == "memory" else None
            )
        if fault:
            return fault
        if ending.status < 0:
            return Failure(say("crashed", cause=signal.strsignal(-ending.status)), conclusive=True)
        return Failure(say("exited", status=ending.status), conclusive=True)


def first_line(pattern: str, text: str) -> int | None:
    found = re.search(pattern + r"(\d{1,6})", text)
    return int(found[1]) if found else None
