"""Calling a user's method or law, and turning what it returns into plain data."""

from __future__ import annotations

import importlib.util
import os
import random
import sys
from collections.abc import Mapping
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from samefold.core.errors import FitError, InputError
from samefold.core.quotes import Quote, quote_error, quoted_warnings
from samefold.execution.host.plugin_sample import Packed, PluginSample

_ROW = ("estimand", "estimate", "se", "lower", "upper", "df")


class _UnusableError(Exception):
    """Completes a sentence about the plug-in, in samefold's own words."""


class Returned(NamedTuple):
    status: str
    quotes: list[Quote]
    columns: dict[str, list[Any]] | None = None
    stages: dict[Any, list[Any]] | None = None
    fit: Any = None  # where the function handed on the fit of one of samefold's estimators


def fit(file: str, name: str, arguments: Mapping[str, Any], packed: Packed) -> Returned:
    with quoted_warnings() as warned:
        try:
            returned = _call(Path(file), name, packed.seed, PluginSample(packed), **arguments)
        except FitError as error:
            return Returned("failed", [Quote.of("It has no answer", error), *warned])
        except _UnusableError as error:
            return Returned("error", [Quote(f"It {error}", "")])
        except Exception as error:
            return Returned("error", [quote_error(error, "It", Path(file)), *warned])
    if type(returned).__module__ == "samefold.core.fit":
        returned.settings = {}  # they may hold objects that only this process can load
        return Returned("ok", warned, fit=returned)
    with_stages = isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], Mapping)
    table, stages = returned if with_stages else (returned, {})
    try:
        return Returned("ok", warned, _columns(table), {_key(k): _cells(v) for k, v in stages.items()})
    except (TypeError, ValueError, LookupError, pa.ArrowException):
        lead = f"It returned a {type(returned).__name__}, not a table of estimand, estimate and se"
        return Returned("error", [Quote.of(lead, repr(returned)[:60]), *warned])


def draw(file: str, name: str, parameters: Mapping[str, Any], n: int, seed: int, stream: int) -> bytes:
    """Call a user's law, and return its sample as Arrow. One that fails stops the run."""
    law = f"The law {Path(file).name}:{name}"
    try:
        drawn = _call(Path(file), name, seed, n, np.random.default_rng(stream), **parameters)
    except _UnusableError as error:
        raise InputError(f"{law} {error}.") from None
    except Exception as error:
        raise InputError(str(quote_error(error, law, Path(file)))) from None
    try:
        table = _arrow(drawn)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise InputError(
            f"{law} returned {repr(drawn)[:60]} ({error}). Return a data frame with one row per subject."
        ) from None
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table.unify_dictionaries())
    return bytes(sink.getvalue())


@cache
def _module(file: Path) -> Any:
    sys.path.insert(0, str(file.parent))
    os.chdir(file.parent)
    _seed(0)  # what it draws while it loads must not depend on which sample comes first
    spec = importlib.util.spec_from_file_location(file.stem, file)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(file.stem, module)
    # Compiled here because cached bytecode misses an edit that keeps the size, made within a second.
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


def _seed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002


def _call(file: Path, name: str, seed: int, /, *arguments: Any, **keywords: Any) -> Any:
    function = getattr(_module(file), name, None)
    if not callable(function):
        raise _UnusableError(f"is not there: {file.name} defines no function {name!r}")
    _seed(seed)  # a function that uses the global generators is then still a function of its sample
    returned = function(*arguments, **keywords)
    _refuse_other_copies(tuple(map(str, sys.path)))
    return returned


@cache
def _refuse_other_copies(search: tuple[str, ...]) -> None:
    """Refuse a search path with another numpy, pandas or pyarrow than the one that is loaded."""
    for library in (np, pd, pa):
        found = PathFinder.find_spec(library.__name__, list(search))
        if found and found.origin and not Path(found.origin).samefile(str(library.__file__)):
            raise _UnusableError(
                f"puts another {library.__name__} on its path, after one has been loaded to carry the sample. "
                "Run samefold in the environment that has the release you want"
            )


def _arrow(frame: Any) -> pa.Table:
    if isinstance(frame, (Mapping, pd.DataFrame)):
        return pa.table({str(name): pa.array(values, from_pandas=True) for name, values in frame.items()})
    return pa.table(frame)


def _columns(table: Any) -> dict[str, list[Any]]:
    if isinstance(table, pd.DataFrame) and "estimand" in table.index.names:
        table = table.reset_index(drop="estimand" in table)
    if isinstance(table, Mapping) and isinstance(table.get("estimand"), str):
        table = [table]
    if isinstance(table, list):
        rows = [row if isinstance(row, Mapping) else {_ROW[i]: v for i, v in enumerate(row)} for row in table]
        table = {name: [row.get(name) for row in rows] for named in rows for name in named}
    if not isinstance(table, (Mapping, pd.DataFrame)):
        table = pa.table(table).to_pydict()
    return {str(name): _cells(values) for name, values in table.items()}


def _cells(values: Any) -> list[Any]:
    """Numbers, text, and None for a missing value."""
    array = np.asarray(values)
    if array.ndim != 1:
        raise TypeError
    return list(array.tolist()) if array.dtype.kind in "fiub" else [_cell(value) for value in values]


def _cell(value: Any) -> Any:
    if value is None or value is pd.NA:
        return None
    return float(value) if hasattr(value, "__float__") and not isinstance(value, str) else str(value)


def _key(key: Any) -> Any:
    if not isinstance(key, tuple):
        return str(key)
    return tuple(int(part) if isinstance(part, (int, np.integer)) else str(part) for part in key)
