"""The learners that a staff page is about: the class, or one section of it. Staff are never counted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, Row, Select, and_, func, select, true
from sqlalchemy.orm import InstrumentedAttribute, Session

from blocklab_server.domain import people
from blocklab_server.models import User

T = TypeVar("T")
PAGE_SIZE = 50

NAME = func.lower(func.coalesce(User.full_name, User.name))
IN_ROSTER_ORDER = (User.student_id.nulls_last(), NAME, User.id)


@dataclass(frozen=True)
class Page(Generic[T]):
    rows: Sequence[T]
    total: int
    number: int
    last: int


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


def page(db: Session, query: Select[*tuple[Any, ...]], number: int) -> Page[Row[*tuple[Any, ...]]]:
    """One page of a query's rows. A number past the end gives the last."""
    total = db.scalar(query.with_only_columns(func.count(), maintain_column_froms=True).order_by(None)) or 0
    last = max(1, math.ceil(total / PAGE_SIZE))
    number = min(number, last)
    return Page(db.execute(query.limit(PAGE_SIZE).offset((number - 1) * PAGE_SIZE)).all(), total, number, last)
