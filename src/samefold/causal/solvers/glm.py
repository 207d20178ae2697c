"""Weighted logistic and linear regression by iteratively reweighted least squares.

The start, the stopping rule and the treatment of aliased columns are those that R documents for `glm`.
Under separation there is no optimum, so only the same path gives the same predictions.
"""

from typing import NamedTuple

import numpy as np

from samefold.causal.solvers.compiled import kernel, vector_kernel
from samefold.causal.solvers.logistic import SATURATED_LOGIT, SATURATION, log, smaller_odds
from samefold.core.arrays import Floats, Ints, Mask

_RELATIVE_DEVIANCE_CHANGE = 1e-8
# Shares of a column's sum of squares that earlier columns leave unexplained.
_ALIASED, _LOST_TO_ROUNDING = 1e-11, 1e-15
_BLOCK = 1024  # rows whose columns fit in the first-level cache together
_MOST_HALVINGS = 30
_TINY = 1e-300
DIVERGED_LOGIT = 1e8  # separation stays far below this, and a diverged iteration goes far beyond
NO_WEIGHTS = np.empty(0)


class GlmFit(NamedTuple):
    coefficients: Floats  # zero for a column that depends on earlier ones
    converged: bool


def fit_logistic(design: Floats, y: Floats, weights: Floats | None = None) -> GlmFit:
    """Regress `y` in [0, 1] on `design`, which has one row per coefficient, the intercept included."""
    return GlmFit(
        *reweight(design, y, np.ones(y.size) if weights is None else weights, np.zeros(y.size), 100, True)
    )


@kernel
def fit_on_rows(
    design: Floats,
    y: Floats,
    weights: Floats,
    rows: Ints,
    intercept: bool,
    logistic: bool,
    iterations: int,
    halve: bool,
) -> tuple[Floats, bool, bool]:
    """A fit on some rows of the arrays given: its coefficients, whether it converged, and whether it diverged."""
    subset, origins = centred_rows(design, rows, intercept)
    response, used = np.empty(rows.size), np.ones(rows.size)
    for i, row in enumerate(rows):
        response[i] = y[row]
        if weights.size:
            used[i] = weights[row]
    converged, diverged = True, False
    if logistic:
        coefficients, converged = reweight(subset, response, used, np.zeros(rows.size), iterations, halve)
        for value in linear_predictor(coefficients, subset):
            diverged |= not abs(value) < DIVERGED_LOGIT
    else:
        coefficients = least_squares(subset, response, used)
    if intercept:
        coefficients[0] -= _dot(coefficients, origins)
    return coefficients, converged, diverged


@kernel
def least_squares(design: Floats, y: Floats, weights: Floats) -> Floats:
    kept = np.ones(len(design), np.bool_)
    coefficients = _solve_step(design, weights, weights * y, kept, _ALIASED)
    # A second step on the residuals recovers the digits that the normal equations lose.
    residuals = y - linear_predictor(coefficients, design)
    return coefficients + _solve_step(design, weights, weights * residuals, kept, _LOST_TO_ROUNDING)


@kernel
def reweight(
    design: Floats,
    y: Floats,
    weights: Floats,
    offset: Floats,
    iterations: int,
    halve: bool,
    from_offset: bool = False,
) -> tuple[Floats, bool]:
    """With `halve` a step that raises the deviance is shortened. R takes it whole, and can diverge.

    It starts from the responses, as `glm` does, or `from_offset`, as `glm` does with `start = 0`.
    """
    curvature, score = np.empty(y.size), np.empty(y.size)
    logits, best_loss = _start(y, weights)
    if from_offset:
        logits[:] = offset
    deviance = 2 * (_evaluate(logits, y, weights, curvature, score) - best_loss)
    for i in range(y.size):
        score[i] += curvature[i] * (logits[i] - offset[i])
    coefficients = np.zeros(len(design))
    kept = np.ones(len(design), np.bool_)
    for iteration in range(iterations):
        step = _solve_step(design, curvature, score, kept, _LOST_TO_ROUNDING if iteration else _ALIASED)
        previous = deviance
        for _ in range(_MOST_HALVINGS):
            trial = coefficients + step
            _add_predictor(trial, design, offset, logits)
            deviance = 2 * (_evaluate(logits, y, weights, curvature, score) - best_loss)
            change = (deviance - previous) / (abs(deviance) + 0.1)
            if not halve or iteration == 0 or change < _RELATIVE_DEVIANCE_CHANGE:
                break
            step /= 2
        coefficients = trial
        if abs(change) < _RELATIVE_DEVIANCE_CHANGE:
            return coefficients, True
    return coefficients, False


@vector_kernel
def _start(y: Floats, weights: Floats) -> tuple[Floats, float]:
    """Logits of the responses shrunk towards one half, and the loss of a perfect fit."""
    logits = np.empty(y.size)
    best_loss = 0.0
    for i in range(y.size):
        success, failure = y[i], 1.0 - y[i]
        logits[i] = log((weights[i] * success + 0.5) / (weights[i] * failure + 0.5))
        best_loss -= weights[i] * (success * log(max(success, _TINY)) + failure * log(max(failure, _TINY)))
    return logits, best_loss


@vector_kernel
def _evaluate(logits: Floats, y: Floats, weights: Floats, curvature: Floats, score: Floats) -> float:
    """Fill in each row's curvature and score, and return the negative log-likelihood."""
    loss = 0.0
    for i in range(y.size):
        size = abs(logits[i])
        odds = smaller_odds(size)
        larger = 1.0 / (1.0 + odds)
        smaller = odds * larger
        against = 1.0 - y[i] if logits[i] > 0 else y[i]
        curvature[i] = weights[i] * smaller * larger
        score[i] = weights[i] * (smaller - against if logits[i] > 0 else against - smaller)
        loss += weights[i] * (log(1.0 + odds) + against * (SATURATED_LOGIT if size > SATURATION else size))
    return loss


@kernel
def linear_predictor(coefficients: Floats, design: Floats) -> Floats:
    out = np.empty(design.shape[1])
    _add_predictor(coefficients, design, np.zeros(out.size), out)
    return out


@kernel
def _add_predictor(coefficients: Floats, design: Floats, offset: Floats, out: Floats) -> None:
    last = len(design) - 1
    if last < 0:
        out[:] = offset
    for j in range(0, len(design), 4):
        # Four columns a pass. Any past the last repeat it, with coefficient zero.
        a, b, c, d = design[j], design[min(j + 1, last)], design[min(j + 2, last)], design[min(j + 3, last)]
        wa, wb = coefficients[j], coefficients[j + 1] if j < last else 0.0
        wc, wd = coefficients[j + 2] if j + 1 < last else 0.0, coefficients[j + 3] if j + 2 < last else 0.0
        if j:
            for i in range(out.size):
                out[i] += wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
        else:
            for i in range(out.size):
                out[i] = offset[i] + wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]


@vector_kernel
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(left.size):
        total += left[i] * right[i]
    return total


@vector_kernel
def _add_tile(
    design: Floats, curvature: Floats, score: Floats, j: int, k: int, start: int, out: Floats
) -> None:
    """Columns j and j + 1 against four from k, and against the score, so that each value is loaded seldom."""
    stop, last = start + score.size, len(design) - 1
    u, v = design[j, start:stop], design[min(j + 1, last), start:stop]
    a, b = design[k, start:stop], design[min(k + 1, last), start:stop]
    c, d = design[min(k + 2, last), start:stop], design[min(k + 3, last), start:stop]
    ua = ub = uc = ud = us = va = vb = vc = vd = vs = 0.0
    for i in range(score.size):
        wu, wv = curvature[i] * u[i], curvature[i] * v[i]
        ua, ub, uc, ud, us = (
            ua + wu * a[i],
            ub + wu * b[i],
            uc + wu * c[i],
            ud + wu * d[i],
            us + u[i] * score[i],
        )
        va, vb, vc, vd, vs = (
            va + wv * a[i],
            vb + wv * b[i],
            vc + wv * c[i],
            vd + wv * d[i],
            vs + v[i] * score[i],
        )
    for offset, (first, second) in enumerate(((ua, va), (ub, vb), (uc, vc), (ud, vd))):
        out[j, k + offset] += first
        out[j + 1, k + offset] += second
    if k == 0:
        out[j, -1] += us
        out[j + 1, -1] += vs


@kernel
def _solve_step(design: Floats, curvature: Floats, score: Floats, kept: Mask, threshold: float) -> Floats:
    """Solve (X'WX) step = X'score, dropping from `kept` each column that depends on earlier ones."""
    columns, rows = design.shape
    # Room for tiles to overhang, and a last column for X'score.
    gram = np.zeros((columns + 1, columns + 4))
    for start in range(0, rows, _BLOCK):
        for j in range(0, columns, 2):
            for k in range(0, min(j + 2, columns), 4):
                _add_tile(
                    design,
                    curvature[start : start + _BLOCK],
                    score[start : start + _BLOCK],
                    j,
                    k,
                    start,
                    gram,
                )
    step = gram[:columns, -1].copy()
    _cholesky_solve(gram, step, kept, threshold)
    return step


@kernel
def _cholesky_solve(gram: Floats, step: Floats, kept: Mask, threshold: float) -> None:
    """Factor the lower triangle left to right and solve, both in place."""
    for j in range(step.size):
        for k in range(j):
            gram[j, k] = (gram[j, k] - _dot(gram[j, :k], gram[k, :k])) / gram[k, k] if kept[k] else 0.0
        unexplained = gram[j, j] - _dot(gram[j, :j], gram[j, :j])
        kept[j] = kept[j] and unexplained > threshold * gram[j, j]
        gram[j, j] = np.sqrt(unexplained) if kept[j] else 1.0
        step[j] = (step[j] - _dot(gram[j, :j], step[:j])) / gram[j, j] if kept[j] else 0.0
    for j in range(step.size - 1, -1, -1):
        for k in range(j + 1, step.size):
            step[j] -= gram[k, j] * step[k]
        step[j] = step[j] / gram[j, j] if kept[j] else 0.0


@kernel
def centred_rows(design: Floats, rows: Ints, intercept: bool) -> tuple[Floats, Floats]:
    """Some rows of a design, each column less its first value there, and those values.

    With an intercept this is the same model, and a column such as a calendar year no longer costs digits.
    """
    subset = np.empty((len(design), rows.size))
    origins = np.zeros(len(design))
    for j in range(len(design)):
        column, out = design[j], subset[j]
        origin = origins[j] = column[rows[0]] if intercept and j else 0.0
        for i in range(rows.size):
            out[i] = column[np.uint64(rows[i])] - origin
    return subset, origins
