"""A learner's pages."""

from callers import PUBLIC, own, signed_in

ROUTES = {
    "GET /desk/links": PUBLIC,
    "GET /desk/labs/{lab}": PUBLIC,
    "GET /desk/labs/{lab}/history": signed_in(200, 401),
    "GET /desk/submissions/{id}/events": own(401),
    "GET /desk/submissions/{id}/code": own(401),
    "GET /desk/submissions/{id}/changes": own(401),
    "GET /desk/owner": PUBLIC,
    "GET /desk/marks": signed_in(200, 401),
    "GET /progress": signed_in(200),
    "GET /submissions/{id}": own(),
    "GET /leaderboard/{lab}": signed_in(200),
    "POST /leaderboard/{lab}": signed_in(303),
}
