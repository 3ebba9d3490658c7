"""The JSON API, as docs/manual/api.md describes it."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Header, UploadFile
from fastapi.responses import JSONResponse, Response

from blocklab.report import CheckResult, Report, in_language
from blocklab.text import Language
from blocklab_server.domain import submissions, turns, watching
from blocklab_server.events import Event
from blocklab_server.models import Submission
from blocklab_server.web import streams
from blocklab_server.web.context import Db, Lang, PageNumber, Svc, ThisLab, ThisSubmission, Viewer

router = APIRouter(prefix="/api")

Key = Annotated[str | None, Header(alias="Idempotency-Key", pattern=r"^[ -~]{1,255}$")]


@router.get("/labs")
async def list_labs(service: Svc, language: Lang) -> list[dict[str, Any]]:
    return [
        {
            "id": lab.id,
            "title": lab.manifest.title[language],
            "chapter": lab.manifest.chapter,
            "language": lab.manifest.language,
            "filename": lab.filename,
            "max_score": lab.max_score,
            "version": lab.version,
        }
        for lab in service.labs.values()
    ]


@router.post("/labs/{lab}/submissions", status_code=202)
def submit(service: Svc, viewer: Viewer, lab: ThisLab, file: UploadFile, language: Lang, key: Key = None) -> Response:
    """Answers once the file is stored for good. Grading follows."""
    submission = submissions.submit(service, viewer, lab, file.filename or "", file.file.read(), key)
    # An ordinary job is about to start, and asking Redis why it waits would only delay the answer.
    reason = None if submission.queue == "cpu" else turns.waiting_reason(service, submission)
    body = _report_json(submission, submissions.report_so_far(submission, reason), language)
    if submission.notice:
        body["notice"] = submission.notice[language]
    return JSONResponse(body, 202, {"Location": f"/api/submissions/{submission.id}"})


@router.get("/labs/{lab}/submissions")
def list_own_submissions(db: Db, viewer: Viewer, lab: ThisLab, page: PageNumber = 1) -> Response:
    return JSONResponse([_summary_json(submission) for submission in submissions.history(db, viewer, lab, page)])


@router.get("/submissions/{id}")
def read_report(service: Svc, submission: ThisSubmission, language: Lang) -> Response:
    report = submissions.report_so_far(submission, turns.waiting_reason(service, submission))
    return JSONResponse(_report_json(submission, report, language))


@router.get("/submissions/{id}/events", response_class=streams.EventStream)
async def follow_grading(service: Svc, submission: ThisSubmission, language: Lang) -> Response:
    """A `check` event as each check finishes, then one `report` event. `waiting` says why none has come yet."""

    def named(events: list[Event | watching.Progress]) -> Iterator[tuple[str, str]]:
        for event in events:
            if isinstance(event, Report):
                yield "report", json.dumps(_report_json(submission, event, language))
            elif isinstance(event, CheckResult):
                yield "check", json.dumps(in_language(event, language))
            elif event.reason:
                yield "waiting", json.dumps({"message": event.reason[language]})

    return streams.respond([*named(events)] async for events in watching.follow(service, submission))


def _summary_json(submission: Submission) -> dict[str, Any]:
    return {
        "id": submission.id,
        "lab": submission.lab,
        "filename": submission.filename,
        "created_at": submission.created_at.isoformat(),
        "status": submission.status,
        "score": submission.score,
        "max_score": submission.max_score,
    }


def _report_json(submission: Submission, report: Report, language: Language) -> dict[str, Any]:
    seed = report.seed if report.status in ("graded", "error") else None
    return {**_summary_json(submission), **in_language(report, language), "seed": seed}
