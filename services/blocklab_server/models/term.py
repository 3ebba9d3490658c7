"""What instructors decide: the course's settings, each lab's rules, exceptions for one learner, and the log of it."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ForeignKey, String
from sqlalchemy.orm import Mapped, mapped_column, relationship

from blocklab_server.columns import DetailsJson
from blocklab_server.models.base import Base, now
from blocklab_server.models.people import User
from blocklab_server.models.submissions import Submission

Counts = Literal["best", "last"]


class Course(Base):
    """One row at most. A course with none has the defaults."""

    __tablename__ = "course"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    time_zone: Mapped[str]
    class_code: Mapped[str | None]  # None while nobody may join by code
    open_joining: Mapped[bool]  # the code also admits people who are not on the roster
    is_sample: Mapped[bool]


class LabRule(Base):
    """What an instructor has decided about a lab. A lab with no row has the defaults."""

    __tablename__ = "lab_rules"

    lab: Mapped[str] = mapped_column(primary_key=True)
    require_gpu: Mapped[bool] = mapped_column(default=False)
    opens_at: Mapped[datetime | None]
    due_at: Mapped[datetime | None]
    late_penalty: Mapped[float] = mapped_column(server_default="0")  # per cent of the score, for each day begun
    weight: Mapped[float] = mapped_column(server_default="1")
    attempt_limit: Mapped[int | None]
    counts: Mapped[Counts] = mapped_column(String(16), server_default="best")


class Extension(Base):
    """More time or more attempts for one learner."""

    __tablename__ = "extensions"

    user_id: Mapped[int] = mapped_column(ForeignKey(User.id, ondelete="CASCADE"), primary_key=True)
    lab: Mapped[str] = mapped_column(primary_key=True)
    due_at: Mapped[datetime | None]
    extra_attempts: Mapped[int] = mapped_column(default=0)

    user: Mapped[User] = relationship(lazy="raise")


class Override(Base):
    """A grade set by hand, which stands whatever is submitted or regraded."""

    __tablename__ = "overrides"

    user_id: Mapped[int] = mapped_column(ForeignKey(User.id, ondelete="CASCADE"), primary_key=True)
    lab: Mapped[str] = mapped_column(primary_key=True)
    points: Mapped[float]
    max_score: Mapped[int]  # the lab's, at the time
    reason: Mapped[str]  # for staff only
    created_at: Mapped[datetime] = mapped_column(default=now)


class Comment(Base):
    """An instructor's words to one learner, about a lab or one submission to it."""

    __tablename__ = "comments"

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey(User.id, ondelete="CASCADE"), index=True)
    lab: Mapped[str]
    submission_id: Mapped[str | None] = mapped_column(ForeignKey(Submission.id, ondelete="CASCADE"), index=True)
    author: Mapped[str]  # a name, which outlasts the account
    created_at: Mapped[datetime] = mapped_column(default=now)
    read_at: Mapped[datetime | None]
    text: Mapped[str]


class AuditEntry(Base):
    """One change by staff. Entries about a learner are part of their data, and are removed with them."""

    __tablename__ = "audit_log"

    id: Mapped[int] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    actor: Mapped[str | None]  # a name, which outlasts the account; None for the command line
    action: Mapped[str]
    user_id: Mapped[int | None] = mapped_column(ForeignKey(User.id, ondelete="CASCADE"), index=True)
    lab: Mapped[str | None]
    details: Mapped[dict[str, Any]] = mapped_column(DetailsJson)

    user: Mapped[User | None] = relationship(lazy="joined")
