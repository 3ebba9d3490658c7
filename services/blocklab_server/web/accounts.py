"""Joining, signing in and out, and the account page."""

from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import Annotated

from anyio import Semaphore
from anyio.lowlevel import RunVar
from fastapi import APIRouter, Depends, Form, Request
from fastapi.responses import RedirectResponse, Response
from sqlalchemy.orm import Session

from blocklab_server.domain import course, credentials, joining, roster_rows, users
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import Credential, User
from blocklab_server.settings import Settings
from blocklab_server.web import pages
from blocklab_server.web.context import (
    SESSION_COOKIE,
    BrowserSession,
    Db,
    Lang,
    MaybeCredential,
    RowId,
    Svc,
    request_language,
)

router = APIRouter(include_in_schema=False)
Field = Annotated[str, Form()]

_AT_ONCE = 4
_door: RunVar[Semaphore] = RunVar("door")


async def _wait_in_line() -> AsyncIterator[None]:
    """A class that arrives together waits here, where it holds none of the threads and connections that others need."""
    if _door.get(None) is None:
        _door.set(Semaphore(_AT_ONCE))
    async with _door.get():
        yield


IN_LINE = [Depends(_wait_in_line, scope="function")]


@router.get("/sign-in")
def sign_in_page(request: Request, db: Db, next: str = "") -> Response:
    return _sign_in_form(request, db, next=next)


@router.post("/sign-in", dependencies=IN_LINE)
def sign_in(
    request: Request, service: Svc, db: Db, language: Lang, name: Field = "", password: Field = "", next: str = ""
) -> Response:
    try:
        user = users.authenticate(db, service.sign_in_limit, name, password)
    except Problem as problem:
        return _sign_in_form(request, db, problem, next, name)
    return _start_session(request, db, service.settings, user, pages.local_path(next or f"/{language}/"))


@router.get("/sign-in/{secret}")
def open_link(request: Request, db: Db, credential: MaybeCredential, secret: str) -> Response:
    """A chat app fetches a link to preview it, so this uses nothing up: in a browser, the page posts itself."""
    if credentials.find(db, "link", secret):
        return pages.render(request, "open_link.html")
    return _link_spent(request, db, credential)


@router.post("/sign-in/{secret}", dependencies=IN_LINE)
def use_link(
    request: Request, service: Svc, db: Db, credential: MaybeCredential, secret: str, next: str = ""
) -> Response:
    if (link := joining.enter(db, secret, credential)) is None:
        return _link_spent(request, db, credential)
    language = request_language(request)
    needs_password = (link.label or link.user.role == "assistant") and not link.user.password_hash
    target = pages.url(language, "/account") if needs_password else pages.local_path(next or f"/{language}/")
    return _start_session(request, db, service.settings, link.user, target)


@router.get("/join")
def join_page(request: Request, db: Db, code: str = "") -> Response:
    return _join_form(request, db, code=code)


@router.post("/join", dependencies=IN_LINE)
def join(
    request: Request,
    service: Svc,
    db: Db,
    language: Lang,
    code: Field = "",
    student_id: Field = "",
    full_name: Field = "",
    email: Field = "",
    password: Field = "",
) -> Response:
    try:
        user = joining.join(db, service.join_limit, code, roster_rows.person(student_id, full_name, email), password)
    except Problem as problem:
        db.rollback()
        return _join_form(request, db, problem, code=code, student_id=student_id, full_name=full_name, email=email)
    return _start_session(request, db, service.settings, user, f"/{language}/")


@router.post("/sign-out")
def sign_out(db: Db, session: BrowserSession, language: Lang) -> Response:
    credentials.revoke(db, session.user, session.id)
    response = RedirectResponse(f"/{language}/", HTTPStatus.SEE_OTHER)
    response.delete_cookie(SESSION_COOKIE)
    return response


@router.get("/account")
def account_page(request: Request, db: Db, session: BrowserSession, saved: bool = False) -> Response:
    return _account(request, db, session, saved=saved)


@router.post("/account/password", dependencies=IN_LINE)
def set_password(request: Request, db: Db, session: BrowserSession, password: Field = "") -> Response:
    try:
        users.set_password(db, session, password)
    except Problem as problem:
        return _account(request, db, session, problem)
    return pages.redirect(request, "/account", saved=1)


@router.post("/account/tokens")
def make_token(request: Request, service: Svc, db: Db, session: BrowserSession, label: Field = "") -> Response:
    return _account(
        request, db, session, new_token=credentials.issue(db, service.settings, session.user, "token", label)
    )


@router.post("/account/tokens/{id}/revoke")
def revoke_token(request: Request, db: Db, session: BrowserSession, id: RowId) -> Response:
    credentials.revoke(db, session.user, id)
    return pages.redirect(request, "/account")


def _link_spent(request: Request, db: Session, credential: Credential | None) -> Response:
    if credential:  # people keep the link as their way to the course
        return RedirectResponse(f"/{request_language(request)}/", HTTPStatus.SEE_OTHER)
    return _sign_in_form(request, db, Problem(say("link_spent"), HTTPStatus.GONE))


def _sign_in_form(
    request: Request, db: Session, problem: Problem | None = None, next: str = "", name: str = ""
) -> Response:
    can_join = bool(course.get(db).class_code)
    return pages.render(request, "sign_in.html", problem, "/sign-in", next=next, name=name, can_join=can_join)


def _join_form(request: Request, db: Session, problem: Problem | None = None, **typed: str) -> Response:
    values = {"is_open": bool(course.get(db).class_code), "proofs": joining.proofs(db)}
    form = {"student_id": "", "full_name": "", "email": "", **typed}
    return pages.render(request, "join.html", problem, "/join", form=form, min_password=users.MIN_PASSWORD, **values)


def _account(
    request: Request,
    db: Session,
    session: Credential,
    problem: Problem | None = None,
    saved: bool = False,
    new_token: str = "",
) -> Response:
    return pages.render(
        request,
        "account.html",
        problem,
        at="/account",
        tokens=credentials.live(db, session.user, "token"),
        new_token=new_token,
        saved=saved,
        min_password=users.MIN_PASSWORD,
    )


def _start_session(request: Request, db: Session, settings: Settings, user: User, target: str) -> Response:
    response = RedirectResponse(target, HTTPStatus.SEE_OTHER)
    response.set_cookie(
        SESSION_COOKIE,
        credentials.issue(db, settings, user, "session"),
        max_age=int(credentials.lifetime(settings, "session").total_seconds()),
        httponly=True,
        samesite="lax",
        secure=(settings.public_url or request.url.scheme).startswith("https"),
    )
    return response
