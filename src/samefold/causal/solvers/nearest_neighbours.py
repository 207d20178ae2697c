"""The loops of matching that cannot be written as array operations."""

import numpy as np

from samefold.causal.solvers.compiled import kernel
from samefold.core.arrays import Floats, Ints


@kernel
def match_nearest(cases: Floats, controls: Floats, caliper: float, replace: bool) -> Ints:
    """For each case in turn, the position of the nearest available control, or -1. `controls` is sorted."""
    padded = np.concatenate((np.array([-np.inf]), controls, np.array([np.inf])))
    # A used control points to its neighbour, so that a search skips each used run at once.
    downward, upward = np.arange(padded.size), np.arange(padded.size)
    matches = np.full(cases.size, -1)
    for case, position in enumerate(np.searchsorted(padded, cases)):
        below, above = _available(downward, position - 1), _available(upward, position)
        nearest = below if cases[case] - padded[below] <= padded[above] - cases[case] else above
        distance = abs(cases[case] - padded[nearest])
        if distance <= caliper and np.isfinite(distance):
            matches[case] = nearest - 1
            if not replace:
                downward[nearest], upward[nearest] = nearest - 1, nearest + 1
    return matches


@kernel
def _available(pointers: Ints, position: int) -> int:
    while pointers[position] != position:
        pointers[position] = pointers[pointers[position]]
        position = pointers[position]
    return position


@kernel
def draw_distinct(low: Ints, high: Ints, wanted: Ints, uniforms: Floats) -> Ints:
    """For each set, `wanted` different positions in [low, high). Two sets' ranges are equal or disjoint."""
    order, drawn = np.arange(high.max()), np.empty(uniforms.size, np.int64)
    count = 0
    for i in range(low.size):
        for place in range(low[i], low[i] + wanted[i]):
            other = place + int(uniforms[count] * (high[i] - place))
            order[place], order[other] = order[other], order[place]
            drawn[count] = order[place]
            count += 1
    return drawn
