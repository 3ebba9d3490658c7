"""What one process of the service holds: its settings, the labs and its connections."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar
from urllib.parse import quote

from anyio import to_thread
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from blocklab.catalog import Lab, load_labs
from blocklab.course import read_course
from blocklab.text import Language
from blocklab_server import database
from blocklab_server.broker import Broker
from blocklab_server.events import Events
from blocklab_server.settings import Settings
from blocklab_server.throttle import Throttle

T = TypeVar("T")


class Service:
    """Nothing connects until it is first used."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.engine = database.connect(settings)
        self.db = database.sessions(self.engine)
        # With a connection of its own, or the event loop could wait for one that a request on it holds.
        self._on_loop = Session(database.connect(settings)) if self.engine.name == "sqlite" else None
        # One immediate retry replaces a connection that a restart of Redis has left dead.
        self.redis = Redis.from_url(
            settings.redis_address, protocol=2, socket_timeout=2, socket_connect_timeout=2, retry=Retry(NoBackoff(), 1)
        )
        self.broker = Broker(settings.redis_address, self.redis)
        self.events = Events(settings.redis_address, self.redis)
        self.submission_limit = Throttle(settings.submissions_per_minute, 60, "too_many_submissions")
        self.sign_in_limit = Throttle(10, 5 * 60, "too_many_sign_ins")
        self.join_limit = Throttle(10, 5 * 60, "too_many_joins")
        self.closing = threading.Event()  # tells open event streams to end
        self.course_faults: list[str] = []  # why the edits that are not being served were refused

    @cached_property
    def labs(self) -> dict[str, Lab]:
        """Replaced whole after an edit, so do not keep it. A worker takes its labs from the database instead."""
        return load_labs(self.settings.course)

    @cached_property
    def chapters(self) -> dict[int, str]:
        """Each chapter's name in addresses, by its number. Replaced after an edit too."""
        return read_course(self.settings.course).chapters()

    async def look_up(self, find: Callable[[Session], T]) -> T:
        """For reading a row by its key. SQLite never makes a reader wait, and answers sooner than a thread starts."""

        def read() -> T:
            with self.db() as db:
                return find(db)

        if self._on_loop is None:
            return await to_thread.run_sync(read)
        try:
            return find(self._on_loop)  # the driver opens no transaction to read, so this sees the latest commit
        finally:
            self._on_loop.expunge_all()

    def close(self) -> None:
        if self._on_loop:
            self._on_loop.close()
            self._on_loop.get_bind().engine.dispose()
        self.engine.dispose()
        self.redis.close()

    def chapter_url(self, language: Language, number: int, section: str | None = None) -> str | None:
        """None if the course has no such chapter. The site answers for a language that it lacks with the other."""
        if name := self.chapters.get(number):
            return f"/{language}/chapters/{quote(name)}/" + (f"#{quote(section)}" if section else "")
        return None

    def health(self) -> dict[str, bool]:
        """Whether each part that a submission passes through is working."""
        parts = {"database": True, "redis": True, "worker": False}
        try:
            with self.db() as db:
                db.execute(select(1))
        except SQLAlchemyError:
            parts["database"] = False
        try:
            parts["worker"] = self.broker.ready_count("cpu") > 0
        except RedisError:
            parts["redis"] = False
        return parts
