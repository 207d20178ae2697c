"""Where fits happen: one process's workers and scratch files, and one fit at a time on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self, TypeVar

import pyarrow as pa

from samefold.bridge.environment import REnvironment, ensure, planned_versions
from samefold.bridge.messages import Reply, Request
from samefold.bridge.process import Lost
from samefold.bridge.question import Place, RQuestion
from samefold.bridge.revisions import adapter_revisions
from samefold.bridge.scratch import Scratch
from samefold.bridge.worker import Engine, RWorker
from samefold.data.batch import share
from samefold.data.reading import read_table
from samefold.data.sample import Sample
from samefold.errors import FitError, InputError
from samefold.methods.conventions import resolve
from samefold.methods.fit import Fit
from samefold.methods.options import Options
from samefold.study.built_in_fits import failed_fit, fit_built_in
from samefold.study.methods import Method
from samefold.study.plugins import fit_plugin, plugin_worker
from samefold.study.remote import PythonWorker
from samefold.study.samples import Sampler, r_data_set
from samefold.study.scenarios import Scenario

Worker = TypeVar("Worker", PythonWorker, RWorker)
Recall = Callable[[Request], Reply | None]


@dataclass(frozen=True)
class RSetup:
    """The R packages that a run needs, and the releases asked for in place of the pinned ones."""

    needs: tuple[str, ...] = ()
    requests: tuple[str, ...] = ()

    @classmethod
    def of(cls, scenarios: Sequence[Scenario], requests: Sequence[str]) -> "RSetup":
        needs = {package for s in scenarios for m in s.methods.values() if m.r for package in m.r.packages}
        needs |= {data_set[0] for scenario in scenarios if (data_set := r_data_set(scenario))}
        return cls(tuple(sorted(needs)), tuple(requests))


@dataclass(slots=True, kw_only=True, repr=False)
class RFit(Fit):
    """A fit, with the exchange that it was read from."""

    request: Request
    reply: Reply


class Bench:
    """Fits methods to samples. Every process that it starts ends when it is closed.

    Whatever can load code of its own choosing has a process to itself, so that it cannot alter what another runs.
    """

    def __init__(self, setup: RSetup, engine: Engine | None = None) -> None:
        self.setup = setup
        self._engine = engine  # in place of the R process that the packages' methods share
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
    def releases(self) -> dict[str, str]:
        return planned_versions(self.setup.requests)

    @cached_property
    def revisions(self) -> dict[str, str]:
        return adapter_revisions()

    def turn_to(self, scenario: Scenario) -> None:
        """End the processes that this scenario has no use for, of which a grid could leave hundreds."""
        needed = {"", _law_owner(scenario), *(method.owner for method in scenario.methods.values())}
        for key in [key for key in self._workers if key[1] not in needed]:
            self._workers.pop(key).close()

    def sampler(self, scenario: Scenario) -> Sampler:
        if self._sampler is None or self._sampler.scenario.name != scenario.name:
            self.turn_to(scenario)
            owner, folder = _law_owner(scenario), scenario.folder
            self._sampler = Sampler(
                scenario,
                lambda: self._worker("Python", owner, lambda: plugin_worker(folder)),
                self.read_from_r,
            )
        return self._sampler

    def share(self, samples: Sequence[Sample]) -> list[Sample]:
        """Put samples where R can read them. Python goes on with what it reads back from the same file."""
        return share(samples, self._scratch.folder / "samples.arrow")

    def resolved(self, method: Method, sample: Sample) -> Any:
        """A method's options on its view of a sample. Raises `InputError` if it cannot run there."""
        try:
            if method.r:
                return method.r.resolve(method.options, sample, self.releases)
            if isinstance(method.options, Options):
                return resolve(method.options, sample, self.releases if method.options.conventions else {})
        except InputError as error:
            raise InputError(f"methods.{method.name}: {error}") from None
        return method.options

    def question(self, method: Method, sample: Sample, batch: int = 0, detail: bool = False) -> RQuestion:
        """What an R method would be asked about its view of a sample. Making it starts no R."""
        assert method.r is not None
        place = Place(self._scratch.folder / "samples.arrow", batch, method.stored_as)
        return RQuestion(method.r, self.resolved(method, sample), sample, place, detail)

    def fit(
        self,
        method: Method,
        sample: Sample,
        batch: int = 0,
        detail: bool = False,
        recall: Recall | None = None,
    ) -> Fit:
        """One fit on the method's view of a sample.

        An R method needs the sample to be shared, at position `batch`, unless `recall` has R's reply.
        """
        try:
            if method.r:
                fit = self._fit_in_r(method, self.question(method, sample, batch, detail), recall)
            else:
                fit = self._fit_in_python(method, sample, detail)
        except FitError as error:
            fit = failed_fit(error)
        except Lost as lost:
            fit = lost.as_fit("R" if method.r else "It")
        if method.plugin and fit.status != "ok":
            fit.notes.insert(0, f"The plug-in {method.plugin} failed.")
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
        return self._engine or self._worker("R", owner, lambda: RWorker(self.environment))

    def _fit_in_r(self, method: Method, question: RQuestion, recall: Recall | None) -> Fit:
        reply = recall and recall(question.request)
        reply = reply or question.ask(self.r_engine(method.owner), method.time_limit)
        fit = question.read(reply)
        return RFit(
            **{f.name: getattr(fit, f.name) for f in fields(fit)}, request=question.request, reply=reply
        )

    def _fit_in_python(self, method: Method, sample: Sample, detail: bool) -> Fit:
        options, owner = self.resolved(method, sample), method.owner
        if not method.in_own_process:
            return fit_built_in(method.usage.use, sample, options, detail)
        if method.plugin:
            worker = self._worker("Python", owner, lambda: plugin_worker(method.folder))
            fit = fit_plugin(worker, method.plugin, options.arguments, sample, method.time_limit)
        else:
            worker = self._worker(
                "Python", owner, lambda: PythonWorker(folder=method.folder if owner else None)
            )
            work = (method.usage.use, sample, options, detail)
            fit = worker.call(fit_built_in, *work, time_limit=method.time_limit)
        fit.loaded = worker.loaded
        return fit

    def _worker(self, language: str, owner: str, make: Callable[[], Worker]) -> Worker:
        if (language, owner) not in self._workers:
            self._workers[language, owner] = make()
        return self._workers[language, owner]  # type: ignore[no-any-return]

    @cached_property
    def _scratch(self) -> Scratch:
        return Scratch()


def _law_owner(scenario: Scenario) -> str:
    return repr((scenario.origin.law, scenario.origin.parameters))
