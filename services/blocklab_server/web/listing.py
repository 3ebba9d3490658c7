"""A learner's code and output, made fit to show."""

import re

from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

# Highlighting runs on the server, and a lexer can be very slow on a large file that was written to make it so.
MAX_HIGHLIGHTED = 32 * 1024
MAX_HIGHLIGHTED_LINE = 500

_CONTROL_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n"} | {0x7F: 0x2421}


def visible(text: str) -> str:
    """Control characters as their symbols, such as ␛ for the start of a terminal escape."""
    return text.replace("\r\n", "\n").translate(_CONTROL_PICTURES)


def highlighted_lines(source: str, language: str) -> list[Markup]:
    source = visible(source)
    ordinary = len(source) <= MAX_HIGHLIGHTED and max(map(len, source.split("\n"))) <= MAX_HIGHLIGHTED_LINE
    lexer = get_lexer_by_name(language if ordinary else "text", stripnl=False)  # blank lines at the top have numbers
    html = highlight(source, lexer, HtmlFormatter(nowrap=True))  # escapes the code, and closes its tags on each line
    return [Markup(line) for line in html.removesuffix("\n").split("\n")]


class Places:
    """The lines of a submitted file that its results point to."""

    def __init__(self, source: str) -> None:
        self._lines = source.split("\n")

    def code(self, number: int) -> str:
        """By this, the editor finds a line that has moved since."""
        return self._lines[number - 1] if 0 < number <= len(self._lines) else ""

    def defining(self, name: str) -> int | None:
        """Where a Python or C function or a class begins. The last one is the one that Python runs."""
        start = re.compile(rf"(?:def|class|(?:static )?(?:void|int|float|double))[ *]+{re.escape(name)}\b")
        return max((number for number, line in enumerate(self._lines, 1) if start.match(line)), default=None)
