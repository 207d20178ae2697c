"""What is known to go wrong in drtmle."""

from samefold.causal.options.presets import Fault

FAULTS = {
    "skipped_fluctuation": Fault(
        "drtmle left out a fluctuation that guards against a wrong treatment model, as it does whenever that "
        "covariate is nowhere positive, however large it is. Python always makes it with "
        '`dr_targeting = "joint"`, its default.'
    ),
    "unsolved_equations": Fault(
        "drtmle's rounds ended before its equations were solved to its own tolerance, which it does not report. "
        "The interval may not be doubly robust. Raise `dr_rounds`."
    ),
}
