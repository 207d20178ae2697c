"""Where fits happen: one process's workers and scratch files, and one fit at a time on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import pyarrow as pa

from samefold.core.errors import FitError, InputError
from samefold.core.fit import Fit
from samefold.core.loaded import Loaded
from samefold.core.method import Method, Releases
from samefold.core.sample import Sample
from samefold.execution.host import functions
from samefold.execution.python_worker import PythonWorker
from samefold.execution.sampling import Sampler
from samefold.io.arrow_files import arrow_bytes, share
from samefold.io.processes.child import Lost
from samefold.io.processes.scratch import Scratch
from samefold.io.reading import read_table
from samefold.r.environment import REnvironment, ensure, planned_versions
from samefold.r.messages import Reply, Request
from samefold.r.r_method import RQuestion
from samefold.r.revisions import adapter_revisions
from samefold.r.worker import Engine, RWorker
from samefold.study.declaration import RSetup
from samefold.study.scenarios import Scenario

Worker = TypeVar("Worker", PythonWorker, RWorker)


class Workers:
    """Fits methods to samples. Every process that it starts ends when it is closed.

    An `engine` stands in for every R process. Python's presets follow `presets`, or else the releases that R runs.
    """

    def __init__(self, setup: RSetup, engine: Engine | None = None, presets: Releases | None = None) -> None:
        self.setup, self._engine, self._presets = setup, engine, presets
        self._workers: dict[tuple[str, str], Any] = {}  # by language and owner; a shared one has no owner
        self._sampler: Sampler | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()
        if scratch := vars(self).pop("_scratch", None):
            scratch.close()

    @cached_property
    def environment(self) -> REnvironment:
        return ensure(self.setup.needs, self.setup.requests)

    @cached_property
    def releases(self) -> Releases:
        return planned_versions(self.setup.requests)

    @cached_property
    def revisions(self) -> dict[str, str]:
        return adapter_revisions()

    def releases_for(self, method: Method) -> Releases:
        return self.releases if method.in_r or self._presets is None else self._presets

    def turn_to(self, scenario: Scenario) -> None:
        """End the processes that this scenario has no use for, of which a grid could leave hundreds."""
        needed = {"", _law_owner(scenario), *(method.owner for method in scenario.methods.values())}
        for key in [key for key in self._workers if key[1] not in needed]:
            self._workers.pop(key).close()

    def sampler(self, scenario: Scenario) -> Sampler:
        def law_worker() -> PythonWorker:
            return self._worker(
                "Python", _law_owner(scenario), PythonWorker, functions.__name__, scenario.folder
            )

        if self._sampler is None or self._sampler.scenario.name != scenario.name:
            self.turn_to(scenario)
            self._sampler = Sampler(scenario, law_worker, self.read_from_r)
        return self._sampler

    def share(self, samples: Sequence[Sample]) -> list[Sample]:
        """Put samples where R can read them. Python goes on with what it reads back from the same file."""
        return share(samples, self._scratch.folder / "samples.arrow")

    def fit(self, attempt: "Attempt", sample: Sample) -> Fit:
        """One fit on the method's view of a sample."""
        method = attempt.method
        try:
            fit = method.fit(sample, attempt)
        except FitError as error:
            fit = Fit.without_answer(error)
        except Lost as lost:
            fit = lost.as_fit("R" if method.in_r else "It")
        if method.plugin and fit.status != "ok":
            fit.notes.insert(0, f"The plug-in {method.plugin} failed.")
        fit.loaded = fit.loaded or attempt.loaded
        return fit

    def read_from_r(self, package: str, name: str, expected: Sequence[str]) -> pa.Table:
        path = self._scratch.folder / "data.arrow"
        reply = self.r_engine().call(
            Request("data_set", {"package": package, "name": name, "path": str(path)})
        )
        if reply.error:
            raise InputError(f"R cannot read {package}::{name}: {reply.error.text}. Check the name.")
        return read_table(path, expected=expected)

    def r_engine(self, owner: str = "") -> Engine:
        return self._engine or self._worker("R", owner, RWorker, self.environment)

    def python(self, method: Method, preload: str) -> PythonWorker:
        folder = method.folder if method.loads_user_code else None
        return self._worker("Python", method.owner, PythonWorker, preload, folder)

    def ask_r(self, question: RQuestion, batch: int) -> Reply:
        """The question's sample must have been shared, at position `batch`."""
        request, folder, tables = question.request, self._scratch.folder, {}
        for number, (name, columns) in enumerate(request.tables.items()):
            tables[name] = replace(columns, path=folder / f"table-{number}.arrow")
            tables[name].path.write_bytes(
                arrow_bytes(question.sample.tables[name].combine_chunks().to_batches())
            )
        sample = request.sample and replace(request.sample, path=folder / "samples.arrow", batch=batch)
        method = question.method
        return self.r_engine(method.owner).call(
            replace(request, sample=sample, tables=tables), method.time_limit
        )

    def _worker(self, language: str, owner: str, make: Callable[..., Worker], *arguments: Any) -> Worker:
        if (language, owner) not in self._workers:
            self._workers[language, owner] = make(*arguments)
        return self._workers[language, owner]  # type: ignore[no-any-return]

    @cached_property
    def _scratch(self) -> Scratch:
        return Scratch()


@dataclass
class Attempt:
    """The context of one fit, which keeps what passed between the method and its process."""

    workers: Workers
    method: Method
    detail: bool = False
    batch: int = 0  # where its sample is among those that were shared
    recall: Callable[[RQuestion], Reply | None] = lambda question: None
    reply: Reply | None = None
    loaded: Loaded | None = None

    def __post_init__(self) -> None:
        self.releases = self.workers.releases_for(self.method)

    def in_python(self, function: Callable[..., Any], *arguments: Any) -> Any:
        worker = self.workers.python(self.method, function.__module__)
        value = worker.call(function, *arguments, time_limit=self.method.time_limit)
        self.loaded = worker.loaded
        return value

    def in_r(self, question: RQuestion) -> Fit:
        self.reply = self.recall(question) or self.workers.ask_r(question, self.batch)
        return question.read(self.reply)


def _law_owner(scenario: Scenario) -> str:
    return repr((scenario.origin.law, scenario.origin.parameters))
