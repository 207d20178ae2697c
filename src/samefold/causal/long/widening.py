"""Long data with irregular times, laid on a grid of visits without looking ahead.

A visit's window runs from the visit before it up to and including its own time. Its covariates and
treatment are the last values in that window. Its outcome covers the time from it to the next visit.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samefold.causal.long.follow_up import follow_up
from samefold.causal.long.long_roles import LongLayout
from samefold.causal.long.long_rows import Records, is_text
from samefold.causal.long.times import SOURCE
from samefold.causal.wide.recoding import typical
from samefold.core.arrays import Floats, Ints, Mask
from samefold.core.errors import raise_problems
from samefold.io.columns import from_arrow
from samefold.io.reading.storage import categories

__all__ = ["LongLayout", "Widened", "WindowReport", "widen"]


@dataclass(frozen=True)
class WindowReport:
    """How well the rows fitted the grid. Only subjects still followed at a visit have a window there."""

    rows: int
    subjects: int
    windows: int
    empty: int
    doubled: int
    filled: dict[str, int]  # by column, the values carried forward or taken from `unmeasured`
    late_rows: int  # in no window: after the last visit at which their subject was followed
    clock: str = ""  # what became of dates

    def __str__(self) -> str:
        filled = ", ".join(f"{name} {count:,}" for name, count in self.filled.items() if count)
        if self.rows == self.subjects:
            return f"{self.rows:,} subjects, one row each. Values filled in: {filled or 'none'}.{self.clock}"
        return (
            f"{self.rows:,} rows became {self.subjects:,} subjects. Of their {self.windows:,} visit windows, "
            f"{self.empty:,} ({self.empty / self.windows:.0%}) had no row, and {self.doubled:,} "
            f"({self.doubled / self.windows:.0%}) had several, where the latest values were used. "
            f"Values filled in, by column: {filled or 'none'}. "
            f"Rows after their subject's last visit, and so not used: {self.late_rows:,}.{self.clock}"
        )


@dataclass(frozen=True)
class Widened:
    table: pa.Table  # one row for each subject, in order of id
    roles: dict[str, Any]  # under the keys of the study's [data] table
    report: WindowReport


def widen(table: pa.Table, layout: LongLayout) -> Widened:
    records = Records(table, layout)
    course = follow_up(records)
    ended, wide = course.ended, _Wide(records, course.ended)
    for name in layout.measured:
        records.check_one_value_at_a_time(name)
    for name in dict.fromkeys(filter(None, [layout.id, *layout.keep])):
        if name not in (*layout.baseline, layout.baseline_treatment):
            wide.add(name, records.per_subject(name))

    followed = np.ones(len(ended), dtype=bool)
    roles: dict[str, Any] = {"baseline": wide.add_covariates(layout.baseline, 0, followed, suffix="")}
    roles |= {"covariates": [], "treatment": [], "observed": [], "outcome": []}
    rivalled = (course.competing & (ended <= layout.end)).any()
    rows_per_window = []
    for visit, until in enumerate([*layout.visits[1:], layout.end]):
        suffix = f"_{visit + 1}"
        rows_per_window.append(wide.rows_in_window(visit)[followed])
        roles["covariates"].append(wide.add_covariates(layout.covariates, visit, followed, suffix))
        if layout.treatment:
            values, _ = wide.read(layout.treatment, visit, followed)
            roles["treatment"].append(wide.add(layout.treatment + suffix, values))
        elif layout.baseline_treatment and visit == 0:
            values, _ = wide.read(layout.baseline_treatment, visit, followed)
            roles["treatment"] = wide.add(layout.baseline_treatment, values)
        failed, rival = course.event & (ended <= until), course.competing & (ended <= until)
        lost = ~failed & ~rival & (ended < until)
        roles["observed"].append(wide.add(f"observed{suffix}", _binary(~lost, known=followed)))
        if rivalled:
            roles.setdefault("competing", []).append(
                wide.add(f"competing{suffix}", _binary(rival, known=~lost))
            )
        if not layout.outcome:
            roles["outcome"].append(wide.add(f"event{suffix}", _binary(failed, known=~lost)))
        followed = ~failed & ~rival & ~lost
    if layout.outcome:
        suffix = "_end" * (layout.outcome in layout.measured)
        roles["outcome"] = wide.add(layout.outcome + suffix, course.outcome)
    wide.report_gaps()
    raise_problems(records.problems, SOURCE)

    counts = np.concatenate(rows_per_window)
    report = WindowReport(
        rows=table.num_rows,
        subjects=len(ended),
        windows=len(counts),
        empty=int((counts == 0).sum()),
        doubled=int((counts > 1).sum()),
        filled=wide.filled,
        late_rows=table.num_rows - int(counts.sum()),
        clock=_clock(records),
    )
    return Widened(pa.table(wide.columns), roles | {"categorical": wide.categorical}, report)


def _clock(records: Records) -> str:
    unit = " in days" * bool(records.dated)
    since = f" from each subject's first {records.entry}" * bool(records.entry)
    return f" Time is counted{unit}{since}." * bool(unit or since)


def _binary(values: Mask, known: Mask) -> Any:
    return pa.array(values.astype(np.int64), mask=~known)


class _Wide:
    """The wide table's columns as they are added."""

    def __init__(self, records: Records, ended: Floats) -> None:
        self.records, self.layout, self._ended = records, records.layout, ended
        self.columns: dict[str, Any] = {}
        self.categorical: list[str] = []
        self.filled = dict.fromkeys(self.layout.measured, 0)
        self._window = np.searchsorted(self.layout.visits, records.time, side="left")
        self._gaps = {name: np.zeros(len(records.ids), dtype=bool) for name in self.layout.measured}

    def add(self, name: str, values: Any) -> str:
        if name in self.columns:
            self.records.problems.append(f"two columns would be named {name!r}. Rename the one in the file.")
        self.columns[name] = values
        return name

    def rows_in_window(self, visit: int) -> Any:
        return np.bincount(self.records.subject[self._window == visit], minlength=len(self.records.ids))

    def read(self, name: str, visit: int, followed: Mask) -> tuple[Any, Mask]:
        """A column's values at a visit, and whose were not measured in its window."""
        rows = self.records.last_row(name, self.layout.visits[visit])
        stale = followed & ((rows < 0) | ~self._is_current(rows, visit))
        values = self.records.take(name, np.where(followed, rows, -1))
        gaps = np.zeros_like(stale) if self.layout.carry_forward else stale & (rows >= 0)
        if name in (*self.layout.unmeasured, *self.layout.fill):
            values = self._with_stated_value(name, values, followed & (rows < 0))
        else:
            gaps |= followed & (rows < 0)
        self._gaps[name] |= gaps
        self.filled[name] += int(stale.sum())
        return values, stale

    def add_covariates(self, names: tuple[str, ...], visit: int, followed: Mask, suffix: str) -> list[str]:
        added, indicators = [], dict[bytes, tuple[str, Mask]]()
        for name in names:
            values, stale = self.read(name, visit, followed)
            added.append(self.add(name + suffix, values))
            if name in self.layout.categorical or is_text(values):
                self.categorical.append(name + suffix)
            # A constant indicator, or the copy that a missed visit makes, would only be aliased in a model.
            if self.layout.indicators and 0 < stale.sum() < followed.sum():
                indicators.setdefault(stale.tobytes(), (f"{name}_missing{suffix}", stale))
        return added + [self.add(name, _binary(stale, known=followed)) for name, stale in indicators.values()]

    def report_gaps(self) -> None:
        for name, subjects in self._gaps.items():
            remedies = ["Remove those subjects", "move `visits`"]
            remedies += ["set `carry_forward = true`"] * (not self.layout.carry_forward)
            remedies += ["list it in `fill`", "state a value to start from in `unmeasured`"] * (
                name != self.layout.measured[-1]
            )
            if subjects.any():
                self.records.problems.append(
                    f"{name!r} has no value to use at a visit for {self.records.who(subjects)}; a later "
                    f"measurement is never used. {', or '.join(remedies)} under [data.long]."
                )

    def _is_current(self, rows: Ints, visit: int) -> Mask:
        layout, time = self.layout, self.layout.visits[visit]
        current: Mask = (self._window[rows] == visit) | (layout.time is None)
        if layout.stop:
            current = current | (self.records.column(layout.stop).to_numpy(zero_copy_only=False)[rows] > time)
        if layout.status and not layout.outcome_time:
            # Whoever leaves just as a visit is due has no row for it. A flag would only foretell that.
            current = current | (self._ended == time)
        return current

    def _with_stated_value(self, name: str, values: Any, where: Mask) -> Any:
        stated = self.layout.unmeasured[name] if name in self.layout.unmeasured else self._typical(name)
        if pa.types.is_dictionary(values.type):
            levels = pa.concat_arrays([values.dictionary, pa.array([str(stated)])])
            return categories(pc.if_else(where, len(levels) - 1, values.indices), levels)
        if is_text(values):
            return pc.if_else(where, str(stated), values)
        if isinstance(stated, str):
            self.records.problems.append(f"{name!r} holds numbers, so its value in `unmeasured` must be one.")
            return values
        return pc.if_else(where, float(stated), values.cast(pa.float64()))

    def _typical(self, name: str) -> float | str:
        first = self.records.take(name, self.records.last_row(name, self.layout.visits[0]))
        if first.null_count == len(first):
            self.records.problems.append(
                f"nobody has {name!r} by the first visit. Use `unmeasured`, not `fill`."
            )
            return 0.0
        columns, levels = from_arrow(pa.table({name: first}))
        value = typical(columns[name], categorical=bool(levels) or name in self.layout.categorical)
        return levels[name][int(value)] if levels else value
