"""What the calls to the R packages have in common: plans, learners, estimands and refusals."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from samefold.causal.inference.estimands import estimands
from samefold.causal.options.learner_names import (
    SHARED_LEARNERS,
    Kind,
    learner_name,
    learner_settings,
    library,
)
from samefold.causal.options.presets import Chosen, Fault, Preset, resolve
from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort
from samefold.causal.wide.folds import RANK
from samefold.causal.wide.plans import plan_column
from samefold.core.errors import InputError
from samefold.core.fit import Estimate
from samefold.core.method import Releases
from samefold.r.messages import Reply
from samefold.r.r_method import Call
from samefold.references.naming import RNames

LIBRARY_KINDS: dict[str, Kind] = {"g": "treatment", "Q": "outcome"}
_R_FUNCTION = re.compile(r"(?:([A-Za-z][\w.]*)::)?([A-Za-z][\w.]*)")


def uneven_clusters(sample: Cohort) -> bool:
    return sample.clusters is not None and bool(np.ptp(np.bincount(sample.clusters)))


# Those of R's own `glm`, of SuperLearner, and of more than one package.
SHARED_FAULTS = {
    "diverged_fluctuation": Fault(
        "The fluctuation's iteration diverged, so the estimate is not a TMLE, and the package does not say so. "
        'Python solves the score with `solver = "solved"` and `dr_targeting = "joint"`, its defaults.',
        numerical=True,
    ),
    "cluster_means": Fault(
        "tmle, and ife before 0.2.5, average within clusters, which gives small clusters too much say in the "
        'standard error of a mean over rows. Python sums with `cluster_variance = "sums"`, its default.',
        follows=lambda sample, options: options.cluster_variance == "means" and uneven_clusters(sample),
    ),
    "diverged_regression": Fault(
        "A logistic regression diverged, and its predictions are all at 0 or 1. R's `glm` never shortens a "
        "step; Python does with `step_halving = true`, its default.",
        numerical=True,
    ),
    "zero_learner_weight": Fault(
        "SuperLearner gave every learner weight zero, which happens with rare outcomes, and so predicts nothing. "
        'Add "mean" to the learners or try another seed. Python gives a lone learner weight one.',
        numerical=True,
    ),
    "dropped_learner": Fault(
        "A learner failed, and SuperLearner went on without it.",
    ),
}


def package_options(
    options: Chosen, sample: Cohort, releases: Releases, preset: Preset, settable: Collection[str]
) -> Chosen:
    """The package's defaults with the user's settings. Any that it has no argument for is refused, never ignored."""
    given, package = options.given(), preset.name
    if options.mtp == "guess":
        raise InputError(f'{package} has no setting for `mtp = "guess"`. Give `true` or `false`.')
    kept = {name: value for name, value in given.items() if name in settable}
    resolved = resolve(
        type(options).model_validate({**kept, "conventions": package}), sample, preset, releases
    )
    for name, value in given.items():
        if getattr(resolved, name) != value:
            raise InputError(
                f"{package} has no setting for `{name} = {value!r}`. Remove it from this method; "
                f"the options that it takes are {', '.join(sorted(settable))}."
            )
    ratios = [kind for kind in sample.contrasts if kind != "difference"]
    if ratios and len(sample.modifies) > 1 and not sample.binary_outcome:
        raise InputError(
            f"{package} gives the {ratios[0]} only for an outcome of 0s and 1s. Remove it from `contrasts`."
        )
    return resolved


def common_call(adapter: str, package: str, sample: Cohort, options: Options, names: RNames) -> Call:
    nodes, plans = sample.nodes, list(sample.modifies)
    wanted = list(estimands(plans, sample.contrasts))
    shared = {
        "names": names.names,
        "categorical": [names[name] for name in nodes.predictors if sample.is_categorical(name)],
        "plans": [{"columns": {names[t]: plan_column(plan, t) for t in nodes.treatments}} for plan in plans],
        "estimands": {
            "name": [estimand.name for estimand in wanted],
            "kind": [estimand.kind for estimand in wanted],
            "plan": [plans.index(estimand.plan) + 1 for estimand in wanted],
        },
        "weights": nodes.weights,
        "cluster": nodes.cluster,
        "rank": RANK,
        "inner_folds": options.inner_folds,
    }
    columns = [*nodes.roles, RANK, *(plan_column(plan, t) for plan in plans for t in nodes.treatments)]
    return Call(adapter, shared, columns, [package])


def r_libraries(options: Options) -> dict[str, list[dict[str, Any]]]:
    """SuperLearner libraries for the mechanism (g) and the regressions (Q)."""
    if library(options.learners, "treatment") != library(options.learners, "observed"):
        raise InputError(
            "R uses one library for treatment and censoring. Give `treatment` and `observed` the same learners."
        )
    return {
        key: [r_learner(entry) for entry in library(options.learners, kind)]
        for key, kind in LIBRARY_KINDS.items()
    }


def r_learner(entry: Any) -> dict[str, Any]:
    name = learner_name(entry)
    settings = learner_settings(entry)
    screens = settings.pop("screens", [])
    parsed = _R_FUNCTION.fullmatch(SHARED_LEARNERS.get(name, name))
    if not parsed or not (parsed[1] or parsed[2].startswith("SL.")):
        raise InputError(
            f"R has no learner {name!r}. Name one of {', '.join(SHARED_LEARNERS)}, a SuperLearner wrapper such as "
            '"SL.ranger", or "package::wrapper".'
        )
    return {"package": parsed[1], "name": parsed[2], "screens": screens, "settings": settings}


def read_estimates(reply: Reply, df: float) -> list[Estimate]:
    columns = {name: values.tolist() for name, values in reply.columns.items()}
    found = []
    for row, estimand in enumerate(reply.estimands):
        values = {name: column[row] for name, column in columns.items()}
        core = [values.pop(name) for name in ("estimate", "se", "lower", "upper")]
        row_df, logged = values.pop("df", df), values.pop("log_scale", False)
        found.append(
            Estimate(
                estimand, core[0], core[1], core[2], core[3], row_df, "log" if logged else "identity", values
            )
        )
    return found
