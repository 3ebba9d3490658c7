"""From a file as a learner saved it to the source that is graded, or to a refusal that names the cause."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Literal

import msgspec

from blocklab.catalog import Lab
from blocklab.notebook import notebook_code
from blocklab.text import Text, say

MAX_SOURCE_BYTES = 256 * 1024
MAX_UPLOAD_BYTES = 20 * 1024 * 1024  # a notebook, whose stored outputs count towards it

# A name that a line defines: a Python function, class or variable, or a C function.
_DEFINITION = re.compile(r"(?m)^[ \t]*(?:(?:def|class|int|void|float|double)\s+(\w+)|(\w+)[ \t]*=)")
_SIGNATURES = {
    "kind-pdf": (b"%PDF-",),
    "kind-archive": (b"PK\x03\x04", b"PK\x05\x06", b"\x1f\x8b", b"Rar!\x1a", b"7z\xbc\xaf"),
    "kind-picture": (b"\x89PNG", b"\xff\xd8\xff"),
    "kind-document": (b"{\\rtf", b"\xd0\xcf\x11\xe0"),
    "kind-program": (b"\x7fELF", b"MZ\x90", b"\xcf\xfa\xed\xfe"),
}


class Refused(Exception):
    """The file cannot be graded. It costs the learner no attempt."""

    def __init__(self, reason: Literal["unknown_lab", "too_large", "wrong_kind", "unreadable"], text: Text) -> None:
        super().__init__(text.en)
        self.reason = reason
        self.text = text


def find_lab(labs: Mapping[str, Lab], id: str) -> Lab:
    if id not in labs:
        raise Refused("unknown_lab", say("unknown-lab", lab=id[:80], labs=", ".join(labs)) if labs else say("no-labs"))
    return labs[id]


def read_file(file: Path) -> bytes:
    """One byte more than the limit at most, which is enough to refuse it by."""
    try:
        with file.open("rb") as stream:
            return stream.read(MAX_UPLOAD_BYTES + 1)
    except OSError as error:
        raise Refused("unreadable", say("cannot-open", file=file, cause=error.strerror)) from error


def read_submission(lab: Lab, filename: str, data: bytes, labs: Iterable[Lab] = ()) -> str:
    """The source in `data`, with plain newlines. `labs` are the others whose file this might be."""
    notebook = _check_kind(lab, filename, data) == ".ipynb"
    if len(data) > (MAX_UPLOAD_BYTES if notebook else MAX_SOURCE_BYTES):
        raise Refused("too_large", say("notebook-too-large" if notebook else "source-too-large"))
    if (source := decode(data)) is None:
        raise Refused("unreadable", say("not-text"))
    if notebook and source.strip():
        try:
            source = notebook_code(source, MAX_SOURCE_BYTES)
        except (msgspec.DecodeError, RecursionError) as error:
            raise Refused("unreadable", say("not-a-notebook")) from error
        except OverflowError as error:
            raise Refused("too_large", say("notebook-code-too-large")) from error
    source = re.sub(r"\r\n?", "\n", source)
    if not source.strip():
        raise Refused("unreadable", say("notebook-empty" if notebook else "empty-file"))
    defined = {name for match in _DEFINITION.finditer(source) for name in match.groups()}
    if not _share(lab, defined):
        other = max(labs, key=lambda other: _share(other, defined), default=lab)
        if _share(other, defined) >= 0.5:
            raise Refused("wrong_kind", say("other-lab", other=other.id, lab=lab.id))
    return source


def decode(data: bytes) -> str | None:
    """The text of a file that someone saved, or None if it is not text."""
    import charset_normalizer  # here, because every command imports this module, and few read a file

    readings = charset_normalizer.from_bytes(data, threshold=100, cp_isolation=["utf_8", "utf_16", "gb18030", "cp1252"])
    # Valid UTF-8 is UTF-8, even where a few Greek letters make another reading look more like prose.
    # Nor does a Western language put three accented letters in a row, though a short file may score as if it did.
    sure = ["utf_8", "utf_16", "gb18030"] if re.search(rb"[\x80-\xff]{3}", data) else ["utf_8"]
    best = next((reading for name in sure for reading in readings if reading.encoding == name), readings.best())
    return None if best is None or "\0" in str(best) else str(best)


def _check_kind(lab: Lab, filename: str, data: bytes) -> str:
    """The file's suffix, if this lab takes such a file."""
    python = lab.manifest.language == "python"
    wanted = say("wants-python" if python else "wants-c", name=lab.filename)
    for kind, signatures in _SIGNATURES.items():
        if data.startswith(signatures):
            raise Refused("wrong_kind", say("wrong-kind", kind=say(kind), wanted=wanted))
    # Notepad and some browsers add .txt to the name that was typed.
    suffix = PurePosixPath(re.sub(r"(\.\w+)\.txt$", r"\1", filename.strip().lower())).suffix
    if suffix not in ("", lab.suffix, ".ipynb" if python else ""):
        raise Refused("wrong_kind", say("wrong-kind", kind=say("kind-suffix", suffix=suffix[:20]), wanted=wanted))
    return suffix


def _share(lab: Lab, defined: set[str]) -> float:
    return len(defined.intersection(lab.manifest.functions)) / len(lab.manifest.functions)
