"""Grades and code as files, read back as a spreadsheet or a script would read them."""

import csv
import io
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from classroom import in_process
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from blocklab_server.domain import (
    export_archive,
    export_sheets,
    overrides,
    people,
    roster,
    roster_file,
    roster_rows,
    rules,
)
from blocklab_server.domain.grades import Rule
from blocklab_server.domain.roster_rows import Person

DUE = datetime(2027, 3, 1, 12, tzinfo=UTC)


@pytest.fixture
def room(service, tmp_path):
    """`plain` weighs three times `heavy`, and loses a tenth for each day late. Each is worth 2 points."""
    for room in in_process(service, tmp_path):
        teacher = room.add("instructor")
        room.client.headers.update(room.headers(teacher))
        with service.db() as db:
            rules.set_rules(db, None, {"plain": Rule(due_at=DUE, late_penalty=10, weight=3)})
            one = people.add(db, None, "", "learner", Person("0012", "学生甲", "one@example.edu", "1-2", "71"))
            two = people.add(db, None, "", "learner", Person("0034", "=1+1", "two@example.edu", "二班"))
            room.result(one, score=2, created_at=DUE + timedelta(hours=1), source="# 迟交\0")
            room.result(one, score=1, created_at=DUE + timedelta(hours=2), source="# worse")
            room.result(two, "heavy", score=0, source="# none")
            room.result(teacher)
            overrides.put(db, None, two, room.service.labs["heavy"], 1.5, "Marked on paper")
        yield room


def get(room, name, **query):
    return room.client.get(f"/dashboard/exports/{name}", params=query).raise_for_status()


def rows(data):
    return list(csv.reader(io.StringIO(data.decode(), newline="")))


def test_every_layout_has_the_same_grades(room):
    book = load_workbook(io.BytesIO(get(room, "grades.xlsx", lang="zh").content)).active
    header, *body = book.values
    assert header[:2] == ("学号", "姓名") and "heavy" in header[5] and header[7] == "总评（%）"
    assert body == [
        ("0012", "学生甲", "one@example.edu", "1-2", "0012", None, 1.8, 67.5),
        ("0034", "=1+1", "two@example.edu", "二班", "0034", 1.5, None, 18.75),
    ]
    assert book["B3"].data_type == "s"

    excel = get(room, "grades.csv").content
    assert excel.startswith(b"\xef\xbb\xbf") and rows(excel)[1:] == [
        ["0012\t", "学生甲", "one@example.edu", "1-2\t", "0012\t", "", "1.8", "67.5"],
        ["0034\t", "'=1+1", "two@example.edu", "二班", "0034\t", "1.5", "", "18.75"],
    ]
    plain = get(room, "plain.csv", section="二班", zeros="yes")
    assert rows(plain.content)[1:] == [["0034", "'=1+1", "two@example.edu", "二班", "0034", "1.5", "0", "18.75"]]
    assert "blocklab-plain-%E4%BA%8C%E7%8F%AD-" in plain.headers["Content-Disposition"]
    assert rows(get(room, "canvas.csv", lang="zh").content) == [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Blocklab heavy", "Blocklab plain"],
        ["Points Possible", "", "", "", "", "2", "2"],
        ["学生甲", "71", "0012", "one@example.edu", "1-2", "", "1.8"],
        ["'=1+1", "", "0034", "two@example.edu", "二班", "1.5", ""],
    ]
    assert rows(get(room, "moodle.csv").content) == [
        ["Email address", "ID number", "Full name", "Blocklab heavy", "Blocklab plain", "Blocklab total"],
        ["one@example.edu", "0012", "学生甲", "", "90", "67.5"],
        ["two@example.edu", "0034", "'=1+1", "75", "", "18.75"],
    ]

    for name in ("grades.xlsx", "grades.csv", "plain.csv", "canvas.csv", "moodle.csv"):
        reading = roster_rows.read(roster_file.read(get(room, name, lang="zh").content))
        with room.service.db() as db:
            assert roster.plan(db, reading).counts == {"added": 0, "updated": 0, "unchanged": 2}, name


def test_the_zip_has_the_code_that_counts_under_safe_names(room, monkeypatch):
    monkeypatch.setattr(export_archive, "_LEARNERS_AT_ONCE", 2)
    others = [room.add(name=name) for name in ("../../Up", "..\\..\\up", "...", "NUL")]
    for user in others:
        room.result(user, source=user.name)
    archive = zipfile.ZipFile(io.BytesIO(get(room, "submissions.zip").content))
    files = {name: archive.read(name).decode() for name in archive.namelist()}
    index = rows(files.pop("index.csv").encode())
    assert files == {
        "plain/0012_学生甲.py": "# 迟交\0",
        "heavy/0034_1_1.py": "# none",
        "plain/Up.py": "../../Up",
        f"plain/up-{others[1].id}.py": "..\\..\\up",
        f"plain/learner-{others[2].id}.py": "...",
        f"plain/NUL-{others[3].id}.py": "NUL",
    }
    assert {row[-1] for row in index[1:]} == set(files)

    every = zipfile.ZipFile(io.BytesIO(get(room, "submissions.zip", lab="plain", every="yes", section="1-2").content))
    assert [every.read(name).decode() for name in every.namelist()[:-1]] == ["# 迟交\0", "# worse"]
    assert room.client.get("/dashboard/exports/submissions.zip?every=yes").status_code == 422


@settings(max_examples=60)
@given(st.lists(st.text("=+-@＝;,\"' \t\n01aE.:学\x01", min_size=1, max_size=6), min_size=1, max_size=8))
def test_any_text_stays_text(texts):
    table = [["heading"], *([text] for text in texts)]
    for for_excel in (True, False):
        data = export_sheets.as_csv(table, for_excel).decode("utf-8-sig")
        read_back = [row[0] for row in rows(data.encode())[1:]]
        assert [text.replace("'", "").rstrip("\t") for text in read_back] == [
            t.replace("'", "").rstrip("\t") for t in texts
        ]
        for separator in ",;\t":  # whichever the reader's Excel takes it to be
            cells = [cell for row in csv.reader(io.StringIO(data, newline=""), delimiter=separator) for cell in row]
            assert not any(cell.strip().startswith(tuple("=+-@＝")) for cell in cells), separator
    cells = [row[0] for row in load_workbook(io.BytesIO(export_sheets.as_xlsx(table, "Sheet"))).active][1:]
    assert [(cell.data_type, cell.value) for cell in cells] == [("s", t.replace("\x01", "\ufffd")) for t in texts]
