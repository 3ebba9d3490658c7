"""The two things that SQLite and PostgreSQL are asked in different words."""

from collections.abc import Mapping

from sqlalchemy import false, func, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from blocklab_server.models import Base, Course


def put(db: Session, table: type[Base], key: Mapping[str, object], **values: object) -> None:
    """Insert a row, or change the one that has this key."""
    insert = sqlite.insert if db.get_bind().dialect.name == "sqlite" else postgresql.insert
    db.execute(insert(table).values(**key, **values).on_conflict_do_update(index_elements=key, set_=values))


def lock(db: Session, name: str) -> None:
    """Wait for any other transaction that holds this name, and hold it until this one ends."""
    if db.get_bind().dialect.name == "sqlite":  # which has one lock, and takes it for any attempt to write
        db.connection().execute(update(Course).where(false()).values(id=Course.id))
    else:
        db.execute(select(func.pg_advisory_xact_lock(func.hashtext(f"blocklab {name}"))))
