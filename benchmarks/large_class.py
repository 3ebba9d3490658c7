"""Every staff page and export of a class of 2,000 with 200,000 submissions, through HTTP, on both databases."""

import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import httpx
import large_term
from sqlalchemy import func, select

from blocklab.catalog import load_labs
from blocklab_server import database
from blocklab_server.domain import credentials, findings, users
from blocklab_server.models import Regrade, Standing, User
from blocklab_server.settings import Settings
from blocklab_server.web.app import ROUTERS
from blocklab_server.web.context import SESSION_COOKIE
from blocklab_server.web.roster import router as roster_pages

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from postgres import private_postgres
from serving import Server, serving

DATABASES = ("SQLite", "PostgreSQL")
PAGE_MS, EXPORT_MS, API_MB = 200, 3000, 250
PAGE_RUNS, EXPORT_RUNS = 7, 3


class Row(NamedTuple):
    database: str
    kind: str  # page, export or memory
    name: str
    figure: float  # the median in ms, or the peak in MB
    worst: float  # the slowest run, the first included, which also compiles the page's templates
    limit: float

    @property
    def within(self) -> bool:
        return self.figure < self.limit


def addresses(settings: Settings, roster: str) -> dict[str, str]:
    """By name. Where a page is about one thing, it is the one with the most behind it."""
    lab = load_labs()["attention"]
    with database.migrated_session(settings) as db:
        busiest = select(Standing.user_id).group_by(Standing.user_id).order_by(func.sum(Standing.attempts).desc())
        user = f"/dashboard/users/{db.scalar(busiest.limit(1))}"
        longest = db.scalars(select(Standing).order_by(Standing.attempts.desc()).limit(1)).one()
        mistake = findings.commonest(db, {lab.id: lab}, "mistake", "")[0].key
        regrade = db.scalar(select(Regrade.id))
    exports = ("grades.xlsx", "grades.csv", "plain.csv", "canvas.csv", "moodle.csv", "submissions.zip")
    return {
        "Overview": "/dashboard",
        "Overview of a section": "/dashboard?section=A",
        "Latest submissions": "/dashboard/live",
        "A lab": f"/dashboard/labs/{lab.id}",
        "A mistake's examples": f"/dashboard/labs/{lab.id}/examples?kind=mistake&key={mistake}",
        "Who is stuck": "/dashboard/attention",
        "Who has not started": f"/dashboard/attention?show=not_started&lab={lab.id}",
        "Gradebook": "/dashboard/gradebook",
        "Gradebook by course grade, last page": "/dashboard/gradebook?sort=-course&page=999",
        "Gradebook searched, by a lab": f"/dashboard/gradebook?search=learner&section=B&sort=lab:{lab.id}",
        "A learner": user,
        "A learner's attempts": f"/dashboard/users/{longest.user_id}?lab={longest.lab}",
        "A submission": f"/submissions/{longest.last_id}",
        "Operations": "/dashboard/operations",
        "People": "/dashboard/people",
        "An account": f"{user}/account",
        "A roster's preview": roster,
        "Rules": "/dashboard/rules",
        "Regrades": "/dashboard/regrades",
        "A whole lab's regrade": f"/dashboard/regrades/{regrade}",
        "Exports": "/dashboard/exports",
        "Audit log": "/dashboard/audit",
        **{name: f"/dashboard/exports/{name}" for name in exports},
        "submissions.zip, all to one lab": f"/dashboard/exports/submissions.zip?lab={lab.id}&every=1",
    }


def visit(name: str, settings: Settings, server: Server) -> Iterator[Row]:
    with database.migrated_session(settings) as db:
        instructor = users.named(db, "instructor")  # whom the server made
        session = credentials.issue(db, settings, instructor, "session")
        roster = "".join(f"{u.student_id},{u.full_name}\n" for u in db.scalars(select(User).filter_by(role="learner")))
    with server.client() as client:
        client.headers.update({"Cookie": f"{SESSION_COOKIE}={session}", "Origin": server.url})
        upload = client.post(roster_pages.prefix, files={"file": ("roster.csv", f"Student ID,Name\n{roster}")})
        timed = addresses(settings, upload.headers["Location"])
        _require_every_page(timed)
        for label, address in timed.items():
            is_export = address.startswith("/dashboard/exports/")
            times = [_milliseconds(client, address) for _ in range(EXPORT_RUNS if is_export else PAGE_RUNS)]
            kind, limit = ("export", EXPORT_MS) if is_export else ("page", PAGE_MS)
            yield Row(name, kind, label, statistics.median(times), max(times), limit)
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1024
    yield Row(name, "memory", "The API's peak memory", peak, peak, API_MB)


def measure(learners: int = 2000, submissions: int = 200_000, databases: tuple[str, ...] = DATABASES) -> list[Row]:
    term, rows = large_term.invent(learners, submissions), []
    for name in databases:
        with ExitStack() as stack:
            data = Path(stack.enter_context(tempfile.TemporaryDirectory()), "data")
            url = stack.enter_context(private_postgres())() if name == "PostgreSQL" else ""
            settings = Settings(data=data, database_url=url, redis_url=None)
            began = time.perf_counter()
            large_term.fill(settings, term)
            print(f"{name} was filled in {time.perf_counter() - began:.0f} s.", file=sys.stderr)
            rows += visit(name, settings, stack.enter_context(serving(data, "auto", database_url=url)))
    return rows


def table(rows: list[Row]) -> Iterator[tuple[str, ...]]:
    for label in dict.fromkeys(row.name for row in rows):
        own = [row for row in rows if row.name == label]
        unit = "MB" if own[0].kind == "memory" else "ms"
        cells = [
            f"{row.figure:.0f} {unit}" + f" ({row.worst:.0f})" * (unit == "ms") + " OVER" * (not row.within)
            for row in own
        ]
        yield label, *cells


def _require_every_page(timed: dict[str, str]) -> None:
    paths = [httpx.URL(address).path for address in timed.values()]
    for route in (route for router in ROUTERS for route in router.routes):
        if route.path.startswith("/dashboard") and "GET" in route.methods:
            assert any(map(route.path_regex.match, paths)), f"{route.path} is not timed"


def _milliseconds(client: httpx.Client, address: str) -> float:
    """To the last byte."""
    began = time.perf_counter()
    client.get(address).raise_for_status()
    return 1000 * (time.perf_counter() - began)
