"""The engine with no sandbox, for one's own code on one's own machine: Linux, macOS or Windows.

The judge and the learner are still two processes, so a crash or an endless loop is reported as the server reports it.
"""

import contextlib
import multiprocessing
import os
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import psutil

from blocklab.engine.channel import BUFFER_BYTES, Channel
from blocklab.engine.process import Child, LearnerProcess
from blocklab.report import Device

_OUTPUT = ".printed"
# What `assert_close` imports on first use, in half a second. Learners keep such tests at the bottom of their files.
_LAZY = ["torch.distributed.tensor"]


def _channel(connection: socket.socket) -> Channel:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, BUFFER_BYTES)
    with connection:  # it stays open until its two files are closed
        return Channel(connection.makefile("rb"), connection.makefile("wb"))


def _be_learner(connection: socket.socket, device: Device) -> None:
    from blocklab.engine import learner

    for stream in (1, 2):
        os.dup2(os.open(_OUTPUT, os.O_WRONLY | os.O_APPEND), stream)
    with contextlib.suppress(EOFError):
        learner.run(_channel(connection), lambda memory_mb: None, lambda channel: None, device)
    os._exit(1)


class _Processes:
    """Where there is a fork, torch is imported once for all learner processes."""

    def __init__(self, device: Device) -> None:
        self.device = device
        if sys.platform == "win32":
            self.context = multiprocessing.get_context("spawn")
        else:
            self.context = multiprocessing.get_context("forkserver")
            self.context.set_forkserver_preload(["blocklab.engine.learner", *(_LAZY if "--warm" in sys.argv else [])])
            from multiprocessing.forkserver import ensure_running

            ensure_running()  # now, so that it and the judge import torch side by side

    def spawn(self) -> Child:
        ours, theirs = socket.socketpair()
        Path(_OUTPUT).write_bytes(b"")
        with theirs:
            # A daemon, or a judge that ends with an exception would wait for it for ever.
            self.process = self.context.Process(target=_be_learner, args=(theirs, self.device), daemon=True)
            self.process.start()
        assert self.process.pid
        return Child(self.process.pid, _channel(ours), os.open(_OUTPUT, os.O_RDONLY))

    def reap(self) -> int:
        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                child.kill()
        self.process.kill()
        self.process.join()
        return self.process.exitcode or 0

    def wipe(self) -> None:
        with contextlib.suppress(OSError):
            self.clean()

    def clean(self) -> None:
        for path in Path().iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def files(self) -> int:
        return 0  # the disk is the user's own, and has no limit


def main() -> None:
    worker = Channel.over(os.dup(0), os.dup(1))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    os.chdir(tempfile.mkdtemp(dir="."))  # a folder of its own, since it is emptied after each job
    spawner = _Processes("cuda" if "--cuda" in sys.argv else "cpu")
    from blocklab.engine import judge

    with contextlib.suppress(EOFError):
        judge.serve(worker, LearnerProcess(spawner), lambda memory_mb: None, spawner.device)
    os._exit(0)


if __name__ == "__main__":
    main()
