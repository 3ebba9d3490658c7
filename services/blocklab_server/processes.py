"""The programs that `blocklab serve` runs beside itself. Each is restarted if it dies, and none outlives the server."""

import logging
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import psutil
from redis import Redis, RedisError

from blocklab.prerequisites import apt_command
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.orphans import dying_with_this_thread
from blocklab_server.settings import Settings

log = logging.getLogger(__name__)

GRACE_SECONDS = 4


class Child:
    """A program that runs for the length of a `with` block."""

    def __init__(self, name: str, command: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        self._name = name
        self._command = command
        self._environment = {**os.environ, **(environment or {})}
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()
        self._stopping = threading.Event()
        self._keeper = threading.Thread(target=self._keep_running, name=name, daemon=True)

    def __enter__(self) -> None:
        self._keeper.start()

    def __exit__(self, *_: object) -> None:
        with self._starting:
            self._stopping.set()
        if self._process is None or self._process.returncode is not None:
            return
        family = []
        with suppress(psutil.NoSuchProcess):
            family = psutil.Process(self._process.pid).children(recursive=True)
        self._process.terminate()
        self._keeper.join(GRACE_SECONDS)
        self._process.kill()
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._keeper.join()
        psutil.wait_procs(family, timeout=1)

    def _keep_running(self) -> None:
        while True:
            with self._starting:
                if self._stopping.is_set():
                    return
                # In a session of its own the child does not see Ctrl-C, so the server can stop things in order.
                self._process = subprocess.Popen(
                    self._command,
                    env=self._environment,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,  # banners; what goes wrong is on stderr
                    start_new_session=True,
                    preexec_fn=dying_with_this_thread(),
                )
            status = self._process.wait()
            if not self._stopping.wait(1):
                log.warning("%s ended with status %d, and is being started again.", self._name, status)


def worker(settings: Settings) -> Child:
    # -P keeps the current folder, where a learner's file may be, off the import path.
    return Child("The worker", [sys.executable, "-P", "-m", "blocklab_server.worker"], settings.as_environment())


@contextmanager
def private_redis(settings: Settings) -> Iterator[None]:
    """A Redis that only this user can reach, and that writes nothing to disk: the database holds all that matters."""
    program = shutil.which("redis-server")
    if program is None:
        raise Problem(say("redis_missing", command=apt_command(["redis-server"])))
    socket = settings.redis_socket
    socket.parent.mkdir(mode=0o700, exist_ok=True)
    in_tmp = socket.parent != settings.data
    if in_tmp and socket.parent.lstat().st_uid != os.getuid():
        raise Problem(say("socket_folder_foreign", folder=socket.parent))
    options = {
        "port": 0,
        "unixsocket": socket,
        "unixsocketperm": 600,
        "dir": socket.parent,
        "save": "",
    }
    try:
        with Child("Redis", [program, *(word for key, value in options.items() for word in (f"--{key}", str(value)))]):
            yield
    finally:
        if in_tmp:
            shutil.rmtree(socket.parent, ignore_errors=True)


def wait_for_redis(settings: Settings, seconds: float = 10) -> None:
    deadline = time.monotonic() + seconds
    with Redis.from_url(settings.redis_address, protocol=2, socket_timeout=2, socket_connect_timeout=2) as redis:
        while True:
            try:
                redis.ping()
                return
            except RedisError as error:
                if time.monotonic() > deadline:
                    raise Problem(say("redis_unreachable", reason=error)) from error
                time.sleep(0.01)
