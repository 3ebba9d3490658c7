"""Looking a machine over for what a learner needs. It installs and changes nothing."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from blocklab import prerequisites
from blocklab.libraries import unmet
from blocklab.text import Catalogue, Text

say = Catalogue(Path(__file__).with_suffix(".toml"))

_NAMED = 6  # of a list of missing libraries
_COMPILER_ELSEWHERE = {"darwin": "xcode-select --install", "win32": "wsl --install"}


@dataclass(frozen=True)
class Finding:
    piece: Text
    trouble: Text | None = None
    commands: Sequence[str] = ()  # which mend it, in this order


def for_learner() -> Iterator[Finding]:
    # By name too, because the package that a server hands out has no extras.
    wanting = unmet(["blocklab[check]", "numpy", "torch"])
    yield libraries(say("torch"), wanting, prerequisites.pip_command(*wanting))
    yield compiler()


def libraries(piece: Text, wanting: list[str], command: str) -> Finding:
    if not wanting:
        return Finding(piece)
    names, others = ", ".join(wanting[:_NAMED]), len(wanting) - _NAMED
    listed = say("and-more", names=names, count=others) if others > 0 else names
    return Finding(piece, say("libraries-unmet", names=listed), [command])


def compiler() -> Finding:
    commands = [_COMPILER_ELSEWHERE.get(sys.platform) or prerequisites.apt_command(["gcc", "libc6-dev"])]
    if prerequisites.missing("gcc"):
        return Finding(say("compiler"), say("compiler-absent"), commands)
    with tempfile.TemporaryDirectory() as folder:
        source = "#include <stdio.h>\nint main(void) { return 0; }\n"
        command = ["cc", "-fsanitize=address,undefined", "-xc", "-"]
        built = subprocess.run(command, cwd=folder, input=source, capture_output=True, text=True, errors="replace")
    if built.returncode:
        return Finding(say("compiler"), say("compiler-fails", said=built.stderr.strip().partition("\n")[0]), commands)
    return Finding(say("compiler"))
