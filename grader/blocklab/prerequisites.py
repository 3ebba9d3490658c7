"""What Blocklab needs of a machine, and the commands that supply it.

scripts/set_up.py imports this before anything is installed, so it uses the standard library alone.
"""

import ctypes.util
import importlib.metadata
import importlib.util
import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import unquote, urlsplit


def has(*programs: str) -> bool:
    """Whether any of them is installed."""
    return any(shutil.which(name) for name in programs)


# By their names in Debian and Ubuntu, each with a way to tell that it is there on any Linux.
SYSTEM: dict[str, Callable[[], object]] = {
    "redis-server": lambda: has("redis-server"),
    "bubblewrap": lambda: has("bwrap"),
    "gcc": lambda: has("cc"),
    "libc6-dev": Path("/usr/include/stdio.h").exists,
    "libseccomp2": lambda: ctypes.util.find_library("seccomp"),
    "npm": lambda: has("npm"),
}


def missing(*packages: str) -> list[str]:
    return [package for package in packages if not SYSTEM[package]()]


def apt_command(packages: Iterable[str]) -> str:
    is_root = sys.platform != "win32" and os.getuid() == 0
    return f"{'' if is_root else 'sudo '}apt install {' '.join(packages)}"


def server_command() -> str:
    """The installer keeps the Blocklab that is there, and fetches only the rest."""
    return pip_command("blocklab[server]")


def rebuild_command() -> str:
    """Builds this install again from where it came. A wheel has no such place, so the command is for a clone."""
    origin = json.loads(importlib.metadata.distribution("blocklab").read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        source = [f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"]
    elif "dir_info" in origin:
        source = ["-e"] * origin["dir_info"].get("editable", False) + [unquote(urlsplit(origin["url"]).path)]
    else:
        source = ["PATH_OF_A_CLONE"]
    return pip_command("--force-reinstall", "--no-deps", "--no-cache-dir", *source)


def pip_command(*arguments: str) -> str:
    """For this very Python, which need not be the first on PATH. An environment that uv made has no pip."""
    with_pip = importlib.util.find_spec("pip")
    words = [sys.executable, "-m", "pip", "install"] if with_pip else ["uv", "pip", "install", "-p", sys.executable]
    quote = (lambda word: f'"{word}"' if " " in word else word) if sys.platform == "win32" else shlex.quote
    return " ".join(map(quote, [*words, *arguments]))
