"""A whole class signs in at the same moment from one address, while one more person keeps using the course."""

import http.client
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

import psutil

from blocklab_server import database
from blocklab_server.domain import credentials, users
from blocklab_server.models import User
from blocklab_server.settings import Settings

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from serving import Server, serving, write_course

PASSWORD = "a sample pass-phrase"


def ask(server: Server, method: str, path: str, body: str = "", **headers: str) -> tuple[int, float]:
    """The status and the seconds. http.client leaves more of the machine to the server than httpx does."""
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=300)
    started = time.perf_counter()
    try:
        connection.request(method, path, body, {"Content-Type": "application/x-www-form-urlencoded", **headers})
        response = connection.getresponse()
        response.read()
        return response.status, time.perf_counter() - started
    finally:
        connection.close()


def rush(server: Server, how: str, posts: list[tuple[str, str]], token: str) -> list[tuple[str, str]]:
    api = psutil.Process(server.process.pid)
    bell = threading.Barrier(len(posts) + 1)

    def arrive(post: tuple[str, str]) -> tuple[int, float]:
        bell.wait()
        return ask(server, "POST", *post)

    with ThreadPoolExecutor(len(posts)) as pool:
        arrivals = [pool.submit(arrive, post) for post in posts]
        spent = sum(api.cpu_times()[:2])
        bell.wait()
        others, memory = [], 0
        while not others or not all(arrival.done() for arrival in arrivals):
            status, seconds = ask(server, "GET", "/dashboard", Authorization=f"Bearer {token}")
            assert status == 403, status  # answered only once the token has been looked up
            others.append(seconds)
            memory = max(memory, api.memory_info().rss)
            time.sleep(0.05)
    statuses, waits = zip(*(arrival.result() for arrival in arrivals), strict=True)
    each = (sum(api.cpu_times()[:2]) - spent) / len(posts)
    name = f"{len(posts)} sign in at once {how}"
    return [
        (f"{name}: the last is in after", f"{max(waits):.1f} s ({each * 1000:.0f} ms of CPU each)"),
        (f"{name}: refused", str(sum(status != 303 for status in statuses))),
        (
            f"{name}: another person's request meanwhile",
            f"median {statistics.median(others) * 1000:.0f} ms, worst {max(others) * 1000:.0f} ms",
        ),
        (f"{name}: the API's memory", f"{memory >> 20} MB"),
    ]


def measure(learners: int = 300) -> list[tuple[str, str]]:
    """Rows of a name and a figure, from a server of its own."""
    with tempfile.TemporaryDirectory() as folder:
        write_course(Path(folder, "course"))
        with serving(Path(folder, "data"), course=Path(folder, "course")) as server:
            settings = Settings(data=server.data, database_url=None)
            with database.migrated_session(settings) as db:
                hashed = users.hashed(PASSWORD)
                people = [User(name=f"{n:04}", role="learner", password_hash=hashed) for n in range(learners + 1)]
                db.add_all(people)
                db.commit()
                token = credentials.issue(db, settings, people.pop(), "token")
                links = [(f"/sign-in/{credentials.issue(db, settings, user, 'link')}", "") for user in people]
            forms = [("/sign-in", urlencode({"name": user.name, "password": PASSWORD})) for user in people]
            return rush(server, "by link", links, token) + rush(server, "by password", forms, token)
