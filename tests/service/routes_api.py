"""What programs call."""

from callers import PUBLIC, own, signed_in

ROUTES = {
    "GET /api/openapi.json": PUBLIC,
    "GET /api/labs": PUBLIC,
    "GET /api/labs/{lab}/submissions": signed_in(200, 401),
    "POST /api/labs/{lab}/submissions": signed_in(202, 401),
    "GET /api/submissions/{id}": own(401),
    "GET /api/submissions/{id}/events": own(401),
}
