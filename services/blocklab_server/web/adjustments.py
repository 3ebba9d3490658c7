"""Extensions, overrides and comments. Their forms are in `parts/adjustments.html`, on the page of a learner's lab."""

from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request
from fastapi.responses import RedirectResponse, Response
from sqlalchemy.orm import Session

from blocklab.catalog import Lab
from blocklab_server.domain import adjustments, clock, comments, course, entries, extensions, overrides, rules, users
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import User
from blocklab_server.web import pages
from blocklab_server.web.context import Db, Instructor, RowId, ThisLab, request_language

router = APIRouter(prefix="/dashboard", include_in_schema=False)

Typed = Annotated[str, Form()]
THEIRS = "/users/{id}/labs/{lab}"


@dataclass(frozen=True)
class _Target:
    """An instructor at one learner's lab."""

    request: Request
    db: Session
    actor: User
    user: User
    lab: Lab

    def change(self, part: str, step: Callable[[], None], **typed: str) -> Response:
        """A form that is refused comes back with what was typed in it."""
        try:
            step()
        except Problem as problem:
            self.db.rollback()
            values = {"adjustments": adjustments.of(self.db, self.user, self.lab), "part": part, "typed": typed}
            at = f"/dashboard/users/{self.user.id}"
            return pages.staff(self.request, self.db, "adjustment.html", problem, at, **values)
        return _back(self.request, self.user.id, self.lab.id, part)


def _target(request: Request, db: Db, actor: Instructor, id: RowId, lab: ThisLab) -> _Target:
    if (user := users.get(db, id)).is_staff:
        raise Problem(say("changes_learners_only"), HTTPStatus.CONFLICT)
    return _Target(request, db, actor, user, lab)


Target = Annotated[_Target, Depends(_target)]


@router.post(f"{THEIRS}/extension")
def grant_extension(at: Target, due_at: Typed = "", extra_attempts: Typed = "", zone: Typed = "") -> Response:
    def grant() -> None:
        deadline = clock.read(due_at, zone or course.get(at.db).time_zone)
        extra = entries.whole_number(extra_attempts, say("extension_extra"), 0, rules.MAX_ATTEMPTS)
        extensions.grant(at.db, at.actor, at.user, at.lab, deadline, extra or 0)

    return at.change("extension", grant, due_at=due_at, extra_attempts=extra_attempts)


@router.post(f"{THEIRS}/extension/withdraw")
def withdraw_extension(at: Target) -> Response:
    return at.change("extension", lambda: extensions.withdraw(at.db, at.actor, at.user, at.lab))


@router.post(f"{THEIRS}/override")
def override(at: Target, points: Typed = "", reason: Typed = "") -> Response:
    def put() -> None:
        label = say("override_points", most=at.lab.max_score)
        given = entries.required(entries.number(points, label, 0, at.lab.max_score), label)
        overrides.put(at.db, at.actor, at.user, at.lab, given, reason)

    return at.change("override", put, points=points, reason=reason)


@router.post(f"{THEIRS}/override/remove")
def remove_override(at: Target) -> Response:
    return at.change("override", lambda: overrides.remove(at.db, at.actor, at.user, at.lab))


@router.post(f"{THEIRS}/comments")
def comment(at: Target, text: Typed = "", submission: Typed = "") -> Response:
    def add() -> None:
        comments.add(at.db, at.actor, at.user, at.lab, text, submission or None)

    return at.change("comments", add, text=text, submission=submission)


@router.post("/comments/{id}/remove")
def remove_comment(request: Request, db: Db, actor: Instructor, id: RowId) -> Response:
    removed = comments.remove(db, actor, id)
    return _back(request, removed.user_id, removed.lab, "comments")


def _back(request: Request, user_id: int, lab: str, part: str) -> Response:
    page = pages.url(request_language(request), f"/dashboard/users/{user_id}", lab=lab)
    return RedirectResponse(f"{page}#{part}", HTTPStatus.SEE_OTHER)
