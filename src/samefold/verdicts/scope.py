"""What a comparison does not show, for the headline to say beside what it does."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from samefold.errors import listing
from samefold.verdicts.cells import Cell, Key
from samefold.verdicts.design import Comparison
from samefold.verdicts.matching import default_tolerance

Pairs = Sequence[tuple[Key, Key]]
_MOST_DECIMALS = 8


def limits(compared: Sequence[tuple[Comparison, Pairs]], cells: Mapping[Key, Cell]) -> Iterator[str]:
    skipped = dict.fromkeys(
        key for comparison, pairs in compared for key in _skipped(comparison, pairs, cells)
    )
    if skipped:
        yield f"Not compared: {listing(list(skipped), most=1)}."
    rounded = [
        decimals
        for comparison, pairs in compared
        for subject, reference in pairs
        if (decimals := _rounding(cells[subject], cells[reference], comparison.tolerance)) is not None
    ]
    if rounded:
        yield f"The numbers are rounded to {max(rounded)} decimal(s), so a smaller difference would not show."


def _skipped(comparison: Comparison, pairs: Pairs, cells: Mapping[Key, Cell]) -> list[Key]:
    paired = {key for pair in pairs for key in pair}
    return [key for key in cells if key not in paired and comparison.covers(key.scenario, key.method)]


def _rounding(subject: Cell, reference: Cell, stated: float | None) -> int | None:
    """The decimals that both sides were rounded to, if that is coarser than the tolerance."""
    estimates = [subject.estimate, reference.estimate] if reference.scale == "identity" else []
    values = np.concatenate([*estimates, subject.se, reference.se])
    values = values[np.isfinite(values)]
    # An exact estimate, such as the difference between a plan and itself, has no standard error.
    if not (reference.se > 0).any():
        return None
    tolerance = np.fmax.reduce(default_tolerance(subject, reference)) if stated is None else stated
    for decimals in range(_MOST_DECIMALS + 1):
        if 10.0**-decimals > tolerance and np.array_equal(values, values.round(decimals)):
            return decimals
    return None
