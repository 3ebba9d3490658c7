"""Rosters as schools' systems lay them out and as spreadsheets save them. The learners are sample data."""

import csv
import io

from openpyxl import Workbook

PLAIN = [
    ["student_id", "name", "email"],
    ["0012", "Learner One", "one@example.edu"],
    ["0034", "Learner Two", "two@example.edu"],
]
REGISTRAR = [
    ["示例课程 学生名单", "", "", ""],
    [],
    ["序号", "学号", "姓名", "邮箱"],
    ["1", "0012", "学生甲", "one@example.edu"],
    ["", "", "", ""],
    ["序号", "学号", "姓名", "邮箱"],
    ["2", "0034", "学生乙", "two@example.edu"],
    ["合计", "2"],
    ["", "打印日期：2027-02-20"],
]
CANVAS = [
    ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Essay (77)", "Final Score"],
    ["", "", "", "", "", "Manual Posting", ""],
    ["    Points Possible", "", "", "", "", "20.00", "(read only)"],
    ["One, Learner", "71", "0012", "one@example.edu", "Morning", "18.00", "90.00"],
    ["Two, Learner", "72", "0034", "two@example.edu", "Evening", "EX", ""],
    ["Student, Test", "79", "", "5f4e3d2c1b0a", "Morning", "", ""],
]
MOODLE = [
    ["First name", "Last name", "ID number", "Department", "Email address", "Course total (Real)"],
    ["Learner", "One", "0012", "", "One@Example.edu", "-"],
    ["Learner", "Two", "0034", "", " two@example.edu ", "61,25"],
]


def as_text(rows, separator=",", encoding="utf-8", newline="\r\n"):
    output = io.StringIO()
    csv.writer(output, delimiter=separator, lineterminator=newline).writerows(rows)
    return output.getvalue().encode(encoding)


def as_workbook(*sheets):
    """A cell that is a pair is a number and its format."""
    book = Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet(f"Sheet {len(book.worksheets) + 1}")
        for number, row in enumerate(rows, 1):
            for column, value in enumerate(row, 1):
                cell = sheet.cell(number, column, value[0] if isinstance(value, tuple) else value)
                if isinstance(value, tuple):
                    cell.number_format = value[1]
    output = io.BytesIO()
    book.save(output)
    return output.getvalue()


def with_numeric_ids(rows):
    return [[(int(cell), "0000") if cell.startswith("00") else cell for cell in row] for row in rows]


FORMS = {
    "utf-8": as_text,
    "bom and semicolons": lambda rows: as_text(rows, ";", "utf-8-sig", "\n"),
    "gbk": lambda rows: as_text(rows, encoding="gbk"),
    "utf-16 and tabs": lambda rows: as_text(rows, "\t", "utf-16"),
    "xlsx": as_workbook,
}
