"""A learner's commands that talk to a server."""

import typer

app = typer.Typer()
