"""The words of the who-may-do-what tables, which `test_routes.py` gathers from each `routes_<area>.py`.

An area's module has `ROUTES`, from "METHOD /path" to the answer that each of `CALLERS` gets. It may also have
`prepare(room, route, owner)`, which runs before each request and returns any of `path` (values for the path's
names), `data` (form fields), `files` and `params` (the query), each a dict. They are added to the defaults.
"""

# Whatever a path names belongs to the owner. `other` is another learner.
CALLERS = [
    "anonymous",
    *("owner", "owner's token"),
    *("other", "other's token"),
    *("instructor", "instructor's token"),
    *("assistant", "assistant's token"),
]
IN = "sent to sign in"


def everyone(status):
    return [status] * len(CALLERS)


def signed_in(status, anonymous=IN):
    return [anonymous, *everyone(status)[1:]]


def in_a_browser(status):
    """Anyone with a session, and nobody with a token."""
    return [IN, *[status, IN] * 4]


def own(anonymous=IN, status=200):
    """The owner and the staff. To another learner, the thing does not exist."""
    return [anonymous, status, status, 404, 404, status, status, status, status]


def staff(status=200):
    return [IN, 403, 403, 403, 403, status, status, status, status]


def instructors(status=303, token=None):
    """`token=IN` is for a route that also wants a browser's session."""
    return [IN, 403, 403, 403, 403, status, token or status, 403, 403]


PUBLIC = everyone(200)
