"""How far apart the numbers of two fits are."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from samefold.core.fit import Estimate, Fit
from samefold.verdicts.design import PARTS
from samefold.verdicts.matching import WITH_INTERVAL, Quantity, implied_tolerance

# Solvers stopped at their usual tolerances, such as 1e-4, move a result by less than this share of its SE.
SOLVER_SIZED = 0.01
# A huge SE would make any gap look small, so it must also be within this many tolerances.
_SOLVER_TOLERANCES = 2_000


@dataclass(frozen=True)
class Gap:
    size: float
    estimand: str
    tolerance: float
    se: float

    @property
    def excess(self) -> float:
        return self.size / max(self.tolerance, 1e-300)


@dataclass(frozen=True)
class Tolerances:
    """The comparison's tolerance for each estimand that both sides have, and the quantities that it compares."""

    by_estimand: Mapping[str, float]
    parts: tuple[Quantity, ...] = PARTS

    def gaps(self, first: Fit, second: Fit) -> dict[Quantity, Gap]:
        """For each part, the estimand that is furthest beyond its tolerance."""
        one, other = ({estimate.estimand: estimate for estimate in fit.estimates} for fit in (first, second))
        return {
            part: max(
                (
                    _gap(part, one[name], other[name], tolerance)
                    if name in one and name in other
                    else Gap(math.inf, name, tolerance, math.nan)
                    for name, tolerance in self.by_estimand.items()
                ),
                key=lambda gap: gap.excess,
            )
            for part in self.parts
        }

    def agree(self, first: Fit, second: Fit) -> bool:
        return all(gap.excess <= 1 for gap in self.gaps(first, second).values())

    def nearly_agree(self, first: Fit, second: Fit) -> bool:
        return all(
            gap.excess <= _SOLVER_TOLERANCES and (part in WITH_INTERVAL or gap.size <= SOLVER_SIZED * gap.se)
            for part, gap in self.gaps(first, second).items()
        )

    def distance(self, first: Fit, second: Fit) -> float:
        """Orders of magnitude beyond the tolerance, summed over the parts."""
        return sum(math.log10(min(max(gap.excess, 1.0), 1e12)) for gap in self.gaps(first, second).values())


def _gap(quantity: Quantity, first: Estimate, second: Estimate, tolerance: float) -> Gap:
    if quantity not in WITH_INTERVAL:
        return Gap(_distance(quantity, first, second), first.estimand, tolerance, second.se)
    one, other = (e.df if quantity == "df" else e.extras.get(quantity, math.nan) for e in (first, second))
    if one == other or math.isnan(one) or math.isnan(other):
        return Gap(0.0, first.estimand, tolerance, second.se)
    allowed = implied_tolerance(quantity, *map(np.asarray, (other, tolerance, second.se)))
    return Gap(abs(one - other), first.estimand, float(allowed), second.se)


def _distance(part: Quantity, first: Estimate, second: Estimate) -> float:
    logged = second.scale == "log" and part != "se"
    fields = ("lower", "upper") if part == "interval" else (part,)
    distances = []
    for name in fields:
        one, other = getattr(first, name), getattr(second, name)
        if logged:
            one, other = (math.log(value) if value > 0 else math.nan for value in (one, other))
        # Two absent values are the same behaviour, although they are no match.
        distances.append(0.0 if math.isnan(one) and math.isnan(other) else abs(one - other))
    return math.inf if any(map(math.isnan, distances)) else max(distances)
