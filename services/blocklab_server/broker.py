"""The job queues, and which of them have a warm worker. A message says only that there is work."""

import logging
from uuid import uuid4

from celery import Celery
from kombu.exceptions import KombuError
from redis import Redis, RedisError

from blocklab_server.models import Lane

log = logging.getLogger(__name__)

GRADE_TASK = "blocklab.grade"
READY_SECONDS = 5


def celery_app(redis_url: str) -> Celery:
    broker = redis_url.replace("unix://", "redis+socket://", 1).replace("?db=", "?virtual_host=", 1)
    app = Celery("blocklab", broker=broker, set_as_current=False)
    app.conf.update(
        task_ignore_result=True,
        task_default_queue="cpu",
        broker_transport_options={
            "socket_timeout": 5,
            "socket_connect_timeout": 2,
            "max_retries": 0,
            "ack_emulation": False,  # leases are in the database, so Redis need not keep a message that was taken
        },
    )
    return app


class Broker:
    def __init__(self, redis_url: str, redis: Redis) -> None:
        self._celery = celery_app(redis_url)
        self._redis = redis

    def announce_work(self, lane: Lane) -> None:
        """Call this after the commit, or the worker may look for a row that it cannot see yet."""
        try:
            # With nobody to read them, messages would pile up.
            if lane == "cpu" or (lane == "gpu" and self.ready_count("gpu")):
                self._send(lane)
        except (KombuError, RedisError, OSError) as error:
            log.warning("A submission is stored, and waits for a worker to look for it: %s", error)

    def _send(self, lane: Lane) -> None:
        """The least that Celery's message protocol asks for, in half the time of `send_task`."""
        headers = {"lang": "py", "task": GRADE_TASK, "id": str(uuid4())}
        with self._celery.producer_or_acquire() as producer:
            # A request must not wait for Redis to come back. Workers also look for jobs unasked.
            producer.publish([[], {}, None], routing_key=lane, headers=headers, serializer="json", retry=False)

    def mark_ready(self, lane: Lane, slot: str) -> None:
        """Say that a slot's sandbox is warm. The mark lapses unless it is repeated."""
        moment = self._now()
        with self._redis.pipeline(transaction=False) as pipeline:
            pipeline.zadd(_ready_key(lane), {slot: moment})
            pipeline.zremrangebyscore(_ready_key(lane), "-inf", moment - READY_SECONDS)
            pipeline.execute()

    def ready_count(self, lane: Lane) -> int:
        """How many slots are alive: warm, or grading."""
        return self._redis.zcount(_ready_key(lane), self._now() - READY_SECONDS, "+inf")

    def _now(self) -> float:
        """By Redis's clock, which is the same for every machine."""
        seconds, microseconds = self._redis.time()
        return seconds + microseconds / 1e6


def _ready_key(lane: Lane) -> str:
    return f"blocklab:slots:{lane}"
