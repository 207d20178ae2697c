"""A user's Python function as a method or a law. Each runs in a process of its own, where it can hang or crash."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from samefold.core.errors import InputError
from samefold.core.fit import ESTIMATE_COLUMNS, Fit
from samefold.core.method import PLUGIN_TIME_LIMIT, FitContext, Method, Plugin
from samefold.core.quotes import Quote
from samefold.core.returned import completed
from samefold.core.sample import FOLD, Sample
from samefold.core.seeds import derive_seed
from samefold.execution.host import functions
from samefold.execution.host.plugin_sample import Packed
from samefold.execution.python_worker import PythonWorker
from samefold.io.arrow_files import arrow_bytes, samples_bytes
from samefold.io.processes.child import Lost
from samefold.io.reading import as_table


@dataclass(frozen=True)
class PythonPlugin(Method):
    def fit(self, sample: Sample, context: FitContext) -> Fit:
        assert self.plugin is not None
        call = (str(self.plugin.file), self.plugin.name, self.options.arguments, _packed(sample))
        returned: functions.Returned = context.in_python(functions.fit, *call)
        if returned.status != "ok":
            fit = Fit([], returned.status)  # type: ignore[arg-type]
        elif returned.fit is None:
            fit = completed(returned.columns or {}, returned.stages or {}, sample)
        else:
            fit = _handed_on(returned.fit, sample)
        fit.quotes += returned.quotes
        return fit


def draw_plugin(
    worker: PythonWorker, plugin: Plugin, n: int, seed: int, parameters: Mapping[str, Any]
) -> pa.Table:
    call = (str(plugin.file), plugin.name, parameters, n, seed, derive_seed(seed, "draw"))
    try:
        drawn = worker.call(functions.draw, *call, time_limit=PLUGIN_TIME_LIMIT)
    except Lost as lost:
        raise InputError(f"The law {plugin} {lost}") from None
    return as_table(pa.ipc.open_file(drawn).read_all())


def _packed(sample: Sample) -> Packed:
    model = type(sample.roles)
    return Packed(
        samples_bytes([sample]),
        sample.own_columns,
        sample.frames,
        FOLD if FOLD in sample.columns else None,
        sample.roles.model_dump(),
        f"{model.__module__}:{model.__name__}",
        {name: arrow_bytes(table.combine_chunks().to_batches()) for name, table in sample.tables.items()},
        sample.seed,
    )


def _handed_on(fit: Fit, sample: Sample) -> Fit:
    columns = {name: [getattr(e, name) for e in fit.estimates] for name in ESTIMATE_COLUMNS[:3]}
    if (fit.estimates or fit.status == "ok") and (
        checked := completed(columns, fit.stages, sample)
    ).status != "ok":
        return checked
    # The function may have written in them.
    fit.quotes, fit.notes = [Quote.of("It noted", note) for note in (*fit.notes, *fit.quotes)], []
    return fit
