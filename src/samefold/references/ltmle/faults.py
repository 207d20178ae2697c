"""What is known to go wrong in ltmle."""

import numpy as np

from samefold.causal.options.presets import Fault
from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort
from samefold.core.errors import listing


def _large_weights(sample: Cohort, options: Options) -> bool:
    return bool(options.learner_weights and not options.scale_weights and sample.weights.mean() > 2)


FAULTS = {
    "survey_weights": Fault(
        "ltmle hands weights to `glm` unscaled, and large ones ruin its starting values. Divide the weights by "
        "their mean. Python does with `scale_weights = true`, its default.",
        numerical=True,
        follows=_large_weights,
        explains="diverged_regression",
    ),
    "rescued_fluctuation": Fault(
        "ltmle's fluctuation did not converge, so a general optimiser solved it. That is a valid TMLE, "
        "but only to a tolerance of about 1e-4 over the number of rows, and with few followers it may have "
        "several solutions.",
    ),
}


def eventless_visits(sample: Cohort) -> list[str]:
    remarks, recorded = [], [bool(visit.outcome) for visit in sample.nodes.visits]
    for plan in sample.modifies if sample.nodes.survival else ():
        if visits := (np.flatnonzero((sample.events(sample.following(plan)) == 0) & recorded) + 1).tolist():
            remarks.append(
                f"Nobody who follows {plan!r} has the event at visit {listing(visits)}. ltmle then solves its "
                "fluctuation only roughly, and may not match. Fewer `visits`, further apart, avoid that."
            )
    return remarks
