"""A long table in order of subject and time, and what it says about each subject."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samefold.causal.long.long_roles import LongLayout
from samefold.causal.long.times import SOURCE, elapsed
from samefold.causal.wide.checks import spelling_problems
from samefold.core.arrays import Floats, Ints, Mask
from samefold.core.errors import listing, raise_problems, suggest
from samefold.io.columns import from_arrow
from samefold.io.reading import match_columns
from samefold.io.reading.storage import one_array, require_readable


class Records:
    """A long table's rows by subject. Its methods add to `problems` and go on, for one message of them all."""

    def __init__(self, table: pa.Table, layout: LongLayout) -> None:
        table = _usable_columns(table, layout)
        self.layout = layout
        self.ids, subject = _subjects(table, layout)
        times, self.entry = elapsed(table, subject, layout)
        time = times[layout.time] if layout.time else np.full(len(subject), layout.visits[0])
        order = np.lexsort((time, subject))
        self.subject: Ints = subject[order]
        self.time: Floats = time[order]
        self.dated = [name for name in times if pa.types.is_temporal(table[name].type)]
        # A time can be a covariate too, and is then read as it was given.
        self._columns = {name: _comparable(table, name).take(order) for name in table.column_names}
        self._columns |= {
            name: pa.array(times[name][order], from_pandas=True)
            for name in (layout.stop, layout.outcome_time)
            if name
        }
        self.problems = [
            problem
            for name in layout.measured
            if name not in layout.categorical and is_text(self.column(name))
            for problem in spelling_problems(name, pc.unique(self.column(name)).drop_null().to_pylist())
        ]
        if not layout.time and len(self.ids) < len(subject):
            repeated = self.who(np.bincount(subject) > 1)
            raise_problems([f"there are several rows for {repeated}. Name `time` under [data.long]."], SOURCE)

    def column(self, name: str) -> Any:
        return self._columns[name]

    def who(self, subjects: Mask | Ints) -> str:
        chosen = np.flatnonzero(subjects) if subjects.dtype == bool else np.unique(subjects)
        return f"{self.layout.id or 'row'} {listing(self.ids.take(chosen).to_pylist())}"

    def last_where(self, rows: Mask) -> Ints:
        """For each subject, the last of these rows; -1 if there is none."""
        last = np.full(len(self.ids), -1)
        np.maximum.at(last, self.subject[rows], np.flatnonzero(rows))
        return last

    def last_row(self, name: str, until: float) -> Ints:
        return self.last_where(self.has_value(name) & (self.time <= until))

    def varies(self, name: str) -> bool:
        """Between the rows of any one subject."""
        return bool(len(self._changes(name)[1]))

    def take(self, name: str, rows: Ints) -> Any:
        return self.column(name).take(pa.array(rows, mask=rows < 0))

    def check_one_value_at_a_time(self, name: str) -> None:
        before, after = self._changes(name)
        clashes = after[
            (self.time[before] == self.time[after]) & (self.time[after] <= self.layout.visits[-1])
        ]
        if len(clashes):
            self.problems.append(
                f"{name!r} has different values at the same {self.layout.time} for "
                f"{self.who(self.subject[clashes])}. Keep one, or give the rows different times."
            )

    def per_subject(self, name: str) -> Any:
        """A value that a subject's rows repeat, or that only one of them has."""
        changes, rows = self._changes(name)[1], self.last_row(name, np.inf)
        if len(changes):
            self.problems.append(
                f"{name!r} must have one value for each subject, and differs between the rows of "
                f"{self.who(self.subject[changes])}. Repeat the final value, or leave the others empty."
            )
        if (rows < 0).any():
            self.problems.append(f"{name!r} is missing for {self.who(rows < 0)}. Fill it in, or remove them.")
        return self.take(name, rows)

    def has_value(self, name: str) -> Mask:
        valid: Mask = self.column(name).is_valid().to_numpy(zero_copy_only=False)
        return valid

    def _changes(self, name: str) -> tuple[Ints, Ints]:
        """The pairs of a subject's successive values that differ."""
        rows, column = np.flatnonzero(self.has_value(name)), self.column(name)
        before, after = rows[:-1], rows[1:]
        differ = pc.not_equal(column.take(before), column.take(after)).to_numpy(zero_copy_only=False)
        changed = differ & (self.subject[before] == self.subject[after])
        return before[changed], after[changed]


def is_text(column: Any) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_dictionary(column.type))


def _subjects(table: pa.Table, layout: LongLayout) -> tuple[Any, Ints]:
    """The subjects in order, and each row's place among them."""
    if not layout.id:
        return pa.array(np.arange(table.num_rows) + 1), np.arange(table.num_rows)
    labels = table[layout.id].cast(pa.string()) if is_text(table[layout.id]) else table[layout.id]
    ids = pc.unique(labels).sort()
    return ids, pc.index_in(labels, ids).to_numpy().astype(np.int64)


def _comparable(table: pa.Table, name: str) -> Any:
    """A date or duration takes its unit once, and not anew at each visit."""
    if pa.types.is_temporal(table[name].type):
        return pa.array(from_arrow(table, [name])[0][name], from_pandas=True)
    return one_array(table[name])


def _usable_columns(table: pa.Table, layout: LongLayout) -> pa.Table:
    """The layout's columns, under the layout's spelling of their names."""
    found = match_columns(layout.columns, table.column_names)
    absent = [name for name in layout.columns if name not in found]
    raise_problems([f"there is no column {n!r}. {suggest(n, table.column_names)}" for n in absent], SOURCE)
    table = pa.table({name: table[column] for name, column in found.items()})
    problems = [] if table.num_rows else ["there are no rows. Export it again."]
    for name in table.column_names:
        require_readable(name, table[name])
    for name in filter(None, (layout.id, layout.time)):
        if table[name].null_count:
            rows = [row + 1 for row in pc.indices_nonzero(table[name].is_null()).to_pylist()]
            problems.append(
                f"{name!r} is missing in data row {listing(rows)}. Fill it in, or remove the row."
            )
    raise_problems(problems, SOURCE)
    return table
