"""The class: who is in it, and in which role."""

from http import HTTPStatus
from typing import Annotated, Literal
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, Form, Request
from fastapi.responses import Response
from pydantic import BaseModel
from sqlalchemy.orm import Session

from blocklab_server.domain import course, export_grades, export_sheets, joining, people, roster_file, roster_rows
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import User
from blocklab_server.service import Service
from blocklab_server.web import pages
from blocklab_server.web.context import (
    BrowserSession,
    Db,
    Instructor,
    Lang,
    PageNumber,
    RowId,
    Svc,
    Words,
    require_staff,
)
from blocklab_server.web.exports import attachment

router = APIRouter(prefix="/dashboard", include_in_schema=False, dependencies=[Depends(require_staff)])

PATH = "/dashboard/people"


async def _signed_in_instructor(instructor: Instructor, _: BrowserSession) -> User:
    """Whatever opens an account to someone, or deletes one, is more than a leaked API token should allow."""
    return instructor


InBrowser = Annotated[User, Depends(_signed_in_instructor)]


class Details(BaseModel):
    name: str = ""
    role: Literal["learner", "assistant"] = "learner"
    student_id: str = ""
    full_name: str = ""
    email: str = ""
    section: str = ""
    lms_id: str = ""

    @property
    def person(self) -> roster_rows.Person:
        return roster_rows.person(self.student_id, self.full_name, self.email, self.section, self.lms_id)


@router.get("/people")
def class_page(
    request: Request,
    service: Svc,
    db: Db,
    page: PageNumber = 1,
    search: Words = "",
    section: str = "",
    unclaimed: bool = False,
    removed: bool = False,
) -> Response:
    query = {"search": search, "section": section, "unclaimed": unclaimed}
    listing = people.page(db, page, search.strip(), section, unclaimed)
    return overview(request, service, db, listing=listing, query=query, removed=removed)


@router.post("/users")
def add_person(request: Request, service: Svc, db: Db, actor: InBrowser, form: Annotated[Details, Form()]) -> Response:
    try:
        user = people.add(db, actor, form.name, form.role, form.person)
    except Problem as problem:
        db.rollback()
        return overview(request, service, db, problem, form=form, adding=True)
    return _link_page(request, service, db, actor, user)


@router.get("/users/{id}/account")
def account_page(request: Request, db: Db, _: Instructor, id: RowId, saved: bool = False) -> Response:
    return _account(request, db, people.managed(db, id), saved=saved)


@router.post("/users/{id}/account")
def edit_person(request: Request, db: Db, actor: InBrowser, id: RowId, form: Annotated[Details, Form()]) -> Response:
    user = people.managed(db, id)
    try:
        people.edit(db, actor, user, form.name, form.role, form.person)
    except Problem as problem:
        db.rollback()
        return _account(request, db, user, problem, form)
    return pages.redirect(request, f"/dashboard/users/{id}/account", saved=1)


@router.post("/users/{id}/link")
def make_link(request: Request, service: Svc, db: Db, actor: InBrowser, id: RowId) -> Response:
    return _link_page(request, service, db, actor, people.managed(db, id))


@router.post("/users/{id}/reset")
def reset_password(request: Request, service: Svc, db: Db, actor: InBrowser, id: RowId) -> Response:
    return _link_page(request, service, db, actor, people.managed(db, id), was_reset=True)


@router.post("/users/{id}/remove")
def remove_person(
    request: Request, db: Db, actor: InBrowser, id: RowId, confirm: Annotated[str, Form()] = ""
) -> Response:
    user = people.managed(db, id)
    if confirm.strip() != user.name:
        problem = Problem(say("remove_unconfirmed", name=user.name), HTTPStatus.UNPROCESSABLE_ENTITY)
        return _account(request, db, user, problem)
    people.remove(db, actor, user)
    return pages.redirect(request, PATH, removed=1)


@router.post("/people/links")
def download_links(
    request: Request, service: Svc, db: Db, actor: InBrowser, language: Lang, section: Annotated[str, Form()] = ""
) -> Response:
    invited = joining.invitations(db, service.settings, actor, _address(request, service), section)
    header = [*export_grades.identity_headings(language), say("personal_link")[language]]
    table = [header, *([*export_grades.identity(user), link] for user, link in invited)]
    content = export_sheets.as_xlsx(table, say("personal_links")[language])
    return Response(content, headers=attachment(db, "links.xlsx", section))


@router.post("/people/code")
def set_code(
    request: Request,
    db: Db,
    actor: InBrowser,
    action: Annotated[Literal["on", "renew", "off"], Form()] = "on",
    open_joining: Annotated[bool, Form()] = False,
) -> Response:
    joining.set_code(db, actor, action != "off", action == "renew", open_joining)
    return pages.redirect(request, PATH)


def overview(
    request: Request, service: Service, db: Session, problem: Problem | None = None, **values: object
) -> Response:
    defaults = {
        "listing": None if "listing" in values else people.page(db),
        "query": {"search": "", "section": "", "unclaimed": False},
        "form": Details(),
        "adding": False,
        "removed": False,
        "imported": None,
        "sections": people.sections(db),
        "staff": people.staff(db),
        "course": course.get(db),
        "join_page": f"{_address(request, service)}/join",
        "is_local": urlsplit(_address(request, service)).hostname in ("localhost", "127.0.0.1", "0.0.0.0", "::1"),
        "days": f"{service.settings.link_days:g}",
        "limits": {"megabytes": roster_file.MAX_BYTES >> 20, "rows": roster_file.MAX_ROWS},
    }
    return pages.staff(request, db, "people.html", problem, PATH, **defaults | values)


def _account(
    request: Request,
    db: Session,
    user: User,
    problem: Problem | None = None,
    form: Details | None = None,
    saved: bool = False,
) -> Response:
    values = {"user": user, "form": form or user, "saved": saved, "sections": people.sections(db)}
    return pages.staff(request, db, "person.html", problem, f"/dashboard/users/{user.id}/account", **values)


def _address(request: Request, service: Service) -> str:
    return (service.settings.public_url or str(request.base_url)).rstrip("/")


def _link_page(
    request: Request, service: Service, db: Session, actor: User, user: User, was_reset: bool = False
) -> Response:
    link = joining.link(db, service.settings, actor, user, _address(request, service), was_reset)
    values = {"user": user, "link": link, "days": f"{service.settings.link_days:g}", "was_reset": was_reset}
    return pages.staff(request, db, "link.html", None, f"/dashboard/users/{user.id}", **values)
