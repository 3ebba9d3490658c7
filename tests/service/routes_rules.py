"""Rules, changes to grades, and the audit log."""

from datetime import UTC, datetime

from callers import instructors, staff

from blocklab_server.domain import comments, regrades, rules
from blocklab_server.domain.grades import Rule

THEIRS = "POST /dashboard/users/{id}/labs/{lab}"
ROUTES = {
    "GET /dashboard/rules": staff(),
    "POST /dashboard/rules": instructors(),
    "POST /dashboard/rules/zone": instructors(),
    "POST /dashboard/labs/{lab}/gpu": instructors(),
    f"{THEIRS}/extension": instructors(),
    f"{THEIRS}/extension/withdraw": instructors(),
    f"{THEIRS}/override": instructors(),
    f"{THEIRS}/override/remove": instructors(),
    f"{THEIRS}/comments": instructors(),
    "POST /dashboard/comments/{id}/remove": instructors(),
    "GET /dashboard/regrades": staff(),
    "POST /dashboard/regrades": instructors(),
    "GET /dashboard/regrades/{id}": staff(),
    "POST /dashboard/regrades/{id}/stop": instructors(),
    "POST /dashboard/regrades/{id}/apply": instructors(),
    "POST /dashboard/regrades/{id}/discard": instructors(),
    "GET /dashboard/audit": staff(),
}
FORM = {"zone": "UTC", "due_at": "2099-01-02T00:00", "points": "1", "reason": "Why", "text": "Hello", "lab": "plain"}


def prepare(room, route, owner):
    lab = room.service.labs["plain"]
    with room.service.db() as db:
        if route.endswith("/extension"):
            rules.set_rules(db, None, {"heavy": Rule(due_at=datetime(2099, 1, 1, tzinfo=UTC))})
        if "/comments/{id}" in route:
            comments.add(db, owner, owner, lab, "Hello")
            return {"path": {"id": comments.for_user(db, owner)[0].id}}
        if route == "POST /dashboard/regrades":
            return {"data": FORM | {"submission": room.result(owner).id}}
        if "/regrades/{id}" in route:
            number = regrades.start(room.service, owner, lab, owner, room.result(owner).id)
            regrades.stop(db, owner, number)
            return {"path": {"id": number}}
    return {"data": FORM}
