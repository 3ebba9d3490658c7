"""The staff's pages about the class's work. They only show; each form on them posts to the area that it changes."""

from collections.abc import Mapping
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request
from fastapi.responses import HTMLResponse, Response
from sqlalchemy.orm import Session

from blocklab.catalog import Lab
from blocklab.intake import find_lab
from blocklab_server.domain import (
    activity,
    attention,
    cohort,
    course,
    faults,
    findings,
    gradebook,
    grades,
    outcomes,
    rules,
    standings,
)
from blocklab_server.models import FindingKind, now
from blocklab_server.service import Service
from blocklab_server.web import pages
from blocklab_server.web.context import Db, Lang, PageNumber, Svc, ThisLab, Words, require_staff
from blocklab_server.web.excerpts import excerpt

router = APIRouter(prefix="/dashboard", include_in_schema=False, dependencies=[Depends(require_staff)])


def _tallied(db: Db) -> Session:
    standings.catch_up(db)
    return db


Tallied = Annotated[Session, Depends(_tallied)]


@router.get("")
def overview(request: Request, service: Svc, db: Tallied, section: Words = "") -> Response:
    labs = service.labs
    return _page(
        request,
        service,
        db,
        "overview",
        labs,
        section,
        outcomes=outcomes.by_lab(db, labs, section),
        rules=rules.of_labs(db, labs),
        reteach=findings.to_reteach(db, labs, section),
        stuck=attention.count_stuck(db, labs, section),
        not_started=attention.count_not_started(db, labs, section),
        active=activity.count_active(db, section),
        active_days=activity.ACTIVE_DAYS,
        days=activity.by_day(db, course.get(db).time_zone, section),
        latest=activity.latest(db, section),
        faults=faults.count(db),
        is_grading=all(service.health().values()),
        course_faults=service.course_faults,
    )


@router.get("/live")
def live(service: Svc, db: Db, language: Lang, section: Words = "") -> Response:
    """The overview's latest submissions, which `staff.js` asks for again and again."""
    values = {"latest": activity.latest(db, section), "labs": service.labs, "zone": course.get(db).time_zone}
    return HTMLResponse(pages.fragment(language, "dashboard/live.html", **values, now=now()))


@router.get("/labs/{lab}")
def lab_page(request: Request, service: Svc, db: Tallied, lab: ThisLab, section: Words = "") -> Response:
    alone = {lab.id: lab}
    return _page(
        request,
        service,
        db,
        "lab",
        service.labs,
        section,
        lab=lab,
        rule=rules.of_labs(db, alone)[lab.id],
        outcome=outcomes.by_lab(db, alone, section)[lab.id],
        not_started=attention.count_not_started(db, alone, section),
        effort=outcomes.effort(db, lab, section),
        rates=outcomes.check_rates(db, lab, section),
        mistakes=findings.commonest(db, alone, "mistake", section),
        unnamed=findings.commonest(db, alone, "unnamed", section),
    )


@router.get("/labs/{lab}/examples")
def examples(
    request: Request,
    service: Svc,
    db: Tallied,
    lab: ThisLab,
    kind: FindingKind = "unnamed",
    key: str = "",
    section: Words = "",
    page: PageNumber = 1,
) -> Response:
    failure = findings.one(db, lab, kind, key, section)
    affected = findings.affected(db, failure, section, page)
    shown = findings.examples(db, [finding for _, finding in affected.rows])
    values = {"lab": lab, "failure": failure, "affected": affected, "examples": shown, "excerpt": excerpt}
    return _page(request, service, db, "examples", service.labs, section, **values)


@router.get("/attention")
def needs_help(
    request: Request,
    service: Svc,
    db: Tallied,
    show: Literal["stuck", "not_started"] = "stuck",
    lab: str = "",
    section: Words = "",
    page: PageNumber = 1,
) -> Response:
    labs = service.labs
    chosen = [find_lab(labs, lab).id] if lab else labs
    return _page(
        request,
        service,
        db,
        "attention",
        labs,
        section,
        show=show,
        lab=lab,
        listed=(attention.stuck if show == "stuck" else attention.not_started)(db, chosen, section, page),
        stuck=attention.count_stuck(db, chosen, section),
        not_started=attention.count_not_started(db, chosen, section),
        stuck_after=attention.STUCK_AFTER,
    )


@router.get("/gradebook")
def gradebook_page(
    request: Request,
    service: Svc,
    db: Tallied,
    search: Words = "",
    section: Words = "",
    sort: Words = "id",
    page: PageNumber = 1,
) -> Response:
    labs = service.labs
    book = gradebook.page(db, rules.weights(db, labs), page, search, section, sort)
    return _page(request, service, db, "gradebook", labs, section, book=book, search=search, sort=sort)


def _page(
    request: Request, service: Service, db: Session, name: str, labs: Mapping[str, Lab], section: str, **values: object
) -> Response:
    """`labs` are those that the page was worked out for, since the service's may change meanwhile."""
    whom = {"section": section, "sections": cohort.sections(db), "learners": cohort.size(db, section)}
    helpers = {"chapter_url": service.chapter_url, "points": grades.points, "now": now()}
    return pages.staff(request, db, f"dashboard/{name}.html", None, "", labs=labs, **whom, **helpers, **values)
