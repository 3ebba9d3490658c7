"""Real parts for the service's tests. Whatever uses `backend` runs on SQLite and again on PostgreSQL."""

import itertools
from contextlib import ExitStack, contextmanager

import pytest
from postgres import private_postgres
from serving import eventually, serving, write_course

from blocklab.catalog import load_labs
from blocklab_server import database, processes
from blocklab_server.domain import credentials, users
from blocklab_server.domain.labs import publish
from blocklab_server.service import Service
from blocklab_server.settings import Settings

numbers = itertools.count(1)


@pytest.fixture(scope="session")
def labs():
    return load_labs()


@pytest.fixture(scope="session")
def lab(labs):
    return labs["residual-stream"]


@pytest.fixture(scope="session")
def postgres():
    with private_postgres() as new_database:
        yield new_database


def sqlite():
    return ""


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def backend(request):
    """A function that gives the `database_url` setting for an empty database."""
    return request.getfixturevalue("postgres") if request.param == "postgresql" else sqlite


@pytest.fixture(scope="session")
def servers(postgres):
    """Keeps one for each database. Running a file at a time, pytest would start both again for every file."""
    with ExitStack() as running:  # asking for `postgres` makes it outlast them
        yield running, {}


@pytest.fixture(scope="session")
def server(backend, servers, tmp_path_factory):
    """Shared by all files, so each test makes accounts of its own, and puts back what it changes for everyone."""
    running, started = servers
    if backend not in started:
        # On a busy machine any job may seem slow, and would then get a second sandbox that no test expects.
        settings = {"database_url": backend(), "lease_seconds": 2, "slow_job_seconds": 600, "side_idle_seconds": 2}
        started[backend] = running.enter_context(serving(tmp_path_factory.mktemp("server") / "data", **settings))
    eventually(started[backend].healthy)  # the file before may have killed a part of it
    return started[backend]


@contextmanager
def opened(settings):
    service = Service(settings)
    try:
        yield service
    finally:
        service.close()


@pytest.fixture(scope="session")
def inside(server):
    """The running server's database and Redis, to arrange and to look at what no route does."""
    with opened(Settings(data=server.data, redis_url=None, **server.settings)) as service:
        yield service


@pytest.fixture
def person(server, inside):
    """Makes an account, and returns a client that holds its API token or, with `browser`, its session."""
    with ExitStack() as clients:

        def make(role="learner", *, name=None, browser=False):
            with inside.db() as db:
                user = users.add(db, name or f"{role}-{next(numbers)}", role)
                secret = credentials.issue(db, inside.settings, user, "link" if browser else "token")
            client = clients.enter_context(server.client(None if browser else secret))
            if browser:
                assert client.post(f"/sign-in/{secret}").status_code == 303
                client.headers["Origin"] = server.url
            client.user = user
            return client

        yield make


@pytest.fixture
def visitor(server):
    with server.client() as client:
        yield client


@pytest.fixture
def service(backend, tmp_path):
    """An empty database and a Redis, with no server and no worker."""
    settings = Settings(data=tmp_path / "data", database_url=backend(), redis_url=None)
    database.migrate(settings)
    with processes.private_redis(settings), opened(settings) as service:
        processes.wait_for_redis(settings)
        publish(service)
        yield service


@pytest.fixture
def course(service, tmp_path):
    """Gives `service` the labs `tiny` and `heavy`, and returns their course's folder."""
    service.labs = write_course(tmp_path / "course")
    publish(service)
    return tmp_path / "course"


@pytest.fixture
def learner(service):
    with service.db() as db:
        return users.add(db, "learner-1", "learner")
