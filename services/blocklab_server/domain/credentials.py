"""Sessions, API tokens and one-time links. All are random secrets that are stored as digests and expire."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import timedelta
from http import HTTPStatus

from sqlalchemy import bindparam, delete, insert, select
from sqlalchemy.orm import Session

from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import Credential, CredentialKind, User, now
from blocklab_server.settings import Settings

MAX_LABEL = 64
# The labels of links whose holders have a password to choose.
INVITATION = "invitation"  # to an account that nobody has used
RESET = "reset"

# Every request runs this, and building a statement costs more than running it.
_FIND = select(Credential).where(
    Credential.digest == bindparam("digest"),
    Credential.kind == bindparam("kind"),
    Credential.expires_at > bindparam("now"),
)


def lifetime(settings: Settings, kind: CredentialKind) -> timedelta:
    days = {"session": settings.session_days, "token": settings.token_days, "link": settings.link_days}
    return timedelta(days=days[kind])


def issue(db: Session, settings: Settings, user: User, kind: CredentialKind, label: str = "") -> str:
    """Make a credential and return its secret, which cannot be had again."""
    db.execute(delete(Credential).where(Credential.user_id == user.id, Credential.expires_at <= now()))
    return _issue_each(db, settings, [user], kind, label.strip()[:MAX_LABEL])[0]


def issue_link(db: Session, settings: Settings, user: User, address: str, label: str = "") -> str:
    return _link(address, issue(db, settings, user, "link", label))


def invite(db: Session, settings: Settings, users: Sequence[User], address: str) -> list[str]:
    """A link for each. Those that were sent out before still work."""
    return [_link(address, secret) for secret in _issue_each(db, settings, users, "link", INVITATION)]


def find(db: Session, kind: CredentialKind, secret: str) -> Credential | None:
    return db.scalar(_FIND, {"digest": _digest(secret), "kind": kind, "now": now()})


def redeem_link(db: Session, secret: str) -> Credential | None:
    """Use up a link, and with it the user's other links. Of two requests that race, one gets it."""
    link = find(db, "link", secret)
    if link is None:
        return None
    links = delete(Credential).where(Credential.user_id == link.user_id, Credential.kind == "link")
    deleted = db.scalars(links.returning(Credential.digest)).all()
    link.user.joined_at = link.user.joined_at or now()
    db.commit()
    return link if link.digest in deleted else None


def live(db: Session, user: User, kind: CredentialKind) -> Sequence[Credential]:
    own = select(Credential).where(Credential.user_id == user.id, Credential.kind == kind)
    return db.scalars(own.where(Credential.expires_at > now()).order_by(Credential.id)).all()


def revoke(db: Session, user: User, credential_id: int) -> None:
    own = delete(Credential).where(Credential.id == credential_id, Credential.user_id == user.id)
    if db.scalar(own.returning(Credential.id)) is None:
        raise Problem(say("not_found"), HTTPStatus.NOT_FOUND)
    db.commit()


def end_other_sessions(db: Session, session: Credential) -> None:
    """An invitation stays, or whoever had claimed a classmate's account with the class code could cancel it."""
    others = (Credential.user_id == session.user_id, Credential.kind != "token", Credential.id != session.id)
    db.execute(delete(Credential).where(*others, Credential.label != INVITATION))
    db.commit()


def shut_out(db: Session, user: User) -> None:
    """End the password and every credential. The caller commits."""
    db.execute(delete(Credential).where(Credential.user_id == user.id))
    user.password_hash = None


def _issue_each(db: Session, settings: Settings, users: Sequence[User], kind: CredentialKind, label: str) -> list[str]:
    # The prefix keeps a token from starting with a dash, and makes a leaked one easy to search for.
    made = {f"bl_{secrets.token_hex(24)}": user for user in users}
    shared = {"kind": kind, "label": label, "expires_at": now() + lifetime(settings, kind)}
    if rows := [{"user_id": user.id, "digest": _digest(secret), **shared} for secret, user in made.items()]:
        db.execute(insert(Credential), rows)
    db.commit()
    return list(made)


def _link(address: str, secret: str) -> str:
    return f"{address.rstrip('/')}/sign-in/{secret}"


def _digest(secret: str) -> str:
    # A fast hash is enough for 192 random bits.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
