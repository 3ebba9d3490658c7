"""The instructor's pages."""

from callers import IN, instructors

ROUTES = {
    "GET /metrics": [401, 401, 403, 401, 403, 401, 200, 401, 403],
    "GET /dashboard": instructors(200),
    "POST /dashboard/users": instructors(200, token=IN),
    "GET /dashboard/users/{id}": instructors(200),
    "POST /dashboard/users/{id}/link": instructors(200, token=IN),
    "POST /dashboard/labs/{lab}/gpu": instructors(),
    "POST /dashboard/submissions/{id}/retry": instructors(),
    "POST /dashboard/faults/retry": instructors(),
}
