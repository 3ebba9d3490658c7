"""The messages between a worker and the judge. Each is the body of one frame."""

from typing import Annotated

from msgspec import Meta, Struct

from blocklab.catalog import CheckInfo, Manifest, Mistake
from blocklab.report import CheckStatus, Device, Picture, Records
from blocklab.text import Text

NOBODY = 65534  # the user and group that a sandbox runs as
SCRATCH = "/scratch"  # the one folder in it that can be written to
MAX_OUTPUT_CHARS = 4000
Line = Annotated[int, Meta(ge=1, le=1 << 20)]
Output = Annotated[str, Meta(max_length=MAX_OUTPUT_CHARS)]


class LabData(Struct):
    manifest: Manifest
    checks: list[CheckInfo]
    mistakes: dict[str, Mistake]
    files: dict[str, str]

    def source(self, mistake: str | None) -> str:
        """The solution, or what a known mistake makes of it."""
        solution = next(text for name, text in self.files.items() if name.startswith("solution."))
        return self.mistakes[mistake].apply(solution) if mistake else solution


class Build(Struct, tag=True):
    """Compile the parts of a lab that are the same for every submission. No learner's code is involved."""

    lab: LabData


class Job(Struct, tag=True):
    lab: LabData
    built: dict[str, bytes]
    source: str
    seeds: list[int]  # the file is loaded once, and checked on each in turn
    device: Device = "cpu"


class Ready(Struct, tag=True):
    """The sandbox is clean, and the judge waits for a request."""


class Built(Struct, tag=True):
    files: dict[str, bytes]


class Outcome(Struct, tag=True):
    """How the next check ended. Points are not the sandbox's to give."""

    status: CheckStatus
    message: Text | None = None
    mistake: str | None = None
    line: Line | None = None
    output: Output = ""
    records: Records = {}
    picture: Picture | None = None


class Pause(Struct, tag=True):
    """The checks are taking long enough for the outcomes so far to be worth showing."""


class Done(Struct, tag=True):
    """The checks are over, for one seed. The message, line and output are about loading the file."""

    hit_limit: bool
    message: Text | None = None
    line: Line | None = None
    output: Output = ""


class Broken(Struct, tag=True):
    """The lab or the platform is at fault."""

    detail: str


class Load(Struct):
    """From the judge to a new learner process: the submission, and nothing that the learner may not see."""

    manifest: Manifest
    files: dict[str, bytes]
    command: list[str] = []
    device: Device = "cpu"


Request = Build | Job
Event = Ready | Built | Outcome | Pause | Done | Broken
