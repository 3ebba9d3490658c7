"""Rendering templates. Each language has an environment of its own, so a template just writes `t("account")`."""

import re
from datetime import datetime
from functools import cache, partial
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote, urlencode
from zoneinfo import ZoneInfo

from fastapi.responses import HTMLResponse, RedirectResponse, Response
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from sqlalchemy.orm import Session
from starlette.requests import Request

from blocklab.text import Language, Text
from blocklab_server.domain import course
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.web.context import request_language
from blocklab_server.web.difference import difference
from blocklab_server.web.figures import figure, in_words, polyline
from blocklab_server.web.listing import highlighted_lines, visible


def fragment(language: Language, template: str, /, **values: object) -> str:
    return _environment(language).get_template(template).render(values)


def render(
    request: Request, template: str, /, problem: Problem | None = None, at: str = "", **values: object
) -> Response:
    """A whole page. One that shows a problem has its status, and one that answers a form says where it is `at`."""
    language = request_language(request)
    other: Language = "zh" if language == "en" else "en"
    frame = {
        "viewer": getattr(request.state, "user", None),
        "here": here(request, at),
        "other_language": other,
        "other_page": here(request, at, other),
        "problem": problem,
        "is_sample": False,
    }
    response = HTMLResponse(fragment(language, template, **frame | values), problem.status if problem else 200)
    if problem and problem.retry_after:
        response.headers["Retry-After"] = str(problem.retry_after)
    return response


def staff(
    request: Request, db: Session, template: str, /, problem: Problem | None = None, at: str = "", **values: object
) -> Response:
    """A page that extends `staff.html`. It is given the course's time zone as `zone`."""
    settings = course.get(db)
    return render(
        request, template, problem, at, **{"zone": settings.time_zone, "is_sample": settings.is_sample, **values}
    )


def redirect(request: Request, path: str, /, **query: object) -> Response:
    return RedirectResponse(url(request_language(request), path, **query), HTTPStatus.SEE_OTHER)


def url(language: Language, path: str, /, **query: object) -> str:
    """A link to one of the server's own pages. They carry the language in the query, as the course does in the path."""
    return f"{path}?{urlencode({**{key: value for key, value in query.items() if value}, 'lang': language})}"


def here(request: Request, at: str = "", language: Language | None = None) -> str:
    """A link back to this page. A form's own address cannot be opened by a link."""
    path = at or (request.scope["path"] if request.method == "GET" else "/")
    query = {**request.query_params, "lang": language or request_language(request)}
    return f"{local_path(quote(path))}?{urlencode(query)}"


def local_path(target: str) -> str:
    """`target` if it stays on this server. Browsers read `//host` and `/\\host` as another, and skip tabs."""
    return target if re.fullmatch(r"/(?!/)[^\\\x00-\x20]*", target) else "/"


def in_zone(instant: datetime, zone: str) -> Markup:
    """A time as the course's clocks show it. It is no `<time>`, which desk.js would rewrite in the reader's zone."""
    local = instant.astimezone(ZoneInfo(zone))
    return Markup('<span class="at" title="{}">{}</span>').format(
        f"{local:%Y-%m-%d %H:%M:%S %z} {zone}", f"{local:%Y-%m-%d %H:%M}"
    )


@cache
def _environment(language: Language) -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parents[1] / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value[language] if isinstance(value, Text) else value,
    )
    environment.globals.update(lang=language, t=say, url=partial(url, language))
    environment.filters.update(visible=visible, highlighted_lines=highlighted_lines, figure=figure, polyline=polyline)
    environment.filters.update(in_zone=in_zone, difference=difference, in_words=in_words)
    return environment
