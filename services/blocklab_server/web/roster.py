"""Importing a roster in three steps: the upload, a preview in which columns can be chosen, and the import."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Depends, Form, Query, Request, UploadFile
from fastapi.responses import Response
from pydantic import BaseModel, Field
from redis import RedisError
from sqlalchemy.orm import Session

from blocklab_server.domain import roster, roster_file, roster_rows
from blocklab_server.domain.roster_headings import FIELDS
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.service import Service
from blocklab_server.web import pages, people
from blocklab_server.web.context import Db, Instructor, Svc, require_instructor

router = APIRouter(prefix=f"{people.PATH}/roster", include_in_schema=False, dependencies=[Depends(require_instructor)])

KEPT_SECONDS = 3600
SHOWN = 100

Column = Annotated[int | None, Field(ge=0, le=roster_file.MAX_COLUMNS)]  # from 1; 0 leaves the field out


class Choices(BaseModel):
    """What is None is worked out from the file."""

    sheet: int | None = None
    header: Annotated[int | None, Field(ge=0)] = None
    attach: bool = False
    column_student_id: Column = None
    column_name: Column = None
    column_first_name: Column = None
    column_last_name: Column = None
    column_email: Column = None
    column_section: Column = None
    column_lms_id: Column = None
    previewed: str = ""
    step: Literal["preview", "import"] = "preview"

    def reading(self, sheets: list[roster_file.Sheet]) -> roster_rows.Reading:
        given = {field: number for field in FIELDS if (number := getattr(self, f"column_{field}")) is not None}
        return roster_rows.read(sheets, self.sheet, self.header, given)

    def summary(self, reading: roster_rows.Reading) -> str:
        return repr((reading.sheet, reading.header, sorted(reading.columns.items()), self.attach))


@router.post("")
def upload(request: Request, service: Svc, db: Db, file: UploadFile) -> Response:
    try:
        sheets = roster_file.read(file.file.read(roster_file.MAX_BYTES + 1))
    except Problem as problem:
        return people.overview(request, service, db, problem)
    return pages.redirect(request, f"{router.prefix}/{hold(service, sheets)}")


@router.get("/{key}")
def preview(request: Request, service: Svc, db: Db, key: str, choices: Annotated[Choices, Query()]) -> Response:
    return _preview(request, db, key, _sheets(service, key), choices)


@router.post("/{key}")
def apply(
    request: Request, service: Svc, db: Db, actor: Instructor, key: str, choices: Annotated[Choices, Form()]
) -> Response:
    """Only what was previewed is imported: after another choice of columns, the answer is a new preview."""
    sheets = _sheets(service, key)
    reading = choices.reading(sheets)
    if choices.step != "import":
        return _preview(request, db, key, sheets, choices)
    try:
        if choices.previewed != choices.summary(reading):
            raise Problem(say("roster_preview_again"), HTTPStatus.CONFLICT)
        done = roster.apply(db, actor, reading, choices.attach)
    except Problem as problem:
        db.rollback()
        return _preview(request, db, key, sheets, choices, problem)
    with suppress(RedisError):  # it expires by itself, and the import has been made
        service.redis.delete(_name(key))
    return people.overview(request, service, db, imported=say("roster_imported", **done.counts))


def hold(service: Service, sheets: list[roster_file.Sheet]) -> str:
    """Keep an upload for its previews, and return its key."""
    key = secrets.token_hex(12)
    with _needing_redis():
        service.redis.set(_name(key), msgspec.json.encode(sheets), ex=KEPT_SECONDS)
    return key


def _name(key: str) -> str:
    return f"blocklab:roster:{key}"


@contextmanager
def _needing_redis() -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        raise Problem(say("redis_unreachable", reason=error), HTTPStatus.SERVICE_UNAVAILABLE) from error


def _sheets(service: Service, key: str) -> list[roster_file.Sheet]:
    with _needing_redis():
        stored = service.redis.get(_name(key))
    if not isinstance(stored, bytes):
        raise Problem(say("roster_expired"), HTTPStatus.GONE)
    return msgspec.json.decode(stored, type=list[roster_file.Sheet])


def _preview(
    request: Request,
    db: Session,
    key: str,
    sheets: list[roster_file.Sheet],
    choices: Choices,
    problem: Problem | None = None,
) -> Response:
    reading = choices.reading(sheets)
    plan = roster.plan(db, reading, choices.attach)
    path = f"{router.prefix}/{key}"
    values = {
        "path": path,
        "sheets": sheets,
        "reading": reading,
        "fields": FIELDS,
        "columns": _column_labels(sheets[reading.sheet - 1], reading.header),
        "attach": choices.attach,
        "previewed": choices.summary(reading),
        "plan": plan,
        "faults": roster.listed(plan.faults),
        "notes": roster.listed(plan.notes),
        # What would be overwritten comes first, and what stays the same last.
        "steps": sorted(plan.steps, key=lambda step: (not step.changes, step.user is None))[:SHOWN],
    }
    return pages.staff(request, db, "roster.html", problem, path, **values)


def _column_labels(sheet: roster_file.Sheet, header: int) -> list[tuple[int, str]]:
    """Each column by its number, its heading and its first value."""
    below = [row for number, row in sheet.rows.items() if number > header][:SHOWN]
    headings = sheet.rows.get(header, [])
    labels = []
    for at in range(max(map(len, [headings, *below]))):
        example = next((row[at] for row in below if at < len(row) and row[at]), "")
        labels.append(
            (at + 1, " · ".join(text[:30] for text in (str(at + 1), *headings[at : at + 1], example) if text))
        )
    return labels
