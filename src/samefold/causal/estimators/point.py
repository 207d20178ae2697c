"""TMLE for one treatment at one visit, with the inverse probability as a covariate."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from samefold.causal.estimators.boundary import check_boundaries
from samefold.causal.estimators.means import finish, fit_means, plan_estimates, settle_options
from samefold.causal.estimators.problem import Problem
from samefold.causal.estimators.robust_variance import least_standard_errors
from samefold.causal.estimators.sequential import tmle
from samefold.causal.estimators.variance import choose_variance, refits
from samefold.causal.inference.intervals import Mean
from samefold.causal.inference.units import Units
from samefold.causal.mechanism.ratios import Mechanism
from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort
from samefold.core.arrays import Floats, Ints
from samefold.core.errors import InputError
from samefold.core.fit import Fit


class PointOptions(Options):
    cross_fit: bool | None = False
    fluctuation: Literal["weight", "covariate"] = "covariate"
    min_clusters: int = 10


class CrossFittedOptions(PointOptions):
    cross_fit: bool | None = True


def require_one_visit(sample: Cohort, name: str) -> None:
    if len(sample.nodes.visits) > 1:
        raise InputError(
            f"{name} is for one visit, and these data have {len(sample.nodes.visits)}. Use tmle."
        )


def point_tmle(sample: Cohort, options: PointOptions, detail: bool = False) -> Fit:
    """In-sample TMLE or, cross-fitted, stacked CV-TMLE: one fluctuation and one average over all rows."""
    require_one_visit(sample, "This estimator")
    return fit_means("tmle", sample, options, detail)


@dataclass(frozen=True, eq=False)
class FoldUnits(Units):
    """Units in folds that each count equally, and whose variance is taken within folds."""

    folds: Ints  # from 0

    @property
    def spent_df(self) -> int:
        return max(2, int(self.folds.max()) + 1)

    def standard_error(self, weighted: Floats, summary: str = "sums") -> float:
        sums, folds = self.sums(weighted), self.unit_folds
        counts = np.bincount(folds)
        squares = np.bincount(folds, (sums - (np.bincount(folds, sums) / counts)[folds]) ** 2)
        return math.sqrt((squares * counts / (counts - 1)).sum()) / len(weighted)

    @property
    def unit_folds(self) -> Ints:
        return np.rint(self.sums(self.folds.astype(float)) / self.sizes).astype(np.int64)


def fold_cv_tmle(sample: Cohort, options: CrossFittedOptions, detail: bool = False) -> Fit:
    """Fold-evaluated CV-TMLE (Zheng and van der Laan, 2011): the plain average of each fold's plug-in.

    Each fold's value is a ratio over few clusters, so informative cluster sizes bias it more than the stacked one.
    """
    require_one_visit(sample, "fold_cv_tmle")
    options = settle_options("tmle", sample, options)
    units = _fold_units(sample)
    folds, totals = units.folds, np.bincount(units.folds, sample.weights)
    if len(totals) < 2 or np.bincount(units.unit_folds).min() < 2:
        raise InputError(
            "fold_cv_tmle needs two folds or more, with two clusters or more in each. Change `folds`."
        )
    if options.variance not in ("auto", "ic", "refit", "none") or not options.cross_fit:
        raise InputError(
            "fold_cv_tmle is cross-fitted and has a variance of its own. Unset `variance` and `cross_fit`."
        )
    problem = Problem(sample, options, detail, units)
    mechanism, means = Mechanism(problem), {}
    check_boundaries(problem, mechanism)
    variance = choose_variance(problem, mechanism, targetable=True)
    problem.keeps_trail = variance == "tmle"
    passes = tmle(problem, mechanism)
    for plan, state in passes.items():
        estimate, values, _ = state.mean(problem)
        by_fold = np.bincount(folds, sample.weights * problem.scale.natural(state.planned)) / totals
        means[plan] = Mean(estimate, values - by_fold[folds] + estimate)
    left_out = refits(problem, options, _fold_averages) if variance == "refit" else None
    least = least_standard_errors(problem, mechanism, passes) if variance == "tmle" else None
    problem.fit.estimates = problem.inference.estimates(means, sample, least=least, refits=left_out)
    return finish(problem, means)


def _fold_units(sample: Cohort) -> FoldUnits:
    folds = sample.folds - 1
    totals = np.bincount(folds, sample.weights)
    scale = len(sample) / np.count_nonzero(totals) / totals[folds]
    return FoldUnits(sample.weights * scale, sample.clusters, folds)


def _fold_averages(sample: Cohort, options: Options) -> Floats:
    problem = Problem(sample, options, units=_fold_units(sample))
    return plan_estimates(problem, tmle(problem, Mechanism(problem)))
