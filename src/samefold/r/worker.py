"""A conversation with an R process."""

from pathlib import Path
from typing import Protocol

from samefold.core.errors import ReceiptError, SetupError
from samefold.core.files import shipped
from samefold.io.processes.child import Child
from samefold.r.environment import REnvironment
from samefold.r.messages import Reply, Request
from samefold.r.receipts import TRANSPORT, Receipts

# R's own starting heap is so small that a quick fit spends a fifth of its time collecting garbage.
_HEAP = ("--min-vsize=128M", "--min-nsize=3M")
# R cannot move its own streams, so the shell keeps what it prints out of the conversation.
_ON_OTHER_STREAMS = ("/bin/sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh")


class Engine(Protocol):
    """Somewhere that R runs."""

    def call(self, request: Request, time_limit: float | None = None) -> Reply: ...


class RWorker:
    """A persistent, sealed R process, started on first use and replaced if it is lost."""

    def __init__(self, environment: REnvironment, runner: Path | None = None) -> None:
        self._environment, self._runner = environment, runner or shipped("r_runner")
        self._child: Child | None = None

    def call(self, request: Request, time_limit: float | None = None) -> Reply:
        if self._child is None or not self._child.alive:
            program = (self._environment.rscript, "--vanilla", *_HEAP, self._runner / "worker.R")
            self._child = Child([*_ON_OTHER_STREAMS, *program], self._environment.variables)
            self._receipts = Receipts(self._environment, self._child.folder)
            # Starting R and its packages is no part of a fit's time.
            self._exchange(self._child, Request("nothing", {}, [*TRANSPORT, *request.packages]), None)
        return self._exchange(self._child, request, time_limit)

    def close(self) -> None:
        if self._child is not None:
            self._child.close()

    def _exchange(self, child: Child, request: Request, time_limit: float | None) -> Reply:
        child.send(request.encode())
        header, numbers = child.receive(time_limit), child.receive(time_limit)
        try:
            return self._receipts.checked_reply(request, header, numbers)
        except (ReceiptError, SetupError):
            child.close()  # it reports each package once, and must not get a second chance
            raise
