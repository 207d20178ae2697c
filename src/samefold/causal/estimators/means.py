"""A whole fit of a sequential estimator: options resolved, means estimated, variance attached."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from samefold.causal.estimators.boundary import check_boundaries
from samefold.causal.estimators.problem import FLAT, Problem
from samefold.causal.estimators.regressions import require_treatment_in_regressions
from samefold.causal.estimators.robust_variance import least_standard_errors
from samefold.causal.estimators.sequential import ESTIMATORS, Pass
from samefold.causal.estimators.variance import choose_variance, refits
from samefold.causal.inference.intervals import Mean
from samefold.causal.mechanism.ratios import Mechanism
from samefold.causal.options.presets import Chosen, resolve
from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort
from samefold.core.arrays import Floats
from samefold.core.errors import FitError, InputError
from samefold.core.fit import Estimate, Fit, Stage
from samefold.core.seeds import stream


def settle_options(estimator: str, sample: Cohort, options: Chosen) -> Chosen:
    """Fill in what depends on the sample and the estimator."""
    options = resolve(options, sample)
    changes: dict[str, object] = {}
    if options.variance is None:
        # Without targeting the influence curve of TMLE is not the estimator's own.
        changes["variance"] = "bootstrap" if estimator == "gcomp" else "auto"
    if estimator == "sdr":
        changes |= {"link": "identity", "skip_flat_responses": False}  # its responses are unbounded
    return options.model_copy(update=changes) if changes else options


def fit_means(estimator: str, sample: Cohort, options: Options, detail: bool = False) -> Fit:
    problem = Problem(sample, settle_options(estimator, sample, options), detail)
    if estimator == "gcomp":
        require_treatment_in_regressions(problem)
    found = estimate_means(estimator, problem)
    problem.fit.estimates = found.infer(found.means)
    for estimate, diagnostics in zip(problem.fit.estimates, found.diagnostics, strict=False):
        estimate.extras |= diagnostics
    return finish(problem, found.means)


class Estimated(NamedTuple):
    means: dict[str, Mean]
    # From those means, or ones moved from them, to every estimand. It takes a `suffix` for their names.
    infer: Callable[..., list[Estimate]]
    diagnostics: list[dict[str, float]]  # by plan


def estimate_means(estimator: str, problem: Problem) -> Estimated:
    options, mechanism = problem.options, Mechanism(problem)
    if estimator == "gcomp":
        # It rests on its regressions, which can give a risk although no follower has the event.
        passes = ESTIMATORS[estimator](problem, mechanism)
        modelled = [plan for plan, state in passes.items() if FLAT < state.mean(problem).estimate < 1 - FLAT]
        check_boundaries(problem, mechanism, modelled, weighted=False)
        variance = choose_variance(problem, mechanism, refitted="always")
    else:
        check_boundaries(problem, mechanism)
        # IPW's influence curve takes its weights as known, and so overstates its variance in any sample.
        estimated_weights = estimator == "ipw" and not problem.all_known
        variance = choose_variance(
            problem,
            mechanism,
            targetable=estimator == "tmle",
            refitted="always" if estimated_weights else "thin",
        )
        problem.keeps_trail = variance == "tmle"
        passes = ESTIMATORS[estimator](problem, mechanism)
    means = {plan: state.mean(problem) for plan, state in passes.items()}
    refit = partial(_point_estimates, estimator, problem.inference.withheld)
    infer = partial(
        problem.inference.estimates,
        sample=problem.sample,
        least=least_standard_errors(problem, mechanism, passes) if variance == "tmle" else None,
        refits=refits(problem, options, refit) if variance == "refit" else None,
        errors=_bootstrap(estimator, problem) if variance == "bootstrap" else None,
    )
    return Estimated(
        means, infer, [mechanism.diagnostics(plan) | passes[plan].diagnostics for plan in passes]
    )


def _point_estimates(estimator: str, withheld: set[str], sample: Cohort, options: Options) -> Floats:
    """A `withheld` plan needs no refits, and in one of them may have no follower."""
    problem, estimates = Problem(sample, options), np.zeros(len(sample.modifies))
    needed = [plan not in withheld for plan in problem.plans]
    problem.plans = list(compress(problem.plans, needed))
    estimates[needed] = plan_estimates(problem, ESTIMATORS[estimator](problem, Mechanism(problem)))
    return estimates


def plan_estimates(problem: Problem, passes: dict[str, Pass]) -> Floats:
    return np.array([state.mean(problem).estimate for state in passes.values()])


def finish(problem: Problem, means: dict[str, Mean]) -> Fit:
    fit = problem.fit
    if not all(math.isfinite(estimate.estimate) for estimate in fit.estimates):
        raise FitError("An estimate is not finite. Check that the learners give a prediction for every row.")
    if problem.detail:
        for plan, mean in means.items():
            curve = problem.units.weights * (mean.values - mean.estimate)
            fit.stages[Stage("influence", plan)] = problem.units.spread_sums(curve)
    fit.settings = dict(problem.options.__dict__)
    return fit


def _bootstrap(estimator: str, problem: Problem) -> list[float]:
    """Standard errors from refits under random exponential weights per unit (Rubin, 1981).

    No resample can lose a rare level or a plan's last follower, as one drawn with replacement could.
    """
    sample, options = problem.sample, problem.options
    if sample.tables:
        raise InputError(
            'A bootstrap refits the learners, so it cannot use predictions. Set `variance = "ic"`.'
        )
    rng, units = stream(sample.seed, "bootstrap"), problem.units
    refit = options.model_copy(update={"variance": "none", "learner_weights": True, "ratio_scale": "log"})
    weighted = sample.nodes.changed(weights="samefold:bootstrap")
    draws = []
    for _ in range(options.resamples):
        weights = rng.exponential(size=len(units.sizes))[
            slice(None) if units.clusters is None else units.clusters
        ]
        columns = {**sample.columns, "samefold:bootstrap": weights * units.weights}
        found = fit_means(estimator, replace(sample, columns=columns, roles=weighted), refit).estimates
        draws.append([math.log(e.estimate) if e.scale == "log" else e.estimate for e in found])
    return list(np.std(draws, axis=0, ddof=1))
