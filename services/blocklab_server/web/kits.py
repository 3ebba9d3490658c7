"""What a learner takes away to work elsewhere: a starter, a kit, a notebook, and the `blocklab` command itself."""

import functools
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.responses import Response

from blocklab import handouts
from blocklab.client import Trouble, logins, say, wheel
from blocklab.kit import kit_zip
from blocklab_server.errors import Problem
from blocklab_server.web.context import Lang, Svc, ThisLab, Viewer

CLIENT_PATH = f"/api/client/{wheel.FILENAME}"

router = APIRouter()
_client = functools.cache(wheel.build)


async def _origin(request: Request, service: Svc) -> handouts.Origin:
    try:  # the address goes into a notebook's code, and may come from the request's own Host header
        address = logins.origin(service.settings.public_url or str(request.base_url))
    except Trouble as trouble:
        raise Problem(trouble.text, HTTPStatus.BAD_REQUEST) from trouble
    return handouts.Origin(address, address + CLIENT_PATH)


Origin = Annotated[handouts.Origin, Depends(_origin)]


@router.get("/api/labs/{lab}/starter")
def download_starter(lab: ThisLab) -> Response:
    return _download(lab.starter, lab.filename, "text/plain")


@router.get("/api/labs/{lab}/kit")
def download_kit(lab: ThisLab, language: Lang, origin: Origin) -> Response:
    return _download(kit_zip(lab, language, origin), f"{lab.id}.zip", "application/zip")


@router.get("/api/labs/{lab}/notebook")
def download_notebook(lab: ThisLab, language: Lang, origin: Origin) -> Response:
    if lab.manifest.language != "python":
        raise Problem(say("no-notebook", lab=lab.id), HTTPStatus.NOT_FOUND)
    return _download(handouts.notebook(lab, language, origin), f"{lab.id}.ipynb", "application/x-ipynb+json")


@router.get(CLIENT_PATH)
def download_client(service: Svc) -> Response:
    """The learner's package, for pip. It holds no lab, unless the server is set to publish the bundled ones."""
    return _download(_client(service.settings.publish_solutions), wheel.FILENAME, "application/zip")


@router.get("/api/me")
async def who_am_i(viewer: Viewer) -> dict[str, str]:
    """Whose token this is."""
    return {"name": viewer.name, "role": viewer.role}


def _download(content: str | bytes, filename: str, media_type: str) -> Response:
    disposition = f'attachment; filename="{filename}"'
    return Response(content, media_type=media_type, headers={"Content-Disposition": disposition})
