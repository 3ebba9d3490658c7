"""Proof that a lab's checks do their job, by really grading its solution, variants, starter and known mistakes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from blocklab.authoring.reach import checks_reaching
from blocklab.catalog import Lab
from blocklab.grading import Grader
from blocklab.report import Report

_SEEDS_PER_JOB = 25  # every object that a job makes, such as a module, is kept until the job ends


@dataclass(frozen=True)
class Finding:
    subject: str  # such as `solution` or `mistake unscaled`
    problem: str | None  # None if it behaved as it should on every seed
    total: int  # how many findings the examination makes in all


Examination = Callable[[Lab, Grader, list[int]], Iterator[Finding]]


def verify(lab: Lab, grader: Grader, seeds: list[int]) -> Iterator[Finding]:
    cases: list[tuple[str, str, str | None]] = [("solution", lab.solution, None), ("starter", lab.starter, "")]
    variants = lab.variants | (lab.gpu_variants if grader.launcher.device == "cuda" else {})
    cases += [(f"variant {name}", source, None) for name, source in variants.items()]
    cases += [(f"mistake {name}", mistake.apply(lab.solution), name) for name, mistake in lab.mistakes.items()]
    for subject, source, mistake in cases:
        narrowed = replace(lab, checks=checks_reaching(lab, source)) if mistake else lab
        batches = (seeds[start : start + _SEEDS_PER_JOB] for start in range(0, len(seeds), _SEEDS_PER_JOB))
        reports = [report for batch in batches for report in grader.grade_on(narrowed, source, batch)]
        problems = {report.seed: _problem(grader, report, mistake) for report in reports}
        found = [f"with seed {seed}, {problem}" for seed, problem in problems.items() if problem]
        yield Finding(subject, f"on {len(found)} of {len(seeds)} seeds; {found[0]}" if found else None, len(cases))
        if subject == "solution" and all(report.status != "graded" for report in reports):
            return  # the lab itself is broken, and every other file would say the same


def refusal(lab: Lab, grader: Grader, seed: int) -> str | None:
    """Why the lab's own solution does not get full marks, if it does not."""
    return _problem(grader, grader.grade(lab, lab.solution, seed), None)


def _problem(grader: Grader, report: Report, mistake: str | None) -> str | None:
    """`mistake` is None for a right answer, and empty for the starter."""
    if report.status != "graded":
        return f"it could not be graded: {_cause(str(grader.fault))}"
    failed = [check for check in report.checks if check.status != "passed"]
    named = {check.mistake for check in failed if check.mistake}
    first = f"{failed[0].id}: {failed[0].message.en}" if failed and failed[0].message else ""
    if report.message:
        return f"it does not load: {report.message.en}"
    if mistake is None:
        return f"it was refused by {first}" if failed else None
    if wrong := named - {mistake}:
        return f"it was taken for {', '.join(sorted(wrong))}"
    if not mistake:
        return f"it scored {report.score} for no work" if report.score else None
    if not failed:
        return "it got full marks"
    return None if named else f"it was caught but not named, by {first}"


def _cause(fault: str) -> str:
    """The first exception of a traceback, with the lab's own frames and none of the engine's."""
    first = re.split(r"\n\n(?:The above exception|During handling of the above)", fault)[0]
    own = re.sub(r'(?m)^Traceback .*\n|^  File "[^"]*[/\\]blocklab[/\\].*\n(?:    .*\n)*', "", first)
    return re.sub(r'(?m)^  File "(.*)", (.*)\n', r"\1, \2: ", own).strip()
