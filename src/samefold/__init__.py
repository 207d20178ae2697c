"""Run a Python causal estimator and its R reference on the same rows and folds, and judge whether they agree."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from samefold.api.estimators import *  # noqa: F403
    from samefold.api.judging import judge as judge
    from samefold.api.reshaping import widen as widen
    from samefold.api.running import Run as Run
    from samefold.api.studies import run as run
    from samefold.api.trials import *  # noqa: F403
    from samefold.causal.layouts import Study as Study
    from samefold.causal.trials.regression import cox as cox
    from samefold.causal.visits.person_visits import VisitRoles as VisitRoles
    from samefold.causal.wide.nodes import Nodes as Nodes
    from samefold.core.errors import *  # noqa: F403
    from samefold.core.fit import Fit as Fit
    from samefold.core.sample import Sample as Sample
    from samefold.execution.host.plugin_sample import PluginSample as PluginSample
    from samefold.fixtures import verify as verify

    __version__: str

# Each public name's module. They load on first use, so that `samefold --help` starts at once.
_PUBLIC = {
    "api.estimators": "tmle sdr ipw gcomp survival_curve msm point_tmle cv_tmle fold_cv_tmle dr_tmle",
    "api.judging": "judge",
    "api.reshaping": "widen",
    "api.running": "Run",
    "api.studies": "run",
    "api.trials": "time_updated_cox stacked_itt per_protocol rmst_standardised rmst_ipw "
    "sequential_stratification risk_set_matching visits_from_times",
    "causal.layouts": "Study",
    "causal.trials.regression": "cox",
    "causal.visits.person_visits": "VisitRoles",
    "causal.wide.nodes": "Nodes",
    "core.errors": "SamefoldError InputError SetupError ReceiptError FitError",
    "core.fit": "Fit",
    "core.sample": "Sample",
    "execution.host.plugin_sample": "PluginSample",
    "fixtures": "verify",
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names.split()}


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(["__version__", *_MODULE_OF])
