"""A new course or lab, which works as it is written."""

import json
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from string import Template

from blocklab.catalog import LabLanguage
from blocklab.course import LAB_ID, LAB_ID_RULE, MANIFEST, read_course
from blocklab.sources import LabError
from blocklab.text import LANGUAGES, Language


def new_course(folder: Path, languages: Sequence[Language], bundled: bool) -> None:
    chapter = max(read_course().chapters(), default=0) + 1 if bundled else 1
    values = {"title": _title(folder), "languages": json.dumps(languages), "bundled": json.dumps(bundled)}
    _write("course", folder, languages, **values, chapter=f"{chapter:02}")


def new_lab(course: Path, id: str, language: LabLanguage) -> Path:
    """It goes with the course's last chapter."""
    if not LAB_ID.fullmatch(id):
        raise LabError(f"{id}: {LAB_ID_RULE}.")
    if not ((course / MANIFEST).is_file() or (course / "labs").is_dir()):
        raise LabError(f"{course.resolve()} is not a course. Name one with --course, or run: blocklab new course DIR")
    found, folder = read_course(course), course / "labs" / id
    _write(language, folder, found.languages, title=_title(folder), chapter=str(max(found.chapters(), default=1)))
    return folder


def _title(folder: Path) -> str:
    """As a TOML string."""
    words = re.sub(r"[-_]+", " ", folder.resolve().name)
    return json.dumps(words[:1].upper() + words[1:], ensure_ascii=False)


def _write(template: str, folder: Path, languages: Sequence[Language], /, **values: str) -> None:
    def fill(text: str) -> str:
        for language in LANGUAGES:
            text = re.sub(rf"(?m)^{language}\|" + ("" if language in languages else r".*\n?"), "", text)
        return Template(text).substitute(values)

    entries = tomllib.loads((Path(__file__).with_name("templates") / f"{template}.toml").read_text("utf-8"))
    files = {folder / fill(name): fill(text) for name, text in entries.items() if fill(name)}
    try:
        # Hidden files are let be, so that a course can be made in a repository that was just cloned.
        if any(folder.glob("[!.]*")):
            raise LabError(f"{folder} is not empty, so nothing was written. Choose another name.")
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a", encoding="utf-8", newline="\n") as file:
                file.write(text)
    except OSError as error:
        raise LabError(f"{error.filename}: {error.strerror}") from error
