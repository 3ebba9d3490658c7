"""The class, its roster, and grades out."""

from callers import IN, PUBLIC, everyone, instructors, staff
from classroom import numbers

from blocklab_server.domain import roster_file
from blocklab_server.web import roster

ROSTER = b"student_id,name\n0012,Learner 0012\n"

ROUTES = {
    "GET /join": PUBLIC,
    "POST /join": everyone(403),  # while the code is off
    "GET /dashboard/people": staff(),
    "POST /dashboard/people/code": instructors(token=IN),
    "POST /dashboard/people/links": instructors(200, token=IN),
    "POST /dashboard/people/roster": instructors(),
    "GET /dashboard/people/roster/{key}": instructors(200),
    "POST /dashboard/people/roster/{key}": instructors(200),
    "POST /dashboard/users": instructors(200, token=IN),
    "GET /dashboard/users/{id}/account": instructors(200),
    "POST /dashboard/users/{id}/account": instructors(token=IN),
    "POST /dashboard/users/{id}/link": instructors(200, token=IN),
    "POST /dashboard/users/{id}/reset": instructors(200, token=IN),
    "POST /dashboard/users/{id}/remove": instructors(token=IN),
    "GET /dashboard/exports": staff(),
    "GET /dashboard/exports/submissions.zip": staff(),
    "GET /dashboard/exports/{name}": staff(),
}


def prepare(room, route, owner):
    if "{key}" in route:
        return {"path": {"key": roster.hold(room.service, roster_file.read(ROSTER))}}
    if route.endswith("/roster"):
        return {"files": {"file": ("roster.csv", ROSTER)}}
    if route.endswith("/remove"):
        leaver = room.add()
        return {"path": {"id": leaver.id}, "data": {"confirm": leaver.name}}
    name = owner.name if route.endswith("/account") else f"newcomer-{next(numbers)}"
    return {"path": {"name": "grades.csv"}, "data": {"name": name}}
