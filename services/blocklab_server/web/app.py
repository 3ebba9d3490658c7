"""The web application, put together."""

from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI
from fastapi.responses import JSONResponse, RedirectResponse, Response

from blocklab.text import LANGUAGES
from blocklab_server.domain.metrics import Metrics
from blocklab_server.service import Service
from blocklab_server.web import (
    accounts,
    adjustments,
    api,
    audit,
    dashboard,
    desk,
    exports,
    failures,
    kits,
    leaderboard,
    learners,
    metrics,
    operations,
    people,
    progress,
    proxy,
    regrades,
    roster,
    rules,
)
from blocklab_server.web.access import AccessLog
from blocklab_server.web.context import Lang, Svc
from blocklab_server.web.files import Files
from blocklab_server.web.guard import Guard
from blocklab_server.web.site import SitePages

router = APIRouter()
_AREAS = (
    desk,
    kits,
    progress,
    accounts,
    people,
    roster,
    exports,
    rules,
    adjustments,
    regrades,
    audit,
    dashboard,
    learners,
    operations,
    leaderboard,
    metrics,
)
ROUTERS = (api.router, router, *(area.router for area in _AREAS))


@router.get("/", include_in_schema=False)
async def home(language: Lang) -> Response:
    return RedirectResponse(f"/{language}/")


@router.get("/healthz")
def health(service: Svc) -> Response:
    """200 once a submission would be graded, and 503 until then."""
    parts = service.health()
    return JSONResponse(parts, 200 if all(parts.values()) else 503)


def create_app(service: Service, site: Path) -> FastAPI:
    app = FastAPI(
        title="Blocklab",
        version=version("blocklab"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # FastAPI's two viewers load their scripts from another host
        redoc_url=None,
        exception_handlers=dict.fromkeys(failures.HANDLED, failures.respond),
    )
    app.state.service = service
    app.state.metrics = Metrics(service)
    app.add_middleware(Guard, public_url=service.settings.public_url)
    app.add_middleware(proxy.Forwarded, trusted=proxy.networks(service.settings.trusted_proxies))  # outside the guard
    if service.settings.log_format == "json":
        app.add_middleware(AccessLog)
    for routes in ROUTERS:
        app.include_router(routes)
    app.state.site = site
    app.mount("/static", Files(directory=Path(__file__).parents[1] / "static"))
    for language in LANGUAGES:
        app.mount(f"/{language}", SitePages(language))
    return app
