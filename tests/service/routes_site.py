"""The course, and what watches the server."""

from callers import PUBLIC, everyone

ROUTES = {
    "GET /": everyone(307),
    "GET /healthz": everyone(503),  # there is no worker
    "GET /static/{file}": PUBLIC,
    "GET /en/{file}": PUBLIC,
    "GET /zh/{file}": PUBLIC,
}
