"""Options and small steps that several subcommands share."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from blocklab.catalog import Lab
from blocklab.intake import Refused, find_lab, read_file, read_submission
from blocklab.report import Device
from blocklab.sandbox import Kind
from blocklab.text import Language, locale_language

if TYPE_CHECKING:
    from blocklab.kit import Kit
    from blocklab.terminal import TerminalView

Course = Annotated[
    Path,
    typer.Option(
        envvar="BLOCKLAB_COURSE", exists=True, file_okay=False, show_default=False, help="The course's folder."
    ),
]
Lang = Annotated[
    Language, typer.Option(default_factory=locale_language, show_default=False, help="By default, the locale's.")
]
Sandbox = Annotated[Kind, typer.Option(envvar="BLOCKLAB_SANDBOX")]
Seed = Annotated[int | None, typer.Option(min=0, max=2**53, help="Repeat the inputs of an earlier report.")]
OnDevice = Annotated[Device, typer.Option(help="Where heavy labs run. On a CPU they have a smaller size.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
LabOrKit = Annotated[str | None, typer.Argument(help="A lab's name, or its kit's folder. Not needed inside a kit.")]
Work = Annotated[Path | None, typer.Argument(help="A source file or a notebook. By default, the kit's own file.")]
Address = Annotated[str | None, typer.Option(metavar="ADDRESS", help="By default, the last one logged in to.")]


def find(known: dict[str, Lab], id: str, language: Language) -> Lab:
    try:
        return find_lab(known, id)
    except Refused as refused:
        fail(refused.text[language])


def read(lab: Lab, file: Path, known: dict[str, Lab]) -> str:
    return read_submission(lab, file.name, read_file(file), known.values())


def locate(lab: str | None, file: Path | None, command: str) -> "tuple[str, Path, Kit | None]":
    """The lab and the file that a learner means, and the kit that the file is in."""
    from blocklab.client import Trouble, say
    from blocklab.kit import kit_in, work_in

    if lab and not file and (Path(lab).suffix or Path(lab).is_file()) and not Path(lab).is_dir():
        file, lab = Path(lab), None  # a lab's name has no dot in it
    if lab and (kit := kit_in(Path(lab))):
        return kit.lab, file or kit.work(), kit
    near = [*([file.parent, file.parent / ".."] if file else []), Path(), Path("..")]
    kit = next((kit for kit in map(kit_in, near) if kit and lab in (None, kit.lab)), None)
    if kit:
        return kit.lab, file or kit.work(), kit
    if not lab:
        raise Trouble(say("not-in-kit", command=command))
    return lab, file or work_in(Path()), None


@contextlib.contextmanager
def showing(language: Language, as_json: bool = False) -> "Iterator[TerminalView]":
    """What the learner can put right ends the command with a sentence, and the status 2."""
    from blocklab.client import Trouble
    from blocklab.terminal import TerminalView

    view = TerminalView(language, as_json)
    try:
        yield view
    except (Trouble, Refused) as trouble:
        view.note(trouble.text[language])
        sys.exit(2)
    finally:
        view.rest()


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def fail(message: str) -> NoReturn:
    tell(message)
    sys.exit(2)
