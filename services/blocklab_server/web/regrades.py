"""Starting a regrade, watching it, and applying or discarding what it found."""

from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Request
from fastapi.responses import Response

from blocklab.intake import find_lab
from blocklab_server.domain import grades, previews, regrades, standings, users
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.web import pages
from blocklab_server.web.context import Db, Instructor, PageNumber, RowId, Svc, require_staff

PATH = "/dashboard/regrades"

router = APIRouter(prefix=PATH, include_in_schema=False, dependencies=[Depends(require_staff)])


@router.get("")
def regrades_page(request: Request, service: Svc, db: Db) -> Response:
    labs = service.labs
    exposure, remaining, latest = previews.exposure(db, labs), regrades.remaining(db), regrades.latest(db)
    return pages.staff(request, db, "regrades.html", labs=labs, exposure=exposure, remaining=remaining, latest=latest)


@router.post("")
def start(
    request: Request,
    service: Svc,
    db: Db,
    actor: Instructor,
    lab: Annotated[str, Form()] = "",
    user: Annotated[int | None, Form(ge=1, lt=2**31)] = None,
    submission: Annotated[str, Form()] = "",
) -> Response:
    if not (lab or user):
        raise Problem(say("field_invalid", field="lab"), HTTPStatus.UNPROCESSABLE_ENTITY)
    scope = (find_lab(service.labs, lab) if lab else None, users.get(db, user) if user else None)
    return pages.redirect(request, f"{PATH}/{regrades.start(service, actor, *scope, submission or None)}")


@router.get("/{id}")
def regrade_page(request: Request, service: Svc, db: Db, id: RowId, page: PageNumber = 1) -> Response:
    regrade = regrades.get(db, id)
    progress = previews.progress(db, regrade)
    standings.catch_up(db)  # after the progress, so that the preview of a finished regrade is whole
    preview = None if progress.waiting else previews.page(db, regrade, page)
    values: dict[str, Any] = {"regrade": regrade, "progress": progress, "preview": preview, "points": grades.points}
    return pages.staff(request, db, "regrade.html", labs=service.labs, **values)


@router.post("/{id}/stop")
def stop(request: Request, db: Db, actor: Instructor, id: RowId) -> Response:
    regrades.stop(db, actor, id)
    return pages.redirect(request, f"{PATH}/{id}")


@router.post("/{id}/apply")
def apply(request: Request, db: Db, actor: Instructor, id: RowId) -> Response:
    regrades.apply(db, actor, id)
    return pages.redirect(request, f"{PATH}/{id}")


@router.post("/{id}/discard")
def discard(request: Request, db: Db, actor: Instructor, id: RowId) -> Response:
    regrades.discard(db, actor, id)
    return pages.redirect(request, f"{PATH}/{id}")
