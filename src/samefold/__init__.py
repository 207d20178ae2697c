"""Run a Python causal estimator and its R reference on the same rows and folds, and judge whether they agree."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from samefold.api.studies import run as run
    from samefold.causal.wide.nodes import Nodes as Nodes
    from samefold.causal.visits.person_visits import VisitRoles as VisitRoles
    from samefold.api.reshaping import widen as widen
    from samefold.core.errors import *  # noqa: F403
    from samefold.api.estimators import *  # noqa: F403
    from samefold.api.trials import *  # noqa: F403
    from samefold.execution.host.plugin_sample import Sample as Sample
    from samefold.core.fit import Fit as Fit
    from samefold.running import Run as Run
    from samefold.study.study_file import Study as Study

# Each public name's module. They load on first use, so that `samefold --help` starts at once.
_PUBLIC = {
    "api": "run",
    "data.nodes": "Nodes",
    "data.person_visits": "VisitRoles",
    "data.public": "widen",
    "errors": "SamefoldError InputError SetupError ReceiptError FitError",
    "estimators.public": "tmle sdr ipw gcomp survival_curve msm point_tmle cv_tmle fold_cv_tmle dr_tmle",
    "estimators.trials.public": "cox time_updated_cox stacked_itt per_protocol rmst_standardised rmst_ipw "
    "sequential_stratification risk_set_matching visits_from_times",
    "host.sample": "Sample",
    "methods.fit": "Fit",
    "running": "Run",
    "study.model": "Study",
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names.split()}


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(_MODULE_OF)
