"""Child processes that answer messages, and that cannot outlive their parent or leave files behind."""

import errno
import math
import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Literal

from samefold.core.channel import GREETING, receive, send
from samefold.core.fit import Fit
from samefold.core.quotes import Quote
from samefold.io.processes.scratch import DETACHED, Scratch

_WATCH_EVERY = 0.1  # seconds of silence
_LONGEST_LOG = 2**20  # bytes
_KILLED = -9


class Lost(Exception):
    """The child gave no answer, and has been stopped. `cause` completes a sentence about it."""

    def __init__(self, status: Literal["crashed", "timeout"], cause: str, last_words: str = "") -> None:
        super().__init__(f"{cause} {last_words}".strip())
        self.status, self.cause, self.last_words = status, cause, last_words

    def as_fit(self, who: str) -> Fit:
        quotes = [Quote.of("Its last words were", self.last_words)] if self.last_words else []
        return Fit([], self.status, [f"{who} {self.cause}"], quotes=quotes)


class Child:
    """A process that reads requests on its standard input, and replies on its standard output after a greeting.

    Its standard error goes to a log.
    """

    def __init__(self, command: Sequence[str | Path], variables: Callable[[Path], Mapping[str, str]]) -> None:
        self._scratch = Scratch()
        self.folder = self._scratch.folder
        self._log = (self.folder / "log").open("a+b", buffering=0)
        try:
            self._process = subprocess.Popen(
                command,
                env={**variables(self.folder), **self._scratch.variables},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                **DETACHED,
            )
        except OSError:
            self._log.close()
            self._scratch.close()
            raise
        # Windows cannot wait on a pipe for a limited time, so a thread waits without limit.
        self._replies: SimpleQueue[bytes | None] = SimpleQueue()
        threading.Thread(target=_listen, args=[self._process.stdout, self._replies], daemon=True).start()

    @property
    def alive(self) -> bool:
        """Whether the child still runs. Checked before a request, so that a death while idle costs no fit."""
        if self._process.poll() is not None:
            self.close()
        return not self._log.closed

    def send(self, request: bytes) -> None:
        assert self._process.stdin is not None
        self._log.truncate(0)
        with suppress(OSError):  # if the child has died, the next `receive` says how
            send(self._process.stdin, request)

    def receive(self, time_limit: float | None = None) -> bytes:
        try:
            return self._await(math.inf if time_limit is None else time.monotonic() + time_limit)
        except TimeoutError:
            self.close()
            raise Lost(
                "timeout", f"gave no answer within {time_limit:g} s. Raise `time_limit` if it needs longer."
            ) from None
        except EOFError:
            raise self._post_mortem() from None
        except BaseException:
            self.close()  # its answer would be taken for the next request's
            raise

    def interrupt(self) -> None:
        """End the child from another thread; the one waiting for it sees it crash."""
        self._process.kill()

    def close(self) -> None:
        if not self._log.closed:
            self._log.close()
            self._scratch.close()
            self._process.kill()
            self._process.wait()
            assert self._process.stdin is not None
            with suppress(OSError):
                self._process.stdin.close()

    def _await(self, deadline: float) -> bytes:
        while True:
            exited = self._process.poll() is not None
            with suppress(Empty):
                if (reply := self._replies.get(timeout=_WATCH_EVERY)) is None:
                    raise EOFError
                return reply
            if exited:
                raise EOFError  # a process that it started still holds the pipe open
            if time.monotonic() > deadline:
                raise TimeoutError
            if self._log.seek(0, os.SEEK_END) > _LONGEST_LOG:
                self._log.truncate(0)

    def _post_mortem(self) -> Exception:
        # It closes its streams a moment before it exits; ending it then would hide its status.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - 400, 0))
        last_words = self._log.read().decode(errors="replace").strip()
        disk = self.folder.parent
        full = not shutil.disk_usage(disk).free
        self.close()
        code = self._process.returncode
        if full:
            return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(disk))
        if code == _KILLED:
            cause = "was killed, most likely for lack of memory. Use fewer --jobs."
        else:
            cause = f"crashed with {signal.Signals(-code).name}." if code < 0 else f"quit with status {code}."
        return Lost("crashed", cause, last_words)


def _listen(stream: IO[bytes], replies: SimpleQueue[bytes | None]) -> None:
    try:
        with stream, suppress(EOFError):
            if any(line.endswith(GREETING) for line in stream):
                while True:
                    replies.put(receive(stream))
    finally:
        replies.put(None)
