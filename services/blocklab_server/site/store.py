"""The cache's plumbing, which any number of processes may use at once."""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

from filelock import FileLock
from platformdirs import user_cache_path

T = TypeVar("T")
UNUSED_SECONDS = 30 * 24 * 3600


def root() -> Path:
    return Path(os.environ.get("BLOCKLAB_CACHE") or user_cache_path("blocklab")).resolve() / "site"


def lock(kind: str, key: str) -> FileLock:
    """Keys share 256 files of each kind, because a lock's file can never be removed safely."""
    return FileLock(root() / "locks" / f"{kind}-{key[:2]}")


def remembered(kind: str, key: str, make: Callable[[], T]) -> T:
    """What `make` gave for this key, by way of JSON. A second caller waits for the first one's."""
    path = root() / "parts" / f"{kind}-{key}.json"
    with lock(kind, key):
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.with_suffix(".partial").write_text(json.dumps(make()), "ascii")
            path.with_suffix(".partial").replace(path)
        path.touch()
        return cast(T, json.loads(path.read_bytes()))


def forget_unused() -> None:
    for path in root().glob("parts/*"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > UNUSED_SECONDS:
                path.unlink()
