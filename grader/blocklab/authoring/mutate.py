"""A mutation run: every mutant of a lab's solution must lose marks, unless the author has said why it is right."""

import json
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
        yield Finding(name, _problem(name, grader.grade_on(lab, source, seeds), name in excused), total)
    for name in stale:
        yield Finding(name, "it is listed in equivalent.toml, but there is no such mutant", total)


def _problem(name: str, reports: list[Report], excused: bool) -> str | None:
    if any(report.status != "graded" for report in reports):
        return "it could not be graded"
    survived = sum(report.score == report.max_score for report in reports)
    if excused:
        return None if survived == len(reports) else "it is listed as right, but loses marks"
    if not survived:
        return None
    return (
        f"it survives on {survived} of {len(reports)} seeds. Add a check that catches it, or, if it is still right, "
        f'this line to the lab\'s equivalent.toml:\n{json.dumps(name, ensure_ascii=False)} = "why"'
    )
