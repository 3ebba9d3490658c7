"""The learners that a staff page is about: the class, or one section of it. Staff are never counted."""

from sqlalchemy import ColumnElement, and_, func, select, true
from sqlalchemy.orm import InstrumentedAttribute, Session

from blocklab_server.domain import people
from blocklab_server.models import User

NAME = func.lower(func.coalesce(User.full_name, User.name))
IN_ROSTER_ORDER = (User.student_id.nulls_last(), NAME, User.id)


def members(section: str) -> ColumnElement[bool]:
    return and_(*people.in_class(section))


def tallied_for(section: str, user_id: InstrumentedAttribute[int]) -> ColumnElement[bool]:
    """A condition on standings or findings. Only learners have those, so the whole class needs none."""
    return user_id.in_(select(User.id).where(members(section))) if section else true()


def size(db: Session, section: str) -> int:
    return db.scalar(select(func.count()).where(members(section))) or 0


def sections(db: Session) -> list[str]:
    names = db.scalars(select(User.section).where(members("")).distinct())
    return sorted(name for name in names if name)
