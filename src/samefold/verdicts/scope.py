"""What a comparison does not show, for the headline to say beside what it does."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from samefold.core.errors import listing
from samefold.verdicts.cells import Cell, Key
from samefold.verdicts.design import selects
from samefold.verdicts.matching import NOUNS, WITH_INTERVAL, default_tolerance
from samefold.verdicts.paired import Pairing

_MOST_DECIMALS = 8


def limits(pairings: Sequence[Pairing], cells: Mapping[Key, Cell]) -> Iterator[str]:
    left_out = [
        key.estimand
        if selects(pairing.comparison.leave_out, key.estimand)
        else f"the scenario {key.scenario}"
        for pairing in pairings
        for key in pairing.left_out
    ]
    left_out += [NOUNS[q] for pairing in pairings for q in WITH_INTERVAL if q in pairing.comparison.leave_out]
    if left_out:
        yield f"Left out on request: {listing(list(dict.fromkeys(left_out)), most=3)}."
    if spare := [key for pairing in pairings if not pairing.lacking for key in pairing.spare]:
        yield f"Not compared, since the reference lacks it: {listing(list(dict.fromkeys(spare)), most=1)}."
    rounded = [
        decimals
        for pairing in pairings
        for subject, reference in pairing.pairs
        if (decimals := _rounding(cells[subject], cells[reference], pairing.comparison.tolerance)) is not None
    ]
    if rounded:
        yield f"The numbers look rounded to {max(rounded)} decimal(s), which would hide a smaller difference."


def _rounding(subject: Cell, reference: Cell, stated: float | None) -> int | None:
    """The decimals that both sides were rounded to, if that is coarser than the tolerance."""
    estimates = [subject.estimate, reference.estimate] if reference.scale == "identity" else []
    values = np.concatenate([*estimates, subject.se, reference.se])
    values = values[np.isfinite(values)]
    # An exact estimate, such as the difference between an arm and itself, has no standard error.
    if not (reference.se > 0).any():
        return None
    tolerance = np.fmax.reduce(default_tolerance(subject, reference)) if stated is None else stated
    for decimals in range(_MOST_DECIMALS + 1):
        if 10.0**-decimals > tolerance and np.array_equal(values, values.round(decimals)):
            return decimals
    return None
