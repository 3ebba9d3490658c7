"""The pages on which staff follow the class's work and its grading."""

from callers import instructors, staff

ROUTES = {
    "GET /metrics": [401, 401, 403, 401, 403, 401, 200, 401, 403],
    "GET /dashboard": staff(),
    "GET /dashboard/live": staff(),
    "GET /dashboard/labs/{lab}": staff(),
    "GET /dashboard/labs/{lab}/examples": staff(),
    "GET /dashboard/attention": staff(),
    "GET /dashboard/gradebook": staff(),
    "GET /dashboard/users/{id}": staff(),
    "GET /dashboard/operations": staff(),
    "POST /dashboard/submissions/{id}/retry": instructors(),
    "POST /dashboard/faults/retry": instructors(),
}
