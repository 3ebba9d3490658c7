"""Python labs."""

import faulthandler
import linecache
import re
import sys
from pathlib import Path
from typing import Any

from torch import Tensor

from blocklab.engine import callbacks, sieve, wire
from blocklab.engine.channel import Channel, Garbled
from blocklab.engine.probe import FILENAME, Probe, compile_statements, describe
from blocklab.engine.program import Confinement, Program, first_line
from blocklab.engine.protocol import Load
from blocklab.engine.trusted import Trusted, Widened
from blocklab.engine.values import Backend, Call, Failure, Missing, Raised, Reply, Returned
from blocklab.lab.explain import explain_exception
from blocklab.lab.subject import Step
from blocklab.text import lines, say

MAX_CALLBACKS = 1000  # in one call. The judge's time is not on the learner's clock, so it has a bound of its own.


class PythonProgram(Program):
    @staticmethod
    def serve(load: Load, channel: Channel, confine: Confinement) -> None:
        def tell(reply: Reply | None) -> None:
            try:
                frame = wire.encode((type(reply).__name__, *(reply or ())), limit=channel.max_body)
            except Exception as error:
                frame = wire.encode(("Raised", *describe(error)))
            sys.stdout.flush()
            channel.send(*frame)

        source, probe = load.files[FILENAME].decode(), Probe(load.manifest.refused, load.device)
        if load.device == "cuda":
            Path(FILENAME).write_bytes(load.files[FILENAME])  # Triton reads a kernel's source from its file
        linecache.cache[FILENAME] = (len(source), None, source.splitlines(keepends=True), FILENAME)
        sys.argv = [FILENAME]
        faulthandler.enable(all_threads=False)
        confine(load.manifest.limits.memory_mb)
        try:
            tell(probe.load(compile_statements(source)))
        except Exception as error:
            tell(describe(error)._replace(types=["SyntaxError", "unloadable"]))
        inbox = callbacks.Inbox(channel)
        while True:
            tell(probe.perform(inbox.next_call()))

    def reference(self) -> Backend:
        return Widened(self.job.lab.source(None))

    def imitation(self, mistake: str | None) -> Backend:
        return Trusted(self.job.lab.source(mistake))

    def sift(self, mistakes: list[str], steps: list[Step]) -> list[str]:
        source = self.job.lab.source
        unlike = sieve.ruled_out(source(None), ((name, source(name)) for name in mistakes), steps)
        return [name for name in mistakes if name not in unlike]

    def _load(self) -> Failure | None:
        load = Load(self.job.lab.manifest, {FILENAME: self.job.source.encode()}, [], self.job.device)
        self.process.load(load, wipe=True)
        message = wire.decode(*self.process.receive())
        if not isinstance(reply := _reply(message), Raised):
            return None
        if "unloadable" not in reply.types:
            return Failure(lines(say("raised-on-load"), explain_exception(reply).text), reply.line)
        # The message quotes the character, or gives its code point if it does not print.
        codes = "".join(chr(int(code, 16)) for code in re.findall(r"U\+([0-9A-F]{4})\b", reply.message))
        advice = say("mixed-tabs") if "tabs" in reply.message else self.mistyped(reply.line, lambda _: codes)
        raise Failure(lines(say("syntax-error", detail=reply.message[:300]), advice), reply.line)

    def _call(self, call: Call) -> Reply:
        functions: list[wire.Function] = []
        self.process.send(*wire.encode(call, functions, self.process.max_body))
        self.await_turn()
        for _ in range(MAX_CALLBACKS):
            match message := wire.decode(*self.process.receive()):
                case ("callback", int(number), tuple(args), dict(kwargs), upstream) if 0 <= number < len(functions):
                    try:
                        frame = wire.encode(callbacks.answer(functions[number], args, kwargs, upstream))
                    except ValueError as error:
                        frame = wire.encode(("error", "ValueError", str(error)))
                    self.process.send(*frame)
                case _ if reply := _reply(message):
                    return reply
                case _:
                    raise Garbled("no reply")
        self.process.stop("calls")
        raise EOFError

    def _read_crash(self, printed: str) -> tuple[str, Failure | None]:
        before, found, report = printed.rpartition("Fatal Python error: ")
        if not found:
            return printed, None
        line = first_line(rf'File "{FILENAME}", line ', report)
        return before, Failure(say("crashed", cause=report.partition("\n")[0][:80]), line, conclusive=True)


def _reply(message: Any) -> Reply | None:
    match message:
        case ("Returned", value, list(arguments)) if all(item is None or type(item) is Tensor for item in arguments):
            return Returned(value, arguments)
        case ("Raised", [*types], str(text), int() | None as line) if types and all(type(t) is str for t in types):
            return Raised([name[:80] for name in types], text[:600], line)
        case ("Missing", str(name), str() | None as similar):
            return Missing(name[:80], similar and similar[:80])
        case ("NoneType",):
            return None
    raise Garbled("not a reply")
