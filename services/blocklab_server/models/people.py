"""Accounts, and the secrets that stand for them."""

from datetime import datetime
from typing import Literal

from sqlalchemy import ForeignKey, String
from sqlalchemy.orm import Mapped, mapped_column, relationship

from blocklab_server.models.base import Base, now

Role = Literal["learner", "assistant", "instructor"]
CredentialKind = Literal["session", "token", "link"]


class User(Base):
    __tablename__ = "users"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    role: Mapped[Role] = mapped_column(String(16))
    password_hash: Mapped[str | None]
    on_leaderboard: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)
    next_turn: Mapped[datetime | None]  # their waiting jobs are ordered as if sent no earlier than this
    slow_until: Mapped[datetime | None]  # set by a slow job; till then, further jobs behind a first are set aside

    # From the roster.
    student_id: Mapped[str | None] = mapped_column(unique=True, index=True)
    full_name: Mapped[str | None]
    email: Mapped[str | None]
    section: Mapped[str | None]
    lms_id: Mapped[str | None]  # Canvas's own id for them
    joined_at: Mapped[datetime | None]  # their first sign-in. Until then, the class code can claim the account.

    @property
    def is_instructor(self) -> bool:
        return self.role == "instructor"

    @property
    def is_staff(self) -> bool:
        """Staff see every page, and are no part of the class. Only an instructor changes anything."""
        return self.role != "learner"

    @property
    def display_name(self) -> str:
        return self.full_name or self.name


class Credential(Base):
    """A secret that stands for a user: a browser's session, an API token or a one-time link."""

    __tablename__ = "credentials"

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey(User.id, ondelete="CASCADE"), index=True)
    kind: Mapped[CredentialKind] = mapped_column(String(16))
    digest: Mapped[str] = mapped_column(unique=True)  # the secret itself is never stored
    label: Mapped[str] = mapped_column(default="")
    created_at: Mapped[datetime] = mapped_column(default=now)
    expires_at: Mapped[datetime]

    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)
