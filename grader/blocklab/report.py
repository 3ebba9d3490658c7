"""The report on a submission. It holds its text in both languages, so a reader picks one when it is shown."""

import secrets
from typing import Any, Literal

from msgspec import Struct, structs

from blocklab.text import Language, Text

Status = Literal["queued", "running", "graded", "error"]
Device = Literal["cpu", "cuda"]
Records = dict[str, float | list[float]]
CheckStatus = Literal["passed", "failed", "skipped", "error"]


class Picture(Struct, frozen=True):
    """Where a tensor is wrong, over its last two axes. In a large one, a cell stands for several elements."""

    shape: list[int]  # of the whole tensor
    at: list[int]  # the indices of the axes before those two
    rows: list[str]  # a character for each cell: `.` is right, `x` is wrong, and `n` is NaN or infinite


class CheckResult(Struct, frozen=True):
    id: str
    title: Text
    status: CheckStatus
    points: int
    max_points: int
    message: Text | None = None
    mistake: str | None = None  # the id of the known mistake that the answer matches
    line: int | None = None  # in the learner's file
    output: str = ""  # what the learner's code printed during this check
    records: Records = {}  # numbers that the check took, such as a speed, and curves, such as the loss
    picture: Picture | None = None


class Report(Struct, frozen=True):
    lab: str
    lab_version: str
    status: Status  # `error` is the platform's own fault; whatever the learner's code does is `graded`
    score: int | None  # None unless graded
    max_score: int
    seed: int
    checks: list[CheckResult] = []
    message: Text | None = None  # about the file as a whole, or about the platform's fault
    line: int | None = None
    output: str = ""  # what the learner's code printed while it was loaded
    device: Device = "cpu"
    note: Text | None = None  # for a heavy lab: where it was graded, and at what size


def new_seed() -> int:
    """A seed that cannot be guessed, and that JavaScript and SQL's BIGINT both hold exactly."""
    return secrets.randbits(53)


def in_language(item: Report | CheckResult, language: Language) -> dict[str, Any]:
    """The public JSON form, with every text in one language."""
    fields = {key: value[language] if isinstance(value, Text) else value for key, value in structs.asdict(item).items()}
    fields["message"] = fields["message"] or ""
    if isinstance(item, Report):
        fields["checks"] = [in_language(check, language) for check in item.checks]
    else:
        fields["picture"] = item.picture and structs.asdict(item.picture)
    return fields
