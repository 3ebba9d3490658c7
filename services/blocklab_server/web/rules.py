"""The page of each lab's rules and the course's time zone."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Request
from fastapi.responses import RedirectResponse, Response
from redis import RedisError
from sqlalchemy.orm import Session

from blocklab_server.domain import clock, course, extensions, labs, rules
from blocklab_server.domain.grades import Rule
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.service import Service
from blocklab_server.web import pages
from blocklab_server.web.context import Db, Instructor, Lang, Svc, ThisLab, require_staff

router = APIRouter(prefix="/dashboard", include_in_schema=False, dependencies=[Depends(require_staff)])

PATH = "/dashboard/rules"
EXTENSIONS_SHOWN = 50


async def _form(request: Request) -> dict[str, str]:
    async with request.form() as form:
        return {name: value for name, value in form.items() if isinstance(value, str)}


@router.get("/rules")
def rules_page(
    request: Request, service: Svc, db: Db, saved: str = "", changed: Annotated[int, Query(ge=0)] = 0
) -> Response:
    return _page(request, service, db, saved=saved, changed=changed)


@router.post("/rules")
def save_rules(
    request: Request, service: Svc, db: Db, actor: Instructor, form: Annotated[dict[str, str], Depends(_form)]
) -> Response:
    """Only the rows that were edited are saved, so a page left open undoes nobody's change to another lab."""
    zone, edited, refused = form.get("zone") or course.get(db).time_zone, {}, {}
    clock.require_zone(zone)
    for lab in service.labs.values():
        row = _row(form, lab.id)
        if row is None or "|".join(row.values()) == form.get(f"{lab.id}.was"):
            continue
        try:
            edited[lab.id] = rules.read(row, zone)
        except Problem as problem:
            refused[lab.id] = problem.text
    if refused:
        refusal = Problem(say("rules_unsaved"), HTTPStatus.UNPROCESSABLE_ENTITY)
        return _page(request, service, db, refusal, {**form, "zone": zone}, refused=refused)
    return pages.redirect(request, PATH, saved="rules", changed=rules.set_rules(db, actor, edited))


@router.post("/rules/zone")
def save_time_zone(request: Request, db: Db, actor: Instructor, zone: Annotated[str, Form()] = "") -> Response:
    rules.set_time_zone(db, actor, zone)
    return pages.redirect(request, PATH, saved="zone")


@router.post("/labs/{lab}/gpu")
def require_gpu(db: Db, actor: Instructor, lab: ThisLab, language: Lang, required: Annotated[bool, Form()]) -> Response:
    rules.set_require_gpu(db, actor, lab, required)
    return RedirectResponse(f"{pages.url(language, PATH)}#heavy-labs", HTTPStatus.SEE_OTHER)


def _row(form: Mapping[str, str], lab: str) -> dict[str, str] | None:
    row = {field.name: form.get(f"{lab}.{field.name}", "") for field in fields(Rule)}
    return row if f"{lab}.counts" in form else None  # the lab may have been added since the page was opened


def _page(
    request: Request,
    service: Service,
    db: Session,
    problem: Problem | None = None,
    form: Mapping[str, str] = {},
    **notes: object,
) -> Response:
    form_zone, course_labs = form.get("zone") or course.get(db).time_zone, service.labs
    stored = rules.of_labs(db, course_labs)
    typed = {lab: rules.typed(rule, form_zone) for lab, rule in stored.items()}
    gpu_ready = False
    with suppress(RedisError):  # the rules can be set without it
        gpu_ready = service.broker.ready_count("gpu") > 0
    return pages.staff(
        request,
        db,
        "rules.html",
        problem,
        PATH,
        **{"saved": "", "refused": {}, **notes},
        labs=course_labs,
        rules=stored,
        rows={lab: _row(form, lab) or row for lab, row in typed.items()},
        was={lab: form.get(f"{lab}.was") or "|".join(row.values()) for lab, row in typed.items()},
        form_zone=form_zone,
        zones=clock.zones(),
        extensions=extensions.latest(db, EXTENSIONS_SHOWN),
        extensions_shown=EXTENSIONS_SHOWN,
        requiring_gpu=labs.requiring_gpu(db),
        gpu_ready=gpu_ready,
    )
