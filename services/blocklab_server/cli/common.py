"""Options and small steps that the server's commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from blocklab.text import Text
    from blocklab_server.settings import Settings


class Sandbox(StrEnum):
    auto = "auto"
    docker = "docker"
    bubblewrap = "bubblewrap"


# None leaves the choice to the BLOCKLAB_* variable, and then to the default.
Data = Annotated[Path | None, typer.Option(metavar="DIR", help="The data folder.", show_default="./blocklab-data")]
Course = Annotated[Path | None, typer.Option(metavar="DIR", help="The course's folder.", show_default="bundled")]
SandboxKind = Annotated[Sandbox | None, typer.Option(help="Where learners' code runs.", show_default="auto")]
Host = Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")]
Port = Annotated[int | None, typer.Option(help="The port to listen on.", show_default="8000")]


def read_settings(**options: object) -> "Settings":
    from pydantic import ValidationError

    from blocklab_server.errors import Problem
    from blocklab_server.messages import say
    from blocklab_server.settings import Settings

    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        raise Problem(say("setting_invalid", name=str(first["loc"][0]).upper(), reason=first["msg"])) from error


def tell(message: "Text | str", *, err: bool = False) -> None:
    from blocklab.text import locale_language

    typer.echo(message if isinstance(message, str) else message[locale_language()], err=err)


@contextmanager
def plain_errors(*expected: type[Exception]) -> Iterator[None]:
    """End with a line of text, not a traceback, on what the operator can put right."""
    from blocklab.catalog import LabError
    from blocklab.prerequisites import server_command
    from blocklab_server.errors import Problem
    from blocklab_server.messages import say

    expected += (LabError,)
    try:
        yield
    except Problem as problem:
        tell(problem.text, err=True)
    except ModuleNotFoundError as error:
        tell(say("server_not_installed", module=error.name, command=server_command()), err=True)
    except expected as error:
        tell(str(error), err=True)
    else:
        return
    raise typer.Exit(1)
