"""Each learner's grade in each lab. The number of queries does not depend on the size of the class."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, case, func, literal, select
from sqlalchemy.orm import Session

from blocklab_server.domain import cohort, grades, paging, people
from blocklab_server.models import Standing, User


@dataclass(frozen=True)
class Line:
    user: User
    standings: dict[str, Standing]  # by lab; absent where there is no grade
    course_grade: float


def page(
    db: Session, weights: Mapping[str, float], number: int = 1, search: str = "", section: str = "", sort: str = ""
) -> paging.Page[Line]:
    """`sort` is `id`, `name`, `section`, `course` or `lab:` and a lab's id. A minus before it reverses it."""
    query = select(User).where(cohort.members(section), *people.matching(search))
    key = _sort_key(sort.removeprefix("-"), weights)
    order = (key.desc() if sort.startswith("-") else key.asc()).nulls_last()
    found: paging.Page[Any] = paging.page(db, query.order_by(order, *cohort.IN_ROSTER_ORDER), number)

    held: dict[int, dict[str, Standing]] = defaultdict(dict)
    for standing in db.scalars(select(Standing).where(Standing.user_id.in_([user.id for (user,) in found.rows]))):
        held[standing.user_id][standing.lab] = standing
    return replace(found, rows=[line(user, held[user.id], weights) for (user,) in found.rows])


def line(user: User, standings: dict[str, Standing], weights: Mapping[str, float]) -> Line:
    return Line(user, standings, grades.course_grade(weights, {lab: row.grade for lab, row in standings.items()}))


def _sort_key(name: str, weights: Mapping[str, float]) -> ColumnElement[Any]:
    theirs = Standing.user_id == User.id
    if name == "course":  # it only orders the lines; the grade that is shown comes from `grades`
        weighted = Standing.grade * case({lab: literal(float(w)) for lab, w in weights.items()}, value=Standing.lab)
        return select(func.coalesce(func.sum(weighted), 0)).where(theirs).scalar_subquery()
    if name.startswith("lab:"):  # having no grade ranks below a nought
        grade = select(Standing.grade).where(theirs, Standing.lab == name.removeprefix("lab:"))
        return func.coalesce(grade.scalar_subquery(), -1)
    return {"name": cohort.NAME, "section": User.section.expression}.get(name, User.student_id.expression)
