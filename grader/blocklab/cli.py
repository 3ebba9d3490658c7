"""The `blocklab` command."""

import io
import sys
from importlib.metadata import entry_points

import typer

from blocklab.catalog import LabError
from blocklab.commands import author, doctor, grade, learner, remote
from blocklab.commands.common import fail
from blocklab.sandbox import SandboxError

app = typer.Typer(
    help="A course on the Transformer, with graded PyTorch and C labs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack some of a report's characters
        sys.stdout.reconfigure(errors="backslashreplace")
    for commands in [learner.app, remote.app, grade.app, author.app, doctor.app]:
        app.add_typer(commands)
    for plugin in entry_points(group="blocklab.commands"):
        app.add_typer(plugin.load())
    try:
        app()
    except (LabError, SandboxError) as error:
        fail(str(error))
    except ModuleNotFoundError as error:
        fail(f"This command needs {error.name}. `blocklab doctor` names all that is missing, and how to get it.")
