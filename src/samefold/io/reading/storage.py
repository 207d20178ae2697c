"""From every type that Arrow can store to the few that a table has once it is read.

Those are int64, double, boolean, string, a dictionary of strings (categories in an order of their own),
date, timestamp, duration and `Unreadable`.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samefold.core.arrays import Floats
from samefold.core.errors import InputError

EXACT_INTEGERS = 2**53  # beyond this a double merges neighbours, so such a column is an identifier


class Unreadable(pa.ExtensionType):  # type: ignore[misc]
    """Stands in for a column that no model can take, which matters only if a study uses it."""

    def __init__(self, holds: str) -> None:
        self.holds = holds
        super().__init__(pa.null(), "samefold.unreadable")

    def __arrow_ext_serialize__(self) -> bytes:
        return self.holds.encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: Any, serialized: bytes) -> "Unreadable":
        return cls(serialized.decode())


def unreadable(holds: str, rows: int) -> Any:
    return pa.ExtensionArray.from_storage(Unreadable(holds), pa.nulls(rows))


def require_readable(name: str, column: Any) -> None:
    if isinstance(column.type, Unreadable):
        raise InputError(
            f"Column {name!r} holds {column.type.holds}, which no model can take. "
            "Convert it to numbers, text or dates, or leave it out."
        )


def categories(codes: Any, levels: Any) -> Any:
    """Codes into `levels`, whose order is kept. A level may be null, or repeat."""
    labels = levels.cast(pa.string())
    distinct = pc.unique(labels).drop_null()
    return pa.DictionaryArray.from_arrays(pc.index_in(labels, distinct).take(codes), distinct, ordered=True)


def in_sorted_order(column: Any) -> Any:
    """Categories whose stored order means nothing."""
    values = one_array(column)
    if pa.types.is_dictionary(values.type):
        values = values.dictionary.cast(pa.string()).take(values.indices)
    levels = pc.unique(values).drop_null().sort()
    return categories(pc.index_in(values, levels), levels)


def from_seconds(seconds: Floats, kind: Any) -> Any:
    """Timestamps or durations in microseconds. A value that none can hold, such as R's infinite date, is missing."""
    absent = ~(np.abs(seconds) < 2**62 / 1e6)
    return pa.array(np.round(np.where(absent, 0, seconds) * 1e6).astype(np.int64), mask=absent).cast(kind)


def one_array(column: Any) -> Any:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def simplified(column: Any) -> Any:
    try:
        return _simplified(column)
    except pa.ArrowException:
        return unreadable(f"values of type {column.type}", len(column))


def _simplified(column: Any) -> Any:
    kind = column.type
    if pa.types.is_floating(kind) or pa.types.is_null(kind):
        doubles = column if kind == pa.float64() else column.cast(pa.float64())
        undefined = pc.is_nan(doubles)
        return pc.if_else(undefined, None, doubles) if pc.any(undefined).as_py() else doubles
    if pa.types.is_integer(kind):
        extremes = pc.min_max(column).as_py().values()
        return column.cast(pa.int64() if all(abs(e or 0) < EXACT_INTEGERS for e in extremes) else pa.string())
    if pa.types.is_boolean(kind) or pa.types.is_duration(kind) or isinstance(kind, Unreadable):
        return column
    if pa.types.is_decimal(kind):
        text = column.cast(pa.string())  # a direct cast does not give the nearest double
        return text if kind.scale == 0 and _too_long(text) else text.cast(pa.float64())
    if pa.types.is_date(kind):
        return column.cast(pa.date32())
    if pa.types.is_timestamp(kind):
        # pandas and Excel can hold a date only as its midnight.
        days = None if kind.tz else column.cast(pa.date32())
        return days if days is not None and days.cast(kind).equals(column) else column
    if pa.types.is_time(kind):
        return column.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    return _unwrapped(one_array(column))


def _unwrapped(array: Any) -> Any:
    kind = array.type
    if pa.types.is_dictionary(kind):
        return categories(array.indices, _labels(array.dictionary))
    if pa.types.is_run_end_encoded(kind):
        return _simplified(pc.run_end_decode(array))
    if pa.types.is_fixed_size_list(kind) and kind.list_size == 1:
        return _simplified(pc.list_element(array, 0))
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            return pa.array([value and str(value) for value in array.to_pylist()], pa.string())
        if kind.extension_name == "pandas.period":
            return _simplified(pa.array(kind.to_pandas_dtype().__from_arrow__(array).to_timestamp()))
        return _simplified(array.storage)
    return array.cast(pa.string())


def _labels(levels: Any) -> Any:
    """Levels that Arrow cannot spell, such as the intervals of `pandas.cut`, are spelled by pandas."""
    if isinstance(levels.type, pa.BaseExtensionType) or pa.types.is_nested(levels.type):
        return pa.array([str(level) for level in levels.to_pandas()], pa.string())
    return levels


def _too_long(integers: Any) -> bool:
    return bool((pc.max(pc.abs(integers.cast(pa.float64()))).as_py() or 0) >= EXACT_INTEGERS)
