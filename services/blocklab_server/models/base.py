"""What every table shares."""

from datetime import UTC, datetime

from sqlalchemy import Double, MetaData
from sqlalchemy.orm import DeclarativeBase

from blocklab.report import Report
from blocklab_server.columns import CleanText, ReportJson, UtcTime


def now() -> datetime:
    return datetime.now(UTC)


class Base(DeclarativeBase):
    # SQLite can alter only a constraint that has a name.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map = {str: CleanText, float: Double, datetime: UtcTime, Report: ReportJson}  # noqa: RUF012
