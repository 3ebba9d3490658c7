"""Built sites, one folder for each set of inputs. A language whose inputs are unchanged is taken from an earlier one.

A process that is handed a folder keeps a shared lock on it, and pruning needs the exclusive lock. So a running server
never loses its site, however long it runs, and a server that was killed pins nothing.
"""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec import msgpack

from blocklab.catalog import Lab, load_labs
from blocklab.course import read_course
from blocklab_server.orphans import dying_with_this_thread
from blocklab_server.site import store
from blocklab_server.site.errors import SiteError
from blocklab_server.site.inputs import Inputs, digest, gather

KEEP = 12  # the builds used last, so that undoing an edit, or going back to another course, costs nothing
_held: dict[Path, list[int]] = {}


def ensure_site(course: Path, tell: Callable[[str], None], labs: Iterable[Lab] | None = None) -> Path:
    """A folder that holds `en/`, `zh/` or both, built now unless the cache has it. It stays until it is released.

    `labs` stand in for those in the course's folder.
    """
    root = store.root()
    try:
        gathered = gather(read_course(course), load_labs(course).values() if labs is None else labs)
        parts = {f"{inputs.language}.{inputs.fingerprint()}": inputs for inputs in gathered}
        site = root / "-".join(["build", *parts])
        if _hold(site):
            return site
        tell("Building the course site ...")
        with store.lock("site", digest(site.name)), ExitStack() as cleanup:
            if _hold(site):  # another process built it while this one waited
                return site
            with store.lock("prune", ""):
                scratch = Path(tempfile.mkdtemp(prefix="scratch-", dir=root))
                _hold(scratch)
            cleanup.callback(release, scratch)
            cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
            _build([inputs for name, inputs in parts.items() if not _reuse(root, name, scratch)], scratch)
            with store.lock("prune", ""):
                (scratch / "site").rename(site)
                _hold(site)
                _prune(root)
    except OSError as error:
        raise SiteError(f"The course site could not be built in {root} (set by BLOCKLAB_CACHE): {error}") from error
    return site


def release(site: Path) -> None:
    """Undo one call of `ensure_site`."""
    os.close(_held[site].pop())


def _reuse(root: Path, part: str, scratch: Path) -> bool:
    language = part.partition(".")[0]
    if earlier := next(filter(_hold, root.glob(f"build-*{part}*")), None):
        shutil.copytree(earlier / language, scratch / "site" / language)
        release(earlier)
    return earlier is not None


def _build(languages: list[Inputs], scratch: Path) -> None:
    """Each in a process of its own, side by side."""
    with ExitStack() as running:
        builds = []
        for inputs in languages:
            file = scratch / f"{inputs.language}.inputs"
            file.write_bytes(msgpack.encode(inputs))
            output = running.enter_context(file.with_suffix(".log").open("w+", encoding="utf-8", errors="replace"))
            process = subprocess.Popen(
                [sys.executable, "-m", "blocklab_server.site", file],
                cwd=scratch,
                env=os.environ | {"PYTHONUTF8": "1", "BLOCKLAB_CACHE": str(store.root().parent)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                preexec_fn=dying_with_this_thread(),
            )
            running.callback(running.enter_context(process).kill)
            builds.append((process, output))
        for process, output in builds:
            if process.wait():
                output.seek(0)
                raise SiteError(f"The course site could not be built.\n{output.read().strip()}")


def _hold(folder: Path) -> bool:
    """Pin a folder, if it exists."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        return False
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    if not folder.is_dir():  # pruned between the open and the lock
        os.close(descriptor)
        return False
    with suppress(OSError):  # a cache that is baked into an image may be read-only
        os.utime(folder)
    _held.setdefault(folder, []).append(descriptor)
    return True


def _prune(root: Path) -> None:
    """Remove old builds, and what killed builders left, unless a live process holds them."""
    old = sorted(root.glob("build-*"), key=lambda site: site.stat().st_mtime, reverse=True)[KEEP:]
    for folder in [*root.glob("scratch-*"), *old]:
        with suppress(BlockingIOError, FileNotFoundError), ExitStack() as opened:
            opened.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Renamed first, so that half a site is never taken for a hit.
            shutil.rmtree(folder.rename(root / f"scratch-{digest(folder.name)}"), ignore_errors=True)
    store.forget_unused()
