"""Learners' code as a zip file, written a piece at a time so that it is never whole in memory."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import LargeBinary, select, type_coerce

from blocklab.catalog import Lab
from blocklab.text import Language
from blocklab_server.domain import course, export_grades, export_sheets, people, standings
from blocklab_server.messages import say
from blocklab_server.models import Standing, Submission, User
from blocklab_server.service import Service

_LEARNERS_AT_ONCE = 50
_FILES_AT_ONCE = 200  # a file may be 256 KB
_COLUMNS = (Submission.id, Submission.user_id, Submission.lab, Submission.created_at, Submission.score)


class _Outlet(io.RawIOBase):
    """What has been written and not yet sent."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self._parts.append(data)
        return len(data)

    def drain(self) -> bytes:
        data, self._parts = b"".join(self._parts), []
        return data


def stream(
    service: Service, labs: Mapping[str, Lab], language: Language, section: str = "", every: bool = False
) -> Iterator[bytes]:
    """The submission that counts for each learner and lab, or `every` one, and an index of them."""
    with service.db() as db:
        standings.catch_up(db)
        zone = ZoneInfo(course.get(db).time_zone)
        learners = people.learners(db, section)
    stems, identities = _stems(learners), {user.id: export_grades.identity(user) for user in learners}
    suffixes = {id: lab.suffix for id, lab in labs.items()}
    headings = (say(key)[language] for key in ("lab", "submitted_at", "score", "file"))
    index: list[Sequence[export_sheets.Cell]] = [[*export_grades.identity_headings(language), *headings]]
    outlet = _Outlet()
    with zipfile.ZipFile(outlet, "w") as archive:
        for batch in _batches(service, list(stems), list(labs), every):
            for (id, user_id, lab, received, score), source in batch:
                local = received.astimezone(zone)
                stem = f"{stems[user_id]}/{local:%Y%m%d-%H%M%S}_{id}" if every else stems[user_id]
                path = f"{lab}/{stem}{suffixes[lab]}"
                archive.writestr(zipfile.ZipInfo(path, local.timetuple()[:6]), source, zipfile.ZIP_DEFLATED, 1)
                when = local.isoformat(" ", "seconds")
                index.append((*identities[user_id], lab, when, score, path))
            yield outlet.drain()
        archive.writestr("index.csv", export_sheets.as_csv(index), zipfile.ZIP_DEFLATED, 1)
    yield outlet.drain()


def _batches(
    service: Service, user_ids: list[int], lab_ids: list[str], every: bool
) -> Iterator[list[tuple[Sequence[Any], bytes]]]:
    """No connection is held between batches, however slowly they are downloaded."""
    wanted = select(*_COLUMNS).where(Submission.lab.in_(lab_ids)).order_by(*_COLUMNS[1:4])
    if not every:
        wanted = wanted.join(Standing, Standing.submission_id == Submission.id)
    owner = Submission.user_id if every else Standing.user_id
    sources = select(Submission.id, type_coerce(Submission.source, LargeBinary))
    for start in range(0, len(user_ids), _LEARNERS_AT_ONCE):
        with service.engine.connect() as connection:
            found = iter(connection.execute(wanted.where(owner.in_(user_ids[start:][:_LEARNERS_AT_ONCE]))).all())
        while rows := {row[0]: row for row in islice(found, _FILES_AT_ONCE)}:
            with service.engine.connect() as connection:
                code = dict(connection.execute(sources.where(Submission.id.in_(list(rows)))).all())
            yield [(row, code[id]) for id, row in rows.items() if id in code]


def _stems(learners: Sequence[User]) -> dict[int, str]:
    """A name for each learner that is safe on any system, and is unique even where case does not count."""
    stems: dict[int, str] = {}
    used = {"con", "prn", "aux", "nul", *(f"{port}{number}" for port in ("com", "lpt") for number in range(10))}
    for user in learners:
        words = f"{user.student_id or user.name} {user.full_name or ''}"
        stem = re.sub(r"\W+", "_", words).strip("_")[:50]
        stems[user.id] = stem = f"{stem or 'learner'}-{user.id}" if not stem or stem.casefold() in used else stem
        used.add(stem.casefold())
    return stems
