"""The names of estimands, and each contrast as a function of two means."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from samefold.causal.wide.cohort import Contrast
from samefold.core.errors import FitError


class Estimand(NamedTuple):
    kind: str  # "mean" or a contrast
    plan: str
    against: str | None = None
    suffix: str = ""  # such as " at 2", for a point on a survival curve

    @property
    def name(self) -> str:
        versus = "" if self.against is None else f" vs {self.against}"
        return f"{self.kind}[{self.plan}{versus}{self.suffix}]"


def estimands(plans: Sequence[str], contrasts: Sequence[Contrast], suffix: str = "") -> Iterator[Estimand]:
    """Every mean, then each later plan against the first."""
    yield from (Estimand("mean", plan, None, suffix) for plan in plans)
    yield from (Estimand(kind, plan, plans[0], suffix) for kind in contrasts for plan in plans[1:])


def contrast(kind: str, first: float, second: float) -> tuple[float, float, float]:
    """The contrast, and its derivatives in the two means; for a ratio, those of its logarithm."""
    if kind == "difference":
        return first - second, 1.0, -1.0
    upper = math.inf if kind == "ratio" else 1.0
    if not (0 < first < upper and 0 < second < upper):
        raise FitError(
            f"The {kind} of the means {first:.4g} and {second:.4g} is undefined. Use the difference."
        )
    if kind == "ratio":
        return first / second, 1 / first, -1 / second
    return (
        (first / (1 - first)) / (second / (1 - second)),
        1 / (first * (1 - first)),
        -1 / (second * (1 - second)),
    )
