"""A scenario's samples: read from its file, or drawn from its law."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from samefold.core.sample import Sample
from samefold.core.seeds import derive_seed, stream
from samefold.execution.host.watch import is_installed
from samefold.execution.python_plugin import draw_plugin
from samefold.execution.python_worker import PythonWorker
from samefold.io.reading import as_table, read_table
from samefold.study.scenarios import Scenario

OWN_LIMIT = -1  # the replicate that is the large draw from which own limits come


@dataclass
class Sampler:
    scenario: Scenario
    law_worker: Callable[[], PythonWorker]
    read_from_r: Callable[[str, str, Sequence[str]], pa.Table]
    _only: Sample | None = None

    @property
    def private(self) -> bool:
        """Whether its rows may be real ones. A law that has read a file may be resampling it."""
        if not self.scenario.own_law:
            return self.scenario.law is None
        loaded = self.law_worker().loaded
        return not loaded or any(Path(n).suffix != ".py" and not is_installed(Path(n)) for n in loaded.opened)

    def sample(self, replicate: int) -> Sample:
        origin, seed = self.scenario.origin, derive_seed(*self.scenario.stream, replicate)
        if origin.law:
            n = origin.own_limit if replicate == OWN_LIMIT else origin.n
            return self._prepared(self._draw(n or 0, seed), seed, f"Replicate {replicate} of {origin.law}")
        if self._only is None:
            self._only = self._prepared(self._read(), seed, origin.file or "The data")
        return self._only

    def _draw(self, n: int, seed: int) -> Any:
        scenario, parameters = self.scenario, self.scenario.origin.parameters
        if scenario.law:
            return scenario.law.draw(n, stream(seed, "draw"), **parameters)
        assert scenario.own_law is not None
        return draw_plugin(self.law_worker(), scenario.own_law, n, seed, parameters)

    def _read(self) -> pa.Table:
        origin, wanted = self.scenario.origin, self.scenario.layout.columns()
        if origin.r_data_set:
            return self.read_from_r(*origin.r_data_set, wanted.named)
        if origin.file is None:
            return as_table(origin.frame, origin.read, expected=wanted.numeric)
        path = self.scenario.folder / origin.file
        return read_table(path, origin.read, expected=wanted.named, covariates=wanted.covariates)

    def _prepared(self, table: Any, seed: int, source: str) -> Sample:
        methods = self.scenario.methods.values()
        folds = sorted({method.usage.folds for method in methods if method.usage.folds is not None})
        # A plug-in may read a column that has no role. Nothing else can, so nothing else is given one.
        keep_all = any(method.plugin for method in methods)
        return self.scenario.layout.prepare(table, seed=seed, folds=folds, keep_all=keep_all, source=source)
