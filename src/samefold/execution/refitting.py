"""Fitting a study's methods afresh on samples that are already in hand, by the same tasks as a run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from samefold.core.fit import Fit
from samefold.core.sample import Sample
from samefold.execution.executors import InProcess
from samefold.execution.result_rows import Rows, results_table
from samefold.execution.tasks import InHand, Task
from samefold.execution.workers import Workers
from samefold.study.scenarios import Scenario
from samefold.verdicts import Comparison, Design, Verdicts, judge
from samefold.verdicts.design import selects

Samples = dict[tuple[str, int], Sample]  # by scenario and replicate


class FitKey(NamedTuple):
    scenario: str
    replicate: int
    method: str


class Refitted(NamedTuple):
    results: pd.DataFrame  # with no truths, since a few samples test none
    fits: dict[FitKey, Fit]
    private: list[str]  # the texts that are withheld from `results`


def refit(
    workers: Workers,
    scenarios: Sequence[Scenario],
    samples: Samples,
    *,
    known: Mapping[FitKey, Fit] | None = None,
    stages: bool = False,
    withhold: bool = False,
    advance: Callable[[int], None] = lambda _: None,
) -> Refitted:
    """The fits in `known` are not made again. `withhold` keeps text that may quote real rows out of the results."""
    rows, fits, private = Rows(), dict[FitKey, Fit](), []
    by_name = {scenario.name: scenario for scenario in scenarios}
    for (name, replicate), sample in samples.items():
        if scenario := by_name.get(name):
            had = {key.method: fit for key, fit in (known or {}).items() if key[:2] == (name, replicate)}
            in_hand = InHand(sample, had, stages, withhold and not scenario.law)
            for report in InProcess(workers).run(
                [Task(scenario, range(replicate, replicate + 1), in_hand=in_hand)]
            ):
                rows.add(report.rows)
                private += report.private
                fits |= {FitKey(name, replicate, method): fit for method, fit in report.whole.items()}
            advance(1)
    bare: dict[str, Any] = {"law": None, "truth": {}, "own_limit": 0}
    without_truths = [replace(s, origin=s.origin.model_copy(update=bare)) for s in scenarios]
    return Refitted(results_table(rows.table(), without_truths), fits, private)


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
