"""Whether a table is long, from the structure of its rows. Names only break ties."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations

import numpy as np

from samefold.core.arrays import Floats, Ints, Mask
from samefold.core.errors import InputError
from samefold.init.asking import NONE, Doubt, Given, Unsure, one_named_by
from samefold.init.clues import Column

_FEWEST_SUBJECTS = 10  # for a column that is not named as an identifier
_MOST_KINDS = 5  # of event, with a row for each
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Subjects:
    """Whose each row is, and when it was measured. A table with one row each needs neither column."""

    of_row: Ints
    id: Column | None = None
    time: Column | None = None
    stop: Column | None = None

    @classmethod
    def of(cls, identifier: Column) -> "Subjects":
        return cls(np.unique(identifier.values, return_inverse=True)[1], identifier)

    @cached_property
    def order(self) -> Ints:
        """The rows by subject, and then by time or as the file has them."""
        return np.lexsort((self.time.values, self.of_row) if self.time else (self.of_row,))

    @cached_property
    def successive(self) -> tuple[Ints, Ints]:
        """Each row that its subject has another after, and that other."""
        same = np.diff(self.of_row[self.order]) == 0
        return self.order[:-1][same], self.order[1:][same]

    @cached_property
    def is_last(self) -> Mask:
        return np.isin(np.arange(len(self.of_row)), self.successive[0], invert=True)

    def highest(self, values: Floats) -> Floats:
        found = np.full(self.of_row.max() + 1, np.nan)
        np.fmax.at(found, self.of_row, values)
        return found

    def lowest(self, values: Floats) -> Floats:
        return -self.highest(-values)

    def varies(self, column: Column) -> bool:
        return bool((self.highest(column.values) > self.lowest(column.values)).any())

    def ends_rows(self, column: Column) -> bool:
        """Whether a code other than the column's lowest is only ever in a subject's last row, as an event is."""
        if not 1 < len(column.distinct) <= _MOST_KINDS:
            return False
        marked = column.values > column.distinct[0]
        return bool(self.is_last[marked].all() and self.varies(column) and not marked[self.is_last].all())


def repeated_subjects(columns: list[Column], given: Given) -> Subjects | None:
    """None unless each subject has several rows, at different times."""
    if given.time == NONE:
        return None
    doubts = []
    for identifier in _identifiers(columns, given):
        subjects, others = Subjects.of(identifier), [c for c in columns if c is not identifier]
        is_known = bool(given.id or identifier.named("id"))
        _refuse_a_row_for_each_event(subjects, others)
        clocks = [c for c in others if _could_be_clock(subjects, c)]
        stated = one_named_by("time", given.time, others) if given.time else None
        if paired := _start_and_stop(subjects, clocks, stated):
            return paired
        if stated and is_known and subjects.varies(stated) and (given.id or _is_ordered(subjects, stated)):
            return replace(subjects, time=stated)
        ordered = [replace(subjects, time=c) for c in clocks if _is_ordered(subjects, c)]
        sure = [timed for timed in ordered if _is_sure(timed, others, is_known, stated)]
        if sure:
            # Of a visit's number and its day, the day says more.
            return max(
                sure, key=lambda s: (s.time is stated, _is_named(s.time), s.time and len(s.time.distinct))
            )
        candidates = [
            timed.time.name
            for timed in ordered
            if timed.time and (is_known or _on_grid(subjects, timed.time))
        ]
        if not given.time and (
            candidates or (is_known and (given.id or any(map(subjects.ends_rows, others))))
        ):
            question = (
                f"{identifier.name!r} repeats. If these are long data, which column says when each row was "
                f"measured? If the rows are different people in a cluster, the answer is {NONE!r}."
            )
            doubts.append(Doubt("time", question, [*(candidates or [c.name for c in clocks]), NONE]))
    if doubts:
        raise Unsure(doubts[0])
    return None


def _identifiers(columns: list[Column], given: Given) -> Iterator[Column]:
    rows = len(columns[0].values)
    if given.id:
        columns = [one_named_by("id", given.id, columns)]
    for place, column in sorted(enumerate(columns), key=lambda pair: -pair[1].named("id")):
        count = len(column.distinct)
        in_blocks = np.count_nonzero(np.diff(column.values)) == count - 1
        labels = (column.whole or column.levels) and not column.dated and count >= _FEWEST_SUBJECTS
        if 1 < count < rows and (given.id or column.named("id") or (labels and (in_blocks or place < 2))):
            yield column


def _could_be_clock(subjects: Subjects, column: Column) -> bool:
    if column.levels or column.named("treatment") > 1 or column.missing.mean() > 1 - _NEARLY_ALL:
        return False
    before, after = replace(subjects, time=column).successive
    return bool(np.mean(column.values[before] < column.values[after]) >= _NEARLY_ALL)


def _on_grid(subjects: Subjects, time: Column) -> bool:
    """Whether nearly every subject's rows start at one value."""
    first = subjects.lowest(time.values)
    return bool(
        np.mean(first == np.nanmedian(first)) >= _NEARLY_ALL and len(subjects.successive[0]) >= len(first) / 4
    )


def _is_ordered(subjects: Subjects, time: Column) -> bool:
    """Whether a column's values count up or start alike within an id, as times do and a cluster's do not."""
    before, after = subjects.successive
    counts_rows = len(time.distinct) == len(time.values) and bool((np.diff(time.values) > 0).all())
    rises = (
        len(before) >= _FEWEST_SUBJECTS and np.mean(time.values[before] < time.values[after]) >= _NEARLY_ALL
    )
    # A follow-up time has such a name too, and then no start is shared.
    starts_low = np.nanmedian(subjects.lowest(time.values)) <= np.nanquantile(time.values, 0.1)
    by_name = _is_named(time) and (starts_low or not time.named("follow-up"))
    return bool(_on_grid(subjects, time) or (rises and not counts_rows) or by_name)


def _is_named(time: Column | None) -> bool:
    return bool(time and (time.named("time") or time.dated))


def _is_sure(timed: Subjects, others: list[Column], is_known: bool, stated: Column | None) -> bool:
    assert timed.time
    said = timed.time is stated or _is_named(timed.time)
    has_event = any(timed.ends_rows(column) for column in others if column is not timed.time)
    return (said and (is_known or _on_grid(timed, timed.time))) or (
        has_event and len(timed.successive[0]) >= 50
    )


def _start_and_stop(subjects: Subjects, clocks: list[Column], stated: Column | None) -> Subjects | None:
    """Each row starts where the one before it stopped."""
    for start in clocks:
        timed = replace(subjects, time=start)
        before, after = timed.successive
        for stop in clocks:
            joined = np.mean(stop.values[before] == start.values[after]) >= _NEARLY_ALL
            if joined and len(before) > 2 and (stated in (None, start, stop) or not subjects.varies(stated)):
                return replace(timed, stop=stop)
    return None


def _refuse_a_row_for_each_event(subjects: Subjects, columns: list[Column]) -> None:
    """Refuse a table with a row for each kind of event, as survival's colon has."""
    sizes = np.bincount(subjects.of_row)
    if np.ptp(sizes) or sizes[0] > _MOST_KINDS or not subjects.id:
        return
    varying = [column for column in columns if subjects.varies(column)]
    for kind, time, status in permutations(varying, 3) if len(varying) == 3 else ():
        has_each = (
            len(kind.distinct) == sizes[0]
            and (np.diff(kind.values[replace(subjects, time=kind).order].reshape(-1, sizes[0])) > 0).all()
        )
        if (
            has_each
            and not _is_named(kind)
            and time.named("follow-up")
            and len(status.distinct) <= _MOST_KINDS
        ):
            raise InputError(
                f"There are {sizes[0]} rows for each {subjects.id.name!r}, one for each {kind.name!r}, each with its "
                f"own {time.name!r} and {status.name!r}. They are different events, not visits. Keep the rows of "
                f"one {kind.name!r}, and run this again."
            )
