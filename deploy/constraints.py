"""Print lock.txt as constraints for this environment, in which what is installed already stays as it is.

So a base image keeps its own torch, and a worker has the same libraries as the sandbox that it builds on that image.
"""

import re
from importlib.metadata import distributions
from pathlib import Path

if __name__ == "__main__":
    held = {re.sub(r"[-_.]+", "-", each.name).lower(): each.version for each in distributions()}
    locked = Path(__file__).with_name("lock.txt").read_text("utf-8").splitlines()
    print(*(line for line in locked if line.partition("==")[0] not in held), sep="\n")
    print(*(f"{name}=={version}" for name, version in held.items()), sep="\n")
