"""What rosters call their columns."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal, get_args

Field = Literal["student_id", "name", "first_name", "last_name", "email", "section", "lms_id"]
FIELDS: tuple[Field, ...] = get_args(Field)
Columns = dict[Field, int]  # from 0

# Where a file has two headings for one field, the earlier here wins.
_HEADINGS: dict[Field, str] = {
    "student_id": "sisuserid studentid studentnumber studentno studentidnumber idnumber matriculationnumber sid "
    "学号 學號 学生学号 学生编号 学籍号 学工号 学号工号 sis用户id id号 id",
    "name": "fullname studentname name student learner 姓名 学生姓名 名字 学生",
    "first_name": "firstname givenname forename first 名",
    "last_name": "lastname surname familyname last 姓 姓氏",
    "email": "email emailaddress studentemail mail 邮箱 电子邮箱 电子邮件 邮箱地址 电子邮件地址 email地址 邮件 "
    "郵箱 電子郵件 sisloginid sis登录id",
    "section": "section sections class group groups 教学班 班级 班級 行政班 班级名称 班号 分组 小组 班别",
    "lms_id": "canvasid",
}
_KNOWN = {heading: (field, rank) for field in FIELDS for rank, heading in enumerate(_HEADINGS[field].split())}
_CANVAS = {"sisuserid", "sisloginid", "sis用户id", "sis登录id"}


def recognised(row: Sequence[str]) -> Columns:
    """The fields that this row would name if it were the header."""
    found = []
    for column, cell in enumerate(row):
        start = re.split(r"[(（/]|(?<=[一-鿿]) ?(?=[A-Z])", cell)[0]  # of "学号（必填）", or "姓名 Name"
        if known := _KNOWN.get(_plain(cell)) or _KNOWN.get(_plain(start)):
            field, rank = known
            found.append((rank, column, "lms_id" if _plain(cell) == "id" and is_canvas(row) else field))
    return {field: column for _, column, field in sorted(found, reverse=True)}


def is_canvas(header: Sequence[str]) -> bool:
    """Its `ID` is Canvas's own number and not the student id. The SIS columns are shown only to some teachers."""
    plain = [_plain(cell) for cell in header]
    return not _CANVAS.isdisjoint(plain) or plain[:3] == ["student", "id", "section"]


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())
