"""The server's commands. Every `blocklab` command imports these modules, so each imports what it needs when it runs."""

import typer

from blocklab_server.cli import archive, demo, grades, people, roster, running

app = typer.Typer()
for module in (running, demo, people, roster, grades, archive):
    app.add_typer(module.app)
