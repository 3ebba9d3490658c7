"""An author's files, read as they were saved. A fault is named by its file, and by its line or field."""

import ast
import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

from msgspec import ValidationError, convert

from blocklab.text import LANGUAGES

T = TypeVar("T")


class LabError(Exception):
    """A lab's own files are faulty, or its course's."""


def read_text(path: Path) -> str:
    """The same text whatever the encoding, the byte order mark and the line ends."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise LabError(f"{path}: {error.strerror}") from error
    try:
        text: str | None = data.decode("utf-8-sig")  # every command reads every lab, and guessing is slow
    except UnicodeDecodeError:
        from blocklab.intake import decode  # a sandbox has this module, and not that one

        text = decode(data)
    if text is None or "\0" in text:
        raise LabError(f"{path}: this is not text. Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", text)


def parse_python(path: Path, source: str) -> ast.Module:
    try:
        return ast.parse(source, path.name)
    except SyntaxError as error:
        raise LabError(f"{path}: line {error.lineno}: {error.msg}") from error


def parse_toml(path: Path, source: str) -> dict[str, Any]:
    try:
        return tomllib.loads(source)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"\(at line (\d+)", str(error))
        line = (source.split("\n")[int(place[1]) - 1] if place else source.rstrip().rpartition("\n")[2]).strip()
        # A word processor or a Chinese input method types these unasked, and they look right.
        curly = re.search("[“”‘’＝，［］【】\u3000\xa0]", line)
        hint = f" If {curly[0]!r} is not inside a text, type the plain ASCII sign in its place." if curly else ""
        raise LabError(f"{path}: {error}, in `{line[:100]}`.{hint}") from error


def checked(path: Path, value: object, schema: type[T], under: str = "") -> T:
    """`value` as a `schema`. `under` is its own name in the file."""
    try:
        return convert(value, schema)
    except ValidationError as error:
        reason, _, place = str(error).partition(" - at ")
        names = [under, *re.findall(r"\w+(?:\[\d+\])*", place.partition("$")[2])]
        if field := re.fullmatch(r"Object (missing required|contains unknown) field `(.*)`", reason):
            names.append(field[2])
            reason = "it is missing" if field[1].startswith("missing") else "there is no such field"
        elif reason.startswith("Invalid enum value"):
            choices = _choices(get_type_hints(schema).get(names[1].partition("[")[0]))
            reason = f"{reason.removeprefix('Invalid enum value ')} is not one of: {', '.join(choices)}"
        raise LabError(": ".join(filter(None, [str(path), ".".join(filter(None, names)), reason]))) from error


def _choices(kind: object) -> list[str]:
    return [choice for part in get_args(kind) for choice in ([part] if isinstance(part, str) else _choices(part))]


def in_both_languages(value: object) -> object:
    """What is written in one language stands for the other too. An empty text is one that is not written."""
    table = dict.fromkeys(LANGUAGES, value) if isinstance(value, str) else value
    if not isinstance(table, dict):
        return value
    table = {key: entry for key, entry in table.items() if entry != "" or key not in LANGUAGES}
    written = [table[language] for language in LANGUAGES if language in table]
    return dict.fromkeys(LANGUAGES, written[0]) | table if written else table
