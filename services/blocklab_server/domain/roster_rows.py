"""From a sheet's rows to the people in it, with every fault named by its row. Nothing here needs the database."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from blocklab.text import Text
from blocklab_server.domain.roster_file import HEADER_WITHIN, MAX_CELL, Sheet
from blocklab_server.domain.roster_headings import FIELDS, Columns, Field, is_canvas, recognised
from blocklab_server.messages import say

KEYS = ("student_id", "lms_id", "email")  # each belongs to one person

_ID = re.compile(r"[^\W_][\w.@/-]{0,63}")
_ROUNDED = re.compile(r"\d[.,]\d+E\+?\d+|\dE\+\d+", re.IGNORECASE)
_EMAIL = re.compile(r"[^@\s,;<>]+@[^@\s,;<>]+")
_BLANK = re.compile(r"[-–—/?]+|n/?a|null|none|nan|无|暂无", re.IGNORECASE)
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_NOT_A_PERSON = re.compile(
    r"(points possible|student, test|test student|(grand |sub)?total|count|sum|average|测试学生|学生, ?测试|满分"
    r"|合计|总计|小计|共计?|总?人数)[\s:：\d人名]*",
    re.IGNORECASE,
)
_HAN = re.compile(r"[㐀-鿿]+")


@dataclass(frozen=True)
class Person:
    """What is known of a learner. None is unknown, and never replaces what is stored."""

    student_id: str | None = None
    full_name: str | None = None
    email: str | None = None
    section: str | None = None
    lms_id: str | None = None


@dataclass
class Reading:
    sheet: int  # from 1
    header: int  # its row, or 0 if there is none
    columns: Columns
    people: dict[int, Person] = field(default_factory=dict)  # by row
    notes: list[Text] = field(default_factory=list)  # what was left out
    faults: list[Text] = field(default_factory=list)  # while there is one, nothing may be imported


def read(
    sheets: Sequence[Sheet],
    sheet: int | None = None,
    header: int | None = None,
    chosen: Mapping[Field, int] | None = None,
) -> Reading:
    """Whatever is not given is worked out. `chosen` counts columns from 1, and 0 leaves a field out."""
    if sheet is None or not 1 <= sheet <= len(sheets):
        sheet = 1 + max(range(len(sheets)), key=lambda index: _has_key(_header(sheets[index])[1]))
    table = sheets[sheet - 1]
    header = _header(table)[0] if header is None else header
    headings = table.rows.get(header, [])
    columns = recognised(headings) | {name: number - 1 for name, number in (chosen or {}).items()}
    columns = {name: at for name, at in columns.items() if at >= 0}
    reading = Reading(sheet, header, columns)
    if others := [other.name for other in sheets if other is not table]:
        reading.notes.append(say("roster_other_sheets", sheet=table.name, others=", ".join(others)))
    if not _has_key(columns):
        reading.faults.append(say("roster_no_key"))
        return reading
    canvas = is_canvas(headings)
    for number, row in table.rows.items():
        if number > header and row != headings:  # a printed list repeats its header on each page
            _read_row(reading, number, row, canvas)
    _name_duplicates(reading)
    if not (reading.people or reading.faults):
        reading.faults.append(say("roster_nobody"))
    return reading


def person(student_id: str = "", name: str = "", email: str = "", section: str = "", lms_id: str = "") -> Person:
    """Values as they were typed or saved, in the form in which they are stored."""
    address = _code(email).lower().removeprefix("mailto:")
    if address.count("<") == 1 and address.endswith(">"):  # as a mail program copies it
        address = address[address.index("<") + 1 : -1]
    values = (_id(student_id), _words(name), address, _words(section), _id(lms_id))
    return Person(*(value or None for value in values))


def fault_in(person: Person) -> Text | None:
    for value in filter(None, (person.student_id, person.lms_id)):
        if _ROUNDED.fullmatch(value):
            return say("student_id_rounded", value=value)
        if not _ID.fullmatch(value):
            return say("student_id_invalid", value=value[:70])
    if any(len(value or "") > MAX_CELL for value in vars(person).values()):
        return say("value_too_long", limit=MAX_CELL)
    if person.email and not _EMAIL.fullmatch(person.email):
        return say("email_invalid", value=person.email)
    return None


def in_row(number: int, text: Text) -> Text:
    return say("roster_row", row=number, text=text)


def _has_key(columns: Columns) -> bool:
    return not columns.keys().isdisjoint(KEYS)


def _header(sheet: Sheet) -> tuple[int, Columns]:
    """The row near the top that names the most fields. If none names any, the first of the widest is offered."""
    top = [(number, recognised(row), len(row)) for number, row in islice(sheet.rows.items(), HEADER_WITHIN)]
    number, columns, _ = max(top, key=lambda item: (len(item[1]), item[2]))
    # A row with a number or an address in it is a learner, who must not be lost as a header.
    is_data = not columns and any(re.search(r"\d\d|@", cell) for cell in sheet.rows[number])
    return 0 if is_data else number, columns


def _read_row(reading: Reading, number: int, row: list[str], canvas: bool) -> None:
    cells = dict.fromkeys(FIELDS, "") | {name: row[at] for name, at in reading.columns.items() if at < len(row)}
    found = person(cells["student_id"], _name(cells, canvas), cells["email"], cells["section"], cells["lms_id"])
    filled = [cell for cell in row if cell]
    if found == Person():
        return
    has_address = "@" in (found.email or "")
    if not has_address and (label := _label(filled, cells, found)):
        reading.notes.append(in_row(number, say("roster_not_a_person", text=label)))
        return
    if found.email and not has_address:  # Canvas's login is an address at some schools only
        if not canvas:
            reading.notes.append(in_row(number, say("roster_email_left_out", value=found.email)))
        found = Person(**vars(found) | {"email": None})
    if fault := fault_in(found):
        reading.faults.append(in_row(number, fault))
    elif not any(getattr(found, key) for key in KEYS):
        reading.faults.append(in_row(number, say("roster_row_no_key", text=found.full_name or filled[0])))
    else:
        if "student_id" in reading.columns and not found.student_id:
            reading.notes.append(in_row(number, say("roster_row_no_id")))
        reading.people[number] = found


def _label(filled: list[str], cells: Mapping[Field, str], found: Person) -> str | None:
    """What a row says, if it is a footer, a total, or the test student that Canvas adds to every course."""
    if len(filled) == 1 and re.search(r"[:：]|^#|^\W+$|\s.*\d|\d.*\s", filled[0]):
        return filled[0]
    names = {cells["name"], cells["first_name"], cells["last_name"]}
    places = {filled[0]} - names if found.student_id else {filled[0], *names}  # a learner may well be called Sum
    return min(filter(_NOT_A_PERSON.fullmatch, places), default=None)


def _name(cells: Mapping[Field, str], canvas: bool) -> str:
    first, last = _words(cells["first_name"]), _words(cells["last_name"])
    if cells["name"] and not (first and last):
        if canvas and cells["name"].count(",") == 1:
            last, first = map(str.strip, cells["name"].split(","))
        elif not (first or last) or first + last in cells["name"].replace(",", " ").split():
            return cells["name"]
        else:  # "Name" beside "Surname" is the other half
            first, last = first or cells["name"], last or cells["name"]
    return last + first if _HAN.fullmatch(last + first) else f"{first} {last}"


def _name_duplicates(reading: Reading) -> None:
    named = set()
    for key in KEYS:
        first: dict[str, int] = {}
        for number, found in reading.people.items():
            value = getattr(found, key)
            if value and (earlier := first.setdefault(value.lower(), number)) != number and number not in named:
                named.add(number)
                what = say(f"field_{key}")
                reading.faults.append(say("roster_duplicate", first=earlier, second=number, field=what, value=value))


def _words(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", " ".join(text.split()))).split())
    text = re.sub(r"^'(?=[=+@-])", "", text)  # how an export keeps a spreadsheet from running it
    return "" if re.fullmatch(r"[-–—]+", text) else text


def _code(text: str) -> str:
    """A Chinese keyboard may type full-width letters and digits, and people write a dash for nothing."""
    text = unicodedata.normalize("NFKC", _words(text))
    return "" if _BLANK.fullmatch(text) else text


def _id(text: str) -> str:
    """Without the ways in which people keep Excel from dropping zeros, or the `.0` that a script leaves."""
    return re.sub(r"""^="(.*)"$|^['`](.*)$|^(\d+)\.0$""", r"\1\2\3", _code(text))
