"""Times as the course's clocks show them."""

from datetime import UTC, datetime
from functools import cache
from http import HTTPStatus
from zoneinfo import ZoneInfo, available_timezones

from blocklab_server.errors import Problem
from blocklab_server.messages import say

YEARS = range(2000, 2100)


@cache
def zones() -> list[str]:
    """Those named after a place. `Etc/GMT+8` is west of Greenwich, and `EST` ignores the summer."""
    return ["UTC", *sorted(name for name in available_timezones() if "/" in name and not name.startswith("Etc/"))]


def require_zone(name: str) -> None:
    if name not in zones():
        raise Problem(say("zone_unknown"), HTTPStatus.UNPROCESSABLE_ENTITY)


def read(text: str, zone: str) -> datetime | None:
    """The instant that a form's time stands for. One that stands for none, or for two, is refused."""
    require_zone(zone)
    if not (text := text.strip()):
        return None
    try:
        naive = datetime.strptime(text.replace(" ", "T"), "%Y-%m-%dT%H:%M")
    except ValueError:
        naive = datetime.min
    if naive.year not in YEARS:
        raise _refusal("time_unreadable", text[:40], zone)
    first, second = (naive.replace(tzinfo=ZoneInfo(zone), fold=fold).astimezone(UTC) for fold in (0, 1))
    if first != second:
        raise _refusal("time_twice" if first < second else "time_skipped", f"{naive:%Y-%m-%d %H:%M}", zone)
    return first


def typed(instant: datetime | None, zone: str) -> str:
    """As a form holds it."""
    return f"{instant.astimezone(ZoneInfo(zone)):%Y-%m-%dT%H:%M}" if instant else ""


def shown(instant: datetime | None, zone: str) -> str | None:
    """As a sentence holds it."""
    return f"{typed(instant, zone).replace('T', ' ')} ({zone})" if instant else None


def _refusal(key: str, time: str, zone: str) -> Problem:
    return Problem(say(key, time=time, zone=zone), HTTPStatus.UNPROCESSABLE_ENTITY)
