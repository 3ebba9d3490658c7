"""PID 1 of a sandbox. It pays for importing torch once, and forks one judge, and a new learner for each job.

Every later child inherits this process's memory, so nothing of a job may ever enter it: not even a file's name.
"""

import contextlib
import ctypes
import fcntl
import gc
import os
import resource
import signal
import socket
import struct
import sys
import traceback
from collections.abc import Callable

import psutil

from blocklab.engine import judge, learner
from blocklab.engine.channel import BUFFER_BYTES, Channel
from blocklab.engine.confine import Filters, GpuFilters
from blocklab.engine.process import Child, LearnerProcess
from blocklab.engine.protocol import NOBODY, SCRATCH
from blocklab.engine.warm_up import rehearse, warm_up

_PR_SET_DUMPABLE = 4
_SPAWN, _REAP, _WIPE, _CLEAN = b"s", b"r", b"w", b"c"
_NUMBER = struct.Struct("=i")


def main() -> None:
    if os.getpid() != 1:
        sys.exit("The supervisor kills every other process, so it runs only as PID 1 of a sandbox.")
    if os.getuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    # From here on, no process of the same user can read this one's memory or descriptors, or those of its forks.
    if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0):
        sys.exit("The supervisor could not protect its memory.")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.chdir(SCRATCH)
    filters = GpuFilters() if "--cuda" in sys.argv else Filters()
    if "--cold" not in sys.argv:
        warm_up()
    gc.freeze()  # or each child's collector would touch, and so copy, every page of objects
    ours, theirs = socket.socketpair()

    def be_judge() -> None:
        ours.close()
        worker = Channel.over(os.dup(0), os.dup(1))
        os.dup2(2, 1)  # a print in a check must not land among the frames
        with contextlib.suppress(EOFError):
            judge.serve(worker, LearnerProcess(_AskSupervisor(theirs)), filters.cap_judge, filters.device)

    judge_pid = _fork(be_judge)
    theirs.close()
    _serve(ours, judge_pid, filters)
    os._exit(0)  # the kernel then kills all that is left in the sandbox


def _serve(to_judge: socket.socket, judge_pid: int, filters: Filters) -> None:
    """Do as the judge asks, for as long as it lives."""
    empty, learner_pid = _usage(), 0
    while request := to_judge.recv(1):
        if request == _SPAWN:
            learner_pid = _spawn_learner(to_judge, filters)
        elif request == _REAP:
            to_judge.send(_NUMBER.pack(_reap(learner_pid)))
        else:
            if _usage() != empty:
                os.waitpid(os.posix_spawnp("find", ["find", SCRATCH, "-mindepth", "1", "-delete"], os.environ), 0)
            if request == _CLEAN and (_usage() != empty or set(psutil.pids()) != {1, judge_pid}):
                sys.exit("The sandbox could not be cleaned.")
            to_judge.send(request)


def _usage() -> tuple[int, int]:
    disk = os.statvfs(SCRATCH)
    return disk.f_ffree, disk.f_bfree


def _reap(pid: int) -> int:
    """End a learner and its compiler. The filter keeps them all in one process group."""
    os.killpg(pid, signal.SIGKILL)
    status = os.waitpid(pid, 0)[1]
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-pid, 0)
    return os.waitstatus_to_exitcode(status)


def _spawn_learner(to_judge: socket.socket, filters: Filters) -> int:
    requests, replies, output = os.pipe(), os.pipe(), os.memfd_create("output")
    fcntl.fcntl(output, fcntl.F_SETFL, os.O_APPEND)
    with contextlib.suppress(PermissionError):  # the user has many large pipes already
        for pipe in (requests, replies):
            fcntl.fcntl(pipe[0], fcntl.F_SETPIPE_SZ, BUFFER_BYTES)

    def be_learner() -> None:
        os.setsid()
        # Above all, it must lose standard input and output, which lead to the worker.
        for target, source in enumerate([os.open(os.devnull, os.O_RDONLY), output, output]):
            os.dup2(source, target)
        kept = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 100) for end in (requests[0], replies[1])]
        os.closerange(3, kept[0])
        filters.enter()
        with contextlib.suppress(EOFError):
            learner.run(Channel.over(*kept), filters.tighten, rehearse, filters.device)

    pid = _fork(be_learner)
    socket.send_fds(to_judge, [_NUMBER.pack(pid)], [replies[0], requests[1], output])
    for descriptor in (*requests, *replies, output):
        os.close(descriptor)
    return pid


def _fork(body: Callable[[], None]) -> int:
    if pid := os.fork():
        return pid
    try:
        body()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


class _AskSupervisor:
    """The judge has the checks in its memory, so it must never fork a learner itself."""

    def __init__(self, supervisor: socket.socket) -> None:
        self.supervisor = supervisor

    def spawn(self) -> Child:
        self.supervisor.send(_SPAWN)
        pid, (replies, requests, output), _, _ = socket.recv_fds(self.supervisor, _NUMBER.size, 3)
        return Child(_NUMBER.unpack(pid)[0], Channel.over(replies, requests), output)

    def reap(self) -> int:
        self.supervisor.send(_REAP)
        return int(_NUMBER.unpack(self.supervisor.recv(_NUMBER.size))[0])

    def wipe(self) -> None:
        self._ask(_WIPE)

    def clean(self) -> None:
        self._ask(_CLEAN)

    def _ask(self, request: bytes) -> None:
        self.supervisor.send(request)
        if not self.supervisor.recv(1):
            raise EOFError

    def files(self) -> int:
        disk = os.statvfs(SCRATCH)
        return disk.f_files - disk.f_ffree


if __name__ == "__main__":
    main()
