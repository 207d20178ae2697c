"""Running tasks on the workers of a Dask scheduler, each of which must prove that it is like this machine."""

import pickle
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from samefold.core.console import say
from samefold.core.errors import SamefoldError, SetupError, listing
from samefold.core.files import digest_if_present, json_digest
from samefold.core.versions import own_source_digest, python_versions
from samefold.execution.cluster_worker import release, work
from samefold.execution.executors import job_workers
from samefold.execution.python_worker import pickled
from samefold.execution.tasks import Report, Task, perform
from samefold.execution.workers import Workers
from samefold.study.declaration import RSetup
from samefold.study.scenarios import Scenario

CONNECTION_PATIENCE = 10.0  # seconds
WORKER_PATIENCE = 300.0
# A worker hands back what it has after this many seconds, and the rest becomes a new task.
_TURN = 10.0
_TASKS_PER_THREAD = 2
_GO_ON = "Finished fits are kept; run the same command to go on."

Facts = dict[str, str | None]


class Cluster:
    def __init__(self, address: str, workers: Workers) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise SetupError("--scheduler needs Dask. Run `pip install 'samefold[cluster]'`.") from None
        self._address, self._setup, self._facts = address, workers.setup, _facts(workers)
        self._digest = cache(digest_if_present)
        self._in_flight: dict[Any, Task] = {}
        try:
            self._client = Client(address, timeout=CONNECTION_PATIENCE, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SetupError(
                f"No Dask scheduler answers at {address} ({error}). "
                "Start one with `dask scheduler`, and give the address that it prints."
            ) from None
        try:
            self._await_workers()
        except BaseException:
            self.close()
            raise

    def run(self, tasks: Iterable[Task]) -> Iterator[Report]:
        waiting, unfinished = iter(tasks), deque[Task]()
        finished: SimpleQueue[Any] = SimpleQueue()
        while True:
            self._await_workers()
            room = max(_TASKS_PER_THREAD * self.jobs - len(self._in_flight), 0)
            resumed = [unfinished.popleft() for _ in range(min(room, len(unfinished)))]
            for task in [*resumed, *islice(waiting, room - len(resumed))]:
                self._submit(task).add_done_callback(finished.put)
            if not self._in_flight:
                return
            try:
                future = finished.get(timeout=1)
            except Empty:
                continue
            task, report = self._in_flight.pop(future), self._report(future)
            if rest := task.replicates[report.replicates :]:
                unfinished.append(replace(task, replicates=rest))
            yield report

    def close(self) -> None:
        # If the scheduler has gone, its workers end their jobs by themselves.
        with suppress(SetupError), self._talking():
            self._client.cancel(list(self._in_flight))
            self._client.run(release, self._client.id, on_error="ignore")
        self._client.close()

    def _await_workers(self) -> None:
        """Workers may come and go, as a batch system's do."""
        began, said = time.monotonic(), False
        while True:
            with self._talking():
                self.jobs: int = sum(self._client.nthreads().values())
            if self.jobs:
                return
            if time.monotonic() - began > WORKER_PATIENCE:
                raise SetupError(
                    f"The Dask scheduler at {self._address} has had no worker for {WORKER_PATIENCE:g} s. "
                    f"Start one with `dask worker {self._address}`. {_GO_ON}"
                )
            if not said:
                say(f"Waiting for a worker to join {self._address}.")
                said = True
            time.sleep(0.2)

    def _submit(self, task: Task) -> Any:
        files = {path: self._digest(path) for path in _files(task.scenario)}
        # Dask passes bytes along unread, so the scheduler and its workers need load no study.
        call = pickled(partial(_take_turn, task, self._setup, self._facts, files, _TURN))
        with self._talking():
            future = self._client.submit(work, self._client.id, call, pure=False, retries=2)
        self._in_flight[future] = task
        return future

    def _report(self, future: Any) -> Report:
        with self._talking():
            worker, answer = future.result()
        if isinstance(answer, SamefoldError):
            raise type(answer)(f"On the Dask worker {worker}: {answer}")
        if isinstance(answer, Exception):
            raise SetupError(f"The Dask worker {worker} failed: {answer}\n{_GO_ON}")
        report: Report = pickle.loads(answer)
        loaded = {Path(path): digest for own in report.loaded.values() for path, digest in own.files.items()}
        if other := [path for path, digest in loaded.items() if self._digest(path) not in (None, digest)]:
            raise SetupError(
                f"The Dask worker {worker} loaded another version of {listing(other)} than this run began with. "
                f"{_GO_ON}"
            )
        return report

    @contextmanager
    def _talking(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            if self._client.status != "running":
                raise ConnectionError
            yield
        except SamefoldError as error:
            raise SetupError(f"{error} {_GO_ON}") from None
        except KilledWorker:
            raise SetupError(
                f"One task was lost with several Dask workers in turn. Give them more memory or time. {_GO_ON}"
            ) from None
        except (OSError, CancelledError):
            raise SetupError(f"The Dask scheduler at {self._address} was lost. {_GO_ON}") from None
        except Exception as error:  # Dask passes on whatever its scheduler or a worker raised
            raise SetupError(
                f"The cluster at {self._address} cannot run this study ({error!r}). "
                "Install this samefold and this release of Dask on the scheduler and on every worker."
            ) from None


def _facts(workers: Workers) -> Facts:
    """Everything about a machine that decides a sample or a fit."""
    return {
        **python_versions(),
        "samefold's source": own_source_digest(),
        "the R adapters' revisions": json_digest(workers.revisions),
        "the R environment": workers.environment.digest if workers.setup.needs else None,
    }


def _files(scenario: Scenario) -> list[Path]:
    return [*(plugin.file for plugin in scenario.plugins), *scenario.data_files]


_job_facts = cache(_facts)
_job_digest = cache(digest_if_present)


def _take_turn(
    task: Task, setup: RSetup, facts: Facts, files: Mapping[Path, str | None], seconds: float
) -> Report:
    """In a worker's job: the proof, and then as many whole replicates as the time allows."""
    workers = job_workers(setup)
    expected = facts | {str(path): digest for path, digest in files.items()}
    found = _job_facts(workers) | {str(path): _job_digest(path) for path in files}
    differences = [
        f"{name} is {(found.get(name) or 'missing')[:12]}, not {value[:12]}"
        for name, value in expected.items()
        if value is not None and found.get(name) != value
    ]
    if differences:
        raise SetupError(
            f"it is not like this machine: {'; '.join(differences)}. "
            "Give it the same samefold, libraries and files, or take it off the cluster."
        )
    whole, deadline = Report(), time.monotonic() + seconds
    for report in perform(task, workers, deadline):
        whole.extend(report)
    return whole
