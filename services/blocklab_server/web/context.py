"""What a route can ask for: the service, a database session, the language, the lab, and who is asking.

FastAPI runs each plain `def` on a thread of its own, so whatever does not block is `async`.
"""

from collections.abc import Iterator
from http import HTTPStatus
from typing import Annotated

from fastapi import Depends, Path, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy.orm import Session

from blocklab.catalog import Lab
from blocklab.intake import find_lab
from blocklab.text import LANGUAGES, Language, language_of
from blocklab_server.domain import credentials, submissions
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import Credential, CredentialKind, Submission, User
from blocklab_server.service import Service

SESSION_COOKIE = "blocklab_session"

_bearer = HTTPBearer(auto_error=False)

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
RowId = Annotated[int, Path(ge=1, lt=2**31)]
PageNumber = Annotated[int, Query(ge=1, le=10**6)]
Words = Annotated[str, Query(max_length=200)]


def request_language(request: Request) -> Language:
    """`?lang=`, or else whichever of the course's languages the browser ranks higher."""
    if asked := request.query_params.get("lang"):
        return language_of(asked)
    offers = []
    for offer in request.headers.get("accept-language", "").split(","):
        tag, _, quality = offer.replace(" ", "").lower().partition(";q=")
        try:
            weight = float(quality or 1)
        except ValueError:
            continue
        if weight > 0 and tag[:2] in LANGUAGES:
            offers.append((weight, language_of(tag)))
    return max(offers, key=lambda offer: offer[0])[1] if offers else "en"


async def _language(request: Request) -> Language:
    return request_language(request)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Lang = Annotated[Language, Depends(_language)]
Svc = Annotated[Service, Depends(_service)]


def _db(service: Svc) -> Iterator[Session]:
    with service.db() as db:
        yield db


async def _lab(service: Svc, lab: str) -> Lab:
    return find_lab(service.labs, lab)


async def identify(request: Request) -> Credential | None:
    """Who is asking. It is looked up once, whether the guard or a route asks first."""
    if not hasattr(request.state, "credential"):
        bearer = await _bearer(request)
        kind: CredentialKind = "token" if bearer else "session"
        secret = bearer.credentials if bearer else request.cookies.get(SESSION_COOKIE)
        service = await _service(request)
        found = await service.look_up(lambda db: credentials.find(db, kind, secret)) if secret else None
        request.state.credential = found
        request.state.user = found and found.user  # for the page's header, and the log
    credential: Credential | None = request.state.credential
    return credential


async def _credential(request: Request, _declared_in_the_schema: Bearer) -> Credential | None:
    return await identify(request)


Db = Annotated[Session, Depends(_db, scope="function")]
ThisLab = Annotated[Lab, Depends(_lab)]
MaybeCredential = Annotated[Credential | None, Depends(_credential)]


async def _viewer(credential: MaybeCredential) -> User:
    if credential is None:
        raise Problem(say("sign_in_needed"), HTTPStatus.UNAUTHORIZED)
    return credential.user


async def _browser_session(credential: MaybeCredential) -> Credential:
    """An API token that leaks must not be enough to set a password or to make more tokens."""
    if credential is None or credential.kind != "session":
        raise Problem(say("browser_needed"), HTTPStatus.UNAUTHORIZED)
    return credential


Viewer = Annotated[User, Depends(_viewer)]
BrowserSession = Annotated[Credential, Depends(_browser_session)]


async def require_instructor(viewer: Viewer) -> None:
    if not viewer.is_instructor:
        raise Problem(say("instructors_only"), HTTPStatus.FORBIDDEN)


async def require_staff(viewer: Viewer) -> None:
    """For what only shows. Whatever changes a thing asks for an instructor as well."""
    if not viewer.is_staff:
        raise Problem(say("instructors_only"), HTTPStatus.FORBIDDEN)


async def _instructor(viewer: Viewer) -> User:
    await require_instructor(viewer)
    return viewer


Instructor = Annotated[User, Depends(_instructor)]


async def _submission(service: Svc, viewer: Viewer, id: str) -> Submission:
    return await service.look_up(lambda db: submissions.get(db, viewer, id))


ThisSubmission = Annotated[Submission, Depends(_submission)]
