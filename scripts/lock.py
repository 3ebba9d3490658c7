"""Write deploy/lock.txt. Releases already in it are kept where they still fit; options, such as --upgrade, go to uv."""

import subprocess
import sys

from installer import DEPLOY, LOCK, uv_environment

HEADER = "# Written by `make lock`. These are constraints: they choose releases, and install nothing by themselves.\n"
# One release of each library for every platform, and for every Python from the oldest that Blocklab supports.
EVERYWHERE = ["--universal", "--python-version", "3.11", "--fork-strategy", "fewest"]
# A machine's own wheels and indexes are left out. They may hold a CPU torch, which needs less than the usual one.
LOCAL = ("UV_FIND_LINKS", "UV_INDEX")

if __name__ == "__main__":
    output = ["--quiet", "--output-file", LOCK, "--no-header", "--no-annotate"]
    subprocess.run(
        [sys.executable, "-m", "uv", "pip", "compile", "-", *output, *EVERYWHERE, *sys.argv[1:]],
        input=subprocess.check_output([sys.executable, DEPLOY / "requirements.py", "dev"]),
        env={name: value for name, value in uv_environment().items() if name not in LOCAL},
        check=True,
    )
    LOCK.write_text(HEADER + LOCK.read_text("utf-8"), "utf-8")
