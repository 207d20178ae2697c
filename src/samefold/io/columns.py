"""Columns as arrays of doubles, and their exact round trip through Arrow.

NaN is missing. A column of categories holds codes into its levels, which are sorted unless
they came in an order of their own.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from samefold.core.arrays import Columns, Floats, Levels, Mask
from samefold.core.errors import InputError, listing
from samefold.io.reading.missing import NUMBER
from samefold.io.reading.storage import EXACT_INTEGERS, categories, one_array, require_readable

_TRUTHS = {"false": 0.0, "true": 1.0, "no": 0.0, "yes": 1.0}
_DAY = 86_400
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def rows_text(rows: Mask) -> str:
    """`rows 3, 17 and 40 more`, counting data rows from 1."""
    numbers = (np.flatnonzero(rows) + 1).tolist()
    return f"row{'s' if len(numbers) > 1 else ''} {listing(numbers)}"


def from_arrow(
    table: pa.Table | pa.RecordBatch, names: Iterable[str] | None = None
) -> tuple[Columns, Levels]:
    columns: Columns = {}
    levels: Levels = {}
    for name in table.column_names if names is None else names:
        array = table.column(name)
        require_readable(name, array)
        if pa.types.is_dictionary(array.type):
            array = one_array(array)
            array = categories(array.indices, array.dictionary)
            codes = _doubles(name, array.indices)
            columns[name], levels[name] = used_levels(codes, tuple(array.dictionary.to_pylist()))
        elif pa.types.is_temporal(array.type):
            columns[name] = days(array) if pa.types.is_date(array.type) else _seconds(array)
        elif _holds_labels(array):
            columns[name], levels[name] = _encode(array.cast(pa.string()))
        else:
            columns[name] = _doubles(name, array)
    return columns, levels


def to_arrow(columns: Mapping[str, Floats], levels: Mapping[str, tuple[str, ...]]) -> pa.RecordBatch:
    arrays = []
    for name, values in columns.items():
        missing = np.isnan(values)
        # Zeros beneath the nulls keep the file's bytes a function of the values.
        filled = np.where(missing, 0.0, values)
        if name in levels:
            codes, labels = (
                pa.array(filled.astype(np.int32), mask=missing),
                pa.array(levels[name], pa.string()),
            )
            is_sorted = list(levels[name]) == sorted(levels[name])
            arrays.append(labels.take(codes) if is_sorted else pa.DictionaryArray.from_arrays(codes, labels))
        else:
            arrays.append(pa.array(filled, mask=missing))
    return pa.RecordBatch.from_arrays(arrays, list(columns))


def used_levels(codes: Floats, levels: tuple[str, ...]) -> tuple[Floats, tuple[str, ...]]:
    """Renumber a text column without the levels that no row has, as a reader of its values would."""
    present = ~np.isnan(codes)
    used, renumbered = np.unique(codes[present], return_inverse=True)
    codes = codes.copy()
    codes[present] = renumbered
    return codes, tuple(levels[int(code)] for code in used)


def label_numbers(levels: Sequence[str]) -> Floats:
    """The number that each level spells, as "1", "TRUE" and "yes" do; NaN for any other."""
    words = [level.casefold() for level in levels]
    return np.array(
        [float(word) if re.fullmatch(NUMBER, word) else _TRUTHS.get(word, np.nan) for word in words]
    )


def values_of(codes: Floats, by_level: Floats) -> Floats:
    return np.asarray(np.append(by_level, np.nan)[np.nan_to_num(codes, nan=-1).astype(int)])


def value_digest(values: Floats, levels: tuple[str, ...] = ()) -> str:
    """The digest that R's receipt repeats; see `r_runner/receipt.R`.

    MD5 detects accidents, which is all that is asked, and R computes it ten times faster than SHA-256.
    """
    missing = np.isnan(values)
    digest = hashlib.md5(missing.data, usedforsecurity=False)
    digest.update(np.where(missing, 0.0, values).data)
    digest.update("".join(f"{level}\0" for level in levels).encode())
    return digest.hexdigest()


def days(array: Any) -> Floats:
    """Dates and times as days since 1970, and durations as days."""
    return _seconds(array) / _DAY


def _seconds(array: Any) -> Floats:
    array = array.cast(pa.timestamp("s")) if pa.types.is_date(array.type) else array
    whole, part = np.divmod(array.cast(pa.int64()).fill_null(0).to_numpy(), _PER_SECOND[array.type.unit])
    seconds = whole + part / _PER_SECOND[array.type.unit]
    return np.where(array.is_null().to_numpy(zero_copy_only=False), np.nan, seconds)


def _holds_labels(array: Any) -> bool:
    kind = array.type
    if pa.types.is_integer(kind) and kind.bit_width == 64:
        # Identifiers this long would collide as doubles.
        return bool((np.abs(array.to_numpy(zero_copy_only=False)) >= EXACT_INTEGERS).any())
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def _encode(strings: Any) -> tuple[Floats, tuple[str, ...]]:
    import pyarrow.compute as pc

    levels = tuple(sorted(level for level in pc.unique(strings).to_pylist() if level is not None))
    codes = pc.index_in(strings, pa.array(levels, pa.string()))
    return codes.cast(pa.float64()).to_numpy(zero_copy_only=False), levels


def _doubles(name: str, array: Any) -> Floats:
    try:
        doubles = array if array.type == pa.float64() else array.cast(pa.float64())
    except pa.ArrowException:
        raise InputError(f"Column {name!r} holds {array.type}. Convert it to numbers or text.") from None
    return np.require(doubles.to_numpy(zero_copy_only=False), requirements=["C", "W"])
