"""Proving that the stored fits of users' code are what this run would give.

No list of watched paths is complete. So one stored replicate of each such method is fitted again, and the others are
reused only if it loads nothing new and gives the same numbers.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from samefold.core.errors import listing
from samefold.core.loaded import Loaded
from samefold.core.method import Method
from samefold.execution.executors import Executor
from samefold.execution.records import Record
from samefold.execution.store import Store
from samefold.execution.tasks import Report, Task
from samefold.study.scenarios import Scenario

_UNSEEN = "It is random, keeps state between fits, or reads something that cannot be watched"


@dataclass
class Checks:
    scenarios: Sequence[Scenario]
    executor: Executor
    store: Store
    confide: Callable[[list[str]], None]
    remarks: list[str] = field(default_factory=list)
    made: int = 0  # the checks that were no stored fit, and now stand as this run's own
    _proved: set[str] = field(default_factory=set)  # lineages

    def prove_stored(self) -> None:
        """Before any other fit, settle which generation of each method's fits this run goes on with."""
        for lineage, uses in self._uses().items():
            records = self.store.listing[self.store.listing["lineage"] == lineage]
            if len(records):
                self._prove(uses, records)

    def try_repeating(self, made: Iterable[Record]) -> None:
        """After the fits, repeat the last of each method that was not proved, if it made several."""
        answered: dict[str, list[Record]] = {}
        for record in made:
            answered.setdefault(record.lineage, []).append(record)
        for lineage, uses in self._uses().items():
            if lineage not in self._proved and len(answered.get(lineage, ())) > 1:
                last = answered[lineage][-1]
                scenario, method = next(use for use in uses if use[0].name == last.scenario)
                again = self._fit(scenario, method, last.replicate)
                if again and again.answer != last.answer:
                    self.remarks.append(
                        f"{method.name} gave other numbers when it was fitted again to one sample, so --jobs can "
                        f"change its answers. {_UNSEEN}. Draw from the sample's seed."
                    )

    def _uses(self) -> dict[str, list[tuple[Scenario, Method]]]:
        uses: dict[str, list[tuple[Scenario, Method]]] = {}
        for scenario in self.scenarios:
            for method in scenario.methods.values():
                if method.loads_user_code:
                    uses.setdefault(method.lineage, []).append((scenario, method))
        return uses

    def _prove(self, uses: list[tuple[Scenario, Method]], records: pd.DataFrame) -> None:
        store, method = self.store, uses[0][1]
        next_generation = int(records["generation"].max()) + 1
        changes = {digest: store.changes(digest) for digest in records["loaded"].unique()}
        newest = records[records["generation"] == next_generation - 1]
        changed = sorted({name for digest in newest["loaded"].unique() for name in changes[digest]})
        why = f"{listing(changed)} changed" if changed else "none could be checked"
        intact = records[records["loaded"].isin([digest for digest in changes if not changes[digest]])]
        new = []
        for scenario, replicate in _witnesses(intact, [scenario for scenario, _ in uses]):
            again = self._fit(scenario, method, replicate)
            earlier = intact[intact["key"] == (again and again.key)].sort_values(
                "generation", ascending=False
            )
            if again is None:
                why = f"replicate {replicate}, which had an answer, now has none"
                break
            now = store.loaded[again.loaded]
            reasons = [
                _difference(store.loaded[e.loaded], e.answer, now, again) for e in earlier.itertuples()
            ]
            if "" in reasons:
                generation = int(earlier["generation"].iloc[reasons.index("")])
                cited = intact["loaded"].unique()
                store.go_on_with(
                    method.lineage, generation, [d for d in cited if _unshown(store.loaded[d], now)]
                )
                self._proved.add(method.lineage)
                self.remarks.append(f"One stored fit of {method.name} was made again as a check, and agrees.")
                break
            new.append(again)
            if reasons:
                why = reasons[0]
                break
        if method.lineage not in self._proved:
            store.go_on_with(method.lineage, next_generation)
            self.remarks.append(f"The stored fits of {method.name} were not reused: {why}.")
        store.add(new, {}, hold=True)
        self.made += len(new)

    def _fit(self, scenario: Scenario, method: Method, replicate: int) -> Record | None:
        """Only the R packages' replies are handed over, for a method that takes their tables."""
        store, replicates = self.store, range(replicate, replicate + 1)
        stored = store.stored(scenario.name, replicates, [""])
        stored = {key: record for key, record in stored.items() if not record.lineage}
        task = Task(
            scenario, replicates, stored, store.cited_by(stored), only=method.name, storing=bool(store.folder)
        )
        whole = Report()
        for report in self.executor.run([task]):
            whole.extend(report)
        store.loaded |= whole.loaded
        self.confide(whole.private)
        return next((record for record in whole.records if record.lineage == method.lineage), None)


def _witnesses(records: pd.DataFrame, scenarios: Sequence[Scenario]) -> Iterator[tuple[Scenario, int]]:
    """One replicate of each scenario, since a scenario's samples may be others now.

    It is the last, on which a function that keeps state between fits shows that it does.
    """
    answered = records[records["answer"] != ""]
    for scenario in scenarios:
        own = answered[
            (answered["scenario"] == scenario.name) & (answered["replicate"] < scenario.replicates)
        ]
        if len(own):
            yield scenario, int(own.loc[own["generation"] == own["generation"].max(), "replicate"].max())


def _difference(was: Loaded, answer: str, now: Loaded, again: Record) -> str:
    """Empty if there is none. What the stored fit's process had loaded may include more, for its earlier fits."""
    packages = [f"{name} {version}" for name, version in sorted(now.packages.items() - was.packages.items())]
    files = sorted(path for path, _ in now.files.items() - was.files.items())
    # The digest of a package's files grows with each of its modules that is loaded.
    if released := [package for package in packages if "sha256:" not in package]:
        return f"it now loads {listing(released)}"
    if files:
        return f"it now loads {listing([Path(*Path(path).parts[-2:]) for path in files])}, which they did not"
    if again.answer != answer:
        return f"replicate {again.replicate} now gives other numbers. {_UNSEEN}"
    return ""


def _unshown(was: Loaded, now: Loaded) -> bool:
    """Whether a stored fit had loaded more than the check did, and this run might find that elsewhere."""
    return was.search != now.search and not was.files.items() <= now.files.items()
