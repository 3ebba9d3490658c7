"""Column types that behave alike on SQLite and PostgreSQL, whatever a person puts in them."""

import json
import re
from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import DateTime, Dialect, LargeBinary, Text, TypeDecorator

from blocklab.report import Report

_SURROGATES = re.compile("[\ud800-\udfff]")


def encodable(text: str) -> str:
    """`text` without lone surrogates, which UTF-8 cannot hold."""
    return _SURROGATES.sub("\ufffd", text)


class CleanText(TypeDecorator[str]):
    """Text from outside. PostgreSQL refuses a NUL, in a value to compare with as much as in one to store."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else encodable(value).replace("\0", "\ufffd")


class SourceText(TypeDecorator[str]):
    """A learner's code. It is kept as bytes so that it is graded as it was sent, a NUL included."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else encodable(value).encode()

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        return None if value is None else value.decode()


class ReportJson(TypeDecorator[Report]):
    """A report in both languages. It is text because JSONB refuses the `\\u0000` that a learner can print."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Report | None, dialect: Dialect) -> str | None:
        return None if value is None else to_json(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Report | None:
        return None if value is None else msgspec.json.decode(value, type=Report)


class DetailsJson(TypeDecorator[dict[str, Any]]):
    """A few named values. It is text for the same reason as a report."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: dict[str, Any] | None, dialect: Dialect) -> str | None:
        return None if value is None else to_json(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> dict[str, Any] | None:
        return None if value is None else msgspec.json.decode(value, type=dict[str, Any])


class UtcTime(TypeDecorator[datetime]):
    """An instant. SQLite drops the time zone, and PostgreSQL answers in the connection's."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def to_json(item: object) -> str:
    # msgspec's own encoder raises on a lone surrogate.
    return encodable(json.dumps(msgspec.to_builtins(item), ensure_ascii=False, separators=(",", ":")))
