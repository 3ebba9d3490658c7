"""A course: a folder with `labs/` and `docs/`, which its `course.toml` may lay on top of the bundled one."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from blocklab.sources import LabError, checked, in_both_languages, parse_toml, read_text
from blocklab.text import LANGUAGES, Language, Text

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the course inside the package; a checkout keeps it at the root.
BUNDLED = _PACKAGE / "course" if (_PACKAGE / "course").is_dir() else _PACKAGE.parents[1]
MANIFEST = "course.toml"
LAB_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
LAB_ID_RULE = "a lab's name goes into addresses, so it takes up to 64 of a-z, 0-9, - and _"


class _Manifest(Struct, frozen=True, forbid_unknown_fields=True):
    title: Text | None = None
    languages: Annotated[tuple[Language, ...], Meta(min_length=1)] = LANGUAGES
    bundled: bool = False


@dataclass(frozen=True)
class Course:
    layers: tuple[Path, ...]  # a lab or a file in a later one replaces that of the same name in an earlier one
    title: Text | None
    languages: tuple[Language, ...]

    def lab_folders(self) -> dict[str, Path]:
        """By id. One that has lost its manifest is faulty, and must not silently give way to the bundled lab."""
        return {
            folder.name: folder
            for layer in self.layers
            for folder in sorted(layer.glob("labs/[!._]*/"))
            if any((folder / name).exists() for name in ("lab.toml", "checks.py"))
        }

    def documents(self, folder: str) -> dict[str, Path]:
        """The files under `docs/FOLDER`, by their path within it."""
        roots = [layer / "docs" / folder for layer in self.layers]
        return {path.relative_to(root).as_posix(): path for root in roots for path in files_under(root)}

    def chapters(self) -> dict[int, str]:
        """Each chapter's file name, less `.md`, in order of number."""
        found: dict[int, str] = {}
        for name, path in self.documents(f"{self.languages[0]}/chapters").items():
            if path.suffix != ".md":
                continue
            if not (number := re.fullmatch(r"(\d+)-[^/]*", name)):
                raise LabError(f"{path}: a chapter is named with its number first, like 05-residual-stream.md")
            if (other := found.setdefault(int(number[1]), path.stem)) != path.stem:
                raise LabError(f"{path}: {other}.md has this number. Take another, or that name to replace it.")
        return dict(sorted(found.items()))


def read_course(folder: Path = BUNDLED) -> Course:
    path = folder / MANIFEST
    table = parse_toml(path, read_text(path)) if path.exists() else {}
    if path.exists() and not table:  # as a save that failed leaves it. Its defaults would drop every bundled lab.
        raise LabError(f"{path}: it is empty. Give at least `bundled = true` or `bundled = false`.")
    manifest = checked(path, table | {"title": in_both_languages(table.get("title"))}, _Manifest)
    layers = (BUNDLED, folder) if manifest.bundled else (folder,)
    return Course(layers, manifest.title, tuple(dict.fromkeys(manifest.languages)))


def files_under(folder: Path) -> list[Path]:
    """In order, without what Python and editors leave beside the sources."""
    paths = [path for path in sorted(folder.glob("[!.#]*")) if not path.name.endswith(("~", "__pycache__"))]
    return [file for path in paths for file in ([path] if path.is_file() else files_under(path))]
