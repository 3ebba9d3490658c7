"""The first difference between two values: in type, then keys or length, shape, dtype, and last the numbers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from blocklab.engine.values import Failure, Handle
from blocklab.lab.patterns import Array, Misses, number
from blocklab.lab.subject import Subject, handle_of
from blocklab.text import Text, lines, say

# Most differences only rule a known mistake out, so one is put into words when it is called.
Difference = Callable[[], Failure]


def same(actual: Any, expected: Any, *, rtol: float = 1e-4, atol: float = 0, name: str = "result") -> None:
    """Fail unless the two agree. Integers must be equal, and NaN agrees only with NaN that was expected.

    Other numbers may be off by `atol + rtol * (|expected| + the expected tensor's RMS)`, so it follows the scale.
    """
    if found := difference(actual, expected, name, rtol, atol):
        raise found()


def require(condition: object, en: str, zh: str = "") -> None:
    """Fail with this message unless the condition holds. A lab in one language gives it once."""
    if not condition:
        raise Failure(Text(en, zh or en))


def difference(actual: Any, expected: Any, where: str, rtol: float, atol: float) -> Difference | None:
    if _kind(actual) != _kind(expected):
        found = say("differs-type", where=where or "result", actual=_kind(actual)[:80], expected=_kind(expected))
        return lambda: Failure(lines(found, say("missing-return") if actual is None and where == "result" else None))
    if isinstance(expected, Tensor):
        return _tensors(actual, expected, where, rtol, atol)
    if isinstance(expected, dict):
        if absent := [key for key in expected if key not in actual]:
            return _differs("key-missing", where=where or "result", key=repr(absent[0]), keys=repr(list(actual))[:200])
        if extra := [key for key in actual if key not in expected]:
            return _differs("key-extra", where=where or "result", key=repr(extra[0])[:80])
        parts = [(actual[key], item, f"{where}[{key!r}]" if where else key) for key, item in expected.items()]
    elif isinstance(expected, list | tuple):
        if len(actual) != len(expected):
            return _differs("length", where=where, actual=len(actual), expected=len(expected))
        parts = [(actual[index], item, f"{where}[{index}]") for index, item in enumerate(expected)]
    elif isinstance(expected, float):
        return _numbers(np.array(actual), np.array(expected), where, rtol, atol)
    elif isinstance(expected, Handle | Subject) or actual == expected:
        return None
    else:
        return _differs("value", where=where, actual=repr(actual)[:80], expected=repr(expected))
    return next(filter(None, (difference(*part, rtol, atol) for part in parts)), None)


def _kind(value: Any) -> str:
    if isinstance(value, Subject):
        value = handle_of(value)
    if isinstance(value, Handle):
        return f"<{value.kind}>"  # in brackets, so that no object can pass for a plain value by its name
    return "None" if value is None else "Tensor" if isinstance(value, Tensor) else type(value).__name__


def _tensors(actual: Tensor, expected: Tensor, where: str, rtol: float, atol: float) -> Difference | None:
    if actual.shape != expected.shape:
        return _differs("shape", where=where, actual=list(actual.shape), expected=list(expected.shape))
    if actual.dtype != expected.dtype:
        return _differs("dtype", where=where, actual=actual.dtype, expected=expected.dtype)
    if expected.dtype == torch.bfloat16:
        actual, expected = actual.float(), expected.float()
    return _numbers(actual.numpy(force=True), expected.numpy(force=True), where, rtol, atol)


def _numbers(actual: Array, expected: Array, where: str, rtol: float, atol: float) -> Difference | None:
    if actual.tobytes() == expected.tobytes():
        return None
    with np.errstate(all="ignore"):
        # Most answers are right. This is enough for that, and takes a quarter of the time of the exact rule below.
        if expected.dtype.kind == "f" and expected.size:
            scale = math.sqrt(np.vdot(expected, expected) / expected.size)
            if np.abs(actual - expected).max() <= atol + rtol * scale < math.inf:
                return None
        right = actual == expected
        if expected.dtype.kind in "fc":
            wide = np.promote_types(expected.dtype, np.float64)
            actual, expected = actual.astype(wide), expected.astype(wide)
            magnitude = np.where(np.isfinite(expected), np.abs(expected), 0)
            scale = np.sqrt(np.vdot(magnitude, magnitude) / magnitude.size)
            right |= np.abs(actual - expected) <= atol + rtol * (magnitude + scale)
            right |= np.isnan(actual) & np.isnan(expected)
        if right.all():
            return None
    return lambda: _missed(Misses(actual, expected, right), where)


def _missed(misses: Misses, where: str) -> Failure:
    (actual, expected, right), index = misses, misses.first()
    values = {"where": where, "actual": number(actual[index]), "expected": number(expected[index])}
    if not index:
        return _differs("value", **values)()
    found = say("differs-values", count=int(right.size - right.sum()), total=right.size, index=list(index), **values)
    return Failure(found, misses=misses)


def _differs(how: str, **values: object) -> Difference:
    return lambda: Failure(say(f"differs-{how}", **values))
