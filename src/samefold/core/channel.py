"""Messages over a child's standard streams, which are the only ones that every platform hands on."""

from __future__ import annotations

import os
import struct
from typing import IO

# Ends whatever a process printed while it started. r_runner/worker.R sends it too.
GREETING = b"samefold is listening\n"
_LENGTH = struct.Struct("<d")  # R has no 64-bit integer


def send(stream: IO[bytes], message: bytes) -> None:
    stream.write(_LENGTH.pack(len(message)))
    stream.write(message)
    stream.flush()


def receive(stream: IO[bytes]) -> bytes:
    """One message. Raises EOFError if the other end has gone."""
    return _read(stream, int(_LENGTH.unpack(_read(stream, _LENGTH.size))[0]))


def take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """The requests and the replies. From here on, whatever is printed goes to standard error."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    replies.write(GREETING)
    replies.flush()
    return requests, replies


def _read(stream: IO[bytes], size: int) -> bytes:
    content = stream.read(size)
    if len(content) < size:
        raise EOFError
    return content
