"""Fitting a study's methods afresh on samples that are already in hand, by the same tasks as a run."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from samefold.r.worker import Engine
from samefold.causal.wide.cohort import Cohort
from samefold.fixtures.frozen_samples import Samples
from samefold.laws import LAWS
from samefold.core.fit import Fit
from samefold.execution.workers import Workers, Recall, RSetup
from samefold.execution.executors import InProcess
from samefold.study.method_tables import Method
from samefold.execution.result_rows import Rows, results_table
from samefold.study.scenarios import Scenario
from samefold.execution.tasks import Task
from samefold.verdicts import Comparison, Design, Verdicts, judge
from samefold.verdicts.design import selects


class FitKey(NamedTuple):
    scenario: str
    replicate: int
    method: str


@dataclass(frozen=True)
class _Given:
    """Stands where a scenario's sampler would."""

    given: Cohort
    private: bool

    def sample(self, replicate: int) -> Cohort:
        return self.given


class Refitter(Workers):
    """A workers that keeps each fit whole.

    Python's presets follow `presets`, whichever releases R runs. The fits in `known` are not made again.
    With `withhold`, the results leave out text that may quote real rows, and `private` has it.
    """

    def __init__(
        self,
        setup: RSetup,
        engine: Engine | None = None,
        *,
        presets: Mapping[str, str] | None = None,
        known: Mapping[FitKey, Fit] | None = None,
        stages: bool = False,
        withhold: bool = False,
    ) -> None:
        super().__init__(setup, engine)
        self.fits = dict(known or {})
        self.private: list[str] = []
        self._stages, self._withhold = stages, withhold
        self._for_python = Workers(setup)
        if presets is not None:
            self._for_python.releases = dict(presets)

    def results(
        self, scenarios: Sequence[Scenario], samples: Samples, advance: Callable[[int], None] = lambda _: None
    ) -> pd.DataFrame:
        """The results table of `scenarios` on their `samples`. It has no truths: a few samples test none."""
        rows = Rows()
        private = {s.name: self._withhold and s.origin.law not in LAWS for s in scenarios}
        bare: dict[str, Any] = {"law": None, "truth": {}, "own_limit": None}
        by_name = {s.name: replace(s, origin=s.origin.model_copy(update=bare)) for s in scenarios}
        for (name, replicate), sample in samples.items():
            if name in by_name:
                self._place, self._given = (name, replicate), _Given(sample, private[name])
                for report in InProcess(self).run([Task(by_name[name], range(replicate, replicate + 1))]):
                    rows.add(report.rows)
                    self.private += report.private
                advance(1)
        return results_table(rows.table(), list(by_name.values()))

    def sampler(self, scenario: Scenario) -> Any:
        return self._given

    def resolved(self, method: Method, sample: Cohort) -> Any:
        return super().resolved(method, sample) if method.r else self._for_python.resolved(method, sample)

    def fit(
        self,
        method: Method,
        sample: Cohort,
        batch: int = 0,
        detail: bool = False,
        recall: Recall | None = None,
    ) -> Fit:
        key = FitKey(*self._place, method.name)
        if key not in self.fits:
            self.fits[key] = super().fit(method, sample, batch, detail or (self._stages and bool(method.r)))
        return self.fits[key]


def narrowed(scenario: Scenario, methods: Collection[str]) -> Scenario:
    """The scenario with only `methods`, and those whose tables they take."""
    kept = set(methods)
    for name, method in reversed(scenario.methods.items()):
        if name in kept and method.usage.takes:
            kept.add(method.usage.takes)
    return replace(scenario, methods={n: method for n, method in scenario.methods.items() if n in kept})


def declared_matches(comparisons: Sequence[Comparison], scenarios: Sequence[Scenario]) -> list[Comparison]:
    """The comparisons that a few samples can decide, each with the scenarios in which both of its sides run."""
    found = []
    for comparison in comparisons:
        covered = tuple(
            scenario.name
            for scenario in scenarios
            if selects(comparison.scenarios, scenario.name)
            and {comparison.subject, comparison.reference} <= scenario.methods.keys()
        )
        if comparison.require == "matches" and covered:
            found.append(comparison.model_copy(update={"scenarios": covered}))
    return found


def unmatchable(comparisons: Sequence[Comparison], scenarios: Sequence[Scenario]) -> Iterator[str]:
    """Each scenario in which a declared match has its reference, and lacks its subject."""
    for c in comparisons:
        for s in scenarios:
            covered = (
                c.require == "matches" and selects(c.scenarios, s.name) and not selects(c.leave_out, s.name)
            )
            if covered and c.reference in s.methods and c.subject not in s.methods:
                yield f"{c.subject} does not run in {s.name}, where {c.reference} does."


def judge_matches(results: pd.DataFrame, matches: Sequence[Comparison]) -> Verdicts:
    return judge(results, Design(comparisons=tuple(matches)))
