"""Running the web application: alone for `blocklab api`, and as the last step of `blocklab serve`."""

import errno
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from blocklab.catalog import load_labs
from blocklab.course import read_course
from blocklab.sandbox import Launcher
from blocklab.text import Text
from blocklab_server import datafolder, logs, processes
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.settings import Settings

Tell = Callable[[Text | str], None]
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def api(settings: Settings, tell: Tell) -> None:
    with until_stopped(settings), listen(settings.host, settings.port) as listener:
        processes.wait_for_redis(settings)
        run_web(settings, listener, tell)


@contextmanager
def until_stopped(settings: Settings) -> Iterator[None]:
    """The life of a server, which Ctrl-C or SIGTERM ends quietly."""
    logs.set_up(settings)
    for stop in STOP_SIGNALS:
        signal.signal(stop, _interrupt)
    require_course(settings)
    with suppress(KeyboardInterrupt):
        yield


def require_course(settings: Settings) -> None:
    if not (load_labs(settings.course) or read_course(settings.course).chapters()):
        raise Problem(say("course_empty", folder=settings.course))


def listen(host: str, port: int) -> socket.socket:
    """Bound before anything is started, so that a busy port is reported at once."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        key = "port_busy" if error.errno == errno.EADDRINUSE else "cannot_listen"
        raise Problem(say(key, host=host, port=port, reason=error.strerror)) from error
    # Connections inherit this. Without it a small event can wait 40 ms for the one before to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_web(settings: Settings, listener: socket.socket, tell: Tell, launcher: Launcher | None = None) -> None:
    """With a `launcher`, an edited lab is tried in a sandbox before it is served."""
    # Imported only now, while a worker warms its sandbox on another core.
    from blocklab_server import database
    from blocklab_server.domain import credentials, labs, users
    from blocklab_server.edits import Follower
    from blocklab_server.service import Service
    from blocklab_server.site import ensure_site
    from blocklab_server.web.server import Server

    database.migrate(settings)
    service = Service(settings)
    labs.publish(service)
    site = ensure_site(settings.course, tell, service.labs.values())
    server = Server(service, site)
    address = (settings.public_url or datafolder.local_url(settings.host, listener.getsockname()[1])).rstrip("/")
    tell(say("serving", url=address, folder="PostgreSQL" if service.engine.name == "postgresql" else settings.data))
    with service.db() as db:
        if instructor := users.locked_out_instructor(db):
            link = credentials.issue_link(db, settings, instructor, address)
            tell(say("link_for", name=instructor.name, link=link))
    try:
        with Follower(service, site, server.show, tell, launcher).following():
            server.run([listener])
    finally:
        service.close()


def _interrupt(*_: object) -> None:
    # A second Ctrl-C must not cut the clean-up short.
    for stop in STOP_SIGNALS:
        signal.signal(stop, signal.SIG_IGN)
    raise KeyboardInterrupt
