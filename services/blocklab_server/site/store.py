"""The cache's plumbing, which any number of processes may use at once."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

UNUSED_SECONDS = 30 * 24 * 3600


def root() -> Path:
    return Path(os.environ.get("BLOCKLAB_CACHE") or user_cache_path("blocklab")).resolve() / "site"


def lock(kind: str, key: str) -> FileLock:
    """Keys share 256 files of each kind, because a lock's file can never be removed safely."""
    return FileLock(root() / "locks" / f"{kind}-{key[:2]}")


def remembered(kind: str, key: str, make: Callable[[], str]) -> str:
    """The text that `make` gave for this key. A second caller waits for the first, and does not make it again."""
    path = root() / "parts" / f"{kind}-{key}"
    with lock(kind, key):
        with suppress(FileNotFoundError):
            os.utime(path)
            return path.read_bytes().decode()
        text = make()
        path.parent.mkdir(exist_ok=True)
        path.with_suffix(".partial").write_bytes(text.encode())
        path.with_suffix(".partial").replace(path)
        return text


def forget_unused() -> None:
    for path in root().glob("parts/*"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > UNUSED_SECONDS:
                path.unlink()
