"""The one shape of every rule: a statistic's interval against a band.

A *route* is a list of clauses that must all hold. A rule passes by any of its routes.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from samefold.verdicts.design import Part
from samefold.verdicts.montecarlo import Statistic


@dataclass(frozen=True)
class Clause:
    name: str
    part: Part
    statistic: Statistic
    floor: float = -math.inf
    ceiling: float = math.inf
    # Some rules read only the point. It still takes the whole interval to refute them.
    on_point: bool = False

    @property
    def judged(self) -> bool:
        """False where the table lacks what the statistic needs, which no number of replicates mends."""
        return not math.isnan(self.statistic.point)

    @property
    def holds(self) -> bool:
        s = self.statistic
        low, high = (s.point, s.point) if self.on_point else (s.low, s.high)
        return s.reliable and self.floor <= low and high <= self.ceiling

    @property
    def refuted(self) -> bool:
        s = self.statistic
        return s.reliable and not self.holds and (s.high < self.floor or s.low > self.ceiling)

    @property
    def survives(self) -> bool:
        """Whether it holds under every refill of the lost replicates too."""
        return self.holds and all(replace(self, statistic=fill).holds for fill in self.statistic.fills)

    @property
    def promising(self) -> bool:
        return self.floor <= self.statistic.point <= self.ceiling

    @property
    def growth(self) -> float:
        """By what factor the replicates must grow to settle it, if the point stays where it is."""
        s = self.statistic
        edges = [edge for edge in (self.floor, self.ceiling) if math.isfinite(edge)]
        reaches = [((s.high if edge > s.point else s.low) - s.point, edge - s.point) for edge in edges]
        return max((reach / gap) ** 2 if abs(gap) > 1e-100 else math.inf for reach, gap in reaches)

    def row(self) -> dict[str, object]:
        states = {"holds": self.holds, "fails": self.refuted, "undecided": self.judged, "not judged": True}
        return {
            "leg": self.name,
            **self.statistic.columns("value"),
            "floor": self.floor,
            "ceiling": self.ceiling,
            "state": next(state for state, applies in states.items() if applies),
        }

    def __str__(self) -> str:
        if math.isinf(self.ceiling):
            return f"{self.name} above {self.floor:.3g}"
        if math.isinf(self.floor):
            return f"{self.name} below {self.ceiling:.3g}"
        return f"{self.name} in [{self.floor:.3g}, {self.ceiling:.3g}]"


Route = Sequence[Clause]


def above(bound: float) -> float:
    """The next float above a value, which turns a strict inequality into a floor."""
    return math.nextafter(bound, math.inf)


def below(bound: float) -> float:
    return math.nextafter(bound, -math.inf)


def within(route: Route, parts: Iterable[Part]) -> Route:
    return [clause for clause in route if clause.part in parts]


def holds(route: Route) -> bool:
    return bool(route) and all(clause.holds for clause in route)


def survives(route: Route) -> bool:
    return bool(route) and all(clause.survives for clause in route)


def names(clauses: Iterable[Clause]) -> str:
    return ", ".join(dict.fromkeys(clause.name for clause in clauses))


@dataclass(frozen=True)
class Ruling:
    """A rule applied to the survivors, and then held to account for the lost replicates."""

    routes: Sequence[Route]
    # That no more replicates were lost than the allowance.
    losses: Clause
    attempted: int

    @property
    def passed(self) -> bool:
        return self.verdict == "passes"

    @property
    def verdict(self) -> str:
        if self.losses.statistic.point == 1:
            return "no usable fit"
        if not self.losses.holds:
            return "bound exceeded"
        if any(map(holds, self.routes)):
            return "passes" if any(map(survives, self.routes)) else "worst case fails"
        if self._refuted:
            return "fails"
        return "undecided" if self._open_routes or self.attempted < 2 else "incomplete"

    @property
    def decided(self) -> bool:
        """Whether more replicates would leave the verdict as it is."""
        if self.verdict == "bound exceeded":
            return self.losses.refuted or self._refuted
        return self.verdict not in ("undecided", "worst case fails")

    @property
    def replicates_needed(self) -> float:
        """Roughly how many would settle an undecided verdict, to two significant digits."""
        reliable = all(clause.statistic.reliable for route in self._open_routes for clause in route)
        if self.verdict != "undecided" or not reliable:
            return math.nan
        factors = [factor for factor in map(_growth, self._open_routes) if math.isfinite(factor)]
        if not factors:
            return math.nan
        needed = max(self.attempted * min(factors), self.attempted + 1)
        step = 10 ** (math.floor(math.log10(needed)) - 1)
        return float(math.ceil(needed / step) * step)

    def columns(self) -> dict[str, object]:
        clauses = [clause for route in self.routes for clause in route]
        failed = [] if self.passed else [c for c in clauses if c.judged and not c.holds]
        worst = {"passes": "holds", "worst case fails": "fails"}.get(self.verdict, "")
        return {
            # `judge` moves these into a table of their own.
            "legs": [clause.row() for clause in clauses],
            "decided": self.decided,
            "failed_legs": names(failed),
            "unjudged_legs": names(clause for clause in clauses if not clause.judged),
            "replicates_needed": self.replicates_needed,
            "conditional": self.losses.statistic.point > 0,
            "worst_case": worst if self.losses.statistic.point > 0 else "",
        }

    @property
    def _refuted(self) -> bool:
        return all(any(clause.refuted for clause in route) for route in self.routes)

    @property
    def _open_routes(self) -> list[Route]:
        return [route for route in self.routes if all(c.judged and not c.refuted for c in route)]


def _growth(route: Route) -> float:
    """By what factor the replicates must grow to settle a set of clauses, of which one can refute it."""
    doomed = [clause.growth for clause in route if not clause.promising]
    pending = [1.0 if clause.on_point else clause.growth for clause in route if not clause.holds]
    return min(doomed) if doomed else max(pending, default=math.nan)
