"""A learner's commands that talk to a server."""

import sys
from typing import Annotated

import typer

from blocklab.commands.common import Address, Json, LabOrKit, Lang, Work, locate, showing
from blocklab.intake import read_file

app = typer.Typer()

Which = Annotated[str | None, typer.Argument(help="The server's address. By default, the last one logged in to.")]


@app.command()
def login(lang: Lang, address: Which = None) -> None:
    """Keep a token for your course's server. It is asked for, or read from standard input."""
    from blocklab.client import logins, say
    from blocklab.client.server import Server

    with showing(lang) as view:
        server = logins.origin(address or logins.load().current or typer.prompt(say("ask-server")[lang], err=True))
        # Never an argument, which the shell's history and the list of processes would show.
        if sys.stdin.isatty():
            token = typer.prompt(say("ask-token", server=server)[lang], hide_input=True, err=True)
        else:
            token = sys.stdin.read(10_000).strip().rpartition("\n")[2]  # `blocklab user add` prints it last
        Server.log_in(server, token, lang, view)


@app.command()
def logout(lang: Lang, address: Which = None) -> None:
    """Remove a server's token from this machine."""
    from blocklab.client import logins, say
    from blocklab.client.server import Server

    with showing(lang) as view, Server.logged_in(address, lang) as server:
        logins.forget(server.address)
        view.note(say("logged-out", server=server.address)[lang])


@app.command()
def submit(lang: Lang, lab: LabOrKit = None, file: Work = None, server: Address = None, as_json: Json = False) -> None:
    """Hand a file in, and show its checks as the server runs them. Exits 0 on full marks."""
    from blocklab.client.server import Server

    with showing(lang, as_json) as view:
        id, file, _ = locate(lab, file, "submit")
        with Server.logged_in(server, lang) as remote:
            report = remote.grade(id, file.name, read_file(file), view)
    raise typer.Exit(report.score != report.max_score)
