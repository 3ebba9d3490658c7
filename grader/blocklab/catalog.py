"""A course's labs, read from their folders as data. No lab code is imported here, so neither is torch."""

import ast
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from blocklab.course import BUNDLED as BUNDLED
from blocklab.course import LAB_ID, LAB_ID_RULE, files_under, read_course
from blocklab.sources import LabError as LabError
from blocklab.sources import checked, in_both_languages, parse_python, parse_toml, read_text
from blocklab.text import LANGUAGES, Language, Text

LabLanguage = Literal["python", "c"]
Queue = Literal["cpu", "gpu"]
Seconds = Annotated[float, Meta(gt=0, le=86400)]
FILENAMES: dict[LabLanguage, str] = {"python": "solution.py", "c": "student.c"}


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    check_seconds: Seconds = 2  # of the learner's CPU time, so a busy machine does not use it up
    load_seconds: Seconds = 10  # the same, to import or compile the file
    job_seconds: Seconds = 60  # by the clock; checks that have not started by then are skipped
    memory_mb: Annotated[int, Meta(gt=0)] = 512


class Manifest(Struct, frozen=True, forbid_unknown_fields=True):
    language: LabLanguage
    chapter: int
    title: Text
    functions: Annotated[list[str], Meta(min_length=1)]
    limits: Limits = Limits()
    queue: Queue = "cpu"  # `gpu` marks a heavy lab, which a CPU grades at a smaller size when it has to
    sizes: dict[Queue, dict[str, int]] = {}  # a heavy lab's sizes, on each kind of machine
    gpu_limits: Limits | None = None  # in place of `limits`, on a GPU
    records: dict[str, Text] = {}  # what pages call each recorded number or curve, by its name
    leaderboard: str | None = None  # the name of a recorded number, higher for better, to rank full marks by
    refused: dict[str, list[str]] = {}  # by function or class: the PyTorch operations that would do all its work
    stateless: bool = False  # no call depends on an earlier one to the file itself, so trials may overlap

    def __post_init__(self) -> None:
        if self.queue == "gpu" and (len(self.sizes) < 2 or self.sizes["cpu"].keys() != self.sizes["gpu"].keys()):
            raise ValueError("sizes: a lab in the gpu queue needs [sizes.cpu] and [sizes.gpu], with the same keys")
        if self.stateless and (self.language, self.queue) != ("python", "cpu"):
            raise ValueError("stateless: only a Python lab in the cpu queue can overlap its trials")
        if odd := [name for name in self.functions if not name.isidentifier()]:
            raise ValueError(f"functions: {odd[0]!r} is not the name of a function or a class")


class CheckInfo(Struct, frozen=True, forbid_unknown_fields=True):
    """What `@check(...)` and the docstring under it declare."""

    id: str
    title: Text
    points: Annotated[int, Meta(gt=0)] = 1
    trials: Annotated[int, Meta(gt=0)] = 4
    needs: tuple[str, ...] = ()  # earlier checks that must have passed, or this one is skipped
    replay: bool = True  # on each known mistake, after a failure. Turn it off for a check that is slow.
    hidden: bool = False  # the report says only whether it passed


class Mistake(Struct, frozen=True, forbid_unknown_fields=True):
    """A known mistake, written as the edits that turn the solution into it."""

    of: str
    en: str
    zh: str
    edits: Annotated[list[tuple[str, str]], Meta(min_length=1)]
    section: str | None = None  # the anchor in the lab's chapter that explains it
    symptom: str | None = None  # recognised by this fault, where the mistake is not safe to run

    @property
    def text(self) -> Text:
        return Text(self.en, self.zh)

    @property
    def place(self) -> str | None:
        """The function to look in. A symptom, such as a leak, may have come from any."""
        return None if self.symptom else self.of

    def apply(self, source: str) -> str:
        for old, new in self.edits:
            if (count := source.count(old)) != 1:
                raise ValueError(f"{old!r} must occur once in the solution, and occurs {count} times")
            source = source.replace(old, new)
        return source


@dataclass(frozen=True)
class Lab:
    id: str
    folder: Path
    manifest: Manifest
    checks: list[CheckInfo]
    mistakes: dict[str, Mistake]
    files: dict[str, str]  # everything that grading depends on, by path within the folder
    version: str  # a digest of those files
    # What learners may see, read along with the rest, so that a later edit cannot leave the lab half changed.
    public: dict[str, str] = field(default_factory=dict)

    @property
    def filename(self) -> str:
        """The name of the file that a learner edits."""
        return FILENAMES[self.manifest.language]

    @property
    def suffix(self) -> str:
        return Path(self.filename).suffix

    @property
    def max_score(self) -> int:
        return sum(check.points for check in self.checks)

    @property
    def solution(self) -> str:
        return self.files[f"solution{self.suffix}"]

    @property
    def starter(self) -> str:
        return self._first_of(f"starter{self.suffix}")

    @property
    def variants(self) -> dict[str, str]:
        return {path.stem: read_text(path) for path in sorted(self.folder.glob(f"variants/[!.]*{self.suffix}"))}

    @property
    def gpu_variants(self) -> dict[str, str]:
        """Right answers that run only on a GPU."""
        return {path.stem: read_text(path) for path in sorted(self.folder.glob("variants/gpu/[!.]*.py"))}

    @property
    def equivalent(self) -> dict[str, str]:
        """The mutants of the solution that are as right as it is, each with the reason."""
        path = self.folder / "equivalent.toml"
        return checked(path, parse_toml(path, read_text(path)), dict[str, str]) if path.exists() else {}

    def task(self, language: Language) -> str:
        """In that language, if it was written in it."""
        return self._first_of(f"task.{language}.md", "task.md", *(f"task.{other}.md" for other in LANGUAGES))

    def _first_of(self, *names: str) -> str:
        for name in names:
            if name in self.public:
                return self.public[name]
        raise LabError(f"{self.folder / names[0]}: No such file")


def load_labs(course: Path = BUNDLED) -> dict[str, Lab]:
    """A course's labs, with the bundled ones if it asks for them."""
    return in_order(map(load_lab, read_course(course).lab_folders().values()))


def in_order(labs: Iterable[Lab]) -> dict[str, Lab]:
    return {lab.id: lab for lab in sorted(labs, key=lambda lab: (lab.manifest.chapter, lab.id))}


def load_lab(folder: Path) -> Lab:
    if not LAB_ID.fullmatch(folder.name):
        raise LabError(f"{folder}: {LAB_ID_RULE}. A folder whose name starts with _ is left out.")
    path = folder / "lab.toml"
    files = {path.name: read_text(path)}
    table = parse_toml(path, files[path.name])
    if "title" in table:
        table["title"] = in_both_languages(table["title"])
    if isinstance(records := table.get("records"), dict):
        table["records"] = {name: in_both_languages(text) for name, text in records.items()}
    manifest = checked(path, table, Manifest)
    suffix = Path(FILENAMES[manifest.language]).suffix
    given = sorted(folder.glob("framework/[!.]*.[ch]"))
    needed = [folder / "checks.py", *folder.glob("mistakes.toml"), folder / f"solution{suffix}"]
    files |= _read_all(folder, [*needed, *([folder / "glue.c"] if suffix == ".c" else []), *given])
    shown = [path for name in (f"starter{suffix}", "task*.md", "Makefile") for path in folder.glob(name)]
    public = _read_all(folder, [*shown, *given, *files_under(folder / "kit")])
    mistakes = _mistakes(folder / "mistakes.toml", files.get("mistakes.toml", ""), manifest, files[f"solution{suffix}"])
    version = hashlib.sha256(repr(files).encode()).hexdigest()[:16]
    checks = _checks(folder / "checks.py", files["checks.py"])
    return Lab(folder.name, folder, manifest, checks, mistakes, files, version, public)


def _read_all(folder: Path, paths: list[Path]) -> dict[str, str]:
    return {path.relative_to(folder).as_posix(): read_text(path) for path in paths}


def _mistakes(path: Path, source: str, manifest: Manifest, solution: str) -> dict[str, Mistake]:
    mistakes = {}
    for name, table in parse_toml(path, source).items():
        mistake = mistakes[name] = checked(path, in_both_languages(table), Mistake, name)
        if mistake.of not in manifest.functions:
            raise LabError(f"{path}: {name}.of: {mistake.of!r} is not among the lab's functions")
        try:
            mistake.apply(solution)
        except ValueError as error:
            raise LabError(f"{path}: {name}.edits: {error}") from error
    return mistakes


def _checks(path: Path, source: str) -> list[CheckInfo]:
    checks: dict[str, CheckInfo] = {}
    for node in parse_python(path, source).body:
        match node:
            case ast.FunctionDef(name=name, decorator_list=[ast.Call(func=ast.Name("check"), keywords=keywords)]):
                if name in checks:
                    raise LabError(f"{path}: two checks are named {name}")
                try:
                    options = {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords}
                except (ValueError, TypeError) as error:
                    raise LabError(f"{path}: {name}: the options of `@check` must be plain values") from error
                check = checked(path, {"id": name, "title": _title(node), **options}, CheckInfo, name)
                if not set(check.needs) <= {earlier.id for earlier in checks.values() if not earlier.hidden}:
                    raise LabError(f"{path}: {name} needs a check that is hidden, or that does not come before it")
                checks[name] = check
            case ast.FunctionDef(decorator_list=[*marks]) if any("check" in ast.unparse(m) for m in marks):
                raise LabError(f"{path}: {node.name} must have `@check(...)`, with brackets, as its only decorator")
    if not checks:
        raise LabError(f"{path}: no function is marked `@check(...)`")
    # Hidden checks go last, or the learner's code could keep their inputs and print them during a later one.
    return sorted(checks.values(), key=lambda check: check.hidden)


def _title(check: ast.FunctionDef) -> dict[str, str]:
    """A docstring is the English title; a line that starts with `zh:` gives the Chinese one."""
    parts = [" ".join(part.split()) for part in re.split(r"(?m)^\s*zh:", ast.get_docstring(check) or check.name)]
    return {"en": parts[0] or parts[-1], "zh": parts[-1] or parts[0]}
