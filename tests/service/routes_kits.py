"""What a learner takes away to work elsewhere."""

from callers import PUBLIC, signed_in

from blocklab_server.web.kits import CLIENT_PATH

ROUTES = {
    "GET /api/labs/{lab}/starter": PUBLIC,
    "GET /api/labs/{lab}/kit": PUBLIC,
    "GET /api/labs/{lab}/notebook": PUBLIC,
    f"GET {CLIENT_PATH}": PUBLIC,
    "GET /api/me": signed_in(200, 401),
}
