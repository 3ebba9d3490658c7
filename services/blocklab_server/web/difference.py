"""What changed between two versions of a learner's code, as rows for `parts/difference.html`."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import islice, takewhile
from typing import Literal

CONTEXT = 3
# Matching takes quadratic time, so a longer changed stretch is shown as removed and added whole.
MAX_MATCHED = 600
MAX_ROWS = 2000


@dataclass(frozen=True)
class Row:
    kind: Literal["same", "removed", "added"]
    old: int | None  # the line's number in each version that has it
    new: int | None
    text: str


@dataclass(frozen=True)
class Difference:
    hunks: list[list[Row]]  # each change with the lines around it; empty if the code is the same
    added: int
    removed: int
    cut: bool  # whether there was more than MAX_ROWS to show


def difference(old: str, new: str) -> Difference:
    rows = list(_rows(*(text.removesuffix("\n").split("\n") for text in (old, new))))
    changed = [index for index, row in enumerate(rows) if row.kind != "same"]
    near = sorted({index + step for index in changed[: MAX_ROWS + 1] for step in range(-CONTEXT, CONTEXT + 1)})
    shown = [index for index in near if 0 <= index < len(rows)]
    hunks: list[list[Row]] = []
    for previous, index in islice(zip([-2, *shown], shown, strict=False), MAX_ROWS):
        if index != previous + 1:
            hunks.append([])
        hunks[-1].append(rows[index])
    added = sum(row.kind == "added" for row in rows)
    return Difference(hunks, added, len(changed) - added, len(shown) > MAX_ROWS)


def _rows(old: list[str], new: list[str]) -> Iterator[Row]:
    head = _alike(old, new)
    tail = _alike(old[head:][::-1], new[head:][::-1])
    old_end, new_end = len(old) - tail, len(new) - tail
    matches = [(0, 0, head)]
    if max(old_end, new_end) - head <= MAX_MATCHED:
        blocks = SequenceMatcher(None, old[head:old_end], new[head:new_end]).get_matching_blocks()
        matches += [(head + i, head + j, size) for i, j, size in blocks]
    at_old = at_new = 0
    for i, j, size in [*matches, (old_end, new_end, tail)]:
        yield from (Row("removed", n + 1, None, old[n]) for n in range(at_old, i))
        yield from (Row("added", None, n + 1, new[n]) for n in range(at_new, j))
        yield from (Row("same", i + n + 1, j + n + 1, old[i + n]) for n in range(size))
        at_old, at_new = i + size, j + size


def _alike(old: list[str], new: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
