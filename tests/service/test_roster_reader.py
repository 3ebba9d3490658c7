"""From a roster's bytes to its people, or to a message that names the cause."""

import io
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rosters import CANVAS, FORMS, MOODLE, PLAIN, REGISTRAR, as_text, as_workbook, with_numeric_ids

from blocklab_server.domain import roster_file, roster_rows
from blocklab_server.domain.roster_rows import Person
from blocklab_server.errors import Problem

ENGLISH = [Person("0012", "Learner One", "one@example.edu"), Person("0034", "Learner Two", "two@example.edu")]
LAYOUTS = {
    "plain": (PLAIN, ENGLISH),
    "moodle": (MOODLE, ENGLISH),
    "registrar": (
        REGISTRAR,
        [Person("0012", "学生甲", "one@example.edu"), Person("0034", "学生乙", "two@example.edu")],
    ),
    "canvas": (
        CANVAS,
        [
            Person("0012", "Learner One", "one@example.edu", "Morning", "71"),
            Person("0034", "Learner Two", "two@example.edu", "Evening", "72"),
        ],
    ),
}


def reading(data, **choices):
    return roster_rows.read(roster_file.read(data.encode() if isinstance(data, str) else data), **choices)


def people(data, **choices):
    found = reading(data, **choices)
    assert found.faults == []
    return list(found.people.values())


def repacked(part, change):
    output = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(as_workbook(PLAIN))) as old, zipfile.ZipFile(output, "w", 8) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if part in name else old.read(name))
    return output.getvalue()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_people_in_every_form(layout):
    rows, expected = LAYOUTS[layout]
    for form, save in FORMS.items():
        assert people(save(rows)) == expected, form
    assert people(as_workbook(with_numeric_ids(rows))) == expected


@pytest.mark.parametrize(("name", "encoding"), [("胡艳明", "gbk"), ("Conceição Müller", "cp1252")])
def test_one_name_under_an_english_header_is_enough_to_tell_the_encoding(name, encoding):
    rows = [PLAIN[0], ["0000", name, "s0@example.edu"]]
    assert people(as_text(rows, encoding=encoding))[0].full_name == name


def test_what_is_left_out_is_listed_by_row():
    assert [note.en[:6] for note in reading(as_text(CANVAS)).notes] == ["Row 3:", "Row 6:"]
    assert people(as_text([row[::-1] for row in CANVAS])) == LAYOUTS["canvas"][1]


@pytest.mark.parametrize(
    ("cell", "id"),
    [
        (12, "12"),
        (202700001234, "202700001234"),
        ((12.0, "0.00"), "12"),
        ((12, "000000"), "000012"),
        ((123456, "0000"), "123456"),
        ((12, "0000_ "), "0012"),
        ((12, '"S"0000'), "S0012"),
        ((2712, "00\\-000"), "02-712"),
        ((2712, "#,##0"), "2712"),
    ],
)
def test_a_numeric_id_is_read_as_its_cell_shows_it(cell, id):
    assert people(as_workbook([["学号"], [cell]])) == [Person(id)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('id,name\n"=""0012""",A', Person("0012", "A")),
        ("id,name\n'0012,Sum", Person("0012", "Sum")),
        ("学 号（必填）,姓名 Name\n００１２\u200b,学生甲", Person("0012", "学生甲")),
        ("sep=;\nID;Name;Surname\n7;Learner;One", Person("7", "Learner One")),
        ("名,姓,学号,电子邮件地址\n甲,学生,7,无", Person("7", "学生甲")),
        ('Name , E-mail\n"One, Jr." , One <one@example.edu>', Person(None, "One, Jr.", "one@example.edu")),
        ('Student,ID,SIS Login ID\n"One, Learner",71,lone', Person(None, "Learner One", lms_id="71")),
    ],
)
def test_values_as_people_type_them(text, expected):
    assert people(text) == [expected]


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        ("Title\n\nid,name\na1,A\nb2,B\nA1,C", "Rows 4 and 6 have the same Student ID: A1."),
        ("id,email\n1,a@example.edu\n2,A@example.edu", "Rows 2 and 3 have the same Email"),
        ("id,name\n2.02701E+11,A", "Row 2: A spreadsheet has rounded"),
        (as_workbook([["id"], [202700000000001234]]), "Row 2: A spreadsheet has rounded"),
        ("id,name\n1,A\n,B", "Row 3: “B” has neither"),
        ("id,name\n=1+1,A", "Row 2: “=1+1” is not an ID"),
        ("id,email\n1,a@example.edu b@example.edu", "not one email"),
        ("id,name\n1," + "n" * 201, "longer than 200"),
        ("id,name\n", "nobody"),
        ("序号,姓名\n1,学生甲", "No column was recognised"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "workbook",
)
def test_a_fault_is_named_by_its_row(data, fault):
    (found,) = reading(data).faults
    assert fault in found.en


def test_columns_the_header_and_the_sheet_can_be_chosen():
    chosen = {"student_id": 1, "name": 2, "email": 3}
    assert people(as_text([["Nr", "Wer", "Post"], *PLAIN[1:]]), chosen=chosen) == ENGLISH
    assert people(as_text(PLAIN[1:]), chosen=chosen) == ENGLISH  # the first learner is not taken for a header
    assert people(as_text(PLAIN), header=2, chosen={"student_id": 1}) == [Person("0034")]
    assert people(as_text(PLAIN), chosen={"email": 0})[0] == Person("0012", "Learner One")
    book = as_workbook([["Read me first"]], PLAIN, REGISTRAR)
    assert people(book) == ENGLISH and "Sheet 3" in reading(book).notes[0].en
    assert people(book, sheet=3) == LAYOUTS["registrar"][1]


def test_a_workbook_that_understates_its_size_is_read_whole():
    assert people(repacked("sheet1", lambda xml: xml.replace(b'ref="A1:C3"', b'ref="A1:A1"'))) == ENGLISH


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "empty"),
        (lambda: b'id,name\n1,"A\n2,B\n', "Row 2 has a quotation mark"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(99), "old .xls"),
        (lambda: b"%PDF-1.7\n", "neither"),
        (lambda: b"<html><table><tr><td>id", "neither"),
        (lambda: as_workbook(PLAIN)[:-99], "damaged"),
        (lambda: repacked("sheet1", lambda xml: b'<!DOCTYPE a [<!ENTITY b "c">]>' + xml), "damaged"),
        (lambda: b"id\n" + b"1" * roster_file.MAX_BYTES, "too large"),
        (lambda: b"id\n" + b"1\n" * roster_file.MAX_ROWS, "too large"),
        (lambda: repacked("sheet1", lambda xml: xml + b" " * roster_file.MAX_UNPACKED_BYTES), "too large"),
        (lambda: repacked("styles", lambda xml: xml + b"<a/>" * (roster_file.MAX_ELEMENTS // 4)), "too large"),
        (lambda: repacked("sheet1", lambda xml: xml + b"<c/>" * roster_file.MAX_ELEMENTS), "too large"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(make, cause):
    with pytest.raises(Problem, match=cause):
        roster_file.read(make())


WORDS = st.text("abcXYZ'\",;.", max_size=6).map("L{}".format) | st.text("甲乙丙丁学生胡艳明", min_size=2, max_size=3)
LEARNERS = st.lists(
    st.tuples(
        st.text("0123456789", min_size=1, max_size=18), st.lists(WORDS, min_size=1, max_size=3).map(" ".join), WORDS
    ),
    min_size=1,
    max_size=6,
    unique_by=lambda learner: learner[0],
)


@settings(max_examples=150)
@given(
    LEARNERS,
    st.sampled_from(list(FORMS)),
    st.sampled_from([["学号", "姓名", "邮箱", "班级", "序号"], ["Student ID", "Name", "E-mail", "Section", "No."]]),
    st.permutations(range(5)),
    st.sampled_from([[], [["2027 名单"]], [[], ["Term", "Spring; first half"], []]]),
)
def test_any_class_is_read_back_however_it_was_saved(learners, form, header, order, titles):
    expected = [Person(id, name, f"s{id}@example.edu", section) for id, name, section in learners]
    rows = [header, *([p.student_id, p.full_name, p.email, p.section, str(n)] for n, p in enumerate(expected))]
    assert people(FORMS[form]([*titles, *([row[at] for at in order] for row in rows)])) == expected


@settings(max_examples=150)
@given(st.sampled_from([save(REGISTRAR) for save in FORMS.values()]), st.integers(0, 6000), st.binary(max_size=8))
def test_a_damaged_file_gives_valid_people_or_a_message(data, at, noise):
    at %= len(data)
    with suppress(Problem):
        found = reading(data[:at] + noise + data[at + 3 :])
        assert found.faults or (found.people and not any(map(roster_rows.fault_in, found.people.values())))
