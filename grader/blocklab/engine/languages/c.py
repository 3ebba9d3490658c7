"""C labs. The learner's own process compiles the file with sanitizers, and then becomes the driver."""

import contextlib
import ctypes
import os
import signal
import struct
import subprocess
import sys
from math import prod
from pathlib import Path

import numpy as np
import torch

from blocklab.engine.channel import Channel, Garbled
from blocklab.engine.languages import c_build, c_explain
from blocklab.engine.languages.c_build import DRIVER, LIBRARY, SOURCE
from blocklab.engine.process import LearnerProcess
from blocklab.engine.program import Confinement, Program
from blocklab.engine.protocol import Job, Load
from blocklab.engine.values import Backend, Call, Failure, Missing, Reply, Returned, leaves
from blocklab.text import lines, say

_REQUEST, _REPLY, _ITEM = struct.Struct("=64s96s"), struct.Struct("=dqq"), struct.Struct("=di4i4x")


class CProgram(Program):
    build = staticmethod(c_build.build)

    def __init__(self, job: Job, process: LearnerProcess) -> None:
        super().__init__(job, process)
        self.compiled = False
        self.versions = _Versions(job)

    @staticmethod
    def serve(load: Load, channel: Channel, confine: Confinement) -> None:
        for name, data in load.files.items():
            with open(name, "wb", opener=lambda path, flags: os.open(path, flags, 0o700)) as file:
                file.write(data)
        if load.command and subprocess.call(load.command, env={**os.environ, "LC_ALL": "C"}):
            channel.send(b"not compiled")
            return
        descriptors = [channel.reader.fileno(), channel.writer.fileno()]
        for descriptor in descriptors:
            os.set_inheritable(descriptor, True)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # Python ignores it, and an exec would keep that
        confine(None)  # AddressSanitizer reserves terabytes, so its memory is watched instead of capped
        os.execv(DRIVER, [DRIVER, f"./{LIBRARY}", *map(str, descriptors)])

    def reference(self) -> Backend:
        return self.imitation(None)

    def imitation(self, mistake: str | None) -> Backend:
        return _Version(self.versions, mistake)

    def close(self) -> None:
        self.versions.close()

    def _load(self) -> Failure | None:
        load = Load(self.job.lab.manifest, {})
        if not self.compiled:
            own = {SOURCE: self.job.source.encode(), DRIVER: self.job.built[DRIVER]}
            load.files, load.command = c_build.headers(self.job.lab) | own, c_build.student_command(self.job.built)
        self.process.load(load)
        if self.process.receive()[0]:
            raise self._compile_error(self.process.printed(start=True))
        self.compiled = True
        return None

    def _compile_error(self, printed: str) -> Failure:
        self._last_words, error, advice, line = c_explain.compile_error(printed, self.job.source)
        mistyped = self.mistyped(line, lambda text: c_explain.COMMENT_OR_STRING.sub("", text))
        return Failure(lines(error, mistyped or advice), line)

    def _call(self, call: Call) -> Reply:
        reply, grown = _exchange(self.process, call, call.path[0])
        # Memory that is taken once and kept, as a scratch buffer is, is no leak. A leak grows on the same call again.
        if grown > 0 and (grown := _exchange(self.process, call, call.path[0])[1]) > 0:
            raise Failure(say("leak", size=grown), conclusive=True, symptom="leak")
        return reply

    def _read_crash(self, printed: str) -> tuple[str, Failure | None]:
        return c_explain.crash(printed)


def _exchange(channel: Channel | LearnerProcess, call: Call, symbol: str) -> tuple[Reply, int]:
    """The reply to one call, and by how many bytes the heap grew during it."""
    head, body = [_REQUEST.pack(call.path[0].encode(), symbol.encode())], []
    for leaf in leaves((call.args, call.kwargs)):
        if isinstance(leaf, torch.Tensor):
            head.append(_ITEM.pack(0, leaf.ndim, *[*leaf.shape, 0, 0, 0, 0][:4]))
            body.append(leaf.numpy().astype(np.float32).tobytes())
        else:
            head.append(_ITEM.pack(leaf, -1, 0, 0, 0, 0))
    channel.send(b"".join(head), b"".join(body))
    answer, data = channel.receive()
    try:
        result, found, grown = _REPLY.unpack_from(answer)
        shapes = [shape[:rank] for _, rank, *shape in _ITEM.iter_unpack(answer[_REPLY.size :]) if rank >= 0]
        tensors, offset = [], 0
        for shape in shapes:
            if min(shape, default=0) < 0:
                raise ValueError("a negative size")
            array = np.frombuffer(data, np.float32, prod(shape), offset)
            offset += array.nbytes
            tensors.append(torch.from_numpy(array.reshape(shape).copy()))
    except (struct.error, ValueError, OverflowError) as error:
        raise Garbled(type(error).__name__) from error
    if not found:
        return Missing(call.path[0], None), 0
    return Returned(int(result) if result.is_integer() else result, tensors), grown


class _Versions:
    """The solution and the known mistakes, in a fork of the judge: a mistake may crash, and no learner may read one."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.channel: Channel | None = None
        self.pid = 0

    def perform(self, call: Call, mistake: str | None) -> Reply:
        try:
            self.channel = self.channel or self._start()
            return _exchange(self.channel, call, c_build.symbol(call.path[0], mistake, self.job.lab))[0]
        except (EOFError, OSError, Garbled) as error:
            self.close()
            raise Failure(say("crashed", cause=type(error).__name__), conclusive=True) from error

    def close(self) -> None:
        if self.channel:
            self.channel.close()
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        self.channel, self.pid = None, 0

    def _start(self) -> Channel:
        requests, replies = os.pipe(), os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            with contextlib.suppress(BaseException):
                os.close(requests[1])
                for stream in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                # In a sandbox the learner's process shares the disk, so the library stays off it.
                path = Path(
                    f"/proc/self/fd/{os.memfd_create('versions')}" if sys.platform == "linux" else "./versions.so"
                )
                path.write_bytes(self.job.built["versions"])
                library = ctypes.CDLL(str(path.absolute()))
                library.blocklab_serve(ctypes.c_void_p(library._handle), requests[0], replies[1])
            os._exit(1)
        os.close(requests[0])
        os.close(replies[1])
        channel = Channel.over(replies[0], requests[1])
        channel.receive()
        return channel


class _Version:
    def __init__(self, versions: _Versions, mistake: str | None) -> None:
        self.versions = versions
        self.mistake = mistake

    def perform(self, call: Call) -> Reply:
        return self.versions.perform(call, self.mistake)
