"""The part of a learner's file that an example is about."""

import re

from markupsafe import Markup

from blocklab_server.web.listing import Places, highlighted_lines

MOST_LINES = 60

_NEXT_IN_PYTHON = re.compile(r"(def|class) |@")


def excerpt(source: str, language: str, name: str | None, line: int | None) -> tuple[list[Markup], int]:
    """The function or class `name`, or else the code near `line`, with its first line's number. It need not compile."""
    lines = source.split("\n")
    start, end = max(0, (line or 0) - 6), len(lines)
    if name and (first := Places(source).defining(name)):
        start = first - 1
        if language == "python":
            end = next((index for index in range(first, end) if _NEXT_IN_PYTHON.match(lines[index])), end)
        else:
            end = next((index + 1 for index in range(first, end) if lines[index].startswith("}")), end)
    text = "\n".join(lines[start : min(end, start + MOST_LINES)]).rstrip()
    return highlighted_lines(text, language), start + 1
