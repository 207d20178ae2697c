"""Frames of any library as Arrow tables."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from samefold.core.errors import InputError
from samefold.io.reading.missing import cleaned
from samefold.io.reading.names import distinct_names, in_use
from samefold.io.reading.read_options import Reading, ReadOptions
from samefold.io.reading.storage import (
    categories,
    in_sorted_order,
    require_readable,
    simplified,
    unreadable,
)
from samefold.io.reading.values import typed_stored_text

Named = Sequence[tuple[str, Any]]  # columns, whose names may repeat
_USUAL = ReadOptions()


def as_table(frame: Any, options: ReadOptions = _USUAL, *, expected: Sequence[str] = ()) -> pa.Table:
    """From pandas, polars, Arrow or a dict of arrays. NaN becomes null, and a pandas index is left out.

    `expected` are the columns that the study mentions. Only they are read as measurements or dates where they
    are stored as text, and only their faults are errors.
    """
    return stored_table(_named_columns(frame), Reading(None, options, expected))


def stored_table(given: Named, job: Reading) -> pa.Table:
    """A table of columns that come with their types, from a frame or a file."""
    names = distinct_names([name for name, _ in given], job.expected)
    columns = {
        name: cleaned(simplified(_to_arrow(name, values)), job)
        for name, (_, values) in zip(names, given, strict=True)
    }
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(column):,}" for name, column in columns.items())
        raise InputError(f"The columns differ in length: {lengths}. Give each one value per row.")
    for name in sorted(in_use(names, job.expected)) if job.expected else ():
        require_readable(name, columns[name])
    texts = {name: column for name, column in columns.items() if pa.types.is_string(column.type)}
    return pa.table(columns | (typed_stored_text(texts, job) if texts else {}))


def arrow_columns(table: pa.Table) -> Named:
    """An Arrow table's columns, with what the library that wrote it says of them."""
    from_pandas = (table.schema.pandas_metadata or {}).get("columns", ())
    # Parquet keeps only the values of categories that are numbers.
    declared = {entry.get("field_name") for entry in from_pandas if entry["pandas_type"] == "categorical"}

    def read(field: Any, column: Any) -> Any:
        said = field.metadata or {}
        if any(key in said.get(b"ARROW:extension:metadata", b"") for key in (b"na_values", b"na_range")):
            return unreadable("SPSS's missing codes in a form that only R reads", len(column))
        from_polars = any(key.startswith(b"_PL_CATEGORICAL") for key in said)
        lost_order = field.name in declared and pa.types.is_primitive(field.type)
        return in_sorted_order(column) if from_polars or lost_order else column

    return [
        (field.name, read(field, column)) for field, column in zip(table.schema, table.columns, strict=True)
    ]


def _named_columns(frame: Any) -> Named:
    # pandas' own export is several times slower, and adds the index.
    if isinstance(frame, Mapping) or (hasattr(frame, "iloc") and hasattr(frame, "columns")):
        return [(str(name), values) for name, values in frame.items()]
    if hasattr(frame, "get_columns") and hasattr(
        frame, "to_arrow"
    ):  # one odd column would stop polars' export
        return [(series.name, series) for series in frame.get_columns()]
    if getattr(getattr(frame, "dtype", None), "names", None):
        return [(name, frame[name]) for name in frame.dtype.names]
    try:
        return arrow_columns(frame if isinstance(frame, pa.Table) else pa.table(frame))
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(
            f"A {type(frame).__name__} is not a table. "
            "Give a pandas, polars or Arrow frame, or a dict of arrays."
        ) from error


def _to_arrow(name: str, values: Any) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, str) or not hasattr(values, "__len__"):
        raise InputError(f"Column {name!r} is one value. Give it one for each row.")
    kind = getattr(values, "dtype", None)
    try:
        if kind is None or isinstance(kind, np.dtype):
            return _from_numpy(values if kind is None else np.asanyarray(values))
        return _from_polars(values) if hasattr(values, "to_arrow") else _from_pandas(values)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        held = (
            "mixed or nested values" if kind is None or kind == np.dtype(object) else f"values of type {kind}"
        )
        return unreadable(held, len(values))


def _from_numpy(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        values = values[:, 0] if values.shape[1:] == (1,) else values
        values = values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))
        if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] in "YMWDhm":
            values = values.astype(f"{values.dtype.kind}8[s]")
        if values.dtype == np.longdouble:
            values = values.astype(float)
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        return _spelled(values)


def _spelled(values: Iterable[Any]) -> Any:
    """Numbers among text, as a spreadsheet leaves them, are text, as they would be in R."""
    import pandas as pd

    def spell(value: Any) -> str | None:
        if pd.isna(value) is True:
            return None
        if not isinstance(value, str | Real):
            raise TypeError("neither text nor a number")
        return str(value)

    return pa.array([spell(value) for value in values], pa.string())


def _from_pandas(values: Any) -> Any:
    array = getattr(values, "array", values)
    if hasattr(array, "to_dense"):
        return _from_numpy(array.to_dense())
    if hasattr(array, "categories"):
        levels = simplified(_to_arrow("", array.categories))
        if isinstance(levels.type, pa.BaseExtensionType):
            levels = pa.array([str(level) for level in array.categories], pa.string())
        return categories(pa.array(array.codes, mask=array.codes < 0), levels)
    return pa.array(array, from_pandas=True)


def _from_polars(series: Any) -> Any:
    kind = str(series.dtype.base_type())
    if kind == "Object":
        return _from_numpy(series.to_list())
    if kind in ("Int128", "UInt128"):
        return series.cast(str).to_arrow().cast(pa.decimal256(39, 0))
    # An Enum has an order. A Categorical is stored in the order in which its values were first seen.
    return in_sorted_order(series.cast(str).to_arrow()) if kind == "Categorical" else series.to_arrow()
