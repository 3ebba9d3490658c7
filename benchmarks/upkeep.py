"""Backup, restore and regrade for a class of 2,000 with 200,000 submissions, on both databases."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import large_term
from large_class import DATABASES
from sqlalchemy import select

from blocklab_server.domain import previews, regrades, users
from blocklab_server.models import Regrade
from blocklab_server.service import Service
from blocklab_server.settings import Settings

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from postgres import private_postgres
from serving import environment, eventually, serving

Row = tuple[str, str]
REGRADED = "residual-stream"
SAMPLE = 300  # of the regrade's submissions. The others stay queued meanwhile, so a long queue's cost is counted.
# The command, and then its own account of itself: what the system says of a child includes its parent's memory.
MEASURED = """
import atexit, re, time
from blocklab.cli import main
atexit.register(lambda: print(time.process_time(), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""


def command(settings: Settings, *arguments: object) -> str:
    variables = environment({"data": settings.data, "database_url": settings.database_url or ""})
    began = time.perf_counter()
    said = subprocess.check_output([sys.executable, "-c", MEASURED, *map(str, arguments)], env=variables)
    cpu, kilobytes = map(float, said.split()[-2:])
    return f"{time.perf_counter() - began:.1f} s ({cpu:.1f} s of CPU, {kilobytes / 1024:.0f} MB of memory)"


def backup_and_restore(filled: Settings, empty: Settings, file: Path) -> Iterator[Row]:
    figure = command(filled, "backup", file)
    yield "Backup", f"{figure}, to a file of {file.stat().st_size / 1e6:.0f} MB"
    yield "Restore", command(empty, "restore", file)


def regrade(settings: Settings) -> Iterator[Row]:
    def seconds(step: Callable[[], object]) -> str:
        began = time.perf_counter()
        step()
        return f"{time.perf_counter() - began:.1f} s"

    with serving(settings.data, "auto", database_url=settings.database_url or ""):
        service = Service(settings)
        with service.db() as db:
            instructor = users.named(db, "instructor")  # whom the server made
            ready = db.scalars(select(Regrade)).one()
            applying = seconds(lambda: regrades.apply(db, instructor, ready.id))
            queueing = seconds(lambda: regrades.start(service, instructor, service.labs[REGRADED], None))
            begun = db.scalars(select(Regrade).filter_by(lab=REGRADED)).one()

        def done() -> int:
            time.sleep(0.5)  # counting takes the worker's core
            with service.db() as db:
                return previews.progress(db, begun).done

        first, began = eventually(done), time.perf_counter()
        last = eventually(lambda: (count := done()) >= min(first + SAMPLE, begun.total) and count, 1800)
        rate = (last - first) / (time.perf_counter() - began)
        service.close()
    yield f"Regrade of {begun.total:,} submissions: queueing", queueing
    yield "Regrade: one sandbox", f"{rate:.1f} a second, so about {begun.total / rate / 60:.0f} min for all"
    yield f"Regrade of {ready.total:,} submissions: applying", applying


def measure(learners: int = 2000, submissions: int = 200_000, databases: tuple[str, ...] = DATABASES) -> list[Row]:
    """Rows of a name and a figure. The regrade is of the restored copy."""
    term, rows = large_term.invent(learners, submissions), []
    for name in databases:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            new_database = stack.enter_context(private_postgres()) if name == "PostgreSQL" else str
            filled, copy = (Settings(data=folder / n, database_url=new_database(), redis_url=None) for n in "ab")
            large_term.fill(filled, term)
            found = [*backup_and_restore(filled, copy, folder / "term.backup"), *regrade(copy)]
            rows += [(f"{name}, {submissions:,} submissions. {work}", figure) for work, figure in found]
    return rows
