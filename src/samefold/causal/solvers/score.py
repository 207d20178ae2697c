"""The roots of a logistic fluctuation's score."""

import numpy as np

from samefold.causal.solvers.compiled import kernel, vector_kernel
from samefold.causal.solvers.logistic import expit, probability
from samefold.core.arrays import Floats

_SOLVED = 1e-13  # as a share of the score's largest possible size
_MOST_STEPS = 200


@vector_kernel
def score_and_slope(
    epsilon: float, y: Floats, offset: Floats, covariate: Floats, weights: Floats
) -> tuple[float, float]:
    """Σ w h (y − expit(offset + ε h)), and minus its derivative."""
    score = slope = 0.0
    for i in range(y.size):
        mean = probability(offset[i] + epsilon * covariate[i])
        score += weights[i] * covariate[i] * (y[i] - mean)
        slope += weights[i] * covariate[i] * covariate[i] * mean * (1.0 - mean)
    return score, slope


@kernel
def solve_score(y: Floats, offset: Floats, covariate: Floats, weights: Floats) -> float:
    """Newton's method inside a bracket. The score falls in ε, so this cannot diverge.

    Where there is no finite root, as when every response is 0, it stops once the score is negligible.
    """
    size = reach = 0.0
    for i in range(y.size):
        size += weights[i] * abs(covariate[i])
        reach = max(reach, abs(covariate[i]))
    epsilon, below, above, longest = 0.0, -np.inf, np.inf, 4.0 / reach
    for _ in range(_MOST_STEPS):
        score, slope = score_and_slope(epsilon, y, offset, covariate, weights)
        if abs(score) <= _SOLVED * size:
            break
        if score > 0:
            below = epsilon
        else:
            above = epsilon
        trial = epsilon + min(max(score / slope, -longest), longest)
        longest *= 2
        if not below < trial < above:
            trial = (below + above) / 2
            if not below < trial < above:
                break
        epsilon = trial
    return epsilon


def solve_scores(
    y: Floats, offset: Floats, covariates: Floats, weights: Floats, bound: float = 0.0
) -> Floats:
    """ε along several covariates, solving their scores with the means kept `bound` from 0 and 1."""
    epsilon = np.zeros(len(covariates))
    means = np.clip(expit(offset), bound, 1 - bound)
    weighted = covariates * weights
    scores = weighted @ (y - means)
    solved = _SOLVED * np.abs(weighted).sum(axis=1)
    longest = 4.0
    for _ in range(_MOST_STEPS // 2):
        if (np.abs(scores) <= solved).all():
            break
        curvature = means * (1 - means) * ((means > bound) & (means < 1 - bound))
        step = np.linalg.lstsq((weighted * curvature) @ covariates.T, scores, rcond=None)[0]
        # Where the means are saturated there is no curvature, and Newton's step would be endless.
        step /= max(np.abs(step @ covariates).max() / longest, 1.0)
        for shortening in 0.5 ** np.arange(30):
            trial = np.clip(expit(offset + (epsilon + shortening * step) @ covariates), bound, 1 - bound)
            trial_scores = weighted @ (y - trial)
            # The likelihood is concave, so it has risen if it is still rising.
            if step @ trial_scores > 0 or trial_scores @ trial_scores < scores @ scores / 4:
                break
        else:
            break
        epsilon, means, scores = epsilon + shortening * step, trial, trial_scores
        longest *= 2 * shortening
    return epsilon
