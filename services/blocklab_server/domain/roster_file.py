"""From a CSV file or a workbook, as someone saved it, to rows of text."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from http import HTTPStatus
from itertools import islice
from typing import Any

from msgspec import Struct

from blocklab.intake import decode
from blocklab_server.domain.roster_headings import recognised
from blocklab_server.errors import Problem
from blocklab_server.messages import say

MAX_BYTES = 5 * 2**20
MAX_UNPACKED_BYTES = 25 * 2**20
MAX_ELEMENTS = 500_000  # of XML. Each costs time and memory, and a million can be packed into a few kilobytes.
MAX_ROWS = 10_000
MAX_COLUMNS = 64  # further ones, which in a gradebook hold marks, are not read
MAX_CELL = 200
HEADER_WITHIN = 30  # rows from the top

_LAST_EXCEL_ROW = 2**20
_EXCEL_DIGITS = 15


class Sheet(Struct):
    name: str
    rows: dict[int, list[str]]  # those that are not empty, by the number that a spreadsheet shows beside them


def read(data: bytes) -> list[Sheet]:
    """The sheets that hold anything. A text file is one sheet."""
    if len(data) > MAX_BYTES:
        raise too_large()
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise _unreadable("roster_old_workbook")
    sheets = _workbook(data) if data.startswith(b"PK\x03\x04") else [_text(data)]
    if not any(sheet.rows for sheet in sheets):
        raise _unreadable("roster_empty")
    return [sheet for sheet in sheets if sheet.rows]


def too_large() -> Problem:
    limits = {"megabytes": MAX_BYTES >> 20, "unpacked": MAX_UNPACKED_BYTES >> 20, "rows": MAX_ROWS}
    return Problem(say("roster_too_large", **limits), HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


def _unreadable(message: str, **values: object) -> Problem:
    return Problem(say(message, **values), HTTPStatus.UNPROCESSABLE_ENTITY)


def _kept(rows: Iterable[Sequence[str]], room: int = MAX_ROWS) -> dict[int, list[str]]:
    kept = {}
    for number, row in enumerate(rows, 1):
        # One character past the limit is kept, so that a cell which is too long is refused and never cut short.
        cells = [" ".join(cell.split())[: MAX_CELL + 1] for cell in row[:MAX_COLUMNS]]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            kept[number] = cells
            if len(kept) > room:
                raise too_large()
    return kept


def _text(data: bytes) -> Sheet:
    text = decode(data)
    # Some registrars' systems save a web page under the name of a workbook.
    if text is None or re.match(r"\s*(%PDF-|\{\\rtf|<(\?xml|!doctype|html|table|meta))", text, re.IGNORECASE):
        raise _unreadable("roster_not_a_table")
    text = text.replace("\ufeff", "").removesuffix("\x1a")
    separator = max(",;\t|，", key=lambda separator: _fit(text, separator))
    return Sheet("", _kept(_records(text, separator)))


def _fit(text: str, separator: str) -> tuple[int, int]:
    """How well a separator explains the top of the file: by the headings it finds, and then by rows of one width."""
    top = [
        next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])
        for line in islice(filter(str.strip, io.StringIO(text, newline="")), HEADER_WITHIN)
    ]
    widths = Counter(len(row) for row in top if len(row) > 1)
    return max((len(recognised(row)) for row in top), default=0), max(widths.values(), default=0)


def _records(text: str, separator: str) -> Iterator[list[str]]:
    # Strict, since a quote that is never closed would swallow the learners below it.
    text = re.sub(f'" +(?=[{separator}\r\n]|$)', '"', text)
    done = 0
    try:
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True):
            yield row
            done += 1
    except csv.Error:
        raise _unreadable("roster_quote", row=done + 1) from None


def _workbook(data: bytes) -> list[Sheet]:
    from openpyxl import load_workbook  # slow to import, and most runs of the server never need it

    sheets: list[Sheet] = []
    try:
        _refuse_bomb(data)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of styles that it would not save again
            for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False).worksheets:
                if sheet.sheet_state == "visible":
                    room = MAX_ROWS - sum(len(earlier.rows) for earlier in sheets)
                    sheets.append(Sheet(sheet.title, _kept(_rows(sheet), room)))
    except Problem:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise _unreadable("roster_not_a_table") from error
    return sheets


def _refuse_bomb(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()  # no part is unpacked beyond the size that it declares
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise too_large()
        elements = 0
        for part in parts:
            with archive.open(part) as content:
                xml = content.read(part.file_size)
            # A row, a style or a name costs openpyxl several times what a cell does.
            weight = 1 if re.fullmatch(r"xl/(worksheets/[^/]+|sharedStrings\.xml|media/[^/]+)", part.filename) else 8
            elements += weight * (xml.count(b"<") - xml.count(b"</") + 4 * xml.count(b"<row"))
        if elements > MAX_ELEMENTS:
            raise too_large()


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # other programs than Excel declare them wrongly, which would hide rows
    filler = None
    for row in islice(sheet.iter_rows(max_col=MAX_COLUMNS), _LAST_EXCEL_ROW):
        yield [] if row is filler else [_shown(cell) for cell in row]
        filler = row  # one object stands for every row that the file leaves out


def _shown(cell: Any) -> str:
    """A cell as Excel shows it, where that matters to an id."""
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float) or value % 1:
        return "" if value is None else str(value)
    if abs(value) >= 10**_EXCEL_DIGITS:
        return f"{value:E}"  # its last digits are lost, and in this form it is refused as an id
    # A format such as 0000, "S"0000 or 00\-000.
    parts = re.findall(r'"[^"]*"|\\.|_.|.', cell.number_format.split(";")[0])
    if "0" not in parts or not all(part in "0#- " or len(part) > 1 for part in parts):
        return str(int(value))
    digits = list(str(int(value)).zfill(parts.count("0")))
    first = next(place for place, part in enumerate(parts) if part in "0#")
    shown = ""
    for place, part in reversed(list(enumerate(parts))):
        if part in "0#":
            shown = "".join(digits if place == first else digits[-1:]) + shown
            del digits[-1:]
        elif not part.startswith("_"):
            shown = part.strip('"\\') + shown
    return shown
