"""The risk at every visit, before and after it is projected onto curves that never fall."""

import numpy as np

from samefold.causal.estimators.means import estimate_means, finish, settle_options
from samefold.causal.estimators.problem import Problem
from samefold.causal.inference.intervals import Mean
from samefold.causal.options.horizons import CurveOptions, curve_suffix, horizons
from samefold.causal.wide.cohort import Cohort
from samefold.core.errors import InputError
from samefold.core.fit import Fit


def survival_curve(sample: Cohort, options: CurveOptions, detail: bool = False) -> Fit:
    """The risk at each horizon by a fit of its own, and its monotone projection with the same errors."""
    from scipy.optimize import isotonic_regression

    options = settle_options(options.estimator, sample, options)
    if sample.tables:
        raise InputError("A survival curve takes no predictions from another method. Remove `takes`.")
    visits = horizons(sample)
    problems = [Problem(sample.through(visit), options, detail and visit == visits[-1]) for visit in visits]
    found = [estimate_means(options.estimator, problem) for problem in problems]
    whole, raw = problems[-1], [horizon.means for horizon in found]
    risks = {
        plan: isotonic_regression(np.array([means[plan].estimate for means in raw])).x for plan in whole.plans
    }
    projected = [
        {plan: _moved(mean, risks[plan][i], options.centred) for plan, mean in means.items()}
        for i, means in enumerate(raw)
    ]
    for monotone, curve in ((False, raw), (True, projected)):
        for visit, horizon, means in zip(visits, found, curve, strict=True):
            whole.fit.estimates += horizon.infer(means, suffix=curve_suffix(visit, monotone))
    whole.adopt(problems[:-1])
    return finish(whole, raw[-1])


def _moved(mean: Mean, estimate: float, centred: bool) -> Mean:
    return Mean(float(estimate), mean.values + (estimate - mean.estimate) * centred, mean.origin)
