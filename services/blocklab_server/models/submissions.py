"""Submissions, the versions of labs that grade them, and the results that regrades propose and replace."""

import secrets
from datetime import datetime
from typing import Literal

from sqlalchemy import BigInteger, ForeignKey, Index, String, false, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from blocklab.report import Device, Report, Status
from blocklab.text import Text
from blocklab_server.columns import SourceText
from blocklab_server.models.base import Base, now
from blocklab_server.models.people import User

Lane = Literal["cpu", "slow", "gpu"]  # where a job waits: its lab's queue, unless it has been set aside as slow
JobKind = Literal["live", "regrade"]
RegradeState = Literal["open", "applied", "discarded"]

# SQLite uses its index only for a query with these very words. A regrade may propose a score for an `error`.
UNTALLIED = "status IN ('graded', 'error') AND NOT tallied"


def new_id() -> str:
    return secrets.token_hex(12)


class LabVersion(Base):
    """All that grading needs of a lab, as a server once had it. Workers read this, and never a folder."""

    __tablename__ = "lab_versions"

    lab: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str] = mapped_column(primary_key=True)
    is_current: Mapped[bool]
    content: Mapped[str]


def _index_where(name: str, condition: str, *columns: str, unique: bool = False) -> Index:
    """An index of the few rows that meet a condition, so that the others cost nothing to write."""
    where = text(condition)
    return Index(f"ix_submissions_{name}", *columns, unique=unique, sqlite_where=where, postgresql_where=where)


class Submission(Base):
    __tablename__ = "submissions"
    __table_args__ = (
        Index("ix_submissions_cell", "user_id", "lab", "status", "score"),  # answers the dashboard's cells alone
        _index_where("key", "idempotency_key IS NOT NULL", "user_id", "idempotency_key", unique=True),
        _index_where("job", "job IS NOT NULL", "job", "queue", "queued_at"),
        _index_where("lease", "lease_until IS NOT NULL", "lease_until"),
        _index_where("finished", "finished_at IS NOT NULL", "finished_at"),
        _index_where("measure", "measure IS NOT NULL", "lab", "measure"),
        _index_where("fault", "fault IS NOT NULL", "finished_at"),
        _index_where("untallied", UNTALLIED, "user_id", "lab"),
        Index("ix_submissions_received", "created_at", "user_id", "lab"),  # answers the class's activity alone
    )

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    user_id: Mapped[int] = mapped_column(ForeignKey(User.id, ondelete="CASCADE"))
    lab: Mapped[str]
    lab_version: Mapped[str]
    filename: Mapped[str]
    seed: Mapped[int] = mapped_column(BigInteger)
    idempotency_key: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)

    # The result. A regrade leaves it alone until there is a new score to put in its place.
    status: Mapped[Status] = mapped_column(String(16), default="queued")
    score: Mapped[int | None]
    max_score: Mapped[int]
    device: Mapped[Device | None] = mapped_column(String(16))
    measure: Mapped[float | None]  # what the lab's leaderboard ranks; only for full marks

    # The latest job. `domain/jobs.py` says how these change.
    job: Mapped[JobKind | None] = mapped_column(String(16))  # None once it has ended
    job_version: Mapped[str | None]  # of the lab, to grade with
    queue: Mapped[Lane] = mapped_column(String(16), default="cpu")
    attempts: Mapped[int] = mapped_column(default=0)  # every claim there has been; it never goes down
    faults: Mapped[int] = mapped_column(default=0)  # attempts that failed
    interruptions: Mapped[int] = mapped_column(default=0)  # attempts whose worker or sandbox died
    lease_until: Mapped[datetime | None]  # set while a worker holds the job
    not_before: Mapped[datetime | None]  # the end of the pause after a lost attempt
    queued_at: Mapped[datetime] = mapped_column(default=now)
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    seconds: Mapped[float] = mapped_column(default=0)  # that grading took

    # The large columns come last, because SQLite reads a row from its start.
    fault: Mapped[str | None]  # why the latest attempt was lost. It may quote the checks: for instructors only.
    report: Mapped[Report | None]
    source: Mapped[str] = mapped_column(SourceText)

    # Whether the standings hold its result. Whatever changes a result, or proposes to, clears this.
    tallied: Mapped[bool] = mapped_column(default=False, server_default=false())

    user: Mapped[User] = relationship(lazy="raise")

    # Not a column: what the answer to a new submission says of lateness and attempts.
    __allow_unmapped__ = True
    notice: Text | None = None


class EarlierResult(Base):
    """A result that a regrade has replaced."""

    __tablename__ = "earlier_results"

    id: Mapped[int] = mapped_column(primary_key=True)
    submission_id: Mapped[str] = mapped_column(ForeignKey(Submission.id, ondelete="CASCADE"), index=True)
    lab_version: Mapped[str]
    score: Mapped[int]
    replaced_at: Mapped[datetime] = mapped_column(default=now)
    report: Mapped[Report]


class Regrade(Base):
    """A regrade whose results wait for an instructor's decision. It covers what matches all three of its filters."""

    __tablename__ = "regrades"

    id: Mapped[int] = mapped_column(primary_key=True)
    lab: Mapped[str | None]
    user_id: Mapped[int | None] = mapped_column(ForeignKey(User.id, ondelete="CASCADE"))
    submission_id: Mapped[str | None] = mapped_column(ForeignKey(Submission.id, ondelete="CASCADE"), index=True)
    state: Mapped[RegradeState] = mapped_column(String(16), default="open")
    total: Mapped[int] = mapped_column(default=0)  # submissions
    changed: Mapped[int | None]  # grades, once it has been applied
    created_at: Mapped[datetime] = mapped_column(default=now)

    user: Mapped[User | None] = relationship(lazy="joined")


class Proposal(Base):
    """A submission's part in an open regrade. The result is empty until its job has finished."""

    __tablename__ = "proposals"
    __table_args__ = (Index("ix_proposals_progress", "regrade_id", "lab_version"),)

    submission_id: Mapped[str] = mapped_column(ForeignKey(Submission.id, ondelete="CASCADE"), primary_key=True)
    regrade_id: Mapped[int] = mapped_column(ForeignKey(Regrade.id, ondelete="CASCADE"))
    lab_version: Mapped[str | None]
    score: Mapped[int | None]
    max_score: Mapped[int | None]
    device: Mapped[Device | None] = mapped_column(String(16))
    measure: Mapped[float | None]
    report: Mapped[Report | None]
