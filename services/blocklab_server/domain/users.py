"""Accounts and their passwords."""

import itertools
import unicodedata
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from blocklab_server.domain import credentials
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import Credential, Role, User
from blocklab_server.throttle import Throttle

MAX_NAME = 64
MIN_PASSWORD = 8

# Argon2id as OWASP advises. A thread keeps the 19 MB once it has used them, so only these two ever hash.
_hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)
_hashing = ThreadPoolExecutor(2, "hashing")


def add(db: Session, name: str, role: Role) -> User:
    user = User(role=role)
    store(db, user, name)
    db.commit()
    return user


def store(db: Session, user: User, name: str) -> None:
    """Write an account, new or changed, under this name. The caller commits."""
    name = _normal(name)
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        raise Problem(say("name_invalid", limit=MAX_NAME), HTTPStatus.UNPROCESSABLE_ENTITY)
    user.name = name
    db.add(user)
    try:
        db.flush()
    except IntegrityError:
        db.rollback()
        raise Problem(say("name_taken", name=name), HTTPStatus.CONFLICT) from None


def free_name(wanted: str, taken: Container[str]) -> str:
    wanted = _normal(wanted)
    numbered = (f"{wanted[: MAX_NAME - 6]}-{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([wanted[:MAX_NAME]], numbered) if name not in taken)


def get(db: Session, user_id: int) -> User:
    if user := db.get(User, user_id):
        return user
    raise Problem(say("not_found"), HTTPStatus.NOT_FOUND)


def named(db: Session, name: str) -> User | None:
    return db.scalar(select(User).where(User.name == _normal(name)))


def locked_out_instructor(db: Session) -> User | None:
    """The first instructor, who is created if need be, while only a link would let them in."""
    first = db.scalar(select(User).where(User.role == "instructor").order_by(User.id).limit(1))
    if first is None:
        return add(db, free_name("instructor", set(db.scalars(select(User.name)))), "instructor")
    return None if first.password_hash or credentials.live(db, first, "session") else first


def authenticate(db: Session, limit: Throttle, name: str, password: str) -> User:
    account = _normal(name)[:MAX_NAME]
    limit.count(account)
    user = named(db, name)
    if not _hashing.submit(_matches, user.password_hash if user else None, password).result() or user is None:
        raise Problem(say("sign_in_wrong"), HTTPStatus.UNAUTHORIZED)
    limit.forget(account)
    return user


def set_password(db: Session, session: Credential, password: str) -> None:
    """Whoever knew the old password, or holds an unused link, is shut out."""
    db.execute(update(User).where(User.id == session.user_id).values(password_hash=hashed(password)))
    credentials.end_other_sessions(db, session)


def hashed(password: str) -> str:
    if len(password) < MIN_PASSWORD:
        raise Problem(say("password_short", limit=MIN_PASSWORD), HTTPStatus.UNPROCESSABLE_ENTITY)
    return _hashing.submit(_hasher.hash, password.encode(errors="replace")).result()


def _matches(password_hash: str | None, password: str) -> bool:
    if password_hash is None:
        _hasher.hash("")  # takes as long as a real check, so the delay does not tell which names exist
        return False
    try:
        return _hasher.verify(password_hash, password.encode(errors="replace"))
    except VerificationError:
        return False


def _normal(name: str) -> str:
    """A Chinese keyboard may type full-width letters, digits and spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).split())
