"""Limits on how often an account may do a thing. They go by account because a classroom shares one address."""

import math
import threading
import time
from collections import OrderedDict, deque
from http import HTTPStatus

from blocklab_server.errors import Problem
from blocklab_server.messages import say


class Throttle:
    """The counts are in this process's memory, so they hold while Redis is away.

    Not the `limits` package: its store keeps every name that it has met, and walks them all after each count.
    """

    def __init__(self, most: int, seconds: float, message: str) -> None:
        self._most = most
        self._seconds = seconds
        self._message = message
        self._expiries: OrderedDict[str, deque[float]] = OrderedDict()  # the account counted last comes last
        self._lock = threading.Lock()

    def count(self, account: str) -> None:
        with self._lock:
            now = time.monotonic()
            while self._expiries and next(iter(self._expiries.values()))[-1] <= now:
                self._expiries.popitem(last=False)
            expiries = self._expiries.setdefault(account, deque(maxlen=self._most))
            if len(expiries) == self._most and (wait := math.ceil(expiries[0] - now)) > 0:
                text = say(self._message, limit=self._most, seconds=wait)
                raise Problem(text, HTTPStatus.TOO_MANY_REQUESTS, retry_after=wait)
            expiries.append(now + self._seconds)
            self._expiries.move_to_end(account)

    def forget(self, account: str) -> None:
        with self._lock:
            self._expiries.pop(account, None)
