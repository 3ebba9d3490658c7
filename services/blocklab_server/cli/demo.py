"""`blocklab demo`."""

import typer

app = typer.Typer()
