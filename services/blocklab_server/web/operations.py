"""The staff's page about grading itself, and retrying what the platform failed at."""

from fastapi import APIRouter, Depends, Request
from fastapi.responses import Response

from blocklab_server.domain import faults, operations, regrades
from blocklab_server.web import pages
from blocklab_server.web.context import Db, Instructor, PageNumber, Svc, ThisSubmission, require_staff

router = APIRouter(prefix="/dashboard", include_in_schema=False, dependencies=[Depends(require_staff)])


@router.get("/operations")
def operations_page(request: Request, service: Svc, db: Db, page: PageNumber = 1) -> Response:
    return pages.staff(
        request,
        db,
        "dashboard/operations.html",
        labs=service.labs,
        queues=operations.queues(service, db),
        times=operations.recent_times(db),
        recent_jobs=operations.RECENT_JOBS,
        faults=faults.page(db, page),
        course_faults=service.course_faults,
    )


@router.post("/submissions/{id}/retry")
def retry(request: Request, service: Svc, actor: Instructor, submission: ThisSubmission) -> Response:
    regrades.retry(service, submission.id, actor)
    return pages.redirect(request, "/dashboard/operations")


@router.post("/faults/retry")
def retry_all(request: Request, service: Svc, actor: Instructor) -> Response:
    faults.retry_all(service, actor)
    return pages.redirect(request, "/dashboard/operations")
