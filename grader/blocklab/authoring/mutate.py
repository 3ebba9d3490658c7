"""A mutation run: every mutant of a lab's solution must lose marks, unless the author has said why it is right."""

from collections.abc import Iterator

from blocklab.authoring.mutants import mutants
from blocklab.authoring.verify import Finding
from blocklab.catalog import Lab
from blocklab.grading import Grader
from blocklab.report import Report


def mutate(lab: Lab, grader: Grader, seeds: list[int]) -> Iterator[Finding]:
    excused, made = lab.equivalent, mutants(lab.solution, lab.manifest.language)
    stale = sorted(excused.keys() - made.keys())
    total = len(made) + len(stale)
    for name, source in made.items():
        yield Finding(name, _problem(grader.grade_on(lab, source, seeds), name in excused), total)
    for name in stale:
        yield Finding(name, "it is listed in equivalent.toml, but there is no such mutant", total)


def _problem(reports: list[Report], excused: bool) -> str | None:
    if any(report.status != "graded" for report in reports):
        return "it could not be graded"
    survived = sum(report.score == report.max_score for report in reports)
    if excused:
        return None if survived == len(reports) else "it is listed as right, but loses marks"
    return f"it survives on {survived} of {len(reports)} seeds" if survived else None
