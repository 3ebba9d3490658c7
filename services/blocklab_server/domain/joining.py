"""How a learner gets into their account for the first time: by a personal link, or by the class code.

The code is shared, so it proves little. It is off until an instructor turns it on, opens only an account that nobody
has ever used, and yields to that learner's personal link.
"""

import re
import secrets
import unicodedata
from http import HTTPStatus

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from blocklab_server.domain import audit, course, credentials, people, rows, users
from blocklab_server.domain.roster_rows import Person, fault_in
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import Credential, User, now
from blocklab_server.settings import Settings
from blocklab_server.throttle import Throttle

# Ten of these are 49 bits, and none is mistaken for another on a projector.
_ALPHABET = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"


def link(db: Session, settings: Settings, actor: User | None, user: User, address: str, reset: bool = False) -> str:
    """After a `reset` it is the only way into the account, which not even the class code opens again."""
    if reset:
        credentials.shut_out(db, user)
        user.joined_at = user.joined_at or now()
    audit.record(db, actor, "password_reset" if reset else "link_made", user_id=user.id)
    unclaimed = db.scalar(select(User.id).where(User.id == user.id, people.UNCLAIMED))
    label = credentials.INVITATION if unclaimed else credentials.RESET if reset else ""
    return credentials.issue_link(db, settings, user, address, label)


def enter(db: Session, secret: str, signed_in: Credential | None) -> Credential | None:
    """Use a link. If it is an invitation, and the class code has been used for the account, that is undone."""
    if (used := credentials.redeem_link(db, secret)) is None:
        return None
    is_same_person = signed_in and signed_in.user_id == used.user_id
    if used.label == credentials.INVITATION and used.user.password_hash and not is_same_person:
        credentials.shut_out(db, used.user)
        audit.record(db, used.user, "claim_undone", user_id=used.user_id)
        db.commit()
    return used


def invitations(
    db: Session, settings: Settings, actor: User, address: str, section: str = ""
) -> list[tuple[User, str]]:
    """A link for each learner who has yet to join, so the list opens no account that is in use."""
    invited = people.learners(db, section, people.UNCLAIMED)
    audit.record(db, actor, "links_made", count=len(invited))
    return list(zip(invited, credentials.invite(db, settings, invited, address), strict=True))


def set_code(db: Session, actor: User, on: bool, renew: bool = False, open_joining: bool = False) -> None:
    code = course.get(db).class_code
    if on and (renew or not code):
        code = "-".join("".join(secrets.choice(_ALPHABET) for _ in range(5)) for _ in range(2))
        audit.record(db, actor, "code_made")
    course.put(db, class_code=code if on else None, open_joining=on and open_joining)
    audit.record(db, actor, "code_off" if not on else "code_open" if open_joining else "code_on")
    db.commit()


def proofs(db: Session) -> set[str]:
    """Which of `email` and `full_name` the form has to ask for."""
    everyone, with_email = db.execute(select(func.count(), func.count(User.email)).where(*people.in_class())).one()
    asked = {"email": with_email > 0, "full_name": with_email < everyone or course.get(db).open_joining}
    return {name for name, is_asked in asked.items() if is_asked}


def join(db: Session, limit: Throttle, code: str, person: Person, password: str) -> User:
    settings = course.get(db)
    if not settings.class_code or not secrets.compare_digest(_letters(code), _letters(settings.class_code)):
        raise Problem(say("join_code_wrong"), HTTPStatus.FORBIDDEN)
    if (fault := fault_in(person)) or not (student_id := person.student_id):
        raise Problem(fault or say("join_id_needed"), HTTPStatus.UNPROCESSABLE_ENTITY)
    password_hash = users.hashed(password)
    limit.count(student_id.lower())
    rows.lock(db, people.LOCK)
    user = people.holder(db, "student_id", student_id)
    # Someone who leaves out the zeros of their id must not get a second account.
    twin = select(User.id).where(func.ltrim(User.student_id, "0") == student_id.lstrip("0"))
    if user is None and settings.open_joining and not db.scalar(twin):
        # Their address is not kept: nothing has shown that it is theirs, and exports are matched on it.
        user = User(role="learner", student_id=student_id, full_name=person.full_name)
        users.store(db, user, student_id)
    elif user is None or not _is_them(user, person):
        raise Problem(say("join_not_on_roster"), HTTPStatus.FORBIDDEN)
    claim = update(User).where(User.id == user.id, people.UNCLAIMED).returning(User.id)
    if db.scalar(claim.values(password_hash=password_hash, joined_at=now())) is None:
        raise Problem(say("join_in_use"), HTTPStatus.CONFLICT)
    audit.record(db, user, "joined_by_code", user_id=user.id)
    db.commit()
    return user


def _is_them(user: User, person: Person) -> bool:
    if user.email:
        return user.email == person.email
    return not user.full_name or _name_key(user.full_name) == _name_key(person.full_name or "")


def _name_key(name: str) -> list[int]:
    """The same whichever part of a name comes first, and however it is spaced."""
    return sorted(_letters(name))


def _letters(text: str) -> bytes:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold()).encode()
