"""A real `blocklab serve` for tests and benchmarks: on a free port, with accounts, and gone afterwards."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import httpx
import psutil
from sandboxes import write_lab

from blocklab.catalog import Lab, load_labs

T = TypeVar("T")
ROOT = Path(__file__).resolve().parents[1]
BLOCKLAB = [sys.executable, "-m", "blocklab"]
LINK = re.compile(r"http\S+/sign-in/\S+")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def chromium() -> str:
    found = next(filter(None, map(shutil.which, ["chromium-headless-shell", "chromium", "chromium-browser"])), None)
    assert found, "Chromium is not on PATH; `make test` installs it"
    return found


def eventually(condition: Callable[[], T], seconds: float = 60) -> T:
    """The first true value of `condition`. The deadline only ends a test that hangs."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s: {condition}"
        time.sleep(0.05)
    return value


def still_running(processes: Sequence[psutil.Process]) -> list[psutil.Process]:
    running = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                running.append(process)
    return running


def write_course(folder: Path) -> dict[str, Lab]:
    """A course whose site is built in moments, with the labs `tiny` and `heavy`."""
    heavy = 'queue = "gpu"\nleaderboard = "speed"\nsizes.cpu = { length = 2 }\nsizes.gpu = { length = 8 }'
    pages = {"index.md": "# Home\n", "chapters/01-first.md": "# First\n"}
    for name, manifest in {"tiny": "", "heavy": heavy}.items():
        write_lab(folder / "labs" / name, manifest=manifest)
        for language in ("en", "zh"):
            (folder / "labs" / name / f"task.{language}.md").write_text("# Task\n")
            for page, text in pages.items():
                (folder / "docs" / language / page).parent.mkdir(parents=True, exist_ok=True)
                (folder / "docs" / language / page).write_text(text)
    return load_labs(folder)


def environment(settings: Mapping[str, object]) -> dict[str, str]:
    """This process's environment, in English, with `settings` in place of a developer's own database and Redis."""
    own = ("BLOCKLAB_DATABASE_URL", "BLOCKLAB_REDIS_URL", "BLOCKLAB_PUBLIC_URL")
    inherited = {name: value for name, value in os.environ.items() if name not in own}
    inherited["BLOCKLAB_LOGINS"] = f"{os.devnull}/nobody"  # or `start` would ask the developer's own server
    settings = {"worker_processes": 1, **settings}  # whatever this machine's size
    return inherited | {"LC_ALL": "C.UTF-8"} | {f"BLOCKLAB_{name.upper()}": str(v) for name, v in settings.items()}


def blocklab(*arguments: object, **settings: object) -> subprocess.CompletedProcess[str]:
    command = [*BLOCKLAB, *map(str, arguments)]
    return subprocess.run(command, env=environment(settings), capture_output=True, encoding="utf-8", timeout=120)


class Client(httpx.Client):
    """The API as one account sees it."""

    def submit(self, lab: str, source: str | bytes, filename: str | None = None, **options: Any) -> httpx.Response:
        # Any lab takes a file with no suffix.
        return self.post(f"/api/labs/{lab}/submissions", files={"file": (filename or "answer", source)}, **options)

    def events(self, submission_id: str, waiting: bool = False, **options: Any) -> Iterator[tuple[str, dict[str, Any]]]:
        """`waiting` events come or not with how busy the machine is, so they are left out unless asked for."""
        with self.stream("GET", f"/api/submissions/{submission_id}/events", **options) as response:
            response.raise_for_status()
            name = ""
            for line in response.iter_lines():
                if line.startswith("event: "):
                    name = line.removeprefix("event: ")
                elif line.startswith("data: ") and (waiting or name != "waiting"):
                    yield name, json.loads(line.removeprefix("data: "))

    def report(self, submission_id: str) -> dict[str, Any]:
        """Wait for the final report."""
        name, report = list(self.events(submission_id))[-1]
        assert name == "report"
        return report

    def grade(self, lab: str, source: str | bytes, filename: str | None = None) -> dict[str, Any]:
        return self.report(self.submit(lab, source, filename).raise_for_status().json()["id"])


@dataclass(frozen=True)
class Account:
    name: str
    link: str
    token: str


@dataclass
class Server:
    url: str
    data: Path
    settings: Mapping[str, object]
    process: subprocess.Popen[bytes]
    log: Path

    @property
    def output(self) -> str:
        return self.log.read_text("utf-8")

    @property
    def link(self) -> str:
        """The instructor's sign-in link, as the server printed it."""
        return LINK.findall(self.output)[-1]

    def add_user(self, name: str, role: str = "learner") -> Account:
        added = blocklab("user", "add", name, "--role", role, "--data", self.data, **self.settings)
        assert added.returncode == 0, added.stderr
        return Account(name, LINK.findall(added.stdout)[0], added.stdout.splitlines()[-1])

    def client(self, token: str | None = None) -> Client:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return Client(base_url=self.url, headers=headers, timeout=90, trust_env=False, verify=False)

    def healthy(self) -> bool:
        assert self.process.poll() is None, f"the server ended:\n{self.output}"
        with self.client() as client, suppress(httpx.TransportError):
            return client.get("/healthz").status_code == 200
        return False

    def family(self) -> list[psutil.Process]:
        """The server's process, and all that it has started."""
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def programs(self) -> set[str]:
        """Their names. A sandbox's processes come and go, and one that has just ended is left out."""
        names = set()
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                names.add(process.name())
        return names

    def stop(self, how: signal.Signals = signal.SIGINT) -> list[psutil.Process]:
        """Signal the process group, as a terminal does for Ctrl-C. Returns the processes that there were."""
        family = self.family()
        os.killpg(self.process.pid, how)
        self.process.wait(60)
        return family


@contextmanager
def serving(
    data: Path,
    sandbox: str = "bubblewrap",
    command: Callable[[list[str]], list[str]] = lambda arguments: [*BLOCKLAB, "serve", *arguments],
    **settings: object,
) -> Iterator[Server]:
    """A healthy server. `settings` become BLOCKLAB_* variables, and `command` makes a command of serve's arguments."""
    port = free_port()
    log = data.with_name(f"{data.name}-{port}.log")
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb") as output:
        process = subprocess.Popen(
            command(["--data", str(data), "--port", str(port), "--sandbox", sandbox]),
            cwd=ROOT,
            env=environment(settings),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    server = Server(f"http://127.0.0.1:{port}", data, settings, process, log)
    try:
        eventually(server.healthy, seconds=900)  # the first start builds the site, and perhaps an image
        yield server
    finally:
        if process.poll() is None:
            try:
                server.stop()
            except subprocess.TimeoutExpired:
                server.stop(signal.SIGKILL)
                raise
        print(server.output, file=sys.stderr)  # pytest shows it with a failure
