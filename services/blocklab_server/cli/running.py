"""Commands that run a part of the service."""

from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from blocklab_server.cli.common import Course, Data, Host, Port, SandboxKind, plain_errors, read_settings, tell

app = typer.Typer()


class Queue(StrEnum):
    cpu = "cpu"
    gpu = "gpu"


@app.command()
def serve(
    data: Data = None, course: Course = None, host: Host = None, port: Port = None, sandbox: SandboxKind = None
) -> None:
    """Serve the course, the API and the dashboard, with a worker that grades."""
    with plain_errors():
        from blocklab.sandbox import SandboxError
        from blocklab_server.serve import serve
        from blocklab_server.site import SiteError

    with plain_errors(SandboxError, SiteError):
        serve(read_settings(data=data, course=course, host=host, port=port, sandbox=sandbox), tell)


@app.command()
def api(data: Data = None, course: Course = None, host: Host = None, port: Port = None) -> None:
    """Serve the course, the API and the dashboard, with no worker and no Redis of its own."""
    with plain_errors():
        from blocklab_server.hosting import api
        from blocklab_server.site import SiteError

    with plain_errors(SiteError):
        api(read_settings(data=data, course=course, host=host, port=port), tell)


@app.command()
def site(course: Course = None) -> None:
    """Build the course's site into the cache, unless it is there, and print its folder."""
    with plain_errors():
        from blocklab_server.site import SiteError, ensure_site

    with plain_errors(SiteError):
        tell(str(ensure_site(read_settings(course=course).course, partial(tell, err=True))))


@app.command()
def worker(
    queue: Annotated[Queue, typer.Option(help="The queue to take jobs from.")] = Queue.cpu,
    data: Data = None,
    course: Course = None,
    sandbox: SandboxKind = None,
) -> None:
    """Run a worker alone, for a server whose database and Redis it can reach."""
    with plain_errors():
        from blocklab.sandbox import SandboxError
        from blocklab_server.database import require_tables
        from blocklab_server.messages import say
        from blocklab_server.processes import wait_for_redis
        from blocklab_server.worker.app import run
        from blocklab_server.worker.launcher import launcher_for

    with plain_errors(SandboxError):
        settings = read_settings(data=data, course=course, sandbox=sandbox)
        require_tables(settings)
        wait_for_redis(settings)
        chosen = launcher_for(settings, tell, queue.value).name
        tell(say("working", queue=queue.value))
        run(settings.model_copy(update={"sandbox": chosen}), queue.value)
