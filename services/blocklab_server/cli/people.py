"""Commands about accounts."""

from enum import StrEnum
from typing import Annotated

import typer

from blocklab_server.cli.common import Data, plain_errors, read_settings, tell

app = typer.Typer()
user_app = typer.Typer(help="Add accounts, and sign people in without a password.", no_args_is_help=True)
app.add_typer(user_app, name="user")


class Role(StrEnum):
    learner = "learner"
    assistant = "assistant"
    instructor = "instructor"


Name = Annotated[str, typer.Argument(help="The name that the person signs in with.")]


@user_app.command("add")
def add_user(
    name: Name, role: Annotated[Role, typer.Option(help="What they may do.")] = Role.learner, data: Data = None
) -> None:
    """Add an account. Prints a one-time sign-in link, and an API token as the last line."""
    with plain_errors():
        from blocklab_server import database, datafolder
        from blocklab_server.domain import credentials, people
        from blocklab_server.messages import say

        settings = read_settings(data=data)
        with database.migrated_session(settings) as db:
            user = people.add(db, None, name, role.value)
            link = credentials.issue_link(db, settings, user, datafolder.address(settings))
            tell(say("link_for", name=user.name, link=link))
            tell(say("token_for", token=credentials.issue(db, settings, user, "token", "blocklab user add")))


@user_app.command("link")
def link_user(
    name: Name,
    reset: Annotated[bool, typer.Option(help="First end their password, sessions and tokens.")] = False,
    data: Data = None,
) -> None:
    """Print a new one-time sign-in link for an account."""
    with plain_errors():
        from blocklab_server import database, datafolder
        from blocklab_server.domain import joining, users
        from blocklab_server.errors import Problem
        from blocklab_server.messages import say

        settings = read_settings(data=data)
        with database.migrated_session(settings) as db:
            if (user := users.named(db, name)) is None:
                raise Problem(say("name_unknown", name=name))
            link = joining.link(db, settings, None, user, datafolder.address(settings), reset)
            tell(say("link_for", name=user.name, link=link))
