"""Cox regression on counting-process rows, with strata, case weights and Efron or Breslow ties.

The start at zero and the stopping rule are those that R documents for `coxph`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from samefold.causal.solvers.cox_risk_sets import RiskSets
from samefold.core.arrays import Floats, Ints, Mask
from samefold.core.errors import FitError, listing

_RELATIVE_CHANGE = 1e-9
_MOST_ITERATIONS = 20
# The share of a column's sum of squares that must vary within risk sets, beyond earlier columns.
_ALIASED = 1e-11
# On a monotone likelihood Newton's step stays near one, on columns scaled to [-1, 1].
_STILL_MOVING = 0.01
_LOST_TO_ROUNDING = 1e-8


class _Point(NamedTuple):
    """The partial likelihood at one value of the coefficients."""

    log_likelihood: float
    score: Floats
    information: Floats
    risk: Floats  # for each row, weight × exp(linear predictor)
    expected: Floats  # for each row, risk × the hazard that it accumulates
    hazard: Floats  # for each step
    means: Floats  # for each column and step, the risk-weighted mean over the risk set


class _Likelihood:
    def __init__(self, sets: RiskSets, design: Floats, weights: Floats) -> None:
        self.sets, self.design, self.weights = sets, design, weights
        self.step_weights = sets.shared(weights[sets.events])
        self.observed = design.take(sets.events, axis=1) @ weights[sets.events]

    def at(self, coefficients: Floats) -> _Point:
        sets, design = self.sets, self.design
        risk = self.weights * np.exp(np.dot(coefficients, design))
        totals = sets.over_rows(risk)
        means = np.empty((len(design), totals.size))
        for mean, column in zip(means, design, strict=True):
            np.divide(sets.over_rows(risk * column), totals, out=mean)
        hazard = self.step_weights / totals
        expected = risk * sets.over_steps(hazard)
        return _Point(
            log_likelihood=float(coefficients @ self.observed - self.step_weights @ np.log(totals)),
            score=self.observed - means @ self.step_weights,
            information=(design * expected) @ design.T - (means * self.step_weights) @ means.T,
            risk=risk,
            expected=expected,
            hazard=hazard,
            means=means,
        )


@dataclass(frozen=True)
class CoxFit:
    # Zero, with zero variance, for a column that `kept` marks as depending on earlier ones.
    coefficients: Floats
    kept: Mask
    # The inverse information, and the covariate values at which the baseline hazard holds.
    variance: Floats
    centre: Floats
    _scale: Floats
    _likelihood: _Likelihood
    _point: _Point

    @property
    def log_likelihood(self) -> float:
        return self._point.log_likelihood

    @property
    def risk(self) -> Floats:
        """For each row, its weight times its hazard relative to `centre`."""
        return self._point.risk

    @property
    def hazard(self) -> Floats:
        """The jump of the baseline hazard at each step of the risk sets."""
        return self._point.hazard

    @cached_property
    def influence(self) -> Floats:
        """How much each row moves each coefficient: its weighted score residual times the variance."""
        point, likelihood = self._point, self._likelihood
        sets, residuals = likelihood.sets, np.empty_like(likelihood.design)
        for residual, column, mean in zip(residuals, likelihood.design, point.means, strict=True):
            residual[:] = point.risk * sets.over_steps(point.hazard * mean) - point.expected * column
            residual[sets.events] += likelihood.weights[sets.events] * (
                column[sets.events] - sets.shared(mean)
            )
        return np.asarray((self.variance * self._scale) @ residuals)


def sandwich_se(influence: Floats, cluster: Ints) -> float:
    """The root of the sum of squared cluster totals, with no small-sample correction."""
    return float(np.linalg.norm(np.bincount(cluster, influence)))


def fit_cox(sets: RiskSets, design: Floats, weights: Floats, names: Sequence[str]) -> CoxFit:
    """`design` has one row per coefficient and no intercept. `names` serve the messages."""
    centre = design.mean(axis=1)
    scaled = design - centre[:, None]
    scale = np.abs(scaled).max(axis=1)
    scale[scale == 0] = 1.0
    scaled /= scale[:, None]
    likelihood = _Likelihood(sets, scaled, weights)
    coefficients = np.zeros(len(design))
    point = likelihood.at(coefficients)
    kept = _independent(point.information, scaled**2 @ point.expected)

    inverse = _invert(point.information, kept)
    step, converged = inverse @ point.score, False
    for _ in range(_MOST_ITERATIONS):
        with np.errstate(all="ignore"):  # A step that overflows is halved like any other bad one.
            trial = likelihood.at(coefficients + step)
        gain = trial.log_likelihood - point.log_likelihood
        converged = abs(gain) <= _RELATIVE_CHANGE * abs(point.log_likelihood)
        if not ((converged or gain > 0) and np.isfinite(trial.information).all()):
            step /= 2
            continue
        coefficients, point = coefficients + step, trial
        inverse = _invert(point.information, kept)
        step = inverse @ point.score
        if converged:
            break

    moving = [name for name, size in zip(names, step, strict=True) if not abs(size) < _STILL_MOVING]
    if moving or not converged:
        raise FitError(
            f"The Cox coefficient of {listing(moving or names)} diverges, as when one group has all the "
            "events. Use fewer covariates or more data."
        )
    # Expected and observed events agree exactly, unless running sums have cancelled their digits away.
    if abs(point.expected.sum() / likelihood.step_weights.sum() - 1) > _LOST_TO_ROUNDING:
        raise FitError("The hazards span too many orders of magnitude. Look for an outlying covariate value.")
    return CoxFit(
        coefficients / scale, kept, inverse / np.outer(scale, scale), centre, scale, likelihood, point
    )


def _independent(information: Floats, sums_of_squares: Floats) -> Mask:
    """Which columns carry information that earlier ones do not."""
    rest, kept = information.copy(), np.zeros(len(information), dtype=bool)
    for j in range(len(rest)):
        kept[j] = rest[j, j] > _ALIASED * sums_of_squares[j]
        if kept[j]:
            rest -= np.outer(rest[j], rest[j]) / rest[j, j]
    return kept


def _invert(information: Floats, kept: Mask) -> Floats:
    """The inverse over the kept columns, zero elsewhere; NaN once the likelihood has gone flat."""
    both = kept[:, None] & kept
    try:
        return np.linalg.inv(np.where(both, information, np.eye(kept.size))) * both
    except np.linalg.LinAlgError:
        return np.full_like(information, np.nan)
