"""An author's commands. They run only the lab's own files, so they can do without a sandbox."""

import logging
import shlex
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from blocklab.catalog import BUNDLED, Lab, LabLanguage, load_lab, load_labs
from blocklab.commands.common import Course, OnDevice, fail, find, tell
from blocklab.course import MANIFEST, read_course
from blocklab.report import Device, new_seed
from blocklab.sandbox import choose_launcher
from blocklab.text import LANGUAGES, Language

if TYPE_CHECKING:
    from blocklab.authoring.verify import Examination

app = typer.Typer()
new = typer.Typer(help="Make a course or a lab.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(new, name="new")

KindOrNone = Literal["auto", "docker", "bubblewrap", "none"]
AnyLab = Annotated[str | None, typer.Argument(help="By default, each of the course's own; on a GPU, each heavy one.")]
Seeds = Annotated[int, typer.Option(min=1, help="How many sets of inputs each file is graded on.")]
Sandbox = Annotated[KindOrNone, typer.Option(envvar="BLOCKLAB_SANDBOX")]


@new.command("course")
def new_course(
    folder: Path,
    lang: Annotated[Language | None, typer.Option(help="Its only language. By default it has both.")] = None,
    alone: Annotated[bool, typer.Option("--alone", help="Leave the bundled chapters and labs out.")] = False,
) -> None:
    """Make a course in FOLDER, with one chapter, on top of the bundled course."""
    from blocklab.authoring.new import new_course

    new_course(folder, [lang] if lang else LANGUAGES, bundled=not alone)
    print(f"Made the course {folder}. Add a lab with: blocklab new lab NAME --course {shlex.quote(str(folder))}")


@new.command("lab")
def new_lab(
    name: str,
    language: Annotated[LabLanguage, typer.Option(help="What learners write.")] = "python",
    course: Course = Path(),
) -> None:
    """Make a lab that passes `verify`, in a course: by default, the one in this folder."""
    from blocklab.authoring.new import new_lab

    replaces = name in read_course(course).lab_folders()
    folder = new_lab(course, name, language)
    print(f"Made the lab {folder}{', which replaces the bundled one' if replaces else ''}.")
    print(f"Edit it, and prove it with: blocklab verify {name} --course {shlex.quote(str(course))}")


@app.command()
def verify(
    lab: AnyLab = None, seeds: Seeds = 3, sandbox: Sandbox = "auto", device: OnDevice = "cpu", course: Course = BUNDLED
) -> None:
    """Prove that right answers get full marks, the starter gets none, and each known mistake is caught and named."""
    from blocklab.authoring.verify import verify

    _examine(verify, "files", course, lab, seeds, sandbox, device)


@app.command()
def mutate(lab: AnyLab = None, seeds: Seeds = 2, sandbox: Sandbox = "auto", course: Course = BUNDLED) -> None:
    """Change the solution in many small ways, and list the changes that the checks do not notice."""
    from blocklab.authoring.mutate import mutate

    _examine(mutate, "mutants", course, lab, seeds, sandbox, "cpu")


def _chosen(course: Path, id: str | None, device: Device) -> list[Lab]:
    if course == BUNDLED != Path.cwd() and Path(MANIFEST).is_file():  # or a bundled namesake would pass for their lab
        tell("Examining the bundled course. For the course in this folder, add: --course .")
    folders = read_course(course).lab_folders()
    if id:  # read alone, so that one lab can be examined while another is half written
        return [load_lab(folders[id]) if id in folders else find(load_labs(course), id, "en")]
    own = [lab for lab in load_labs(course).values() if lab.folder.parent == course / "labs"]
    return [lab for lab in own if device == "cpu" or lab.manifest.queue == "gpu"] or fail(
        f"{course} has no lab of its own to examine."
    )


def _examine(
    examine: "Examination", noun: str, course: Path, id: str | None, seeds: int, kind: KindOrNone, device: Device
) -> None:
    from blocklab.authoring.progress import with_progress
    from blocklab.authoring.rules import require_sections, require_sound
    from blocklab.grading import Grader
    from blocklab.sandbox.plain import Plain

    logging.getLogger("blocklab.grading").disabled = True  # a finding gives the cause of each fault, more briefly
    labs, all_well = _chosen(course, id, device), True
    for lab in labs:
        require_sound(lab)
        require_sections(lab, read_course(course))
    with Grader(Plain(device) if kind == "none" else choose_launcher(kind, [course], tell, device)) as grader:
        grader.start()
        for lab in labs:
            count = faults = 0
            for finding in with_progress(examine(lab, grader, [new_seed() for _ in range(seeds)]), lab.id, noun):
                count += 1
                if finding.problem:
                    faults, all_well = faults + 1, False
                    print(f"FAIL {lab.id}: {finding.subject}\n{textwrap.indent(finding.problem, ' ' * 5)}", flush=True)
            print(f"{lab.id}: {count - faults} of {count} {noun} are as they should be, on {seeds} seeds", flush=True)
    raise typer.Exit(not all_well)
