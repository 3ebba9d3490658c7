"""A lab in a notebook: `lab = open_lab("attention")`, and then `lab.check()` or `lab.submit()`."""

import atexit
import contextlib
import functools
import getpass
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from blocklab.catalog import BUNDLED, Lab, load_labs
from blocklab.client import Trouble, local, logins, say, session
from blocklab.client.cell import CellView
from blocklab.client.server import Server, TokenRefused
from blocklab.grading import Grader
from blocklab.intake import Refused, read_file, read_submission
from blocklab.report import Device, in_language
from blocklab.text import Language, locale_language

__all__ = ["Desk", "open_lab"]

_graders: dict[Device, Grader] = {}  # kept warm for as long as the kernel lives


def open_lab(
    lab: str,
    lang: Language | None = None,
    server: str | None = None,
    version: str | None = None,
    course: str | Path = BUNDLED,
) -> "Desk":
    """`server` is by default the last one logged in to, and `version` that of its lab. `course` holds the checks."""
    return Desk(lab, lang or locale_language(), server, version, Path(course))


@dataclass
class Desk:
    """Each call shows its results in the cell, and leaves them in `report`, in the form that the HTTP API gives."""

    lab: str
    language: Language
    server: str | None
    version: str | None
    course: Path
    report: dict[str, Any] | None = field(default=None, repr=False)

    @property
    def source(self) -> str:
        """What is graded: each function and class as it was last run, with the statements that it rests on."""
        from IPython.core.getipython import get_ipython

        if (shell := get_ipython()) is None or shell.history_manager is None:
            raise Trouble(say("no-kernel"))
        if not (source := session.program(shell.history_manager.input_hist_raw)):
            raise Trouble(say("nothing-run"))
        return source

    def check(
        self,
        file: str | Path | None = None,
        *,
        seed: int | None = None,
        device: Device = "cpu",
        any_version: bool = False,
    ) -> None:
        """Run the checks here, on the notebook's code or else on `file`. `seed` repeats an earlier report's inputs."""
        with self._showing() as view:
            lab = local.lab_to_check(self._labs, self.lab, None if any_version else self.version)
            source = read_submission(lab, *self._work(file), self._labs.values())
            if device not in _graders:
                _graders[device] = local.grader_for(lab, device)
                atexit.register(_graders[device].close)
            report = local.check(_graders[device], lab, source, seed, self.language, view)
            self.report = in_language(report, self.language)

    def submit(self, file: str | Path | None = None) -> None:
        """Hand in the notebook's code, or else `file`. A token is asked for if none is kept for this server."""
        with self._showing() as view:
            name, data = self._work(file)

            def hand_in() -> None:
                with Server.logged_in(self.server, self.language) as server:
                    self.report = in_language(server.grade(self.lab, name, data, view), self.language)

            try:
                hand_in()
            except TokenRefused:
                self._log_in(view)
                hand_in()

    def login(self) -> None:
        """Ask for a token, in place of the one that is kept. It is stored outside the notebook."""
        with self._showing() as view:
            self._log_in(view)

    def _log_in(self, view: CellView) -> None:
        address = self.server or logins.load().current or input(f"{say('ask-server')[self.language]}: ")
        address = logins.origin(address)
        token = getpass.getpass(f"{say('ask-token', server=address)[self.language]}: ")
        Server.log_in(address, token, self.language, view)

    @functools.cached_property
    def _labs(self) -> dict[str, Lab]:
        return load_labs(self.course)

    def _work(self, file: str | Path | None) -> tuple[str, bytes]:
        if file:
            return Path(file).name, read_file(Path(file))
        return f"{self.lab}.py", self.source.encode(errors="replace")

    @contextlib.contextmanager
    def _showing(self) -> Iterator[CellView]:
        """What the learner can put right is said in the cell, with no traceback."""
        self.report, view = None, CellView(self.language)
        try:
            yield view
        except (Trouble, Refused) as trouble:
            view.note(trouble.text[self.language])
