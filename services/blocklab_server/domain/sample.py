"""A made-up class, for `blocklab demo` and the benchmark. Who sent what and when is invented; every result is real.

The files are a lab's solution and its known mistakes. Each is graded once, and stored with that seed and report for
everyone who sends it, so a regrade gives the same results.
"""

import itertools
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from blocklab.catalog import Lab
from blocklab.grading import Grader
from blocklab.report import new_seed
from blocklab.sandbox import SandboxError
from blocklab_server.domain.grades import Rule

LAB_EVERY = timedelta(days=4)
LAB_LASTS = timedelta(days=8)

Columns = dict[str, Any]


@dataclass(frozen=True)
class Answers:
    """What learners send to one lab."""

    lab: Lab
    mistaken: list[str]  # the commonest first
    muddled: list[str]  # two mistakes at once, or a file that was cut short

    @property
    def sources(self) -> list[str]:
        return [self.lab.solution, *self.mistaken, *self.muddled]


class Attempt(NamedTuple):
    learner: int  # counted from 1
    lab: str
    source: str
    at: datetime


def people(count: int, start: datetime) -> list[Columns]:
    """Rows for `users`. The last few have never signed in."""
    return [
        {
            "name": f"learner-{number:04}",
            "role": "learner",
            "full_name": f"Learner {number:04}",
            "student_id": f"{number:07}",
            "email": f"learner-{number:04}@example.com",
            "section": "ABC"[number % 3],
            "joined_at": start if number <= 0.98 * count else None,
        }
        for number in range(1, count + 1)
    ]


def timetable(labs: Sequence[Lab], taught: int, today: datetime) -> dict[str, Rule]:
    """Deadlines by which the class is now at work on lab number `taught`. Every lab is open, for a visitor to try."""
    latest = today.replace(hour=23, minute=59, second=0, microsecond=0) + timedelta(days=1)
    return {lab.id: Rule(due_at=latest + (n - taught) * LAB_EVERY, late_penalty=10) for n, lab in enumerate(labs, 1)}


def answers(lab: Lab, count: int, chance: random.Random) -> Answers:
    """With at most `count` of its known mistakes."""
    chosen = chance.sample(list(lab.mistakes.values()), min(count, len(lab.mistakes)))
    doubled = []
    for first, second in itertools.combinations(chosen, 2):
        with suppress(ValueError):  # both change the same words
            if first.of == second.of:
                doubled.append(second.apply(first.apply(lab.solution)))
    cut_short = lab.solution[: lab.solution.rfind("(") + 1]
    return Answers(lab, [mistake.apply(lab.solution) for mistake in chosen], [*doubled[:2], cut_short])


def graded(grader: Grader, lab: Lab, source: str) -> Columns:
    """The columns of a submission that do not depend on who sent it, or when."""
    grader.prepare(lab)
    grader.start()
    began = time.perf_counter()
    report = grader.grade(lab, source, new_seed())
    if report.status != "graded":
        raise SandboxError(f"{lab.id}: {grader.fault}")
    result = {name: getattr(report, name) for name in ("lab", "lab_version", "status", "score", "max_score", "device")}
    job = {"seed": report.seed, "queue": lab.manifest.queue, "attempts": 1, "seconds": time.perf_counter() - began}
    return result | job | {"filename": lab.filename, "source": source, "report": report}


def received(attempt: Attempt, seconds: float) -> Columns:
    """The other columns of a submission that took so long to grade."""
    times = dict.fromkeys(("created_at", "queued_at", "started_at"), attempt.at)
    return times | {"finished_at": attempt.at + timedelta(seconds=seconds)}


def term(
    taught: Sequence[tuple[Answers, datetime]], learners: int, until: datetime, chance: random.Random, tries: float = 3
) -> Iterator[Attempt]:
    """Work on labs with these deadlines. The first takes about `tries` attempts, and later ones more."""
    hardness = [chance.uniform(0.7, 1.3) + number / len(taught) for number in range(len(taught))]
    for learner in range(1, int(0.96 * learners) + 1):
        keenness, slowness = chance.betavariate(4, 2), chance.lognormvariate(0, 0.45)
        for (sent, due_at), hard in zip(taught, hardness, strict=True):
            if chance.random() > 0.85 + keenness / 5:
                continue
            at = due_at - LAB_LASTS * (keenness * chance.triangular(-0.45, 1.5, 0.55))
            for source in _attempts(sent, 1 / (tries * hard * slowness), tries * chance.uniform(1, 5), chance):
                if at > until:
                    break
                yield Attempt(learner, sent.lab.id, source, at)
                at += timedelta(minutes=2 + chance.expovariate(1 / (600 if chance.random() < 0.1 else 12)))


def _attempts(sent: Answers, solving: float, patience: float, chance: random.Random) -> Iterator[str]:
    """Wrong answers, often the same one again, until the right one or until the learner gives up."""
    wrong = sent.mistaken + sent.muddled
    weights = [1 / rank for rank in range(1, len(sent.mistaken) + 1)] + [0.15] * len(sent.muddled)
    source = ""
    for _ in range(round(patience)):
        if chance.random() < solving:
            yield sent.lab.solution
            return
        if not source or chance.random() > 0.5:
            source = chance.choices(wrong, weights)[0]
        yield source
