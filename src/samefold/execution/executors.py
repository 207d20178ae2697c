"""Running tasks in this process, or in several on this machine."""

import os
import queue
import sys
import threading
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Protocol

import scipy.linalg  # noqa: F401  (its BLAS is not numpy's, and must be loaded to be limited)
from threadpoolctl import ThreadpoolController

from samefold.core.errors import SetupError
from samefold.execution.python_worker import PythonWorker, until_finished
from samefold.execution.tasks import Report, Task, perform
from samefold.execution.workers import Workers
from samefold.io.processes.child import Lost
from samefold.study.declaration import RSetup


class Executor(Protocol):
    jobs: int

    def run(self, tasks: Iterable[Task]) -> Iterator[Report]: ...

    def close(self) -> None: ...


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding them takes as long as many fits, and only an import brings a new one."""
    return ThreadpoolController()


class InProcess:
    jobs = 1

    def __init__(self, workers: Workers) -> None:
        self._workers = workers

    def run(self, tasks: Iterable[Task]) -> Iterator[Report]:
        for task in tasks:
            with _thread_pools(len(sys.modules)).limit(limits=1):
                yield from perform(task, self._workers)

    def close(self) -> None:
        """The workers belong to the caller."""


@cache
def job_workers(setup: RSetup) -> Workers:
    """In a job's process: the workers that all of its tasks share."""
    return until_finished.enter_context(Workers(setup))


def _perform_in_job(task: Task, setup: RSetup) -> Iterator[Report]:
    yield from perform(task, job_workers(setup))


class LocalJobs:
    """One Python process per job, each with its own R worker."""

    def __init__(self, jobs: int, setup: RSetup) -> None:
        self.jobs, self._setup = jobs, setup
        self._workers = [PythonWorker() for _ in range(jobs)]
        self._threads: list[threading.Thread] = []
        self._stopping = threading.Event()

    def run(self, tasks: Iterable[Task]) -> Iterator[Report]:
        waiting, turn = iter(tasks), threading.Lock()
        events: queue.SimpleQueue[Report | BaseException | None] = queue.SimpleQueue()

        def next_task() -> Task | None:
            with turn:
                return None if self._stopping.is_set() else next(waiting, None)

        def feed(worker: PythonWorker) -> None:
            try:
                while task := next_task():
                    for report in worker.stream(_perform_in_job, task, self._setup):
                        events.put(report)
                events.put(None)
            except Lost as lost:
                events.put(
                    SetupError(f"A Python job {lost} Finished fits are kept; run the same command to go on.")
                )
            except BaseException as error:
                events.put(error)

        self._threads = [
            threading.Thread(target=feed, args=[worker], daemon=True) for worker in self._workers
        ]
        for thread in self._threads:
            thread.start()
        for _ in self._threads:
            while (event := events.get()) is not None:
                if isinstance(event, BaseException):
                    raise event
                yield event
        for thread in self._threads:
            thread.join()

    def close(self) -> None:
        self._stopping.set()
        for worker, thread in zip(self._workers, self._threads, strict=False):
            while thread.is_alive():
                worker.interrupt()
                thread.join(0.05)
            worker.finish()
