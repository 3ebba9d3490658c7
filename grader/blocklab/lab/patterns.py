"""What a difference between two arrays looks like. Each statement is a fact about the numbers, never a diagnosis."""

from typing import Any, NamedTuple

import numpy as np

from blocklab.report import Picture
from blocklab.text import Text, say

Array = np.ndarray[Any, np.dtype[Any]]
PICTURE_CELLS = (16, 24)  # the most rows and columns


class Misses(NamedTuple):
    """Two arrays that differ. Most such pairs are never shown to anyone, so they are looked into only when asked."""

    actual: Array
    expected: Array
    right: Array  # marks the elements that are within the tolerance

    def first(self) -> tuple[int, ...]:
        return tuple(int(i) for i in np.unravel_index(np.argmin(self.right), self.right.shape))

    def pattern(self) -> Text | None:
        with np.errstate(all="ignore"):
            return _pattern(*self)

    def picture(self) -> Picture:
        """Of the first matrix that has a wrong element. A cell that stands for several shows the worst of them."""
        at = self.first()[:-2]
        cells = np.atleast_2d(np.where(self.right[at], 0, np.where(np.isfinite(self.actual[at]), 1, 2)))
        for axis, most in enumerate(PICTURE_CELLS):
            length = cells.shape[axis]
            cells = np.maximum.reduceat(cells, range(0, length, -(-length // most)), axis)
        return Picture(list(self.right.shape), list(at), ["".join(".xn"[cell] for cell in row) for row in cells])


def number(value: Any) -> str:
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def _pattern(actual: Array, expected: Array, right: Array) -> Text | None:
    if right.size < 4:  # too few for a pattern to be more than chance
        return None
    if expected.dtype.kind != "f":
        return say("pattern-inverted") if expected.dtype.kind == "b" and not right.any() else _where(right)
    if np.isnan(actual[~right]).all():
        return say("pattern-nan")
    if not np.isfinite(expected).all() or not np.isfinite(actual).all() or np.ptp(expected) == 0:
        return _where(right)
    return _how(actual, expected) or _where(right) or _how_far(actual, expected)


def _how(actual: Array, expected: Array) -> Text | None:
    def near(a: Array, b: Array) -> bool:
        # Against the difference too, or any small error would pass for a factor of nearly 1.
        return bool(np.abs(a - b).max() <= min(1e-5 * np.abs(a).max(), 0.01 * np.abs(actual - expected).max()))

    if np.ptp(actual) == 0:
        return say("pattern-constant", value=number(actual.flat[0]))
    if near(actual, (factor := np.vdot(actual, expected) / np.vdot(expected, expected)) * expected):
        return say("pattern-factor", factor=f"{factor:.5g}")
    if near(actual, expected + (offset := (actual - expected).mean())):
        return say("pattern-offset", offset=f"{offset:.5g}")
    if actual.ndim > 1 and actual.shape[-1] == actual.shape[-2] and near(actual, expected.swapaxes(-1, -2)):
        return say("pattern-transposed")
    return say("pattern-shuffled") if near(np.sort(actual, None), np.sort(expected, None)) else None


def _where(right: Array) -> Text | None:
    for axis, length in enumerate(right.shape):
        slices = np.asarray(np.moveaxis(right, axis, 0).reshape(length, -1).all(1))
        for verdict, marked in (("right", slices), ("wrong", ~slices)):
            for end, index in (("first", 0), ("last", length - 1)):
                if length > 1 and marked[index] and marked.sum() == 1 and right.ndim > 1:
                    return say(f"pattern-only-{verdict}", end=say(f"pattern-{end}"), axis=axis, shape=list(right.shape))
    return None


def _how_far(actual: Array, expected: Array) -> Text | None:
    error = np.abs(actual - expected).max()
    return say("pattern-close", error=f"{error:.2g}") if error < 0.01 * np.abs(expected).mean() else None
