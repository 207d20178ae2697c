"""A scenario's samples: read from its file, or drawn from its law."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from samefold.data.long import widen
from samefold.data.nodes import Nodes
from samefold.data.prepare import prepare, select_columns
from samefold.data.reading import as_table, read_table
from samefold.data.sample import Sample
from samefold.data.visit_checks import refuse_dates
from samefold.host.watch import is_installed
from samefold.laws import LAWS
from samefold.seeds import derive_seed, stream
from samefold.study.plugins import draw_plugin, find_plugin
from samefold.study.remote import PythonWorker
from samefold.study.scenarios import Scenario

R_DATA = "r:"  # a file named "r:survival::heart" is that package's data set
OWN_LIMIT = -1  # the replicate that is the large draw from which own limits come


def r_data_set(scenario: Scenario) -> tuple[str, str] | None:
    file = scenario.origin.file or ""
    package, separator, name = file.removeprefix(R_DATA).partition("::")
    return (package, name) if file.startswith(R_DATA) and separator else None


@dataclass
class Sampler:
    scenario: Scenario
    law_worker: Callable[[], PythonWorker]
    read_from_r: Callable[[str, str, Sequence[str]], pa.Table]
    # What reading did that an analyst should know.
    notes: list[str] = field(default_factory=list)
    _nodes: Nodes | None = None
    _only: Sample | None = None

    @property
    def private(self) -> bool:
        """Whether its rows may be real ones. A law that has read a file may be resampling it."""
        law = self.scenario.origin.law
        if law is None or law in LAWS:
            return law is None
        loaded = self.law_worker().loaded
        return not loaded or any(Path(n).suffix != ".py" and not is_installed(Path(n)) for n in loaded.opened)

    def sample(self, replicate: int) -> Sample:
        origin, seed = self.scenario.origin, derive_seed(*self.scenario.stream, replicate)
        if origin.law:
            n = origin.own_limit if replicate == OWN_LIMIT else origin.n
            return self._prepared(
                self._draw(origin.law, n or 0, seed), seed, f"Replicate {replicate} of {origin.law}"
            )
        if self._only is None:
            self._only = self._prepared(self._read(), seed, origin.file or "The data")
        return self._only

    def _draw(self, law: str, n: int, seed: int) -> Any:
        parameters = self.scenario.origin.parameters
        if law in LAWS:
            return LAWS[law].draw(n, stream(seed, "draw"), **parameters)
        plugin = find_plugin(law, self.scenario.folder, (".py",))
        assert plugin is not None
        return draw_plugin(self.law_worker(), plugin, n, seed, parameters)

    def _read(self) -> pa.Table:
        scenario, origin = self.scenario, self.scenario.origin
        layout = origin.long or origin.visits or Nodes.parse(scenario.roles, "data")
        named = list(layout.roles if isinstance(layout, Nodes) else layout.columns)
        if data_set := r_data_set(scenario):
            table = self.read_from_r(*data_set, named)
        elif origin.file is None:
            table = as_table(
                origin.frame,
                origin.read,
                expected=layout.measured if isinstance(layout, Nodes) else layout.quantities,
            )
        else:
            path = scenario.folder / origin.file
            table = read_table(path, origin.read, expected=named, covariates=layout.untyped_covariates)
        if origin.visits:
            refuse_dates(table, origin.visits.timing)
        if origin.long is None:
            return table
        widened = widen(table, origin.long)
        self._nodes = Nodes.parse(widened.roles | scenario.roles, "data")
        self.notes.append(str(widened.report))
        return widened.table

    def _prepared(self, frame: Any, seed: int, source: str) -> Sample:
        scenario, methods = self.scenario, self.scenario.methods.values()
        # A plug-in may read a column that has no role. Nothing else can, so nothing else is given one.
        keep_all = any(method.plugin for method in methods)
        if visits := scenario.origin.visits:
            roles = dict.fromkeys(visits.columns, "named under [data.visits]")
            sample = Sample(
                *select_columns(frame, roles, keep_all=keep_all, source=source), visits, seed=seed
            )
            _ = sample.person_visits  # checks the rows
            return sample
        assert scenario.question is not None
        self._nodes = self._nodes or Nodes.parse(scenario.roles, "data")
        folds = sorted({method.usage.folds for method in methods if method.usage.folds is not None})
        return prepare(
            frame,
            self._nodes,
            scenario.question,
            seed=seed,
            method_folds=folds,
            keep_all=keep_all,
            source=source,
        )
