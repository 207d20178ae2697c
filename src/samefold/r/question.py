"""One fit of an R method: the request that asks for it, and the fit that is read from R's reply."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from samefold.r.messages import Reply, Request, ArrowColumns
from samefold.r.r_method import RMethod
from samefold.r.worker import Engine
from samefold.io.arrow_files import arrow_bytes
from samefold.io.columns import from_arrow, rows_text, value_digest
from samefold.causal.wide.plans import plan_column
from samefold.causal.wide.cohort import Cohort
from samefold.core.errors import ReceiptError
from samefold.causal.options import faults
from samefold.core.fit import Fit
from samefold.causal.options.switches import Options

_NO_ANSWER = "R stopped with FitError"  # the class of condition by which a plug-in says so


@dataclass(frozen=True)
class Place:
    """Where a sample is in the shared Arrow file, and the names that its columns have there."""

    path: Path
    batch: int
    renamed: Mapping[str, str]


class RQuestion:
    """Under resolved `options`."""

    def __init__(self, method: RMethod, options: Any, sample: Cohort, place: Place, detail: bool) -> None:
        self._method, self._options, self._sample = method, options, sample
        self._call = call = method.call(sample, options)
        tables = {name: _table_source(name, sample, place) for name in sample.tables}
        source = _sample_source(call.columns, sample, place)
        self.request = Request(
            call.adapter,
            call.options,
            call.packages,
            source,
            tables,
            sample.seed,
            detail,
            method.asked(call, sample),
        )

    def ask(self, engine: Engine, time_limit: float | None) -> Reply:
        """A wrong receipt stops the run."""
        for name, source in self.request.tables.items():
            source.path.write_bytes(arrow_bytes(self._sample.tables[name].combine_chunks().to_batches()))
        return engine.call(self.request, time_limit)

    def read(self, reply: Reply) -> Fit:
        """An error in R is a failed fit."""
        sample, options = self._sample, self._options
        if reply.error is None:
            self._check_folds(reply)
            fit = self._method.read(reply, sample, options, self.request.detail)
        else:
            fit = Fit(
                [], "failed" if reply.error.lead.startswith(_NO_ANSWER) else "error", quotes=[reply.error]
            )
        codes = [
            faults.divergence(sample, options) if code == "diverged_regression" else code
            for code in reply.faults
        ]
        if isinstance(options, Options):
            codes += faults.from_conventions(sample, options)
        faults.record(fit, codes)
        fit.quotes += reply.quotes
        fit.settings, fit.loaded = dict(options.__dict__), reply.loaded
        return fit

    def _check_folds(self, reply: Reply) -> None:
        if (folds := self._call.folds) is None:
            return
        used = reply.vectors.get("folds", np.zeros(len(folds)))
        if not np.array_equal(used, folds):
            where = f" in {rows_text(used != folds)}" if used.shape == folds.shape else ""
            raise ReceiptError(
                f"R used other folds than Python{where}, so no comparison would be valid. "
                "This release may not accept supplied folds; choose another with --r."
            )


def _sample_source(columns: list[str], sample: Cohort, place: Place) -> ArrowColumns | None:
    if not columns:
        return None
    digests = {name: value_digest(sample.columns[name], sample.levels.get(name, ())) for name in columns}
    levels_from = {
        plan_column(plan, treatment): treatment
        for plan in sample.modifies
        for treatment in sample.levels.keys() & sample.nodes.treatments
    }
    return ArrowColumns(place.path, place.batch, digests, levels_from, place.renamed)


def _table_source(name: str, sample: Cohort, place: Place) -> ArrowColumns:
    path = place.path.with_name(f"table-{list(sample.tables).index(name)}.arrow")
    return ArrowColumns(path, 0, table_digests(sample.tables[name]))


def table_digests(table: Any) -> dict[str, str]:
    columns, levels = from_arrow(table)
    return {name: value_digest(values, levels.get(name, ())) for name, values in columns.items()}
