"""Row-by-row steps of the sequential estimators. As numpy calls they cost more than the regressions."""

import numpy as np

from samefold.causal.solvers.compiled import kernel, vector_kernel
from samefold.causal.solvers.logistic import probability
from samefold.core.arrays import Floats, Ints, Mask


@kernel
def rows_where(mask: Mask) -> Ints:
    rows = np.empty(mask.size + 1, np.int64)
    count = 0
    for i in range(mask.size):
        rows[count] = i  # written regardless, since a branch here would be mispredicted half the time
        count += mask[i]
    return rows[:count]


@kernel
def select(mask: Mask, chosen: Floats, otherwise: Floats) -> Floats:
    out = np.empty(mask.size)
    for i in range(mask.size):
        one, other = chosen[i], otherwise[i]
        out[i] = one if mask[i] else other
    return out


@kernel
def masked(mask: Mask, values: Floats, fill: float) -> Floats:
    out = np.empty(mask.size)
    for i in range(mask.size):
        value = values[i]
        out[i] = value if mask[i] else fill
    return out


@kernel
def plus_weighted_residual(base: Floats, weight: Floats, response: Floats, prediction: Floats) -> Floats:
    """base + weight (response − prediction). Where the weight is zero the other two may be missing."""
    out = np.empty(base.size)
    for i in range(base.size):
        term = weight[i] * (response[i] - prediction[i])
        out[i] = base[i] + (term if weight[i] > 0 else 0.0)
    return out


@kernel
def fluctuated(logits: Floats, epsilon: float, direction: Floats, bound: float, margin: float) -> Floats:
    """expit(logits + ε direction), with the logits first kept within ±bound and the result `margin` from 0 and 1."""
    out = np.empty(logits.size)
    for i in range(logits.size):
        moved = min(max(logits[i], -bound), bound) + epsilon * direction[i]
        mean = min(max(probability(moved), margin), 1.0 - margin)
        out[i] = np.nan if np.isnan(logits[i] + moved) else mean
    return out


@vector_kernel
def sum_of_squared_deviations(values: Floats) -> float:
    total = squares = 0.0
    for i in range(values.size):
        total += values[i]
    for i in range(values.size):
        squares += (values[i] - total / values.size) ** 2
    return squares


@kernel
def spans_less(values: Floats, rows: Ints, width: float) -> bool:
    low = high = values[rows[0]]
    for row in rows:
        low, high = min(low, values[row]), max(high, values[row])
        if high - low >= width:
            return False
    return True
