"""What both languages share about a survival curve: its options, its horizons and its estimands' names."""

from typing import Literal

from pydantic import Field

from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort
from samefold.core.errors import InputError


class CurveOptions(Options):
    estimator: Literal["tmle", "sdr"] = Field(default="tmle", description="Of the risk at each visit.")


def horizons(sample: Cohort) -> list[int]:
    """The visits, from 1, at which the event is recorded."""
    found = [number for number, visit in enumerate(sample.nodes.visits, 1) if visit.outcome]
    if not sample.nodes.survival or len(found) < 2:
        raise InputError("A survival curve needs `outcome` to list an event column for two visits or more.")
    return found


def curve_suffix(horizon: int, monotone: bool) -> str:
    """As in `mean[always at 2]` and `mean[always at 2, monotone]`."""
    return f" at {horizon}{', monotone' if monotone else ''}"
