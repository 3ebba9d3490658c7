"""`blocklab doctor`."""

import textwrap
from collections.abc import Iterable
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from blocklab.commands.common import Lang
from blocklab.sandbox import Kind
from blocklab.text import Language

if TYPE_CHECKING:
    from blocklab.checkup import Finding

app = typer.Typer()

AS_FOR_SERVE = "As for `blocklab serve`."


@app.command()
def doctor(
    lang: Lang,
    learner: Annotated[bool, typer.Option("--learner", help="Look only for what `blocklab check` needs.")] = False,
    data: Annotated[Path | None, typer.Option(metavar="DIR", help=AS_FOR_SERVE)] = None,
    course: Annotated[Path | None, typer.Option(metavar="DIR", help=AS_FOR_SERVE)] = None,
    host: Annotated[str | None, typer.Option(help=AS_FOR_SERVE)] = None,
    port: Annotated[int | None, typer.Option(help=AS_FOR_SERVE)] = None,
    sandbox: Annotated[Kind | None, typer.Option(help=AS_FOR_SERVE)] = None,
) -> None:
    """Name what this machine lacks, with the command that mends it. Exits 0 if it can serve the course."""
    from blocklab.checkup import Finding, for_learner, say

    print(say("for-learners")[lang])
    can_check = _show(for_learner(), lang)
    verdict = say("can-check" if can_check else "cannot-check")[lang]
    if learner:
        print(f"\n{verdict}")
        raise typer.Exit(not can_check)

    print(f"\n{say('for-servers')[lang]}")
    options = {"data": data, "course": course, "host": host, "port": port, "sandbox": sandbox}
    plugins = entry_points(group="blocklab.checkups")
    findings = (finding for plugin in plugins for finding in plugin.load()(**options))
    can_serve = _show(findings if plugins else [Finding(say("server"), say("server-absent"), ["make run"])], lang)
    print(f"\n{verdict}\n{say('can-serve' if can_serve else 'cannot-serve')[lang]}")
    raise typer.Exit(not can_serve)


def _show(findings: Iterable["Finding"], language: Language) -> bool:
    """Whether all is well. Each is printed as it comes, and a command is alone on its line, to be copied."""
    from blocklab.checkup import say

    marks = {True: say("found")[language], False: say("wanting")[language]}
    width, all_well = max(map(len, marks.values())), True
    for finding in findings:
        print(f"  {marks[not finding.trouble]:<{width}}  {finding.piece[language]}", flush=True)
        if finding.trouble:
            all_well = False
            print(textwrap.indent(finding.trouble[language], " " * 6))
        for command in finding.commands:
            print(" " * 8 + command)
    return all_well
