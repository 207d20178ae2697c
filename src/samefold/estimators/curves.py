"""The risk at every visit, before and after it is projected onto curves that never fall."""

import numpy as np

from samefold.data.sample import Sample
from samefold.errors import InputError
from samefold.estimators.boundary import check_boundaries
from samefold.estimators.means import finish, settle_options
from samefold.estimators.mechanism import Mechanism
from samefold.estimators.problem import Problem
from samefold.estimators.robust_variance import note_narrow_intervals
from samefold.estimators.sequential import ESTIMATORS
from samefold.methods.curves import CurveOptions, curve_suffix, horizons
from samefold.methods.fit import Fit
from samefold.methods.inference import Mean


def survival_curve(sample: Sample, options: CurveOptions, detail: bool = False) -> Fit:
    """Each horizon is a fit of its own. The projection keeps its standard errors."""
    from scipy.optimize import isotonic_regression

    options = settle_options(options.estimator, sample, options)
    if options.variance not in ("ic", "jackknife", "none") or sample.tables:
        raise InputError(
            'A survival curve takes `variance = "ic"` or `"jackknife"`, and no predictions from another method.'
        )
    visits = horizons(sample)
    problems = [Problem(sample.through(visit), options, detail and visit == visits[-1]) for visit in visits]
    raw = [_means(problem, options.estimator) for problem in problems]
    whole = problems[-1]
    risks = {
        plan: isotonic_regression(np.array([means[plan].estimate for means in raw])).x for plan in whole.plans
    }
    projected = [
        {plan: _moved(mean, risks[plan][i], options.centred) for plan, mean in means.items()}
        for i, means in enumerate(raw)
    ]
    for monotone, curve in ((False, raw), (True, projected)):
        for visit, problem, means in zip(visits, problems, curve, strict=True):
            whole.fit.estimates += problem.inference.estimates(
                means, sample, suffix=curve_suffix(visit, monotone)
            )
    whole.adopt(problems[:-1])
    return finish(whole, raw[-1])


def _means(problem: Problem, estimator: str) -> dict[str, Mean]:
    mechanism = Mechanism(problem)
    check_boundaries(problem, mechanism.cumulative)
    note_narrow_intervals(problem, mechanism)
    return {plan: state.mean(problem) for plan, state in ESTIMATORS[estimator](problem, mechanism).items()}


def _moved(mean: Mean, estimate: float, centred: bool) -> Mean:
    return Mean(float(estimate), mean.values + (estimate - mean.estimate) * centred, mean.origin)
