"""A table as a file for a spreadsheet. Text stays text: an id keeps its zeros, and nothing is run as a formula."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache, partial

Cell = str | float | None
Table = Sequence[Sequence[Cell]]  # the header first

_FORMULA = re.compile(r"\s*[=+@\-＝＋＠－]")
# Where its separator is a semicolon or a tab, Excel starts a new cell after one.
_NEW_CELL = re.compile(f"[;\t\r\n](?={_FORMULA.pattern})")
# What Excel would turn into a number or a date, but for a short whole number, which it shows as it was.
_CONVERTED = re.compile(r"(?![1-9]\d{0,10}$)\d[\d.,:/Ee%+ -]*")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def as_csv(table: Table, for_excel: bool = True) -> bytes:
    """For Excel, a byte-order mark says that it is UTF-8, and a tab after an id says that it is no number."""
    output = io.StringIO()
    written = lru_cache(4096)(partial(_csv_cell, for_excel))  # most values come again within a few rows
    csv.writer(output).writerows(map(written, row) for row in table)
    return output.getvalue().encode("utf-8-sig" if for_excel else "utf-8")


def as_xlsx(table: Table, title: str) -> bytes:
    from openpyxl import Workbook  # slow to import, and most runs of the server never need it
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet(title)
    sheet.freeze_panes = "C2"
    for number, column in enumerate(zip(*table, strict=True), 1):
        width = max(_width(text) for text in set(column) if isinstance(text, str))
        sheet.column_dimensions[get_column_letter(number)].width = min(max(width, 8), 40) + 2

    def text_cell(text: str, is_heading: bool) -> object:
        cell = WriteOnlyCell(sheet, _NOT_IN_XML.sub("\ufffd", text))
        cell.data_type = "s"  # openpyxl takes what starts with = for a formula
        cell.number_format = "@"  # and so would Excel, once the cell was edited
        if is_heading:
            cell.font = Font(bold=True)
        return cell

    for row in table:
        sheet.append([text_cell(cell, row is table[0]) if isinstance(cell, str) else cell for cell in row])
    output = io.BytesIO()
    book.save(output)
    return output.getvalue()


def _csv_cell(for_excel: bool, cell: Cell) -> str:
    if not isinstance(cell, str):
        return "" if cell is None else f"{cell:.2f}".rstrip("0").rstrip(".")
    text = _NEW_CELL.sub(lambda match: f"{match[0]}'", f"'{cell}" if _FORMULA.match(cell) else cell)
    return f"{text}\t" if for_excel and _CONVERTED.fullmatch(text) else text


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
