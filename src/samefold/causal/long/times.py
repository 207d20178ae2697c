"""A long table's times, as numbers that count from each subject's own time zero."""

from typing import Any

import numpy as np
import pyarrow as pa

from samefold.causal.long.long_roles import LongLayout
from samefold.core.arrays import Floats, Ints
from samefold.core.errors import InputError
from samefold.io.columns import days

SOURCE = "The long table"
_HOUR = 1 / 24 + 1e-9


def is_dated(column: Any) -> bool:
    return bool(pa.types.is_date(column.type) or pa.types.is_timestamp(column.type))


def elapsed(table: pa.Table, subject: Ints, layout: LongLayout) -> tuple[dict[str, Floats], str | None]:
    """Each column of times, and the column whose earliest value is time zero. Dates and durations become days."""
    names = [name for name in (layout.time, layout.stop, layout.outcome_time) if name]
    dated = [name for name in (layout.entry, *names) if name and is_dated(table[name])]
    entry = layout.entry or (layout.time if layout.time in dated else None)
    if dated and entry not in dated:
        raise InputError(
            f"{SOURCE}: {dated[0]!r} holds dates. Under [data.long], set `entry` to the column with the date of "
            "each subject's time zero."
        )
    times = {name: _numbers(name, table[name], among_dates=bool(dated)) for name in (*names, entry) if name}
    if entry is None:
        return times, None
    zero = np.full(subject.max() + 1, np.nan)
    np.fmin.at(zero, subject, times[entry])
    if np.isnan(zero).any():
        raise InputError(
            f"{SOURCE}: {entry!r} (entry) is missing for {np.isnan(zero).sum():,} subject(s). Fill it in."
        )
    since = {
        name: times[name]
        if pa.types.is_duration(table[name].type)
        else np.round(times[name] - zero[subject], 9)
        for name in names
    }
    # Local midnights are whole days apart, but for the hour of summer time.
    if dated and not any((np.abs(values - np.round(values)) > _HOUR).any() for values in since.values()):
        since = {name: np.round(values) for name, values in since.items()}
    return since, entry


def _numbers(name: str, column: Any, *, among_dates: bool) -> Floats:
    if pa.types.is_temporal(column.type):
        return days(column)
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        raise InputError(f"{SOURCE}: {name!r} must be a number or a date, and holds text. Convert it.")
    if among_dates:
        raise InputError(
            f"{SOURCE}: {name!r} holds numbers, and other times are dates. Give them all in one way."
        )
    return np.asarray(column.cast(pa.float64()).to_numpy())
