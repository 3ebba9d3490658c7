"""Commands about the class's roster."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from blocklab_server.cli.common import Data, plain_errors, read_settings, tell

if TYPE_CHECKING:
    from blocklab_server.domain.roster_headings import Field

app = typer.Typer()
roster_app = typer.Typer(help="Import and list the class.", no_args_is_help=True)
app.add_typer(roster_app, name="roster")


@roster_app.command("import")
def import_roster(
    file: Annotated[Path, typer.Argument(help="A CSV file or an xlsx workbook.", exists=True, dir_okay=False)],
    column: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=N", help="Read a field from column N, such as student_id=2.")
    ] = None,
    header: Annotated[int | None, typer.Option(metavar="ROW", min=0, help="The header's row, or 0 for none.")] = None,
    sheet: Annotated[int | None, typer.Option(metavar="N", min=1, help="Which sheet of a workbook.")] = None,
    attach: Annotated[bool, typer.Option(help="Match rows with learners who were added by hand.")] = False,
    dry_run: Annotated[bool, typer.Option(help="Say what would change, and change nothing.")] = False,
    data: Data = None,
) -> None:
    """Add the learners in a file, and update those who are known. If any row is at fault, nothing is imported."""
    with plain_errors(OSError):
        from blocklab_server import database
        from blocklab_server.domain import roster, roster_file, roster_rows
        from blocklab_server.errors import Problem
        from blocklab_server.messages import say

        with file.open("rb") as content:
            sheets = roster_file.read(content.read(roster_file.MAX_BYTES + 1))
        if sheet and sheet > len(sheets):
            raise Problem(say("roster_sheet_unknown", sheet=sheet, count=len(sheets)))
        reading = roster_rows.read(sheets, sheet, header, dict(map(_choice, column or [])))
        with database.migrated_session(read_settings(data=data)) as db:
            plan = roster.plan(db, reading, attach) if dry_run else roster.apply(db, None, reading, attach)
        plan.refuse_if_faulty()
        for note in roster.listed(plan.notes):
            tell(note, err=True)
        tell(say("roster_would" if dry_run else "roster_imported", **plan.counts))


@roster_app.command("list")
def list_roster(
    as_json: Annotated[bool, typer.Option("--json", help="An array of {student_id, name, email}.")] = False,
    section: Annotated[str, typer.Option(help="Only this section.")] = "",
    data: Data = None,
) -> None:
    """List the learners, by student id."""
    with plain_errors():
        from blocklab_server import database
        from blocklab_server.domain import people

        with database.migrated_session(read_settings(data=data)) as db:
            learners = people.learners(db, section)
    # An account that was added by hand is known by its name alone. Any other's is its id or its address.
    names = (user.full_name or (None if user.student_id or user.email else user.name) for user in learners)
    listed = [
        {"student_id": user.student_id, "name": name, "email": user.email}
        for user, name in zip(learners, names, strict=True)
    ]
    if as_json:
        tell(json.dumps(listed, ensure_ascii=False))
    else:
        for user, entry in zip(learners, listed, strict=True):
            tell("\t".join(text or "-" for text in (*entry.values(), user.section)))


def _choice(text: str) -> "tuple[Field, int]":
    from blocklab_server.domain.roster_headings import FIELDS
    from blocklab_server.errors import Problem
    from blocklab_server.messages import say

    field, _, number = text.partition("=")
    if field not in FIELDS or not number.isdecimal():
        raise Problem(say("roster_column_unknown", fields=", ".join(FIELDS)))
    return field, int(number)
