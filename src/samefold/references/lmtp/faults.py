"""What is known to go wrong in lmtp."""

import numpy as np

from samefold.causal.options.presets import Fault
from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort


def _uneven_clusters(sample: Cohort) -> bool:
    return sample.clusters is not None and bool(np.ptp(np.bincount(sample.clusters)))


def _uncentred(sample: Cohort, options: Options) -> bool:
    return not options.centred and (_uneven_clusters(sample) or bool(np.ptp(sample.weights)))


def _omits_covariates(sample: Cohort, options: Options) -> bool:
    nodes = sample.nodes
    omitted = nodes.single_treatment and not options.censoring_covariates and not nodes.known
    return omitted and any(visit.covariates for visit in nodes.visits)


def _repeats_shift(sample: Cohort, options: Options) -> bool:
    repeated = sample.nodes.single_treatment and options.baseline_treatment == "every_visit"
    return repeated and any(
        modifies and not np.array_equal(sample.planned(plan, name), sample.columns[name])
        for plan, modifies in sample.modifies.items()
        for name in sample.nodes.treatments
    )


FAULTS = {
    "diverged_fluctuation": Fault(
        "The fluctuation's iteration diverged and its result was kept, so the estimate is not a TMLE. lmtp "
        'suppresses the warning. Python solves the score with `solver = "solved"`, its default.',
        numerical=True,
    ),
    "uncentred_se": Fault(
        "lmtp weights its influence curve without centring it, so under unequal weights or cluster sizes its "
        "standard error depends on where the outcome's zero lies. Python centres it with `centred = true`, "
        "its default.",
        follows=_uncentred,
    ),
    "cluster_means": Fault(
        "ife before 0.2.5 averages within clusters, which gives small clusters too much say in the standard error "
        'of a mean over rows. Python sums with `cluster_variance = "sums"`, its default.',
        follows=lambda sample, options: options.cluster_variance == "means" and _uneven_clusters(sample),
    ),
    "censoring_omits_covariates": Fault(
        "With one baseline treatment, lmtp leaves every time-varying covariate out of its censoring model. Python "
        "keeps them with `censoring_covariates = true`, its default.",
        follows=_omits_covariates,
    ),
    "repeated_shift": Fault(
        "With one baseline treatment, lmtp applies a shift again at every visit, so it estimates a larger shift "
        'than the one asked for. Python applies it once with `baseline_treatment = "once"`, its default.',
        follows=_repeats_shift,
    ),
}
