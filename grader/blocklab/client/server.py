"""A course's server, through the API of docs/manual/api.md."""

import contextlib
import re
import time
import uuid
from collections.abc import Iterator
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from blocklab.client import Trouble, logins, say
from blocklab.client.view import View
from blocklab.report import CheckResult, Report
from blocklab.text import Language, Text, printable

T = TypeVar("T")
PATIENCE_SECONDS = 90  # with no answer at all; long enough for a server to restart
# A stream is sent a comment every 15 s, so one that is silent for longer is dead.
_TIMEOUT = httpx.Timeout(40, connect=5)
_PASSING = (502, 503, 504)


class TokenRefused(Trouble):
    pass


class Listed(msgspec.Struct):
    id: str
    title: str
    chapter: int
    language: str
    max_score: int


class _Me(msgspec.Struct):
    name: str


class _Receipt(msgspec.Struct):
    id: str
    notice: str | None = None


class _Fault(msgspec.Struct):
    detail: str


class _Waiting(msgspec.Struct):
    message: str


class Server:
    """The token goes to `address` alone: redirects are never followed."""

    def __init__(self, address: str, language: Language, token: str | None = None) -> None:
        self.address = address
        self.language = language
        url = httpx.URL(address)
        self._local = logins.is_loopback(url.host)
        self._http = httpx.Client(
            base_url=url,
            headers={"Accept-Language": language} | ({"Authorization": f"Bearer {token}"} if token else {}),
            timeout=_TIMEOUT,
            trust_env=not self._local,  # a proxy cannot reach this machine's own server, and would see the token
            verify=url.scheme == "https",  # loading certificates takes a while, and plain HTTP uses none
        )

    @classmethod
    def visit(cls, address: str | None, language: Language) -> Self:
        """The server at `address`, or else the last one logged in to, for what anyone may read."""
        return cls(logins.origin(address), language) if address else cls.logged_in(None, language)

    @classmethod
    def logged_in(cls, address: str | None, language: Language) -> Self:
        """The server at `address`, or else the last one logged in to, with the token that was made for it."""
        known = logins.load()
        address = logins.origin(address) if address else known.current
        if address not in known.tokens or not address:
            raise TokenRefused(say("not-logged-in", server=address or "ADDRESS"))
        return cls(address, language, known.tokens[address])

    @classmethod
    def log_in(cls, address: str, token: str, language: Language, view: View) -> None:
        """Keep the token, if the server accepts it."""
        if not re.fullmatch(r"[\w-]+", token := token.strip(), re.ASCII):
            raise Trouble(say("bad-token"))
        with cls(address, language, token) as server:
            me = server._read(server._get("/api/me"), _Me)
        logins.remember(address, token)
        view.note(say("logged-in", server=address, name=me.name)[language])
        if address.startswith("http:") and not server._local:
            view.note(say("unencrypted", server=address)[language])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def labs(self) -> list[Listed]:
        return self._read(self._get("/api/labs"), list[Listed])

    def kit(self, lab: str) -> bytes:
        return self._get(f"/api/labs/{quote(lab, safe='')}/kit").content

    def grade(self, lab: str, filename: str, data: bytes, view: View) -> Report:
        """Submit a file once, however often the connection drops, and show its checks as they finish."""
        receipt = self._post(lab, printable(filename), data, view)
        page = f"{self.address}/submissions/{receipt.id}"
        view.note(say("submitted", file=filename, page=page)[self.language])
        if receipt.notice:
            view.note(receipt.notice)
        try:
            report = self._follow(receipt.id, view)
        except KeyboardInterrupt:
            report = None
        if report is None:
            raise Trouble(say("still-grading", page=page))
        view.summary(report)
        return report

    def _post(self, lab: str, filename: str, data: bytes, view: View) -> _Receipt:
        path, key = f"/api/labs/{quote(lab, safe='')}/submissions", {"Idempotency-Key": str(uuid.uuid4())}
        for again in self._tries(view):
            try:
                response = self._http.post(path, files={"file": (filename, data)}, headers=key)
            except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
                if not again:  # nothing has been sent
                    raise self._unreachable(error) from error
            except httpx.TransportError:
                continue
            else:
                if response.status_code not in _PASSING:
                    return self._read(self._accepted(response), _Receipt)
        raise Trouble(say("perhaps-submitted"))

    def _follow(self, id: str, view: View) -> Report | None:
        shown: dict[str, CheckResult] = {}  # every connection starts again from the first check
        view.progress(say("grading", done=0)[self.language])
        for _ in self._tries(view):
            with contextlib.suppress(httpx.TransportError, msgspec.DecodeError):
                for name, data in self._events(id):
                    if name == "report":
                        return msgspec.convert(_with_texts(data), Report)
                    if name == "waiting":
                        view.waiting(msgspec.convert(data, _Waiting).message)
                    elif name == "check":
                        result = msgspec.convert(_with_texts(data), CheckResult)
                        if shown.get(result.id) != result:
                            shown[result.id] = result
                            view.check(result)
                            view.progress(say("grading", done=len(shown))[self.language])
        return None

    def _events(self, id: str) -> Iterator[tuple[str, Any]]:
        with self._http.stream("GET", f"/api/submissions/{quote(id, safe='')}/events") as response:
            if response.status_code in _PASSING:
                return
            fields: dict[str, str] = {}
            for line in self._accepted(response).iter_lines():
                self._heard = time.monotonic()
                if line:
                    name, _, fields[name] = line.partition(": ")
                elif "data" in fields:
                    yield fields.get("event", ""), msgspec.json.decode(fields.pop("data"))

    def _tries(self, view: View) -> Iterator[bool]:
        """Whether each try is a repeat, with growing pauses, until the server has been silent for too long."""
        self._heard = time.monotonic()
        yield False
        while (silence := time.monotonic() - self._heard) < PATIENCE_SECONDS:
            view.waiting(say("reconnecting")[self.language])
            time.sleep(min(max(silence, 0.2), 3))
            yield True

    def _get(self, path: str) -> httpx.Response:
        try:
            return self._accepted(self._http.get(path))
        except httpx.RequestError as error:
            raise self._unreachable(error) from error

    def _accepted(self, response: httpx.Response) -> httpx.Response:
        if response.is_success:
            return response
        if response.status_code == 401:
            raise TokenRefused(say("token-refused", server=self.address))
        if response.has_redirect_location:
            raise Trouble(say("moved", server=self.address, location=response.headers["Location"][:200]))
        detail = self._read(response, _Fault).detail
        raise Trouble(Text(detail, detail))

    def _read(self, response: httpx.Response, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(response.read(), type=kind)
        except msgspec.DecodeError as error:
            raise Trouble(say("not-blocklab", server=self.address, status=response.status_code)) from error

    def _unreachable(self, error: Exception) -> Trouble:
        return Trouble(say("unreachable", server=self.address, cause=str(error) or type(error).__name__))


def _with_texts(fields: Any) -> Any:
    """The API gives each text in the one language that was asked for, where a Report holds two."""
    if not isinstance(fields, dict):
        return fields
    texts = {key: {"en": fields[key], "zh": fields[key]} if fields.get(key) else None for key in _TEXTS}
    return fields | texts | {"checks": [_with_texts(check) for check in fields.get("checks", [])]}


_TEXTS = ("title", "message", "note")
