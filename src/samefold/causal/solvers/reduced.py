"""Cross-fitted regressions on one predictor, which DR-TMLE repeats hundreds of times in a fit."""

import numpy as np

from samefold.causal.solvers.compiled import kernel
from samefold.causal.solvers.glm import fit_on_rows
from samefold.causal.solvers.logistic import probability
from samefold.causal.solvers.rowwise import rows_where
from samefold.core.arrays import Floats, Ints, Mask


@kernel
def cross_fit_one_predictor(
    x: Floats,
    y: Floats,
    eligible: Mask,
    folds: Ints,
    logistic: bool,
    clip: bool,
    iterations: int,
    halve: bool,
) -> Floats:
    """Each row's prediction of `y` from `x`, fitted on the `eligible` rows of the other folds, or else NaN.

    A lone fold is fitted on itself. With `clip`, `x` is first kept within its range on those rows.
    """
    design = np.ones((2, x.size))
    design[1] = x
    out = np.full(x.size, np.nan)
    count = folds.max()
    for fold in range(1, count + 1):
        rows = rows_where(eligible & (folds != fold) if count > 1 else eligible)
        if rows.size:
            intercept, slope = fit_on_rows(design, y, np.empty(0), rows, True, logistic, iterations, halve)[0]
            low, high = (x[rows].min(), x[rows].max()) if clip else (-np.inf, np.inf)
            for i in rows_where(folds == fold):
                predictor = intercept + slope * min(max(x[i], low), high)
                out[i] = probability(predictor) if logistic else predictor
    return out
