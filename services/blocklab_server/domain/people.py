"""Who is in the course, and what an instructor does to an account. Each change is committed with its audit entry."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from sqlalchemy import ColumnElement, delete, exists, func, or_, select
from sqlalchemy.orm import Session

from blocklab.text import Text
from blocklab_server.domain import audit, paging, rows, standings, users
from blocklab_server.domain.roster_rows import KEYS, Person, fault_in
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import Credential, Role, Submission, User

PAGE_SIZE = 100
LOCK = "people"
_BY_ID = (User.student_id.nulls_last(), User.name)

# Nobody has ever used the account. A script may have used its token without signing in.
UNCLAIMED = (
    (User.role == "learner")
    & User.joined_at.is_(None)
    & User.password_hash.is_(None)
    & ~exists().where(Submission.user_id == User.id)
    & ~exists().where(Credential.user_id == User.id, Credential.kind != "link")
)


@dataclass(frozen=True)
class Section:
    name: str | None
    learners: int
    unclaimed: int


def learners(db: Session, section: str = "", *conditions: ColumnElement[bool]) -> Sequence[User]:
    return db.scalars(select(User).where(*in_class(section), *conditions).order_by(*_BY_ID)).all()


def in_class(section: str = "") -> list[ColumnElement[bool]]:
    return [User.role == "learner", *([User.section == section] if section else [])]


def staff(db: Session) -> Sequence[User]:
    return db.scalars(select(User).where(User.role != "learner").order_by(User.role.desc(), User.name)).all()


def sections(db: Session) -> list[Section]:
    counts = select(User.section, func.count(), func.count().filter(UNCLAIMED)).where(*in_class())
    return [Section(*row) for row in db.execute(counts.group_by(User.section).order_by(User.section.nulls_last()))]


def matching(search: str) -> list[ColumnElement[bool]]:
    """Each word is somewhere in a person's details. A Chinese keyboard may type full-width letters and digits."""
    details = (User.name, User.student_id, User.full_name, User.email)
    words = unicodedata.normalize("NFKC", search).split()
    return [or_(*(detail.icontains(word, autoescape=True) for detail in details)) for word in words]


def page(
    db: Session, number: int = 1, search: str = "", section: str = "", unclaimed: bool = False
) -> paging.Page[Any]:
    """Rows of a learner, and whether they have yet to join."""
    listed = [*in_class(section), *matching(search), *([UNCLAIMED] if unclaimed else [])]
    return paging.page(db, select(User, UNCLAIMED).where(*listed).order_by(*_BY_ID), number, PAGE_SIZE)


def managed(db: Session, user_id: int) -> User:
    """An account that may be changed from the browser: one instructor must not be able to become another."""
    user = users.get(db, user_id)
    if user.is_instructor:
        raise Problem(say("instructor_not_managed"), HTTPStatus.FORBIDDEN)
    return user


def add(db: Session, actor: User | None, name: str, role: Role, person: Person | None = None) -> User:
    """With no `name`, they sign in with their student id, their address or their full name."""
    person = person or Person()
    _check(db, person, None)
    user = User(role=role, **vars(person))
    users.store(db, user, name.strip() or person.student_id or person.email or person.full_name or "")
    audit.record(db, actor, "person_added", user_id=user.id, role=say(f"role_{role}"))
    db.commit()
    return user


def edit(db: Session, actor: User, user: User, name: str, role: Role, person: Person) -> None:
    _check(db, person, user)
    name_before, role_before = user.name, user.role
    users.store(db, user, name)
    _record(db, actor, user, "account", name_before, user.name)
    change(db, actor, user, vars(person))
    if role != role_before:
        user.role = role
        _record(db, actor, user, "role", say(f"role_{role_before}"), say(f"role_{role}"))
        db.flush()
        standings.refresh(db, user_id=user.id)
    db.commit()


def change(db: Session, actor: User | None, user: User, values: Mapping[str, str | None]) -> None:
    """Set what the roster says of someone. The caller commits."""
    for key, value in values.items():
        _record(db, actor, user, key, getattr(user, key), value)
        setattr(user, key, value)


def remove(db: Session, actor: User, user: User) -> None:
    """Every table that holds something of theirs deletes it with the account, the audit log included."""
    standings.lock(db)
    count = db.scalar(select(func.count()).select_from(Submission).where(Submission.user_id == user.id))
    if db.get_bind().dialect.name == "sqlite":  # or the text would stay in the file's free pages
        db.connection().exec_driver_sql("PRAGMA secure_delete=ON")
    db.execute(delete(User).where(User.id == user.id))
    audit.record(db, actor, "person_removed", role=say(f"role_{user.role}"), submissions=count)
    db.commit()


def taken(key: str, value: str, holder: User) -> Text:
    return say("value_taken", field=say(f"field_{key}"), value=value, name=holder.name)


def holder(db: Session, key: str, value: str) -> User | None:
    return db.scalar(select(User).where(func.lower(getattr(User, key)) == func.lower(value)).limit(1))


def _check(db: Session, person: Person, user: User | None) -> None:
    if fault := fault_in(person):
        raise Problem(fault, HTTPStatus.UNPROCESSABLE_ENTITY)
    rows.lock(db, LOCK)
    for key in KEYS:
        if (value := getattr(person, key)) and (other := holder(db, key, value)) and other is not user:
            raise Problem(taken(key, value, other), HTTPStatus.CONFLICT)


def _record(db: Session, actor: User | None, user: User, key: str, before: audit.Detail, after: audit.Detail) -> None:
    if before != after:
        what = say(f"field_{key}")
        audit.record(db, actor, "person_changed", user_id=user.id, field=what, before=before, after=after)
