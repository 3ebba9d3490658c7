"""Who may do what: every route, for every kind of caller."""

from importlib import import_module
from pathlib import Path

import pytest
from callers import CALLERS, IN
from classroom import in_process
from fastapi.routing import iter_route_contexts
from starlette.routing import Mount

from blocklab_server.domain import submissions
from blocklab_server.web.guard import body_limit

AREAS = [import_module(file.stem) for file in sorted(Path(__file__).parent.glob("routes_*.py"))]
ROUTES = {route: area for area in AREAS for route in area.ROUTES}
FORM = {"name": "newcomer", "password": "a long enough pass-phrase", "listed": "no", "required": "no"}
OWNERS_NAME = "the-owner"


@pytest.fixture
def room(service, tmp_path):
    yield from in_process(service, tmp_path)


def request_for(room, route, owner):
    """Fresh objects for each request, since some requests use theirs up."""
    method, path = route.split()
    area = ROUTES[route]
    own = (area.prepare(room, route, owner) if hasattr(area, "prepare") else None) or {}
    names = {"lab": "heavy", "file": "desk.js" if "static" in path else "index.md", **own.get("path", {})}
    if "{id}" in path and "id" not in names:
        status = "error" if "retry" in path else "graded"
        thing = owner if "/users/" in path else room.result(owner, "heavy", status, measure=1, device="cpu")
        names["id"] = thing.id
    request = {"method": method, "url": path.format(**names), "params": own.get("params")}
    if method == "POST":
        request["data"] = FORM | own.get("data", {})
        request["files"] = {"file": ("a.py", "def attempt(): ...")} | own.get("files", {})
    return request


def test_the_table_has_every_route(room):
    served = set()
    for route in iter_route_contexts(room.client.app.routes):
        if isinstance(route.original_route, Mount):
            served.add(f"GET {route.path}/{{file}}")
        else:
            served |= {f"{method} {route.path}" for method in route.methods - {"HEAD"}}
    assert served == set(ROUTES)
    assert len(ROUTES) == sum(len(area.ROUTES) for area in AREAS), "two areas have the same route"


@pytest.mark.parametrize("area", AREAS, ids=lambda area: area.__name__)
def test_each_caller_gets_what_the_table_says(room, area):
    people = {"owner": room.add(name=OWNERS_NAME), "other": room.add()}
    people |= {role: room.add(role) for role in ("instructor", "assistant")}
    answers = {route: [] for route in area.ROUTES}
    for route in area.ROUTES:
        for caller in CALLERS:
            who, _, kind = caller.partition("'s ")
            request = request_for(room, route, people["owner"])
            headers = room.headers(people[who], kind or "session") if who in people else {}
            room.client.cookies.clear()
            response = room.client.request(**request, headers=headers)
            answers[route].append(
                IN if response.headers.get("Location", "")[:8] == "/sign-in" else response.status_code
            )
            if who in ("anonymous", "other"):
                with room.service.db() as db:
                    owned = [item.id for item in submissions.history(db, people["owner"], None)]
                assert not any(mark in response.text for mark in (OWNERS_NAME, *owned) if mark not in request["url"])
    assert answers == area.ROUTES


def test_no_route_takes_a_post_from_another_site(room):
    instructor = room.add("instructor")
    headers = room.headers(instructor) | {"Sec-Fetch-Site": "same-site"}
    for route in ROUTES:
        if route.startswith("POST"):
            assert room.client.request(**request_for(room, route, instructor), headers=headers).status_code == 403


def test_every_route_refuses_an_oversized_body(room):
    instructor = room.add("instructor")
    headers = room.headers(instructor) | {"Content-Type": "multipart/form-data; boundary=x"}
    start = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.py"\r\n\r\n'
    for route in ROUTES:
        request = request_for(room, route, instructor)
        body = start + b"#" * body_limit(request["method"], request["url"])
        for content in (body, iter([body])):  # with its length declared, and chunked
            response = room.client.request(request["method"], request["url"], content=content, headers=headers)
            assert response.status_code == 413, route


def test_no_route_fails_on_odd_input(room):
    instructor, owner = room.add("instructor"), room.add()
    oddities = [
        {"Content-Type": "multipart/form-data; boundary=x; charset=utf-7"},
        {"Host": "[", "Accept-Language": "zh;q=nan,;q=,"},
        {"X-Forwarded-Host": "[:::]:99999", "X-Forwarded-Proto": "https"},
    ]
    for route in ROUTES.keys() - {"GET /healthz"}:
        for odd in oddities:
            request = request_for(room, route, owner)
            # In UTF-7, this is half of a surrogate pair.
            fields = "".join(
                f'--x\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n+2AA-\0 long enough\r\n'
                for name in (*request.get("data", FORM), "label")
            )
            url, headers = request["url"] + "?lang=%00&next=%ff&search=%00", room.headers(instructor) | odd
            response = room.client.request(request["method"], url, content=f"{fields}--x--", headers=headers)
            assert response.status_code < 500, (route, odd)
