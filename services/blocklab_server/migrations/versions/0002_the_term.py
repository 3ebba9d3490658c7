"""A term: the roster, each lab's rules, changes to grades, and standings.

Columns are only added. Rebuilding a table, as SQLite needs for any other change, would delete the rows that refer to
it. Every submission starts as untallied, so the standings are built by whoever reads them first.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    _extend_tables()
    _add_decisions()
    _add_regrades()
    _add_standings()


def _extend_tables() -> None:
    for name in ("student_id", "full_name", "email", "section", "lms_id"):
        op.add_column("users", sa.Column(name, sa.Text))
    op.create_index("ix_users_student_id", "users", ["student_id"], unique=True)
    op.add_column("users", sa.Column("joined_at", TIME))
    op.execute("UPDATE users SET joined_at = created_at")  # or a class code could claim an account that is in use

    op.add_column("lab_rules", sa.Column("opens_at", TIME))
    op.add_column("lab_rules", sa.Column("due_at", TIME))
    op.add_column("lab_rules", _required("late_penalty", sa.Double, server_default="0"))
    op.add_column("lab_rules", _required("weight", sa.Double, server_default="1"))
    op.add_column("lab_rules", sa.Column("attempt_limit", sa.Integer))
    op.add_column("lab_rules", _required("counts", sa.String(16), server_default="best"))

    op.add_column("submissions", _required("tallied", sa.Boolean, server_default=sa.false()))
    untallied = sa.text("status IN ('graded', 'error') AND NOT tallied")
    op.create_index(
        "ix_submissions_untallied",
        "submissions",
        ["user_id", "lab"],
        sqlite_where=untallied,
        postgresql_where=untallied,
    )
    op.create_index("ix_submissions_received", "submissions", ["created_at", "user_id", "lab"])


def _add_decisions() -> None:
    op.create_table(
        "course",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        _required("time_zone", sa.Text),
        sa.Column("class_code", sa.Text),
        _required("open_joining", sa.Boolean),
        _required("is_sample", sa.Boolean),
    )
    op.create_table(
        "extensions",
        _user(primary_key=True),
        sa.Column("lab", sa.Text, primary_key=True),
        sa.Column("due_at", TIME),
        _required("extra_attempts", sa.Integer),
    )
    op.create_table(
        "overrides",
        _user(primary_key=True),
        sa.Column("lab", sa.Text, primary_key=True),
        _required("points", sa.Double),
        _required("max_score", sa.Integer),
        _required("reason", sa.Text),
        _required("created_at", TIME),
    )
    op.create_table(
        "comments",
        sa.Column("id", sa.Integer, primary_key=True),
        _user(nullable=False, index=True),
        _required("lab", sa.Text),
        _submission(index=True),
        _required("author", sa.Text),
        _required("created_at", TIME),
        sa.Column("read_at", TIME),
        _required("text", sa.Text),
    )
    op.create_table(
        "audit_log",
        sa.Column("id", sa.Integer, primary_key=True),
        _required("created_at", TIME),
        sa.Column("actor", sa.Text),
        _required("action", sa.Text),
        _user(index=True),
        sa.Column("lab", sa.Text),
        _required("details", sa.Text),
    )


def _add_regrades() -> None:
    op.create_table(
        "regrades",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("lab", sa.Text),
        _user(),
        _submission(index=True),
        _required("state", sa.String(16)),
        _required("total", sa.Integer),
        sa.Column("changed", sa.Integer),
        _required("created_at", TIME),
    )
    op.create_table(
        "proposals",
        _submission(primary_key=True),
        _regrade(nullable=False),
        sa.Column("lab_version", sa.Text),
        sa.Column("score", sa.Integer),
        sa.Column("max_score", sa.Integer),
        sa.Column("device", sa.String(16)),
        sa.Column("measure", sa.Double),
        sa.Column("report", sa.Text),
        sa.Index("ix_proposals_progress", "regrade_id", "lab_version"),
    )
    op.create_table(
        "forecasts",
        _user(primary_key=True),
        sa.Column("lab", sa.Text, primary_key=True),
        _regrade(primary_key=True),
        _required("gain", sa.Double),
    )


def _add_standings() -> None:
    op.create_table(
        "standings",
        _user(primary_key=True),
        sa.Column("lab", sa.Text, primary_key=True),
        _required("grade", sa.Double),
        _required("overridden", sa.Boolean),
        sa.Column("submission_id", sa.Text),
        sa.Column("score", sa.Integer),
        sa.Column("max_score", sa.Integer),
        _required("days_late", sa.Integer),
        _required("penalty", sa.Double),
        _required("attempts", sa.Integer),
        sa.Column("attempts_to_pass", sa.Integer),
        _required("attempts_since_gain", sa.Integer),
        _required("best", sa.Double),
        sa.Column("last_at", TIME),
        sa.Column("last_id", sa.Text),
        sa.Column("lab_version", sa.Text),
        _required("failing_first", sa.Text),
        _required("failing_last", sa.Text),
    )
    op.create_table(
        "findings",
        sa.Column("lab", sa.Text, primary_key=True),
        sa.Column("kind", sa.String(16), primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        _user(primary_key=True, index=True),
        _required("times", sa.Integer),
        _required("is_current", sa.Boolean),
        _required("submission_id", sa.Text),
        _required("seen_at", TIME),
        sqlite_with_rowid=False,
    )


def _required(name: str, *kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *kind, nullable=False, **options)


def _user(**options: Any) -> sa.Column[int]:
    return sa.Column("user_id", sa.Integer, sa.ForeignKey("users.id", ondelete="CASCADE"), **options)


def _submission(**options: Any) -> sa.Column[str]:
    return sa.Column("submission_id", sa.Text, sa.ForeignKey("submissions.id", ondelete="CASCADE"), **options)


def _regrade(**options: Any) -> sa.Column[int]:
    return sa.Column("regrade_id", sa.Integer, sa.ForeignKey("regrades.id", ondelete="CASCADE"), **options)
