"""Grades and submissions as files."""

from http import HTTPStatus
from typing import Literal
from urllib.parse import quote
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Depends, Request
from fastapi.responses import Response, StreamingResponse
from sqlalchemy.orm import Session

from blocklab.intake import find_lab
from blocklab_server.domain import course, export_archive, export_grades, export_sheets, people
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import now
from blocklab_server.web import pages
from blocklab_server.web.context import Db, Lang, Svc, require_staff

router = APIRouter(prefix="/dashboard/exports", include_in_schema=False, dependencies=[Depends(require_staff)])

_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "zip": "application/zip",
}


@router.get("")
def exports_page(request: Request, service: Svc, db: Db) -> Response:
    return pages.staff(request, db, "exports.html", sections=people.sections(db), labs=service.labs)


@router.get("/submissions.zip")
def submissions_zip(
    service: Svc, db: Db, language: Lang, section: str = "", lab: str = "", every: bool = False
) -> Response:
    if every and not lab:
        raise Problem(say("export_every_needs_lab"), HTTPStatus.UNPROCESSABLE_ENTITY)
    labs = {lab: find_lab(service.labs, lab)} if lab else service.labs
    pieces = export_archive.stream(service, labs, language, section, every)
    return StreamingResponse(pieces, headers=attachment(db, f"{lab or 'submissions'}.zip", section))


@router.get("/{name}")
def grades_file(
    service: Svc,
    db: Db,
    language: Lang,
    name: Literal["grades.xlsx", "grades.csv", "plain.csv", "canvas.csv", "moodle.csv"],
    section: str = "",
    zeros: bool = False,
) -> Response:
    labs = service.labs
    lines = export_grades.gather(db, labs, section, 0 if zeros else None)
    match name:
        case "canvas.csv":
            table = export_grades.canvas_layout(lines, labs)
        case "moodle.csv":
            table = export_grades.moodle_layout(lines, labs)
        case _:
            table = export_grades.own_layout(lines, labs, language)
    if name == "grades.xlsx":
        content = export_sheets.as_xlsx(table, say("export_grades")[language])
    else:
        content = export_sheets.as_csv(table, for_excel=name == "grades.csv")
    return Response(content, headers=attachment(db, name, section))


def attachment(db: Session, name: str, section: str = "") -> dict[str, str]:
    """The headers that save a response under a name with its section and the day."""
    stem, suffix = name.rsplit(".", 1)
    day = now().astimezone(ZoneInfo(course.get(db).time_zone)).date()
    label = "".join(character if character.isalnum() else "_" for character in section[:40])
    full = quote("-".join(filter(None, ["blocklab", stem, label, str(day)])), safe="")
    return {"Content-Type": _TYPES[suffix], "Content-Disposition": f"attachment; filename*=UTF-8''{full}.{suffix}"}
