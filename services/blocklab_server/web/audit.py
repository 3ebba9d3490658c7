"""The page of the audit log."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import Response

from blocklab_server.domain import audit, users
from blocklab_server.web import pages
from blocklab_server.web.context import Db, PageNumber, Svc, require_staff

router = APIRouter(prefix="/dashboard", include_in_schema=False, dependencies=[Depends(require_staff)])


@router.get("/audit")
def audit_page(
    request: Request,
    service: Svc,
    db: Db,
    page: PageNumber = 1,
    lab: str = "",
    user: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
) -> Response:
    entries = audit.page(db, page, user, lab)
    return pages.staff(
        request,
        db,
        "audit.html",
        entries=[(entry, audit.describe(entry)) for entry in entries],
        labs=service.labs,
        lab=lab,
        learner=user and users.get(db, user),
        page=page,
        more=len(entries) == audit.PAGE_SIZE,
    )
