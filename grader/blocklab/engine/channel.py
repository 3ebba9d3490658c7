"""Frames on a byte stream: two lengths, a small structured head, and a large flat body."""

import struct
from typing import IO

MAX_HEAD = 1 << 20  # decoding can multiply a head's size many times over, and a body's not at all
MAX_BODY = 64 << 20
BUFFER_BYTES = 256 << 10  # to ask of the kernel for a learner's channel, so that overlapping calls wait in it
_BUFFERED = 64 << 10
_LENGTHS = struct.Struct("=II")


def max_body(memory_mb: int) -> int:
    """For a lab with that much memory. A body exists in several copies on its way."""
    return max(MAX_BODY, min(memory_mb << 17, 1 << 30))


class Garbled(Exception):
    """The other side sent something that the protocol does not allow."""


class Channel:
    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self.reader = reader
        self.writer = writer
        self.max_body = MAX_BODY

    @classmethod
    def over(cls, read_fd: int, write_fd: int) -> "Channel":
        return cls(open(read_fd, "rb", _BUFFERED), open(write_fd, "wb", _BUFFERED))

    def send(self, head: bytes, body: bytes = b"", *, flush: bool = True) -> None:
        self.writer.write(_LENGTHS.pack(len(head), len(body)) + head)
        self.writer.write(body)
        if flush:
            self.flush()

    def flush(self) -> None:
        self.writer.flush()

    def receive(self) -> tuple[bytes, bytes]:
        """Raises EOFError when the other side has gone."""
        head, body = _LENGTHS.unpack(self._read(_LENGTHS.size))
        if head > MAX_HEAD or body > self.max_body:
            raise Garbled(f"a frame of {head} + {body} bytes")
        return self._read(head), self._read(body)

    def close(self) -> None:
        try:
            self.writer.close()
        except OSError:
            pass  # unsent bytes for a process that has ended
        finally:
            self.reader.close()

    def _read(self, size: int) -> bytes:
        if len(data := self.reader.read(size)) < size:
            raise EOFError
        return data
