"""The map between an outcome and the scale, from 0 to 1, on which it is modelled."""

from dataclasses import dataclass

import numpy as np

from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort
from samefold.core.arrays import Floats
from samefold.core.errors import FitError, InputError
from samefold.io.columns import rows_text


@dataclass(frozen=True)
class OutcomeScale:
    span: tuple[float, float]
    flipped: bool  # being event-free is modelled
    origin: float  # the risk at which an uncentred influence curve has its zero

    @classmethod
    def of(cls, sample: Cohort, options: Options) -> "OutcomeScale":
        complement = sample.nodes.survival and options.survival_scale == "event_free"
        # A first visit alone is a binary outcome, which is modelled as it stands.
        return cls(_span(sample, options), complement and len(sample.nodes.visits) > 1, float(complement))

    def modelled(self, outcome: Floats) -> Floats:
        low, high = self.span
        scaled = np.clip(outcome if self.span == (0, 1) else (outcome - low) / (high - low), 0, 1)
        return 1 - scaled if self.flipped else scaled

    def natural(self, values: Floats) -> Floats:
        low, high = self.span
        values = 1 - values if self.flipped else values
        return values if self.span == (0, 1) else low + (high - low) * values


def _span(sample: Cohort, options: Options) -> tuple[float, float]:
    if options.outcome_range:
        low, high = options.outcome_range
        outside = (sample.course.outcome < low) | (sample.course.outcome > high)
        if outside.any() and not options.truncate_outcome:
            raise InputError(
                f"column {sample.nodes.final_outcome!r} is outside outcome_range = [{low:g}, {high:g}] in "
                f"{rows_text(outside)}. Widen the range, or leave it unset."
            )
        return low, high
    low, high = sample.outcome_span
    if low == high:
        raise FitError("The outcome is the same in every row, so there is nothing to estimate.")
    return (0.0, 1.0) if low >= 0 and high <= 1 and not options.rescale_proportions else (low, high)
