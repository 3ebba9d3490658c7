"""Grading other people's files, with no server."""

import json
from pathlib import Path

import typer

from blocklab.catalog import BUNDLED, load_labs
from blocklab.commands.common import Course, Json, Lang, OnDevice, Sandbox, Seed, find, read, tell
from blocklab.intake import Refused
from blocklab.report import in_language, new_seed
from blocklab.sandbox import choose_launcher

app = typer.Typer()


@app.command()
def grade(
    lab: str,
    files: list[Path],
    lang: Lang,
    as_json: Json = False,
    seed: Seed = None,
    sandbox: Sandbox = "auto",
    device: OnDevice = "cpu",
    course: Course = BUNDLED,
) -> None:
    """Grade files in a sandbox, with no server. Exits 0 if every one was graded, whatever its score."""
    from blocklab.grading import Grader
    from blocklab.terminal import TerminalView
    from blocklab.text import printable

    known = load_labs(course)
    found, view, all_graded = find(known, lab, lang), TerminalView(lang), True
    with Grader(choose_launcher(sandbox, [course], tell, device)) as grader:
        for file in files:
            if not as_json:
                view.heading(str(file))
            try:
                source = read(found, file, known)
            except Refused as refused:
                all_graded, message = False, refused.text[lang]
                entry: dict[str, object] = {
                    "status": "refused",
                    "score": None,
                    "max_score": found.max_score,
                    "seed": None,
                    "checks": [],
                }
                line = json.dumps({"file": str(file), **entry, "message": message}) if as_json else printable(message)
                print(line, flush=True)
                continue
            report = grader.grade(found, source, new_seed() if seed is None else seed, None if as_json else view.check)
            all_graded &= report.status == "graded"
            if as_json:
                print(json.dumps({"file": str(file), **in_language(report, lang)}), flush=True)
            else:
                view.summary(report)
    raise typer.Exit(not all_graded)


@app.command()
def image() -> None:
    """Build the Docker sandbox image if it is missing, and print its name."""
    from blocklab.sandbox.docker import Docker
    from blocklab.sandbox.settings import SandboxSettings

    print(Docker(SandboxSettings(), tell).image)
