"""Print what building Blocklab and running it with an extra needs, as a requirements file: `requirements.py [EXTRA]`.

These are the package's ranges. lock.txt, given to pip as constraints, narrows each to one release.
"""

import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
PYPROJECT = tomllib.loads((HERE.parent / "pyproject.toml").read_text("utf-8"))


def extra(name: str) -> Iterator[str]:
    for requirement in PYPROJECT["project"]["optional-dependencies"][name]:
        own = re.fullmatch(r"blocklab\[(\w+)\]", requirement)
        yield from extra(own[1]) if own else [requirement]


if __name__ == "__main__":
    print((HERE / "libraries.txt").read_text("utf-8"), end="")
    print(*PYPROJECT["build-system"]["requires"], *PYPROJECT["project"]["dependencies"], sep="\n")
    print(*extra(sys.argv[1] if len(sys.argv) > 1 else "server"), sep="\n")
