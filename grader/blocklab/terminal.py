"""A grading as a terminal shows it. Learners' text is printed as text, never read as markup."""

import json
import sys
import textwrap
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from blocklab.client import say, view
from blocklab.report import CheckResult, Picture, Report, in_language
from blocklab.text import Language, printable

if TYPE_CHECKING:
    from rich.status import Status

_STYLES = {"passed": "green", "failed": "red", "skipped": "yellow", "error": "yellow"}
_INDENT = " " * 7


class TerminalView:
    """Results go to standard output, and everything else to standard error."""

    def __init__(self, language: Language, as_json: bool = False) -> None:
        self.language = language
        self.as_json = as_json
        self.console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._repeats = view.Repeats(language)
        self._spinner: Status | None = None
        self._progress = ""

    def note(self, message: str) -> None:
        self.rest()
        print(printable(message), file=sys.stderr, flush=True)

    def progress(self, message: str) -> None:
        if self.console.is_terminal:
            self.rest()
            self._spinner = self.console.status(Text(printable(message)))
            self._spinner.start()

    def waiting(self, message: str) -> None:
        if self.console.is_terminal:
            self.progress(message)
        elif message != self._progress:
            self.note(message)
        self._progress = message

    def rest(self) -> None:
        """Take the spinner away, and give the cursor back."""
        if self._spinner:
            self._spinner.stop()
            self._spinner = None

    def clear(self) -> None:
        if not self.as_json:
            self.console.clear()

    def heading(self, text: str) -> None:
        self.console.print(f"\n{printable(text)}", style="bold")

    def check(self, result: CheckResult) -> None:
        self.rest()
        if self.as_json:
            return
        status = (say(f"status-{result.status}")[self.language], _STYLES[result.status])
        title = printable(f" {result.points}/{result.max_points}  {result.title[self.language]}")
        self.console.print(Text.assemble(status, title))
        self._indented("\n".join(view.records(result)))
        self._indented(self._repeats.new_message(result))
        if picture := self._repeats.new_picture(result):
            self._picture(picture)
        self._output("printed", result.output)

    def summary(self, report: Report) -> None:
        self.rest()
        if self.as_json:
            print(json.dumps(in_language(report, self.language)), flush=True)
            return
        if message := self._repeats.new_message(report):
            self.console.print(printable(message), style="yellow")
        self._output("printed-on-load", report.output)
        if report.note:
            self.console.print(printable(report.note[self.language]))
        if report.status == "graded":
            self.console.print(view.score(report, self.language), style="bold")
        self._repeats = view.Repeats(self.language)

    def _picture(self, picture: Picture) -> None:
        self._indented(view.caption(picture, self.language))
        grid = Text("\n".join(f"{_INDENT}  {' '.join(printable(row))}" for row in picture.rows))
        for pattern, style in {r"\.": "dim", "x": "bold red", "n": "bold magenta"}.items():
            grid.highlight_regex(pattern, style)
        self.console.print(grid)

    def _output(self, label: str, output: str) -> None:
        if output:
            self._indented(f"{say(label)[self.language]}\n{textwrap.indent(output, '  ')}", "dim")

    def _indented(self, text: str, style: str = "") -> None:
        if text:
            self.console.print(textwrap.indent(printable(text).rstrip(), _INDENT), style=style)
