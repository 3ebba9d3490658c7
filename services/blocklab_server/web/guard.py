"""What holds for every request, whichever route takes it: its origin, its size, and the response's headers."""

import re
from http import HTTPStatus

from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from blocklab.intake import MAX_UPLOAD_BYTES
from blocklab.text import LANGUAGES
from blocklab_server.domain import roster_file
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.web import failures
from blocklab_server.web.context import SESSION_COOKIE, identify

MAX_BODY_BYTES = MAX_UPLOAD_BYTES + 64 * 1024  # room for the multipart framing
MAX_FORM_BYTES = 64 * 1024
_ROSTER = "/dashboard/people/roster"
_UPLOAD = re.compile(f"/api/labs/[^/]+/submissions|{_ROSTER}")

_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'self'; form-action 'self'; "
    "frame-ancestors 'none'"
)
# Material for MkDocs and KaTeX write scripts and styles into the page.
_COURSE_POLICY = f"{_POLICY}; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"
_COURSE = tuple(f"/{language}/" for language in LANGUAGES)


def body_limit(method: str, path: str) -> int:
    return MAX_BODY_BYTES if method == "POST" and _UPLOAD.fullmatch(path) else MAX_FORM_BYTES


class Guard:
    def __init__(self, app: ASGIApp, public_url: str | None) -> None:
        self._app = app
        self._counting_app = RequestBodyLimitMiddleware(app, MAX_BODY_BYTES)
        self._public_origin = public_url and public_url.rstrip("/")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path: str = scope["path"]

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = _COURSE_POLICY if path.startswith(_COURSE) else _POLICY
                headers["X-Content-Type-Options"] = "nosniff"
                headers["Referrer-Policy"] = "same-origin"
                # A file is checked again by its ETag. Anything else is personal, and the computer may be shared.
                headers.setdefault("Cache-Control", "no-cache" if "etag" in headers else "no-store")
            await send(message)

        request = Request(scope)
        try:
            app, receive = await self._admit(request, receive)
        except Problem as problem:
            app = failures.respond_with(request, problem)
        return await app(scope, receive, send_with_headers)

    async def _admit(self, request: Request, receive: Receive) -> tuple[ASGIApp, Receive]:
        limit = body_limit(request.method, request.scope["path"])
        upload = limit > MAX_FORM_BYTES
        if int(request.headers.get("content-length", 0)) > limit:
            if request.scope["path"] == _ROSTER:
                raise roster_file.too_large()
            raise failures.too_large() if upload else _form_too_large()
        if "\0" in request.scope["path"]:
            raise Problem(say("not_found"), HTTPStatus.NOT_FOUND)
        if request.method not in ("GET", "HEAD", "OPTIONS") and not self._is_first_party(request):
            raise Problem(say("cross_site"), HTTPStatus.FORBIDDEN)
        if not upload:
            return self._app, await _read_ahead(receive) if "transfer-encoding" in request.headers else receive
        # FastAPI spools a form before it runs the route's dependencies, which would let anyone fill the disk.
        if await identify(request) is None:
            raise Problem(say("sign_in_needed"), HTTPStatus.UNAUTHORIZED)
        return self._counting_app, receive

    def _is_first_party(self, request: Request) -> bool:
        """SameSite=Lax is not enough: another port or subdomain of the same school counts as the same site."""
        if site := request.headers.get("sec-fetch-site"):
            return site == "same-origin"
        if origin := request.headers.get("origin"):  # over plain HTTP, browsers send only this one
            return origin in (self._public_origin, f"{request.url.scheme}://{request.headers.get('host')}")
        return SESSION_COOKIE not in request.cookies or request.headers.get("authorization", "").startswith("Bearer ")


async def _read_ahead(receive: Receive) -> Receive:
    """Measure a body of undeclared length before the route runs, since a route may act without reading it."""
    body = bytearray()
    while True:
        message = await receive()
        body += message.get("body", b"")
        if len(body) > MAX_FORM_BYTES:
            raise _form_too_large()
        if not message.get("more_body"):
            break
    unread = [{**message, "body": bytes(body)}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _form_too_large() -> Problem:
    return Problem(say("form_too_large", kilobytes=MAX_FORM_BYTES // 1024), HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
