"""A run's side of a Dask worker: one job process for each busy thread, ended when the run's client goes.

The fits happen in those processes, as in a local run. They have one BLAS thread each, and they load the source
files as they are now, however long the Dask worker has lived. Nothing numerical is imported here.
"""

import asyncio
import pickle
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from samefold.core.errors import SamefoldError, SetupError
from samefold.execution.python_worker import PythonWorker
from samefold.io.processes.child import Lost

_CHECK_EVERY = 2.0  # seconds
_runs: dict[str, "_Jobs"] = {}
_lock = threading.Lock()


class _Jobs:
    def __init__(self) -> None:
        self.ended = threading.Event()
        self._idle: list[PythonWorker] = []
        self._busy: set[PythonWorker] = set()
        self._change = threading.Condition()

    @contextmanager
    def borrow(self) -> Iterator[PythonWorker]:
        with self._change:
            if self.ended.is_set():
                raise SetupError("The run has ended.")
            job = self._idle.pop() if self._idle else PythonWorker()
            self._busy.add(job)
        try:
            yield job
        finally:
            with self._change:
                self._busy.remove(job)
                self._idle.append(job)
                self._change.notify_all()

    def end(self) -> None:
        with self._change:
            self.ended.set()
            while self._busy:
                for job in self._busy:
                    job.interrupt()
                self._change.wait(0.05)
            while self._idle:
                self._idle.pop().finish()


def work(client_id: str, pickled_call: bytes) -> tuple[str, bytes | Exception]:
    """This worker's name, and the call's pickled value or its error. Only a lost job is raised, to be retried."""
    from distributed import get_client, get_worker

    name = str(get_worker().name)
    with _lock:
        if client_id not in _runs:
            client = get_client()
            _runs[client_id] = _Jobs()
            threading.Thread(target=_watch, args=[client, client_id], daemon=True).start()
    try:
        with _runs[client_id].borrow() as job:
            return name, job.call(_call, pickled_call)
    except Lost as lost:
        raise SetupError(f"A Python job on the Dask worker {name} {lost}") from None
    except (SamefoldError, OSError, RuntimeError) as error:
        return name, error


async def release(client_id: str) -> None:
    if client_id in _runs:
        await asyncio.to_thread(_runs[client_id].end)


def _call(pickled_call: bytes) -> bytes:
    return pickle.dumps(pickle.loads(pickled_call)())


def _watch(client: Any, client_id: str) -> None:
    """A client that is killed releases nothing, but the scheduler sees its connection close."""
    jobs = _runs[client_id]
    with suppress(Exception):  # whatever keeps the scheduler from answering, no result could reach the client
        while not jobs.ended.wait(_CHECK_EVERY) and client.run_on_scheduler(_is_connected, client_id):
            pass
    jobs.end()


def _is_connected(client_id: str, dask_scheduler: Any) -> bool:
    return client_id in dask_scheduler.clients
