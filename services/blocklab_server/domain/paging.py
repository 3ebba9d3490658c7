"""A long list, a page at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import Row, Select, func
from sqlalchemy.orm import Session

T = TypeVar("T")
PAGE_SIZE = 50


@dataclass(frozen=True)
class Page(Generic[T]):
    rows: Sequence[T]
    total: int
    number: int
    last: int


def page(
    db: Session, query: Select[*tuple[Any, ...]], number: int, size: int = PAGE_SIZE
) -> Page[Row[*tuple[Any, ...]]]:
    """One page of a query's rows. A number past the end gives the last."""
    total = db.scalar(query.with_only_columns(func.count(), maintain_column_froms=True).order_by(None)) or 0
    last = max(1, math.ceil(total / size))
    number = min(number, last)
    return Page(db.execute(query.limit(size).offset((number - 1) * size)).all(), total, number, last)
