"""A lab's full marks, ranked by the number that its manifest names. Nobody appears who has not asked to."""

from dataclasses import dataclass
from http import HTTPStatus

from sqlalchemy import case, func, select, update
from sqlalchemy.orm import Session

from blocklab.catalog import Lab
from blocklab.report import Device
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import Submission, User

SHOWN = 100
# The name of an account from a roster is its student id or its email, which classmates have no need of.
_CHOSEN = case((User.student_id.is_(None) & User.email.is_(None), User.name))
_NAME = func.coalesce(func.nullif(User.full_name, ""), _CHOSEN).label("name")


@dataclass(frozen=True)
class Entry:
    rank: int
    user_id: int
    name: str | None
    measure: float


def require_board(lab: Lab) -> None:
    if not lab.manifest.leaderboard:
        raise Problem(say("no_leaderboard"), HTTPStatus.NOT_FOUND)


def ranking(db: Session, lab: Lab, device: Device, viewer: User) -> list[Entry]:
    """Each person's best on one kind of machine: the top of the list, and the viewer wherever they stand."""
    best = func.max(Submission.measure)
    everyone = (
        select(func.rank().over(order_by=best.desc()).label("rank"), User.id, _NAME, best.label("measure"))
        .join_from(Submission, User)
        .where(Submission.lab == lab.id, Submission.device == device, Submission.measure.is_not(None))
        .where(User.on_leaderboard)
        .group_by(User.id)
        .subquery()
    )
    shown = select(everyone).where((everyone.c.rank <= SHOWN) | (everyone.c.id == viewer.id))
    return [Entry(*row) for row in db.execute(shown.order_by(everyone.c.rank, everyone.c.name.nulls_last()))]


def set_listed(db: Session, user: User, listed: bool) -> None:
    db.execute(update(User).where(User.id == user.id).values(on_leaderboard=listed))
    db.commit()
