"""What is known to go wrong in lmtp."""

import numpy as np

from samefold.causal.options.presets import Fault
from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort
from samefold.references.calls import uneven_clusters


def _uncentred(sample: Cohort, options: Options) -> bool:
    return not options.centred and (uneven_clusters(sample) or bool(np.ptp(sample.weights)))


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
    "uncentred_se": Fault(
        "lmtp weights its influence curve without centring it, so under unequal weights or cluster sizes its "
        "standard error depends on where the outcome's zero lies. Python centres it with `centred = true`, "
        "its default.",
        follows=_uncentred,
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
