"""A running server with the bundled course, people for it, and a connection to it that a test can cut."""

import itertools
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from serving import Server

from blocklab.catalog import load_labs
from blocklab_server.domain import credentials, users
from blocklab_server.service import Service
from blocklab_server.settings import Settings

LABS = load_labs()
LAB = LABS["residual-stream"]
numbers = itertools.count(1)


@dataclass
class School:
    server: Server
    service: Service

    @property
    def url(self):
        return self.server.url

    def enrol(self):
        with self.service.db() as db:
            return users.add(db, f"learner-{next(numbers)}", "learner")

    def sign_in(self, page, user=None):
        """By a link, in the page's browser, which stays where it is."""
        user = user or self.enrol()
        with self.service.db() as db:
            secret = credentials.issue(db, self.service.settings, user, "link")
        page.request.post(f"/sign-in/{secret}", headers={"Sec-Fetch-Site": "same-origin"}, max_redirects=0)
        return user


@contextmanager
def school_of(server):
    service = Service(Settings(data=server.data, database_url="", redis_url=None))
    try:
        yield School(server, service)
    finally:
        service.close()


class Relay(socketserver.ThreadingTCPServer):
    """Passes bytes between a browser and the server, as a network does, until it is told not to."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.target = ("127.0.0.1", urlsplit(target).port)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.down = False
        self.withholds = None  # an answer gets as far as these bytes, and then its connection falls silent
        self.loses_receipts = False  # a submission gets through, and the answer to it does not
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *error):
        self.down = True
        self.shutdown()
        super().__exit__(*error)


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        relay, browser = self.server, self.request
        with suppress(ConnectionError), socket.create_connection(relay.target) as server:
            ends = [browser, server]
            while not relay.down:
                for end in select.select(ends, [], [], 0.02)[0]:
                    data = end.recv(65536)
                    if not data or (relay.loses_receipts and data.startswith(b"HTTP/1.1 202")):
                        return
                    if relay.withholds and relay.withholds in data:
                        browser.sendall(data.partition(relay.withholds)[0])
                        ends.remove(server)
                        break
                    (server if end is browser else browser).sendall(data)
