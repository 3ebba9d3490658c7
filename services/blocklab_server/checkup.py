"""The server's part of `blocklab doctor`. Where it can, it takes serve's own steps, and so finds what serve would.

It must run with none of the server's libraries installed, so it imports them only once it has seen them.
"""

import getpass
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from blocklab import prerequisites
from blocklab.checkup import Finding, compiler, libraries, say
from blocklab.libraries import unmet
from blocklab.sandbox import SandboxError
from blocklab.text import Text
from blocklab_server.cli.common import read_settings
from blocklab_server.errors import Problem

if TYPE_CHECKING:
    from blocklab_server.settings import Settings

BUNDLE_STAMP = Path(__file__).with_name("static") / "vendor/inputs.sha256"  # which the build writes last
DOCKER_SOCKET = Path("/var/run/docker.sock")


def examine(**options: object) -> Iterator[Finding]:
    """`options` are those of `blocklab serve`, or None."""
    if sys.platform != "linux":
        yield Finding(say("linux"), say("linux-absent"))
        return
    wanting = unmet(["blocklab[server]"])
    yield libraries(say("server-libraries"), wanting, prerequisites.server_command())
    yield _bundle()
    if wanting:  # the settings cannot be read, so these are for the defaults
        yield _packages(say("redis"), "redis-server")
        yield _packages(say("sandbox-bubblewrap"), "bubblewrap", "libseccomp2")
        return

    try:
        settings = read_settings(**options)
    except Problem as problem:
        yield Finding(say("settings"), problem.text)
    else:
        yield from _examine_with(settings)


def _examine_with(settings: "Settings") -> Iterator[Finding]:
    from blocklab_server import database, datafolder, hosting, processes
    from blocklab_server.site import store

    def connect() -> None:
        with database.snapshot(settings):
            pass

    def be_alone() -> None:
        with datafolder.sole_server(settings.data):
            pass

    if settings.redis_url:
        yield _trying(say("redis"), lambda: processes.wait_for_redis(settings, seconds=0))
    else:
        yield _packages(say("redis"), "redis-server")
    yield _sandbox(settings.sandbox)
    yield _trying(say("course"), lambda: _read_course(settings))
    yield (data := _folder("data", settings.data, "--data"))
    yield _folder("cache", store.root().parent, "BLOCKLAB_CACHE")
    if settings.database_url:
        yield _trying(say("database"), connect)
    if not data.trouble and (settings.data / "serve.lock").exists() and _trying(say("running"), be_alone).trouble:
        yield Finding(say("running"))
    else:
        port = say("port", host=settings.host, port=settings.port)
        yield _trying(port, lambda: hosting.listen(settings.host, settings.port).close())


def _trying(piece: Text, step: Callable[[], object]) -> Finding:
    from blocklab.catalog import LabError
    from blocklab_server.site import SiteError

    try:
        step()
    except Problem as problem:
        return Finding(piece, problem.text)
    except (LabError, SiteError) as error:
        return Finding(piece, Text(str(error), str(error)))
    return Finding(piece)


def _packages(piece: Text, *packages: str) -> Finding:
    if absent := prerequisites.missing(*packages):
        return Finding(piece, say("package-absent", names=", ".join(absent)), [prerequisites.apt_command(absent)])
    return Finding(piece)


def _bundle() -> Finding:
    if BUNDLE_STAMP.is_file():
        return Finding(say("bundle"))
    npm = _packages(say("bundle"), "npm").commands
    return Finding(say("bundle"), say("bundle-absent"), [*npm, prerequisites.rebuild_command()])


def _read_course(settings: "Settings") -> None:
    from blocklab.catalog import load_labs
    from blocklab.course import read_course
    from blocklab_server import hosting
    from blocklab_server.site.inputs import gather

    hosting.require_course(settings)
    gather(read_course(settings.course), load_labs(settings.course).values())


def _folder(key: str, folder: Path, setting: str) -> Finding:
    piece = say(key, folder=folder)
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110 (it never raises)
    if not nearest.is_dir():
        return Finding(piece, say("not-a-folder", folder=nearest, setting=setting))
    if os.access(nearest, os.W_OK | os.X_OK):
        return Finding(piece)
    owned = f"{getpass.getuser()} {shlex.quote(str(folder))}"
    # Never a command that takes over a folder of other things, such as /var/lib.
    is_ours = nearest == folder and "blocklab" in folder.name
    commands = [f"sudo chown -R {owned}"] if is_ours else [f"sudo install -d -o {owned}"] * (nearest != folder)
    return Finding(piece, say("unwritable", folder=nearest, setting=setting), commands)


def _sandbox(kind: str) -> Finding:
    """In the order of `choose_launcher`, but without building an image."""
    from blocklab.sandbox.bubblewrap import Bubblewrap
    from blocklab.sandbox.settings import SandboxSettings

    if kind != "bubblewrap" and _docker_answers():
        return Finding(say("sandbox-docker"))
    if kind == "docker":
        return Finding(say("sandbox"), say("docker-absent"), _getting_docker())
    # Bubblewrap lends this machine's own compiler to the C labs.
    piece = say("sandbox-bubblewrap")
    for needed in (_packages(piece, "bubblewrap", "libseccomp2"), compiler()):
        if needed.trouble:
            return Finding(piece, needed.trouble, needed.commands)
    try:
        Bubblewrap(SandboxSettings())
    except SandboxError as error:
        return Finding(say("sandbox"), say("bubblewrap-refused", said=error), _getting_docker())
    return Finding(piece)


def _docker_answers() -> bool:
    from blocklab.sandbox.docker import connect

    try:
        with closing(connect()):
            return True
    except SandboxError:
        return False


def _getting_docker() -> list[str]:
    start = "sudo systemctl start docker" if prerequisites.has("dockerd") else prerequisites.apt_command(["docker.io"])
    join = f"sudo usermod -aG docker {getpass.getuser()} && newgrp docker"
    if os.getuid() == 0:
        return [start]
    return [join] if DOCKER_SOCKET.exists() and not os.access(DOCKER_SOCKET, os.W_OK) else [start, join]
