"""Every fit of a study: cut into tasks, run, and stored as it finishes."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow.compute as pc

from samefold.core.errors import listing
from samefold.execution.executors import Executor
from samefold.execution.records import Record
from samefold.execution.result_rows import Rows
from samefold.execution.reuse import Checks
from samefold.execution.sampling import OWN_LIMIT
from samefold.execution.store import Store
from samefold.execution.tasks import Task
from samefold.study.scenarios import Scenario

# A method that fails on all of these is not tried on the rest, where a hang could cost days.
FIRST_REPLICATES = 20
_ROWS_PER_TASK = 400_000


@dataclass
class Fitted:
    rows: Rows = field(default_factory=Rows)
    made: int = 0  # the fits that were not already stored
    remarks: list[str] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)  # why the run cannot pass, whatever its verdicts


def count_fits(scenarios: Sequence[Scenario]) -> int:
    return sum((s.replicates + bool(s.origin.own_limit)) * len(s.methods) for s in scenarios)


def fit_all(
    scenarios: Sequence[Scenario],
    executor: Executor,
    store: Store,
    advance: Callable[[int], None],
    confide: Callable[[list[str]], None] = lambda _: None,
) -> Fitted:
    """`confide` is given the texts that are withheld from the rows."""
    checks = Checks(scenarios, executor, store, confide)
    checks.prove_stored()
    fitted, answered = Fitted(made=checks.made), list[Record]()

    def run(tasks: Iterable[Task]) -> None:
        for report in executor.run(tasks):
            confide(report.private)
            store.add(report.records, report.loaded)
            answered.extend(record._replace(content=b"") for record in report.records if record.answer)
            fitted.rows.add(report.rows)
            fitted.made += report.fits - report.reused
            advance(report.fits)

    # Slow scenarios first, so that the last tasks are short and the jobs end together.
    ordered = sorted(scenarios, key=lambda scenario: not _is_slow(scenario))
    run(
        task
        for s in ordered
        for task in _tasks(s, range(min(FIRST_REPLICATES, s.replicates)), executor.jobs, store)
    )
    first = fitted.rows.table().filter(pc.field("status").isin(["ok", "numerical"]))
    working = set(zip(first["scenario"].to_pylist(), first["method"].to_pylist(), strict=True))

    def remaining(scenario: Scenario) -> Iterator[Task]:
        abandoned = frozenset(name for name in scenario.methods if (scenario.name, name) not in working)
        if scenario.origin.own_limit:
            yield from _tasks(scenario, range(OWN_LIMIT, OWN_LIMIT + 1), executor.jobs, store, abandoned)
        yield from _tasks(
            scenario, range(FIRST_REPLICATES, scenario.replicates), executor.jobs, store, abandoned
        )

    run(task for scenario in ordered for task in remaining(scenario))
    checks.try_repeating(answered)
    fitted.remarks += checks.remarks
    if store.damaged:
        fitted.remarks.append(f"{store.damaged} stored piece(s) were damaged, so their fits were made again.")
    if store.edited:
        mixed = (
            f"{listing(store.edited_code or sorted(path.name for path in store.edited))} changed during this run, "
            "so these results may mix two versions. Run the same command again."
        )
        # Another program that a plug-in calls may well leave it a file to read.
        (fitted.objections if store.edited_code else fitted.remarks).append(mixed)
    return fitted


def _is_slow(scenario: Scenario) -> bool:
    return any(method.in_own_process for method in scenario.methods.values())


def _tasks(
    scenario: Scenario, replicates: range, jobs: int, store: Store, abandoned: frozenset[str] = frozenset()
) -> Iterator[Task]:
    """Ever smaller batches: few files while much is left, and an even finish."""
    fewest, most = (1, 25) if _is_slow(scenario) else (10, 200)
    most = max(min(most, _ROWS_PER_TASK // (scenario.origin.n or 1)), 1)
    lineages = {method.lineage for method in scenario.methods.values()}
    while replicates:
        size = min(max(math.ceil(len(replicates) / (3 * jobs)), fewest), most)
        batch, replicates = replicates[:size], replicates[size:]
        stored = store.stored(scenario.name, batch, lineages)
        yield Task(scenario, batch, stored, store.cited_by(stored), abandoned, storing=bool(store.folder))
