"""A deadline: a whole class hands in at once and watches its results, while somebody reads a chapter."""

import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median

from sides import Server, answers, cold_launcher, in_fresh_container, is_ordinary, ms, p95, warm_server

from blocklab.catalog import Lab, load_labs
from blocklab.grading import Grader
from blocklab_server.domain import credentials, users

ROUNDS = 3  # a burst is short, so one slow spell of the machine can decide its figures
LEARNERS = 250
EACH = 2  # submissions. A learner sends the next as soon as the last one's report has come.
ARRIVAL_SECONDS = 4  # within which every learner sends their first, which is faster than any are graded
FRESH_SAMPLE = 50
CHAPTER = "/en/chapters/03-attention/"


@dataclass
class Work:
    lab: Lab
    source: str
    right: bool


def homework() -> list[Work]:
    """Every run of 50 holds each ordinary lab five times, and once wrong."""
    labs = [lab for lab in load_labs().values() if is_ordinary(lab)]
    files = {(lab.id, right): answers(lab, right) for lab in labs for right in (True, False)}
    plan = [(labs[n // 5 % len(labs)], n % 5 > 0) for n in range(LEARNERS * EACH)]
    return [Work(lab, next(files[lab.id, right]), right) for lab, right in plan]


def on_the_server(server: Server, tokens: list[str], work: list[Work]) -> tuple[float, list[float], list[float]]:
    """Submissions a second, the seconds to accept each, and the seconds for each reading of a chapter."""
    accepting: list[float] = []
    reading: list[float] = []
    over = threading.Event()
    clients = [server.client(token) for token in tokens]

    def learn(number: int) -> None:
        time.sleep(max(0, began + ARRIVAL_SECONDS * number / LEARNERS - time.perf_counter()))
        with clients[number] as client:
            for item in work[number::LEARNERS]:
                sent = time.perf_counter()
                accepted = client.submit(item.lab.id, item.source, item.lab.filename).raise_for_status()
                accepting.append(time.perf_counter() - sent)
                report = client.report(accepted.json()["id"])
                assert report["status"] == "graded" and (report["score"] == item.lab.max_score) == item.right, report

    def read() -> None:
        with server.client() as client:
            while not over.wait(0.2):
                asked = time.perf_counter()
                client.get(CHAPTER).raise_for_status()
                reading.append(time.perf_counter() - asked)

    with ThreadPoolExecutor(LEARNERS + 1) as pool:
        reader, began = pool.submit(read), time.perf_counter()
        try:
            list(pool.map(learn, range(LEARNERS)))
        finally:
            seconds = time.perf_counter() - began
            over.set()
        reader.result()
    return len(work) / seconds, accepting, reading


def in_fresh_containers(work: list[Work]) -> float:
    """Submissions a second. Two at a time for each core, so that none idles while the engine makes a container."""
    launcher, began = cold_launcher(), time.perf_counter()
    with ThreadPoolExecutor(2 * len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda item: in_fresh_container(Grader(launcher), item.lab, item.source, item.right), work))
    return len(work) / (time.perf_counter() - began)


def one_round() -> tuple[float, float, float, float]:
    """Both sides' submissions a second, and the p95 of accepting and of reading. The server is a new one."""
    work = homework()
    with warm_server() as (server, service), service.db() as db:
        learners = [users.add(db, f"learner{number}", "learner") for number in range(LEARNERS)]
        tokens = [credentials.issue(db, service.settings, learner, "token") for learner in learners]
        warm, accepting, reading = on_the_server(server, tokens, random.Random(0).sample(work, len(work)))
    return warm, in_fresh_containers(work[:FRESH_SAMPLE]), p95(accepting), p95(reading)


def measure() -> list[tuple[str, str]]:
    warm, fresh, accepting, reading = zip(*(one_round() for _ in range(ROUNDS)), strict=True)
    ratios = ", ".join(f"{ours / theirs:.1f}x" for ours, theirs in zip(warm, fresh, strict=True))
    return [
        (
            f"{ROUNDS} bursts of {LEARNERS * EACH} submissions from {LEARNERS} learners, with no error",
            f"a median of {median(warm):.1f} a second, beside {median(fresh):.2f} in fresh containers: {ratios}",
        ),
        ("Accepting a submission during each", f"p95 {', '.join(map(ms, accepting))} ms"),
        ("A chapter during each", f"p95 {', '.join(map(ms, reading))} ms"),
    ]
