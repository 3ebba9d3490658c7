"""The course's own settings."""

from sqlalchemy.orm import Session

from blocklab_server.domain import rows
from blocklab_server.models import Course


def get(db: Session) -> Course:
    stored = db.get(Course, 1, populate_existing=True)
    return stored or Course(id=1, time_zone="UTC", class_code=None, open_joining=False, is_sample=False)


def put(db: Session, **settings: object) -> None:
    """The caller commits. The time zone bears on grades, so it is changed through `rules.set_time_zone`."""
    rows.lock(db, "course")
    course = db.merge(get(db))
    for name, value in settings.items():
        setattr(course, name, value)
    db.flush()
