"""Known faults of the R packages. A fit that shows one, or reproduces one, says so apart from any disagreement."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from samefold.causal.wide.plans import plan_column
from samefold.causal.wide.cohort import Cohort
from samefold.core.fit import Fit
from samefold.causal.options.switches import Options


class Fault(NamedTuple):
    reading: str
    # The numbers are no solution of the estimator's equations, so they can match nothing.
    numerical: bool = False


FAULTS = {
    "diverged_fluctuation": Fault(
        "The fluctuation's iteration diverged and its result was kept, so the estimate is not a TMLE. lmtp "
        'suppresses the warning. Python solves the score with `solver = "solved"`, its default.',
        numerical=True,
    ),
    "diverged_regression": Fault(
        "A logistic regression diverged, and its predictions are all at 0 or 1. R's `glm` never shortens a "
        "step; Python does with `step_halving = true`, its default.",
        numerical=True,
    ),
    "survey_weights": Fault(
        "ltmle hands weights to `glm` unscaled, and large ones ruin its starting values. Divide the weights by "
        "their mean. Python does with `scale_weights = true`, its default.",
        numerical=True,
    ),
    "zero_learner_weight": Fault(
        "SuperLearner gave every learner weight zero, which happens with rare outcomes, and so predicts nothing. "
        'Add "mean" to the learners or try another seed. Python gives a lone learner weight one.',
        numerical=True,
    ),
    "rescued_fluctuation": Fault(
        "ltmle's fluctuation did not converge, so a general optimiser solved it. That is a valid TMLE, "
        "but only to a tolerance of about 1e-4 over the number of rows, and with few followers it may have "
        "several solutions."
    ),
    "dropped_learner": Fault("A learner failed, and SuperLearner went on without it."),
    "uncentred_se": Fault(
        "lmtp weights its influence curve without centring it, so under unequal weights or cluster sizes its "
        "standard error depends on where the outcome's zero lies. Python centres it with `centred = true`, its default."
    ),
    "cluster_means": Fault(
        "ife before 0.2.5 averages within clusters, which gives small clusters too much say in the standard error "
        'of a mean over rows. Python sums with `cluster_variance = "sums"`, its default.'
    ),
    "censoring_omits_covariates": Fault(
        "With one baseline treatment, lmtp leaves every time-varying covariate out of its censoring model. Python "
        "keeps them with `censoring_covariates = true`, its default."
    ),
    "repeated_shift": Fault(
        "With one baseline treatment, lmtp applies a shift again at every visit, so it estimates a larger shift "
        'than the one asked for. Python applies it once with `baseline_treatment = "once"`, its default.'
    ),
}


def record(fit: Fit, codes: list[str]) -> None:
    """Add faults to a fit, and mark it if any makes its numbers meaningless."""
    for code in dict.fromkeys(codes):
        if code not in fit.faults:
            fit.faults.append(code)
            fit.notes.insert(0 if FAULTS[code].numerical else len(fit.notes), FAULTS[code].reading)
        if FAULTS[code].numerical and fit.status == "ok":
            fit.status = "numerical"


def divergence(sample: Cohort, options: Options) -> str:
    """The fault behind a diverged regression."""
    large = options.learner_weights and not options.scale_weights and sample.weights.mean() > 2
    return "survey_weights" if large else "diverged_regression"


def from_conventions(sample: Cohort, options: Options) -> Iterator[str]:
    """The faults that follow from resolved options on this sample, whichever language runs them."""
    nodes = sample.nodes
    uneven_clusters = sample.clusters is not None and np.ptp(np.bincount(sample.clusters)) > 0
    if not options.centred and (uneven_clusters or np.ptp(sample.weights) > 0):
        yield "uncentred_se"
    if options.cluster_variance == "means" and uneven_clusters:
        yield "cluster_means"
    if not nodes.single_treatment:
        return
    if (
        not options.censoring_covariates
        and not nodes.known
        and any(visit.covariates for visit in nodes.visits)
    ):
        yield "censoring_omits_covariates"
    if options.baseline_treatment == "every_visit" and any(
        modifies and not np.array_equal(sample.columns[plan_column(plan, name)], sample.columns[name])
        for plan, modifies in sample.modifies.items()
        for name in nodes.treatments
    ):
        yield "repeated_shift"
