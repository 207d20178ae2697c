"""The built-in Python methods by name. Each has the shape of a plug-in: a function of a sample."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from samefold.causal.estimators.curves import survival_curve
from samefold.causal.estimators.dr_tmle import dr_tmle
from samefold.causal.estimators.means import fit_means
from samefold.causal.estimators.msm import msm
from samefold.causal.estimators.point import (
    CrossFittedOptions,
    PointOptions,
    fold_cv_tmle,
    point_tmle,
)
from samefold.causal.estimators.sequential import ESTIMATORS
from samefold.causal.options.horizons import CurveOptions
from samefold.causal.options.switches import Options
from samefold.causal.options.working_model import MsmOptions
from samefold.causal.trials import TRIAL_METHODS, TrialMethod
from samefold.causal.visits.visit_sample import VisitSample
from samefold.causal.wide.cohort import Cohort
from samefold.core.fit import Fit
from samefold.core.sample import Sample
from samefold.core.seeds import stream
from samefold.core.settings import Settings


@dataclass(frozen=True)
class Estimator:
    options: type[Settings]
    # fit(sample, options, detail); with `detail` it keeps its stages and the tables that others can take.
    fit: Callable[[Any, Any, bool], Fit]
    # What its estimands mean, where their names do not say. Only equal targets are compared.
    target: str = ""
    sample_type: type[Sample] = Cohort


def _trial(method: TrialMethod, sample: VisitSample, options: Any, detail: bool) -> Fit:
    return method.fit(sample.person_visits, options, stream(sample.seed, "trial"), detail)


PYTHON_METHODS = {
    **{name: Estimator(Options, partial(fit_means, name)) for name in ESTIMATORS},
    "survival_curve": Estimator(CurveOptions, survival_curve),
    "msm": Estimator(MsmOptions, msm),
    "point_tmle": Estimator(PointOptions, point_tmle),
    "cv_tmle": Estimator(CrossFittedOptions, point_tmle),
    "fold_cv_tmle": Estimator(CrossFittedOptions, fold_cv_tmle),
    "dr_tmle": Estimator(CrossFittedOptions, dr_tmle),
    **{
        name: Estimator(m.options, partial(_trial, m), m.target, VisitSample)
        for name, m in TRIAL_METHODS.items()
    },
}
