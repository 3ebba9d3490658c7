"""What `domain/standings.py` works out from the other tables, so that no page has to read reports.

Only learners have rows, and only graded submissions are counted. A list of checks is their ids, joined by commas.
"""

from datetime import datetime
from typing import Literal

from sqlalchemy import ForeignKey, String
from sqlalchemy.orm import Mapped, mapped_column

from blocklab_server.models.base import Base
from blocklab_server.models.people import User
from blocklab_server.models.submissions import Regrade

FindingKind = Literal["mistake", "unnamed"]


class Standing(Base):
    """A learner in a lab. There is a row once they have a graded submission or an override."""

    __tablename__ = "standings"

    user_id: Mapped[int] = mapped_column(ForeignKey(User.id, ondelete="CASCADE"), primary_key=True)
    lab: Mapped[str] = mapped_column(primary_key=True)  # with no index: SQLite counts a class sooner by reading all

    grade: Mapped[float]  # per cent, after any penalty or override
    overridden: Mapped[bool]
    # The submission that counts, or would but for the override.
    submission_id: Mapped[str | None]
    score: Mapped[int | None]
    max_score: Mapped[int | None]
    days_late: Mapped[int]
    penalty: Mapped[float]  # per cent of the score

    attempts: Mapped[int]
    attempts_to_pass: Mapped[int | None]  # the number of the first with full marks
    attempts_since_gain: Mapped[int]  # since the best score last rose, from nought
    best: Mapped[float]  # per cent, whatever the rules
    last_at: Mapped[datetime | None]
    last_id: Mapped[str | None]
    lab_version: Mapped[str | None]  # that graded all their submissions; None if they differ
    # The checks that were not passed, the skipped among them.
    failing_first: Mapped[str]
    failing_last: Mapped[str]


class Finding(Base):
    """One way in which a learner has failed a lab."""

    __tablename__ = "findings"
    __table_args__ = ({"sqlite_with_rowid": False},)  # so the rows lie in the key's order, and are counted in one pass

    # The key leads with the lab, so that counting a lab's findings needs no sorting.
    lab: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[FindingKind] = mapped_column(String(16), primary_key=True)
    # A mistake's id, or the checks that failed with none named. It is empty if none ran, as for a syntax error.
    key: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey(User.id, ondelete="CASCADE"), primary_key=True, index=True)

    times: Mapped[int]  # submissions that show it
    is_current: Mapped[bool]  # their last is one of those
    submission_id: Mapped[str]  # the latest of those
    seen_at: Mapped[datetime]


class Forecast(Base):
    """A learner's lab in which an open regrade would change the score of some submission."""

    __tablename__ = "forecasts"

    user_id: Mapped[int] = mapped_column(ForeignKey(User.id, ondelete="CASCADE"), primary_key=True)
    lab: Mapped[str] = mapped_column(primary_key=True)
    regrade_id: Mapped[int] = mapped_column(ForeignKey(Regrade.id, ondelete="CASCADE"), primary_key=True)
    gain: Mapped[float]  # what it would add to the grade, in per cent
