"""Results on their way from a worker to whoever is watching: one short-lived Redis stream a submission.

A stream keeps its past, so a reader may come late. It may also be lost, so a reader falls back on the database.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from msgspec.json import Decoder
from redis import Redis, RedisError
from redis.asyncio import Redis as AsyncRedis

from blocklab.report import CheckResult, Report
from blocklab_server.columns import to_json

log = logging.getLogger(__name__)

Event = CheckResult | Report
KEEP_SECONDS = 120
QUIET_SECONDS = 1
LONG_QUIET_SECONDS = 2.5  # a long wait means a long queue, whose watchers should leave the cores to the grading
_DECODERS: dict[bytes, Decoder[Any]] = {b"report": Decoder(Report), b"check": Decoder(CheckResult)}


class Events:
    def __init__(self, redis_url: str, redis: Redis) -> None:
        self._writer = redis
        # Each waiting reader has a connection of its own.
        self._reader = AsyncRedis.from_url(
            redis_url,
            protocol=2,
            socket_timeout=2 * LONG_QUIET_SECONDS,
            socket_connect_timeout=2,
            max_connections=10_000,
            driver_info=None,  # or each new one begins by telling Redis the library's name
        )

    def publish(self, submission_id: str, *events: Event) -> None:
        key = _key(submission_id)
        try:
            with self._writer.pipeline(transaction=False) as pipeline:
                for event in events:
                    pipeline.xadd(key, {"report" if isinstance(event, Report) else "check": to_json(event)})
                pipeline.expire(key, KEEP_SECONDS)
                pipeline.execute()
        except RedisError as error:
            log.debug("An event of submission %s was dropped: %s", submission_id, error)

    def forget(self, submission_id: str) -> None:
        with suppress(RedisError):
            self._writer.delete(_key(submission_id))

    async def read(self, submission_id: str) -> AsyncIterator[list[Event]]:
        """Every event from the first, in bunches, without end. An empty one is a spell with no news."""
        position, patience = b"0", float(QUIET_SECONDS)
        while True:
            try:
                streams: Any = await self._reader.xread({_key(submission_id): position}, block=int(patience * 1000))
            except RedisError:
                streams = None
                await asyncio.sleep(QUIET_SECONDS)
            if not streams:
                yield []
                patience = min(patience * 1.5, LONG_QUIET_SECONDS)
                continue
            [(_, entries)] = streams
            position = entries[-1][0]
            yield [_DECODERS[kind].decode(json) for _, fields in entries for kind, json in fields.items()]

    async def close(self) -> None:
        await self._reader.aclose()


def _key(submission_id: str) -> str:
    return f"blocklab:events:{submission_id}"
