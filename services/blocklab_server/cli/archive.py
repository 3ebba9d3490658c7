"""Commands that back the database up and restore it."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from blocklab_server.cli.common import Data, plain_errors, read_settings, tell

app = typer.Typer()
Archive = Annotated[Path, typer.Argument(help="The backup, or - for a pipe.", allow_dash=True)]
PIPE = Path("-")


@app.command()
def backup(file: Archive, data: Data = None) -> None:
    """Write everything in the database to one file. The server may be running."""
    with plain_errors(OSError):
        from blocklab_server import backup
        from blocklab_server.messages import say

        settings = read_settings(data=data)
        with nullcontext(sys.stdout.buffer) if file == PIPE else backup.replacing(file) as output:
            rows = backup.write(settings, output)
        tell(say("backed_up", rows=rows), err=file == PIPE)


@app.command()
def restore(file: Archive, data: Data = None) -> None:
    """Load a backup into an empty server, whichever kind of database either has."""
    with plain_errors(OSError):
        from blocklab_server import backup
        from blocklab_server.messages import say

        with nullcontext(sys.stdin.buffer) if file == PIPE else file.open("rb") as source:
            tell(say("restored", rows=backup.restore(read_settings(data=data), source)))
