"""`blocklab demo`."""

import typer

from blocklab_server.cli.common import Course, Host, Port, SandboxKind, plain_errors, read_settings, tell

app = typer.Typer()


@app.command()
def demo(course: Course = None, host: Host = None, port: Port = None, sandbox: SandboxKind = None) -> None:
    """Serve a made-up class to look around in. Nothing is kept, and no data of your own is touched."""
    with plain_errors():
        from blocklab.sandbox import SandboxError
        from blocklab_server.demo import demo
        from blocklab_server.site import SiteError

    with plain_errors(SandboxError, SiteError):
        demo(read_settings(course=course, host=host, port=port, sandbox=sandbox), tell)
