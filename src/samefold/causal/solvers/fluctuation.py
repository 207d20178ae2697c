"""Fitting one fluctuation: by solving its score, or by following `glm`."""

import numpy as np

from samefold.causal.solvers.compiled import kernel
from samefold.causal.solvers.glm import reweight
from samefold.causal.solvers.rowwise import rows_where
from samefold.causal.solvers.score import score_and_slope, solve_score
from samefold.core.arrays import Floats, Mask

SOLVE, FOLLOW_GLM, FOLLOW_GLM_SCALED = 0, 1, 2


@kernel
def fit_fluctuation(
    response: Floats,
    logits: Floats,
    ratio: Floats,
    weights: Floats,
    among: Mask,
    as_covariate: bool,
    bound: float,
    solver: int,
    iterations: int,
) -> tuple[float, float, float]:
    """ε, the size of the score that it leaves, and the total of the weighted ratios.

    It is fitted on the rows `among` those given that have weight, with their logits kept within ±bound.
    """
    rows = rows_where(among & (weights * ratio > 0))
    y, offset, covariate, used = (
        np.empty(rows.size),
        np.empty(rows.size),
        np.empty((1, rows.size)),
        np.empty(rows.size),
    )
    total = squares = 0.0
    for i, row in enumerate(rows):
        y[i], offset[i] = response[row], min(max(logits[row], -bound), bound)
        covariate[0, i] = ratio[row] if as_covariate else 1.0
        used[i] = weights[row] if as_covariate else weights[row] * ratio[row]
        total += weights[row] * ratio[row]
        squares += used[i] * used[i]
    if not rows.size:
        return 0.0, 0.0, 0.0
    if solver == SOLVE:
        return solve_score(y, offset, covariate[0], used), 0.0, total
    # The scale of the weights decides where `glm` starts and stops. ltmle divides by their root mean square.
    scaled = used / np.sqrt(squares / max(rows.size - 1, 1)) if solver == FOLLOW_GLM_SCALED else used
    epsilon = reweight(covariate, y, scaled, offset, iterations, False)[0][0]
    return epsilon, abs(score_and_slope(epsilon, y, offset, covariate[0], used)[0]), total
