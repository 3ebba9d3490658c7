"""The staff's page about one learner: their grades, what they sent and when, and each attempt's code and report."""

from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Depends, Request
from fastapi.responses import Response

from blocklab.intake import find_lab
from blocklab_server.domain import activity, adjustments, grades, progress, submissions, users, versions
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import now
from blocklab_server.web import desk, pages
from blocklab_server.web.context import Db, Lang, PageNumber, RowId, Svc, Viewer, require_staff

router = APIRouter(prefix="/dashboard", include_in_schema=False, dependencies=[Depends(require_staff)])


@router.get("/users/{id}")
def learner_page(
    request: Request,
    service: Svc,
    db: Db,
    viewer: Viewer,
    language: Lang,
    id: RowId,
    lab: str = "",
    attempt: str = "",
    page: PageNumber = 1,
) -> Response:
    """With a `lab`, it opens one `attempt` at it: by default, the newest on the page."""
    user, labs = users.get(db, id), service.labs
    chosen = find_lab(labs, lab) if lab else None
    timeline = activity.timeline(db, user, chosen, page)
    values: dict[str, Any] = {"user": user, "labs": labs, "timeline": timeline, "points": grades.points, "now": now()}
    if chosen is None:
        return pages.staff(request, db, "dashboard/learner.html", **values, course=progress.of_user(db, user, labs))

    own = progress.of_user(db, user, {chosen.id: chosen}).labs[0]
    values |= {"lab": chosen, "progress": own, "adjustments": adjustments.of(db, user, chosen), "submission": None}
    if attempt or timeline.rows:
        shown = submissions.get(db, viewer, attempt or timeline.rows[0].Submission.id)
        if (shown.user_id, shown.lab) != (user.id, chosen.id):
            raise Problem(say("not_found"), HTTPStatus.NOT_FOUND)
        values |= desk.results_of(service, shown, language) | {"previous": versions.previous(db, shown)}
    return pages.staff(request, db, "dashboard/attempts.html", **values)
