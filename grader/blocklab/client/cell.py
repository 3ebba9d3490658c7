"""A grading as a notebook's cell shows it. Every text is escaped, and the colours suit light and dark themes."""

from collections.abc import Callable
from html import escape
from typing import Any

from blocklab.client import say, view
from blocklab.report import CheckResult, Picture, Report
from blocklab.text import Language, printable

_COLOURS = {"passed": "#1a7f37", "failed": "#cf222e", "skipped": "#8a6100", "error": "#8a6100"}
_SQUARES = {"x": _COLOURS["failed"], "n": "#8250df"}
_INDENT = "margin: 2px 0 6px 6px; padding: 0 0 0 12px; border-left: 2px solid #8886"


class CellView:
    def __init__(self, language: Language) -> None:
        from IPython.display import DisplayHandle

        self.language = language
        self._repeats = view.Repeats(language)
        self._parts: list[tuple[str, str]] = []  # each as HTML, and as plain text
        self._handle: Any = DisplayHandle()  # type: ignore[no-untyped-call]
        self._send: Callable[..., object] = self._handle.display

    def note(self, message: str) -> None:
        self._add(message)
        self._show()

    def progress(self, message: str) -> None:
        self._add(message, "opacity: 0.7")
        self._show()
        self._parts.pop()

    waiting = progress

    def check(self, result: CheckResult) -> None:
        status = say(f"status-{result.status}")[self.language]
        title = printable(f"{result.points}/{result.max_points}  {result.title[self.language]}")
        badge = f"color: white; background-color: {_COLOURS[result.status]}; padding: 0 6px; border-radius: 3px"
        html = f'<div style="margin: 4px 0"><b style="{badge}">{status}</b> {escape(title)}</div>'
        self._parts.append((html, f"{status} {title}"))
        self._add("\n".join(view.records(result)), _INDENT)
        self._add(self._repeats.new_message(result), _INDENT)
        if picture := self._repeats.new_picture(result):
            self._picture(picture)
        self._output("printed", result.output)
        self._show()

    def summary(self, report: Report) -> None:
        self._add(self._repeats.new_message(report))
        self._output("printed-on-load", report.output)
        self._add(report.note[self.language] if report.note else "")
        if report.status == "graded":
            self._add(view.score(report, self.language), "font-weight: bold; margin-top: 8px")
        self._show()

    def _output(self, label: str, output: str) -> None:
        if output:
            self._add(f"{say(label)[self.language]}\n{output}", f"{_INDENT}; font-family: monospace; opacity: 0.8")

    def _picture(self, picture: Picture) -> None:
        self._add(view.caption(picture, self.language), _INDENT)
        square = "display: inline-block; width: 14px; margin: 0 1px 1px 0; text-align: center; color: white"
        rows = [
            "".join(
                f'<span style="{square}; background-color: {_SQUARES.get(cell, "#8884")}">'
                f"{cell if cell in _SQUARES else '&nbsp;'}</span>"
                for cell in row
            )
            for row in picture.rows
        ]
        style = f"{_INDENT}; font-size: 11px; line-height: 14px; white-space: nowrap"
        self._parts.append((f'<div style="{style}">{"<br>".join(rows)}</div>', printable("\n".join(picture.rows))))

    def _add(self, text: str, style: str = "") -> None:
        if text := printable(text).rstrip():
            self._parts.append((f'<div style="white-space: pre-wrap; {style}">{escape(text)}</div>', text))

    def _show(self) -> None:
        # The classes keep MathJax from reading the text between two dollar signs as a formula.
        html = f'<div class="tex2jax_ignore mathjax_ignore">{"".join(html for html, _ in self._parts)}</div>'
        self._send({"text/html": html, "text/plain": "\n".join(text for _, text in self._parts)}, raw=True)
        self._send = self._handle.update
