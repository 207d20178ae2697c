"""The built-in Python methods by name. Each has the shape of a plug-in: a function of a sample."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from samefold.data.sample import Sample
from samefold.estimators.curves import survival_curve
from samefold.estimators.dr_tmle import DrOptions, dr_tmle
from samefold.estimators.means import fit_means
from samefold.estimators.msm import msm
from samefold.estimators.point import (
    CrossFittedOptions,
    PointOptions,
    fold_cv_tmle,
    point_tmle,
)
from samefold.estimators.sequential import ESTIMATORS
from samefold.estimators.trials import TRIAL_METHODS, TrialMethod
from samefold.methods.curves import CurveOptions
from samefold.methods.fit import Fit
from samefold.methods.options import Options
from samefold.methods.working_model import MsmOptions
from samefold.seeds import stream
from samefold.settings import Settings


@dataclass(frozen=True)
class PythonMethod:
    options: type[Settings]
    # fit(sample, options, detail); with `detail` it keeps its stages and the tables that others can take.
    fit: Callable[[Sample, Any, bool], Fit]
    # What its estimands mean, where their names do not say. Only equal targets are compared.
    target: str = ""


def _trial(method: TrialMethod, sample: Sample, options: Any, detail: bool) -> Fit:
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
