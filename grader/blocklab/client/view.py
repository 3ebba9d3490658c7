"""What it takes to show a grading as it goes, and the parts that a terminal and a notebook show alike."""

from typing import Protocol

from blocklab.client import say
from blocklab.report import CheckResult, Picture, Report
from blocklab.text import Language


class View(Protocol):
    def note(self, message: str) -> None:
        """Something to keep in sight, such as where the submission went."""

    def progress(self, message: str) -> None:
        """How far it has got. Whatever comes next replaces it."""

    def waiting(self, message: str) -> None:
        """As `progress`, but worth a line in a log too: the place in the queue, or a lost connection."""

    def check(self, result: CheckResult) -> None: ...

    def summary(self, report: Report) -> None: ...


class Repeats:
    """One fault often fails many checks alike, as a file that does not load does. It is worth showing once."""

    def __init__(self, language: Language) -> None:
        self.language = language
        self.last = ""
        self.pictured: set[str] = set()

    def new_message(self, item: CheckResult | Report) -> str:
        message = item.message[self.language] if item.message else ""
        repeated, self.last = message == self.last, message or self.last
        return "" if repeated else message

    def new_picture(self, result: CheckResult) -> Picture | None:
        """One for each mistake. One of a single cell would say nothing that the message has not."""
        cause = result.mistake or result.id
        if cause in self.pictured or not result.picture or len("".join(result.picture.rows)) < 2:
            return None
        self.pictured.add(cause)
        return result.picture


def score(report: Report, language: Language) -> str:
    return say("score", score=report.score, max_score=report.max_score, seed=report.seed)[language]


def caption(picture: Picture, language: Language) -> str:
    part = ", ".join([*map(str, picture.at), *":" * min(len(picture.shape), 2)])
    return say("picture", part=f"[{part}]", shape=picture.shape)[language]


def records(result: CheckResult) -> list[str]:
    return [
        f"{name}: {_sparkline(value) if isinstance(value, list) else f'{value:.4g}'}"
        for name, value in result.records.items()
    ]


def _sparkline(curve: list[float]) -> str:
    low, span = min(curve), max(curve) - min(curve) or 1
    bars = "".join("▁▂▃▄▅▆▇█"[round((point - low) / span * 7)] for point in curve[:: len(curve) // 40 + 1])
    return f"{curve[0]:.3g} {bars} {curve[-1]:.3g}"
