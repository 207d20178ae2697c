"""Users' Python functions, each run in a process of its own so that it can hang or crash at no other cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from samefold.r.r_plugin import plugin_columns
from samefold.io.processes.child import Lost
from samefold.io.arrow_files import arrow_bytes, samples_bytes
from samefold.io.reading import as_table
from samefold.causal.wide.cohort import Cohort
from samefold.core.errors import InputError
from samefold.execution.host import functions
from samefold.core.quotes import Quote
from samefold.execution.host.plugin_sample import Packed
from samefold.core.fit import ESTIMATE_COLUMNS, Fit
from samefold.core.returned import completed
from samefold.core.seeds import derive_seed
from samefold.execution.python_worker import PythonWorker

PLUGIN_TIME_LIMIT = 600.0


@dataclass(frozen=True)
class Plugin:
    file: Path
    name: str

    def __str__(self) -> str:
        return f"{self.file.name}:{self.name}"


def find_plugin(text: str, folder: Path, suffixes: tuple[str, ...]) -> Plugin | None:
    """`mine.py:fit` as a file and a function; None if the text is not of that form."""
    file, _, name = text.rpartition(":")
    if Path(file).suffix.lower() not in suffixes:
        return None
    if not (folder / file).is_file():
        raise InputError(
            f"There is no file {folder / file} for the plug-in {text!r}. Paths start at the study file."
        )
    return Plugin((folder / file).resolve(), name)


def plugin_worker(folder: Path, python: Path | None = None) -> PythonWorker:
    return PythonWorker(functions.__name__, folder, python)


def fit_plugin(
    worker: PythonWorker, plugin: Plugin, arguments: Mapping[str, Any], sample: Cohort, time_limit: float
) -> Fit:
    packed = _packed(sample, with_model=worker.python is None)
    returned: functions.Returned = worker.call(
        functions.fit, str(plugin.file), plugin.name, arguments, packed, time_limit=time_limit
    )
    if returned.status != "ok":
        fit = Fit([], returned.status)  # type: ignore[arg-type]
    elif returned.fit is None:
        fit = completed(returned.columns or {}, returned.stages or {}, len(sample))
    else:
        fit = _handed_on(returned.fit, len(sample))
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


def _packed(sample: Cohort, with_model: bool) -> Packed:
    model = type(sample.roles)
    return Packed(
        samples_bytes([sample]),
        *plugin_columns(sample),
        sample.roles.model_dump(exclude_unset=with_model),
        f"{model.__module__}:{model.__name__}" if with_model else "",
        {name: arrow_bytes(table.combine_chunks().to_batches()) for name, table in sample.tables.items()},
        sample.seed,
    )


def _handed_on(fit: Fit, rows: int) -> Fit:
    columns = {name: [getattr(e, name) for e in fit.estimates] for name in ESTIMATE_COLUMNS[:3]}
    if (fit.estimates or fit.status == "ok") and (
        checked := completed(columns, fit.stages, rows)
    ).status != "ok":
        return checked
    # The function may have written in them.
    fit.quotes, fit.notes = [Quote.of("It noted", note) for note in (*fit.notes, *fit.quotes)], []
    return fit
