"""The numbers, curves and pictures that a check records, made fit to show."""

from collections.abc import Sequence
from itertools import groupby

from blocklab.report import Picture
from blocklab.text import Text
from blocklab_server.messages import say


def figure(value: float) -> str:
    """Four significant digits, but a count in full."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def polyline(values: Sequence[float]) -> str:
    """SVG points that fill a box of 100 by 100, with the highest value at the top. A flat curve lies in the middle."""
    low, high = min(values), max(values)
    heights = [100 * (high - value) / (high - low) if high > low else 50 for value in values]
    return " ".join(f"{100 * index / (len(values) - 1):.1f},{height:.1f}" for index, height in enumerate(heights))


def in_words(picture: Picture) -> Text:
    """For someone who cannot see the picture."""
    wrong = [(y, x) for y, row in enumerate(picture.rows) for x, cell in enumerate(row) if cell != "."]
    return say(
        "picture_in_words",
        rows=len(picture.rows),
        columns=len(picture.rows[0]),
        wrong=len(wrong),
        not_finite="".join(picture.rows).count("n"),
        in_rows=_ranges({y for y, _ in wrong}),
        in_columns=_ranges({x for _, x in wrong}),
    )


def _ranges(numbers: set[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(sorted(numbers)), lambda at: at[1] - at[0]))
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
