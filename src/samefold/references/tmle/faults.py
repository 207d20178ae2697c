"""What is known to go wrong in tmle."""

import numpy as np

from samefold.causal.options.learner_names import library
from samefold.causal.options.presets import Fault
from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort


def _uncentred(sample: Cohort, options: Options) -> bool:
    contrasted = "odds_ratio" in sample.contrasts and len(sample.modifies) > 1
    return contrasted and not options.centred_odds_ratio and bool(np.ptp(sample.weights))


def _leaks(sample: Cohort, options: Options) -> bool:
    cross_fitted = bool(options.cross_fit and sample.folds.max() > 1)
    return (
        cross_fitted and options.ensemble_weights == "all" and len(library(options.learners, "outcome")) > 1
    )


FAULTS = {
    "uncentred_odds_ratio": Fault(
        "tmle weights the odds ratio's influence curve without centring it, so under unequal weights its standard "
        "error is wrong. Python centres it with `centred_odds_ratio = true`, its default.",
        follows=_uncentred,
    ),
    "leaked_ensemble_weights": Fault(
        "tmle weights its cross-fitted learners as on the whole sample, so each row's outcome has some say in its own "
        'prediction. Python weights them within each fold with `ensemble_weights = "training"`, its default.',
        follows=_leaks,
    ),
    "main_terms_instead": Fault(
        "tmle could not fit a model that it was asked for, and put a main-terms GLM in its place. Check `learners` "
        "and `formulas`, and that each learner's package is under [r] packages.",
        numerical=True,
    ),
}
