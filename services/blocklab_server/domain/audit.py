"""The log of what staff have changed."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from blocklab.text import Text
from blocklab_server.messages import say
from blocklab_server.models import AuditEntry, User

PAGE_SIZE = 100

Detail = str | float | Text | None


def record(
    db: Session,
    actor: User | None,
    action: str,
    /,
    *,
    user_id: int | None = None,
    lab: str | None = None,
    **details: Detail,
) -> None:
    """Add an entry to the caller's transaction, so that a change and its record are committed together.

    The message `audit_<action>` describes it, with `details` as its fields. The command line is no `actor`.
    """
    entry = AuditEntry(actor=actor and actor.name, action=action, user_id=user_id, lab=lab, details=details)
    describe(entry)  # an entry that cannot be shown would break the log's page for good
    db.add(entry)


def describe(entry: AuditEntry) -> Text:
    return say(f"audit_{entry.action}", **{name: _shown(value) for name, value in entry.details.items()})


def page(db: Session, number: int = 1, user_id: int | None = None, lab: str | None = None) -> Sequence[AuditEntry]:
    """Newest first."""
    query = select(AuditEntry).order_by(AuditEntry.id.desc())
    if user_id:
        query = query.where(AuditEntry.user_id == user_id)
    if lab:
        query = query.where(AuditEntry.lab == lab)
    return db.scalars(query.limit(PAGE_SIZE).offset((number - 1) * PAGE_SIZE)).all()


def _shown(value: object) -> object:
    match value:
        case None:
            return say("rules_none")
        case float():
            return f"{round(value, 2):g}"
        case dict():  # a Text, as JSON gives it back
            return Text(**value)
        case _:
            return value
