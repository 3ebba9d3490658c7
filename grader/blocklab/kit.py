"""A lab's kit: what a learner needs to work on it, and nothing that gives the answer away."""

import contextlib
import io
import zipfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

from blocklab import handouts
from blocklab.catalog import FILENAMES, Lab
from blocklab.client import Trouble, say
from blocklab.handouts import Origin
from blocklab.text import Language

# Holds the lab's id, so that commands need no argument inside a kit; and its version, if a server made the kit.
MARKER = ".blocklab"
MAX_KIT_BYTES = 256 * 1024 * 1024
_WRITING_SECONDS = 3  # within which all of a kit's files were written
_WORK_FILES = [f"{folder}{name}" for name in FILENAMES.values() for folder in ("", "framework/")]


class Kit(NamedTuple):
    """One that is on disk."""

    folder: Path
    lab: str
    version: str | None

    def work(self) -> Path:
        """The file to grade when none is named. It is not guessed if only the kit's notebook has been touched."""
        file, notebook = work_in(self.folder), self.folder / f"{self.lab}.ipynb"
        with contextlib.suppress(OSError):
            written = (self.folder / MARKER).stat().st_mtime + _WRITING_SECONDS
            if file.stat().st_mtime < written < notebook.stat().st_mtime:
                raise Trouble(say("which-file", file=file, notebook=notebook))
        return file


def work_file(lab: Lab) -> str:
    """Where the learner's file lies in the kit."""
    return f"framework/{lab.filename}" if any(name.startswith("framework/") for name in lab.public) else lab.filename


def work_in(folder: Path) -> Path:
    """The learner's file in a folder, whichever lab it is for."""
    return next((folder / name for name in _WORK_FILES if (folder / name).is_file()), folder / _WORK_FILES[0])


def kit_in(folder: Path) -> Kit | None:
    try:
        lab, *version = (folder / MARKER).read_text("utf-8").split()
    except (OSError, ValueError):
        return None
    return Kit(folder, lab, version[0] if version else None)


def kit_files(lab: Lab, language: Language, origin: Origin | None = None) -> dict[str, str]:
    given = {name: text for name, text in lab.public.items() if name.startswith(("Makefile", "framework/", "kit/"))}
    python = lab.manifest.language == "python"
    return {
        MARKER: f"{lab.id}\n{lab.version}\n" if origin else f"{lab.id}\n",
        "TASK.md": handouts.task(lab, language, origin),
        **({f"{lab.id}.ipynb": handouts.notebook(lab, language, origin)} if python else {}),
        **{name.removeprefix("kit/"): text for name, text in given.items()},
        work_file(lab): lab.starter,
    }


def write_missing(files: Mapping[str, bytes], folder: Path) -> list[str]:
    """Write the files that `folder` lacks, and return the names of those left as they were."""
    kept = []
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            with (folder / name).open("xb") as file:
                file.write(data)
        except FileExistsError:
            kept.append(name)
    return kept


def kit_zip(lab: Lab, language: Language, origin: Origin | None = None) -> bytes:
    return zipped({f"{lab.id}/{name}": text.encode() for name, text in kit_files(lab, language, origin).items()})


def zipped(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            # A fixed date in the past: make would take the server's clock, read in another time zone, for the future.
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def unzipped(data: bytes) -> dict[str, bytes]:
    """The files of a kit that a server sent. None of them can lie outside the kit's folder."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = {entry.filename.partition("/")[2]: entry for entry in archive.infolist()}
            small = sum(entry.file_size for entry in entries.values()) <= MAX_KIT_BYTES
            if small and MARKER in entries and all(map(_stays_inside, entries)):
                return {name: archive.read(entry) for name, entry in entries.items()}
    except zipfile.BadZipFile:
        pass
    raise Trouble(say("kit-faulty"))


def _stays_inside(name: str) -> bool:
    paths = (PurePosixPath(name), PureWindowsPath(name))
    return all(path.parts and not path.anchor and ".." not in path.parts for path in paths)
