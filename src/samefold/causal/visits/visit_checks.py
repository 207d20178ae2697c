"""Checks of long data that name the column, its role and the first rows at fault."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from samefold.causal.wide.checks import spelling_problems
from samefold.core.arrays import Columns, Floats, Ints, Mask
from samefold.core.errors import listing, raise_problems, suggest
from samefold.io.columns import from_arrow, label_numbers, rows_text, values_of
from samefold.io.reading import match_columns

LevelNames = Mapping[str, tuple[str, ...]]

_SOURCE = "The data"
_MOST_LEVELS = 200


def read_columns(
    table: pa.Table, names: Sequence[str], any_unit: Sequence[str] = ()
) -> tuple[Columns, LevelNames]:
    """`any_unit` are the columns that may hold dates or durations."""
    _require(names, table.column_names)
    refuse_dates(table, [name for name in names if name not in any_unit])
    return from_arrow(table, names)


def refuse_dates(table: pa.Table, names: Sequence[str]) -> None:
    """Refuse dates and durations as follow-up times, whose origin and unit are for the user to choose."""
    problems = [
        f"{name!r} holds dates or durations. Give a number, such as the days since each subject's entry."
        for name in match_columns(names, table.column_names).values()
        if pa.types.is_temporal(table[name].type)
    ]
    raise_problems(problems, _SOURCE)


def _require(needed: Sequence[str], present: Sequence[str]) -> None:
    absent = [name for name in needed if name not in present]
    raise_problems([f"there is no column {name!r}. {suggest(name, present)}" for name in absent], _SOURCE)


class RowChecks:
    """Collects problems until `finish`, so that one message gives them all."""

    def __init__(self, columns: Mapping[str, Floats], levels: LevelNames, needed: Sequence[str]) -> None:
        _require(needed, list(columns))
        self.columns, self.levels = columns, dict(levels)
        self.problems: list[str] = []
        # The given row behind each position of the masks that are checked.
        self.order: Ints = np.arange(len(columns[needed[0]]))
        if self.order.size == 0:
            raise_problems(["there are no rows."], _SOURCE)

    def finish(self) -> None:
        raise_problems(self.problems, _SOURCE)

    def refuse(self, rows: Mask, problem: str, remedy: str) -> None:
        if rows.any():
            self.problems.append(f"{problem} in {rows_text(rows[np.argsort(self.order)])}. {remedy}")

    def complete(self, name: str, role: str) -> Floats:
        values = self.columns[name]
        problem = f"{name!r} ({role}) is missing or infinite"
        self.refuse(~np.isfinite(values), problem, "Fill it in, or remove those subjects.")
        return values

    def number(self, name: str, role: str, *, may_be_empty: bool = False) -> Floats:
        if name in self.levels:
            self.problems.append(
                f"{name!r} ({role}) holds text, such as {listing(self.levels[name], 3)}. Use numbers."
            )
            self.finish()
        return self.columns[name] if may_be_empty else self.complete(name, role)

    def covariate(self, name: str, role: str, *, categorical: bool) -> Floats:
        """With `categorical`, numbers become codes, and `levels` gains their labels."""
        values = self.complete(name, role)
        if not categorical:
            self.problems += spelling_problems(name, self.levels.get(name, ()))
        elif name not in self.levels:
            distinct, codes = np.unique(values, return_inverse=True)
            values, self.levels[name] = codes.astype(np.float64), tuple(f"{value:.15g}" for value in distinct)
        if (count := len(self.levels.get(name, ()))) > _MOST_LEVELS:
            self.problems.append(
                f"{name!r} ({role}) has {count:,} levels, and the limit is {_MOST_LEVELS}. "
                "Group them, or store it as numbers."
            )
        return values

    def flag(self, name: str, role: str) -> Mask:
        values = self.complete(name, role)
        given = np.isfinite(values)
        if self.levels.get(name):
            values = values_of(values, label_numbers(self.levels[name]))
        self.refuse(given & (values != 0) & (values != 1), f"{name!r} ({role}) is not 0 or 1", "Recode it.")
        return np.asarray(values == 1)

    def intervals(self, start: str | None, stop: str, origin: float) -> tuple[Floats, Floats]:
        """Start and stop times. With no start column, every row starts at `origin`."""
        ends = self.number(stop, "stop")
        starts = np.full_like(ends, origin) if start is None else self.number(start, "start")
        problem = f"{stop!r} (stop) is not after {'time zero' if start is None else repr(start)}"
        self.refuse(ends <= starts, problem, "Give each row some time at risk.")
        return starts, ends
