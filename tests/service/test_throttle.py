"""The moving window behind the limits on submitting and signing in."""

import math
import tracemalloc
from types import SimpleNamespace
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from blocklab_server import throttle
from blocklab_server.errors import Problem


def at(moment):
    return patch.object(throttle, "time", SimpleNamespace(monotonic=lambda: moment))


def wait_for(limit, account):
    try:
        limit.count(account)
    except Problem as problem:
        return problem.retry_after
    return 0


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([0, 0.25, 1, 4, 11])), max_size=60))
def test_an_account_is_refused_just_while_its_window_is_full(tries):
    limit, allowed, now = throttle.Throttle(3, 10, "too_many_submissions"), [], 0
    for account, pause in tries:
        now += pause
        recent = [moment for who, moment in allowed if who == account and moment > now - 10]
        with at(now):
            wait = wait_for(limit, account)
        assert wait == (math.ceil(recent[0] + 10 - now) if len(recent) == 3 else 0)
        if not wait:
            allowed.append((account, now))


def test_names_that_were_tried_long_ago_take_no_memory():
    limit = throttle.Throttle(3, 10, "too_many_sign_ins")
    tracemalloc.start()
    try:
        for hour in range(5):
            with at(3600 * hour):
                for number in range(1000):
                    limit.count(f"{hour}-{number}")
            if not hour:
                first, _ = tracemalloc.get_traced_memory()
        assert tracemalloc.get_traced_memory()[0] < 1.5 * first
    finally:
        tracemalloc.stop()
