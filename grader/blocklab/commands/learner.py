"""A learner's commands that work with no server."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from blocklab.catalog import BUNDLED, load_labs
from blocklab.commands.common import Address, Course, Json, LabOrKit, Lang, OnDevice, Seed, Work, locate, read, showing
from blocklab.intake import Refused, find_lab
from blocklab.text import Language

if TYPE_CHECKING:
    from blocklab.client.view import View

app = typer.Typer()


@app.command()
def labs(lang: Lang, as_json: Json = False, server: Address = None, course: Course = BUNDLED) -> None:
    """List the labs on this machine. With --server, or where there are none, list the server's."""
    from msgspec import structs

    rows = [
        {
            "id": lab.id,
            "title": lab.manifest.title[lang],
            "chapter": lab.manifest.chapter,
            "language": lab.manifest.language,
            "max_score": lab.max_score,
        }
        for lab in load_labs(course).values()
    ]
    if server or (not rows and course == BUNDLED):
        from blocklab.client.server import Server

        with showing(lang), Server.visit(server, lang) as remote:
            rows = [structs.asdict(lab) for lab in remote.labs()]
    table = ("{chapter:>2}  {id:<18}{language:<8}{title}".format_map(row) for row in rows)
    print(json.dumps(rows, ensure_ascii=False) if as_json else "\n".join(table))


@app.command()
def start(
    lab: str,
    lang: Lang,
    folder: Annotated[Path | None, typer.Argument()] = None,
    server: Address = None,
    course: Course = BUNDLED,
) -> None:
    """Write a lab's kit into FOLDER, by default one named after the lab. No file is overwritten.

    It comes from the server that you are logged in to, or else from this machine.
    """
    from blocklab.client import Trouble, say
    from blocklab.kit import kit_in, work_in, write_missing

    here = kit_in(Path())
    folder = folder or (Path.cwd() if here and here.lab == lab else Path(lab))
    with showing(lang) as view:
        if (there := kit_in(folder)) and there.lab != lab:
            raise Trouble(say("kit-of-other-lab", folder=folder, other=there.lab))
        files, can_check = _kit(lab, server, course, lang, view)
        try:
            kept = write_missing(files, folder)
        except OSError as error:
            raise Trouble(say("cannot-write", file=error.filename, cause=error.strerror)) from error
    work = work_in(folder).relative_to(folder).as_posix()
    if work in kept:
        print(say("kit-kept", file=folder / work)[lang])
    print(say("kit-written", folder=folder, file=work, command="check" if can_check else "submit")[lang])


def _kit(id: str, address: str | None, course: Path, lang: Language, view: "View") -> tuple[dict[str, bytes], bool]:
    """The kit's files, and whether the lab can be checked on this machine."""
    from blocklab.client import Trouble, logins, say
    from blocklab.kit import MARKER, kit_files, unzipped

    known = load_labs(course)
    # The server's copy comes first: a private course may have a lab of its own under a bundled lab's name.
    if address or (course == BUNDLED and (logins.load().current or not known)):
        from blocklab.client.server import Server

        try:
            with Server.visit(address, lang) as server:
                files = unzipped(server.kit(id))
            return files, id in known and known[id].version.encode() in files[MARKER]
        except Trouble as trouble:
            if address or id not in known:
                raise
            view.note(f"{trouble.text[lang]}\n{say('kit-from-here')[lang]}")
    return {name: text.encode() for name, text in kit_files(find_lab(known, id), lang).items()}, True


@app.command()
def check(
    lang: Lang,
    lab: LabOrKit = None,
    file: Work = None,
    watch: Annotated[bool, typer.Option("--watch", help="Check again each time the file is saved.")] = False,
    seed: Seed = None,
    as_json: Json = False,
    any_version: Annotated[bool, typer.Option("--any-version", help="Even if the server's lab is another.")] = False,
    device: OnDevice = "cpu",
    course: Course = BUNDLED,
) -> None:
    """Run a lab's checks on your own file, with no server and no sandbox. Exits 0 on full marks."""
    from blocklab.client import local, say

    with showing(lang, as_json) as view:
        id, file, kit = locate(lab, file, "check")
        known = load_labs(course)
        found = local.lab_to_check(known, id, kit.version if kit and not any_version else None)
        if not (watch and file.is_file()):
            source = read(found, file, known)
            with local.grader_for(found, device) as grader:
                report = local.check(grader, found, source, seed, lang, view)
            raise typer.Exit(report.score != report.max_score)
        with local.grader_for(found, device, warm=True) as grader:
            for _ in local.saves(file):
                view.clear()
                try:
                    local.check(grader, found, read(found, file, known), seed, lang, view)
                except Refused as refused:
                    view.note(refused.text[lang])
                view.note(say("watching", file=file)[lang])
