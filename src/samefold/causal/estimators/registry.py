"""The built-in Python methods by name. Each has the shape of a plug-in: a function of a sample."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from samefold.causal.wide.cohort import Cohort
from samefold.causal.estimators.curves import survival_curve
from samefold.causal.estimators.dr_tmle import DrOptions, dr_tmle
from samefold.causal.estimators.means import fit_means
from samefold.causal.estimators.msm import msm
from samefold.causal.estimators.point import (
    CrossFittedOptions,
    PointOptions,
    fold_cv_tmle,
    point_tmle,
)
from samefold.causal.estimators.sequential import ESTIMATORS
from samefold.causal.trials import TRIAL_METHODS, TrialMethod
from samefold.causal.options.horizons import CurveOptions
from samefold.core.fit import Fit
from samefold.causal.options.switches import Options
from samefold.causal.options.working_model import MsmOptions
from samefold.core.seeds import stream
from samefold.core.settings import Settings


@dataclass(frozen=True)
class PythonMethod:
    options: type[Settings]
    # fit(sample, options, detail); with `detail` it keeps its stages and the tables that others can take.
    fit: Callable[[Cohort, Any, bool], Fit]
    # What its estimands mean, where their names do not say. Only equal targets are compared.
    target: str = ""


def _trial(method: TrialMethod, sample: Cohort, options: Any, detail: bool) -> Fit:
    return method.fit(sample.person_visits, options, stream(sample.seed, "trial"), detail)


PYTHON_METHODS = {
    **{name: PythonMethod(Options, partial(fit_means, name)) for name in ESTIMATORS},
    "survival_curve": PythonMethod(CurveOptions, survival_curve),
    "msm": PythonMethod(MsmOptions, msm),
    "point_tmle": PythonMethod(PointOptions, point_tmle),
    "cv_tmle": PythonMethod(CrossFittedOptions, point_tmle),
    "fold_cv_tmle": PythonMethod(CrossFittedOptions, fold_cv_tmle),
    "dr_tmle": PythonMethod(DrOptions, dr_tmle),
    **{name: PythonMethod(m.options, partial(_trial, m), m.target) for name, m in TRIAL_METHODS.items()},
}
