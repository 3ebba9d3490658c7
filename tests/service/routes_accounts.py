"""Signing in, and one's own account."""

from callers import IN, PUBLIC, everyone, in_a_browser

from blocklab_server.domain import credentials

ROUTES = {
    "GET /sign-in": PUBLIC,
    "POST /sign-in": everyone(401),  # with a wrong password
    "GET /sign-in/{secret}": PUBLIC,
    "POST /sign-in/{secret}": everyone(303),
    "POST /sign-out": in_a_browser(303),
    "GET /account": in_a_browser(200),
    "POST /account/password": in_a_browser(303),
    "POST /account/tokens": in_a_browser(200),
    "POST /account/tokens/{id}/revoke": [IN, 303, IN, *[404, IN] * 3],
}


def prepare(room, route, owner):
    if "{secret}" in route:
        return {"path": {"secret": room.secret(owner, "link")}}
    if "/revoke" in route:
        with room.service.db() as db:
            return {"path": {"id": credentials.find(db, "token", room.secret(owner, "token")).id}}
    return {}
