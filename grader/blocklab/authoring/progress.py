"""How far an examination has come, on standard error: a bar in a terminal, and elsewhere a line now and then."""

import sys
import time
from collections.abc import Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from blocklab.authoring.verify import Finding

LINE_SECONDS = 10


def with_progress(findings: Iterator[Finding], lab: str, noun: str) -> Iterator[Finding]:
    console, last_line = Console(stderr=True), time.monotonic()
    columns = (lab, BarColumn(), MofNCompleteColumn(), noun, TimeRemainingColumn())
    with Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_interactive,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(lab, total=None)
        for done, finding in enumerate(findings, 1):
            bar.update(task, completed=done, total=finding.total)
            if bar.disable and time.monotonic() - last_line >= LINE_SECONDS:
                print(f"{lab}: {done} of {finding.total} {noun} graded", file=sys.stderr, flush=True)
                last_line = time.monotonic()
            yield finding
