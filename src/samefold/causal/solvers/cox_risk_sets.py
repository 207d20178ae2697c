"""Who is at risk at each event, indexed once so that every sum over risk sets takes linear time.

Each event is one *step*, in order of stratum and time. A row is at risk, where start < t <= stop,
for one unbroken run of steps.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from samefold.causal.solvers.compiled import kernel
from samefold.core.arrays import Floats, Ints, Mask
from samefold.core.errors import FitError

Ties = Literal["efron", "breslow"]

_NEARLY_TIED = float(np.sqrt(np.finfo(np.float64).eps))


@dataclass(frozen=True)
class RiskSets:
    # For each step: its row, its time, the number of its group of tied steps, and whether its risk set
    # shares no row with the step before.
    events: Ints
    times: Floats
    tie: Ints
    opens: Mask
    # For each row: the steps first <= step < last at which it is at risk.
    first: Ints
    last: Ints
    # Efron's share of each tied event that has already left the risk set; None if that is always zero.
    gone: Floats | None

    @classmethod
    def build(cls, start: Floats, stop: Floats, event: Mask, stratum: Ints, ties: Ties) -> Self:
        """The risk sets of some rows. Strata are numbered from 0, and `start` may be minus infinity."""
        events = np.flatnonzero(event)
        if events.size == 0:
            raise FitError("There are no events, so no hazard can be estimated. Check the event column.")
        start, stop = merge_near_ties(start, stop)
        events, tie, opens, first, last = _index(start, stop, stratum, events[np.argsort(stop[events])])
        gone = None
        if ties == "efron" and tie[-1] + 1 < tie.size:
            sizes = np.bincount(tie)
            gone = (np.arange(tie.size) - (np.cumsum(sizes) - sizes)[tie]) / sizes[tie]
        return cls(events, stop[events], tie, opens, first, last, gone)

    def breslow(self) -> Self:
        return replace(self, gone=None)

    def over_rows(self, values: Floats) -> Floats:
        """For each step, the sum of `values` over the rows at risk."""
        totals = _sum_over_rows(values, self.first, self.last, self.opens)
        return totals if self.gone is None else totals - self.gone * self.over_ties(values[self.events])

    def over_steps(self, values: Floats) -> Floats:
        """For each row, the sum of `values` over the steps at which it is at risk."""
        totals = _sum_over_steps(values, self.first, self.last, self.opens)
        if self.gone is not None:
            totals[self.events] -= self.over_ties(self.gone * values)
        return totals

    def over_ties(self, values: Floats) -> Floats:
        """For each step, the sum of `values` over the steps tied with it."""
        return np.asarray(np.bincount(self.tie, values)[self.tie], dtype=np.float64)

    def shared(self, values: Floats) -> Floats:
        """`values` averaged within ties, where Efron's method treats the tied events as exchangeable."""
        return values if self.gone is None else self.over_ties(values) / np.bincount(self.tie)[self.tie]


def merge_near_ties(start: Floats, stop: Floats) -> tuple[Floats, Floats]:
    """Give times that differ only by rounding their smallest value, by the rule of R's `timefix`."""
    times = np.unique(np.concatenate([start, stop]))
    times = times[np.isfinite(times)]
    apart = np.diff(times) > _NEARLY_TIED * max(1.0, float(np.abs(times).mean()))
    if apart.all():
        return start, stop
    kept = np.concatenate([[-np.inf, times[0]], times[1:][apart]])
    start, stop = (kept[np.searchsorted(kept, old, side="right") - 1] for old in (start, stop))
    if np.any(start == stop):
        raise FitError(
            f"An interval at time {stop[start == stop][0]:g} is too short to tell from rounding error. "
            "Round the times, or join it to its neighbour."
        )
    return start, stop


@kernel
def _index(start: Floats, stop: Floats, stratum: Ints, by_time: Ints) -> tuple[Ints, Ints, Mask, Ints, Ints]:
    bounds = np.zeros(stratum.max() + 2, np.int64)
    for row in by_time:
        bounds[stratum[row] + 1] += 1
    bounds = np.cumsum(bounds)
    events, times, filled = np.empty_like(by_time), np.empty(by_time.size), bounds.copy()
    for row in by_time:
        step = filled[stratum[row]]
        events[step], times[step] = row, stop[row]
        filled[stratum[row]] += 1

    first, last = np.empty(start.size, np.int64), np.empty(start.size, np.int64)
    reach = np.zeros(events.size + 1, np.int64)
    for row in range(start.size):
        low, high = bounds[stratum[row]], bounds[stratum[row] + 1]
        first[row] = _first_after(times, low, high, start[row])
        last[row] = _first_after(times, low, high, stop[row])
        reach[first[row]] = max(reach[first[row]], last[row])

    tie, opens = np.empty_like(events), np.empty(events.size, np.bool_)
    group, furthest = -1, 0
    for step in range(events.size):
        opens[step] = furthest <= step
        furthest = max(furthest, reach[step])
        if opens[step] or times[step] != times[step - 1]:
            group += 1
        tie[step] = group
    return events, tie, opens, first, last


@kernel
def _first_after(times: Floats, low: int, high: int, time: float) -> int:
    """A binary search whose only branch is on the length, since the comparisons are unpredictable."""
    length = high - low
    while length > 1:
        half = length >> 1
        low += half * int(times[np.uint64(low + half - 1)] <= time)
        length -= half
    return low + 1 if length == 1 and times[low] <= time else low


@kernel
def _sum_over_rows(values: Floats, first: Ints, last: Ints, opens: Mask) -> Floats:
    totals, leaving = np.zeros(opens.size), np.zeros(opens.size)
    for row in range(values.size):
        if first[row] < last[row]:
            totals[np.uint64(last[row] - 1)] += values[row]
            leaving[np.uint64(first[row])] += values[row]
    running = 0.0
    for step in range(opens.size - 1, -1, -1):
        totals[step] += running
        # Starting again from zero keeps one stratum's rounding error out of the next.
        running = 0.0 if opens[step] else totals[step] - leaving[step]
    return totals


@kernel
def _sum_over_steps(values: Floats, first: Ints, last: Ints, opens: Mask) -> Floats:
    before, through = np.empty(opens.size), np.empty(opens.size)
    running = 0.0
    for step in range(opens.size):
        before[step] = 0.0 if opens[step] else running
        running = through[step] = before[step] + values[step]
    totals = np.zeros(first.size)
    for row in range(first.size):
        if first[row] < last[row]:
            totals[row] = through[np.uint64(last[row] - 1)] - before[np.uint64(first[row])]
    return totals
