"""Calling a function in another Python process: a job of a run, or the own process of users' code."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import cloudpickle

from samefold.core.loaded import Loaded
from samefold.execution.host.server import PICKLE_PROTOCOL, Setup
from samefold.io.processes.child import Child, Lost

# The jobs are the parallelism, and the thread count changes the last bits of a fit.
_ONE_THREAD = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("NUMEXPR_NUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS"),
)
_VARIABLES = dict.fromkeys(_ONE_THREAD, "1") | {"PYTHONHASHSEED": "0"}  # which decides the order of a set

# In a worker's own process: what `finish` closes.
until_finished = ExitStack()


def pickled(value: object) -> bytes:
    """A function or class that was defined in a notebook or script goes by its code, as no other process has it."""
    return bytes(cloudpickle.dumps(value, PICKLE_PROTOCOL))


class PythonWorker:
    """Started on first use, and replaced if it is lost.

    With a `folder` it runs users' code from there, and `loaded` follows what that loads. With `python` it is that
    interpreter, with its own packages; otherwise it can import whatever this process can.
    """

    def __init__(
        self,
        preload: str = "samefold.execution.workers",
        folder: Path | None = None,
        python: Path | None = None,
    ) -> None:
        self.python = python
        self.loaded: Loaded | None = None
        # Not through PYTHONPATH, which would also reach any other Python that users' code starts.
        search = None if python else [str(Path(entry).absolute()) for entry in sys.path]
        self._setup = Setup(preload, search, str(folder) if folder else None)
        self._child: Child | None = None

    def stream(
        self, function: Callable[..., Any], *arguments: Any, time_limit: float | None = None
    ) -> Iterator[Any]:
        """What `function` yields, as it does, or else the one thing that it returns."""
        if self._child is None or not self._child.alive:
            command = [self.python or sys.executable, "-B", Path(__file__).parent / "host" / "start.py"]
            self._child = Child(command, lambda _: os.environ | _VARIABLES)
            self._child.send(pickled(self._setup))
            self._child.receive()  # starting is no part of a fit's time
        self._child.send(pickled((function, arguments)))
        while True:
            kind, value = pickle.loads(self._child.receive(time_limit))
            if kind == "done":
                self.loaded = value or self.loaded
                return
            if kind == "raised":
                raise value
            yield value

    def call(self, function: Callable[..., Any], *arguments: Any, time_limit: float | None = None) -> Any:
        (value,) = self.stream(function, *arguments, time_limit=time_limit)
        return value

    def interrupt(self) -> None:
        if self._child is not None:
            self._child.interrupt()

    def finish(self) -> None:
        """Let a live process end its own children first, so that none is seen after this returns."""
        if self._child is not None and self._child.alive:
            with suppress(Lost):
                self.call(_close_resources, time_limit=10)
        self.close()

    def close(self) -> None:
        if self._child is not None:
            self._child.close()


def _close_resources() -> None:
    until_finished.close()
