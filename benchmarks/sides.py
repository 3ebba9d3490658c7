"""The two sides of a comparison: a real server, and a fresh container for each submission. And files to send them."""

import itertools
import random
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from blocklab.catalog import Lab
from blocklab.grading import Grader
from blocklab.report import new_seed
from blocklab.sandbox.docker import Docker
from blocklab.sandbox.settings import SandboxSettings
from blocklab_server.service import Service
from blocklab_server.settings import Settings

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from serving import Client, Server, eventually, serving

__all__ = ["Client", "Server"]

PAUSE_SECONDS = 0.1  # for a sandbox to be tidied, as a fresh container is removed: after the clock has stopped


def is_ordinary(lab: Lab) -> bool:
    return lab.manifest.language == "python" and lab.manifest.queue == "cpu"


def answers(lab: Lab, right: bool) -> Iterator[str]:
    """The solution and its variants, or the known mistakes, for ever. No two files are the same."""
    sources = [lab.solution, *lab.variants.values()]
    if not right:
        sources = [mistake.apply(lab.solution) for mistake in lab.mistakes.values()]
        random.Random(0).shuffle(sources)  # they are listed by function, and a short run should meet each kind
    comment = "#" if lab.manifest.language == "python" else "//"
    return (f"{source}\n{comment} {uuid.uuid4()}\n" for source in itertools.cycle(sources))


@contextmanager
def warm_server() -> Iterator[tuple[Server, Service]]:
    """`blocklab serve` with Docker and its default settings, but for the limit on submissions a minute."""
    slots = Settings().worker_processes
    settings = {"submissions_per_minute": 10**6, "worker_processes": slots}
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder, "data"), "docker", **settings) as server:
        service = Service(Settings(data=server.data))
        eventually(lambda: service.broker.ready_count("cpu") == slots)
        time.sleep(15)  # it compiles the C labs' shared parts when it is first idle
        yield server, service


def through_server(client: Client, lab: Lab, source: str, right: bool) -> float:
    """Seconds from the POST to the final report."""
    began = time.perf_counter()
    report = client.grade(lab.id, source, lab.filename)
    seconds = time.perf_counter() - began
    assert report["status"] == "graded" and (report["score"] == lab.max_score) == right, report
    return seconds


def cold_launcher() -> Docker:
    launcher = Docker(SandboxSettings())
    launcher.command.append("--cold")  # warming up would be wasted on one job
    return launcher


def in_fresh_container(grader: Grader, lab: Lab, source: str, right: bool) -> float:
    """The same checks, with no HTTP or queue. The clock stops at the report, before the container is removed."""
    began = time.perf_counter()
    report = grader.grade(lab, source, new_seed())
    seconds = time.perf_counter() - began
    grader.close()
    assert report.status == "graded" and (report.score == lab.max_score) == right, report
    return seconds


def ms(seconds: float) -> str:
    return f"{seconds * 1000:.0f}"


def p95(times: list[float]) -> float:
    return statistics.quantiles(times, n=20, method="inclusive")[-1]
