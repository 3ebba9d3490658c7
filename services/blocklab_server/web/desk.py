"""The lab desk, as pieces of HTML that `static/desk/` puts into the course's pages, and a submission's own page."""

import hashlib
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse, PlainTextResponse, Response
from msgspec import structs
from sqlalchemy.orm import Session

from blocklab.catalog import Lab
from blocklab.report import Report
from blocklab.text import Language
from blocklab_server.domain import comments, progress, submissions, versions, watching
from blocklab_server.events import Event
from blocklab_server.models import Credential, Submission, User
from blocklab_server.service import Service
from blocklab_server.web import kits, pages, streams
from blocklab_server.web.context import Db, Lang, MaybeCredential, PageNumber, Svc, ThisLab, ThisSubmission, Viewer
from blocklab_server.web.listing import Places

router = APIRouter(include_in_schema=False)


@router.get("/desk/links")
async def account_links(credential: MaybeCredential, language: Lang, next: str = "/") -> Response:
    viewer = credential and credential.user
    return HTMLResponse(pages.fragment(language, "parts/links.html", viewer=viewer, here=pages.local_path(next)))


@router.get("/desk/owner")
async def draft_owner(credential: MaybeCredential) -> Response:
    return PlainTextResponse(_owner(credential))


@router.get("/desk/labs/{lab}")
def desk(service: Svc, db: Db, credential: MaybeCredential, lab: ThisLab, language: Lang) -> Response:
    viewer = credential.user if credential else None
    values: dict[str, Any] = {"submission": None, "remarks": []}
    if viewer:
        values |= _standing(service, db, viewer, lab)
        comments.mark_read(db, viewer, values["remarks"])
        if history := values["history"]:
            values |= results_of(service, submissions.get(db, viewer, history[0].id), language)
    values |= {"viewer": viewer, "owner": _owner(credential), "lab": lab, "client_path": kits.CLIENT_PATH}
    return HTMLResponse(pages.fragment(language, "parts/desk.html", **values))


@router.get("/desk/labs/{lab}/history")
def desk_history(service: Svc, db: Db, viewer: Viewer, lab: ThisLab, language: Lang, page: PageNumber = 1) -> Response:
    values = _standing(service, db, viewer, lab, page)
    return HTMLResponse(pages.fragment(language, "parts/desk_standing.html", **values))


@router.get("/desk/submissions/{id}/code")
async def submitted_code(submission: ThisSubmission) -> Response:
    return PlainTextResponse(submission.source)


@router.get("/desk/submissions/{id}/changes")
def compare(
    db: Db,
    viewer: Viewer,
    submission: ThisSubmission,
    language: Lang,
    other: Annotated[str, Query(pattern=r"^\w{0,64}$")] = "",
) -> Response:
    """With no `other`, an earlier submission is compared with the latest, and the latest with the one before it."""
    others = versions.others(db, submission)
    chosen = submissions.get(db, viewer, other or (others[0] if others else submission).id)
    values = {"submission": submission, "other": chosen, "others": others}
    return HTMLResponse(pages.fragment(language, "parts/comparison.html", **values))


@router.get("/desk/submissions/{id}/events", response_class=streams.EventStream)
async def follow_grading(service: Svc, submission: ThisSubmission, language: Lang) -> Response:
    """The API's events as HTML, after a `pending` event that lays out the checks to come."""
    values = results_of(service, submission, language)

    def as_html(event: Event | watching.Progress) -> tuple[str, str]:
        if isinstance(event, Report):
            return "report", pages.fragment(language, "parts/results.html", **{**values, "report": event})
        if isinstance(event, watching.Progress):
            report = structs.replace(values["report"], status=event.status, message=event.reason)
            return "progress", pages.fragment(language, "parts/summary.html", report=report)
        return "check", pages.fragment(language, "parts/check.html", **values, check=event)

    async def bunches() -> AsyncIterator[streams.Bunch]:
        if submission.report is None:
            yield [("pending", pages.fragment(language, "parts/results.html", **values))]
        async for events in watching.follow(service, submission):
            # A report draws every check, so those that come with it need no drawing of their own.
            yield [as_html(event) for event in [event for event in events if isinstance(event, Report)] or events]

    return streams.respond(bunches())


@router.get("/submissions/{id}")
def submission_page(
    request: Request, service: Svc, db: Db, viewer: Viewer, submission: ThisSubmission, language: Lang
) -> Response:
    values = results_of(service, submission, language)
    report: Report = values["report"]
    marked = {report.line, *(check.line for check in report.checks)}
    remarks = [c for c in comments.for_user(db, submission.user, submission.lab) if c.submission_id == submission.id]
    comments.mark_read(db, viewer, remarks)
    previous = versions.previous(db, submission)
    return pages.staff(request, db, "submission.html", **values, marked=marked, remarks=remarks, previous=previous)


def _owner(credential: Credential | None) -> str:
    """Names a person's drafts in the browser. An id alone could be given again, by a new database at this address."""
    if credential is None:
        return ""
    return hashlib.sha256(f"{credential.user.id} {credential.user.created_at.isoformat()}".encode()).hexdigest()[:16]


def _standing(service: Service, db: Session, viewer: User, lab: Lab, page: int = 1) -> dict[str, Any]:
    """What the templates of the terms and the history need."""
    course = progress.of_user(db, viewer, {**service.labs, lab.id: lab})
    history = submissions.history(db, viewer, lab, page)
    return {
        "lab": lab,
        "progress": next(each for each in course.labs if each.lab is lab),
        "upcoming": course.upcoming,
        "remarks": comments.for_user(db, viewer, lab.id),
        "history": history,
        "page": page,
        "more": len(history) == submissions.PAGE_SIZE and bool(submissions.history(db, viewer, lab, page + 1)),
    }


def results_of(service: Service, submission: Submission, language: Language) -> dict[str, Any]:
    """What the results' templates need. A lab may have been taken out of the course since."""
    lab = service.labs.get(submission.lab)
    return {
        "submission": submission,
        "report": submissions.report_so_far(submission),
        "lab": lab,
        "places": Places(submission.source),
        "section_url": lab and partial(service.chapter_url, language, lab.manifest.chapter),
    }
