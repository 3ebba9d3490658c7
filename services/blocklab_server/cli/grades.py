"""Commands that change grades."""

from typing import Annotated

import typer

from blocklab_server.cli.common import Course, Data, plain_errors, read_settings, tell

app = typer.Typer()


@app.command()
def regrade(
    lab: Annotated[str, typer.Argument(help="The lab's id.")], data: Data = None, course: Course = None
) -> None:
    """Grade every submission to a lab again, with its stored seed. New scores apply as they come, with no preview."""
    with plain_errors():
        from blocklab.intake import Refused, find_lab
        from blocklab_server.database import require_tables
        from blocklab_server.domain import regrades
        from blocklab_server.errors import Problem
        from blocklab_server.messages import say
        from blocklab_server.service import Service

        settings = read_settings(data=data, course=course)
        require_tables(settings)
        service = Service(settings)
        try:
            tell(say("regrading", lab=lab, count=regrades.regrade(service, find_lab(service.labs, lab))))
        except Refused as refused:
            raise Problem(refused.text) from refused
        finally:
            service.close()
