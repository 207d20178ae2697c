"""The independent units of a sample, and the standard errors that are sums over them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from samefold.causal.solvers.rowwise import sum_of_squared_deviations
from samefold.causal.wide.cohort import Cohort
from samefold.core.arrays import Floats, Ints

_FEWEST_EVENTS = 5


@dataclass(frozen=True, eq=False)
class Units:
    """The independent units of a sample: its clusters, or else its rows."""

    weights: Floats  # per row, with mean one
    clusters: Ints | None

    @classmethod
    def of(cls, sample: Cohort) -> "Units":
        return cls(
            sample.weights / sample.weights.mean() if sample.nodes.weights else sample.weights,
            sample.clusters,
        )

    @property
    def spent_df(self) -> int:
        return 2

    @cached_property
    def sizes(self) -> Floats:
        return self.sums(np.ones(len(self.weights)))

    def sums(self, values: Floats) -> Floats:
        return values if self.clusters is None else np.bincount(self.clusters, values).astype(float)

    def spread_sums(self, values: Floats) -> Floats:
        """Each row's cluster total."""
        return values if self.clusters is None else self.sums(values)[self.clusters]

    def standard_error(self, weighted: Floats, summary: str = "sums") -> float:
        """sd(unit values) / √J, where a unit's value is its mean, or its sum times J / n."""
        if self.clusters is None:
            return row_standard_error(weighted)
        sums = self.sums(weighted)
        return row_standard_error(
            sums / self.sizes if summary == "means" else sums * (len(sums) / len(weighted))
        )

    def moves(self, weighted: Floats, groups: Ints | None = None) -> Floats:
        """How far leaving out each unit, or group, moves an estimate: its total over the weight that remains."""
        totals, weights = self.sums(weighted), self.sums(self.weights)
        if groups is not None:
            totals, weights = (np.bincount(groups, values).astype(float) for values in (totals, weights))
        return (totals / (len(weighted) - weights))[weights > 0]

    def refitted_error(self, weighted: Floats, groups: Ints, left_out: Floats) -> float:
        """The jackknife's standard error, from the estimates `left_out` without each group.

        Groups would add noise. So the part of their moves that the influence curve foretells takes its variance
        from single units, and only the rest from the groups. With one unit a group this is the plain jackknife.
        """
        foretold, moves = self.moves(weighted, groups), left_out.mean() - left_out
        foretold -= foretold.mean()
        slope = foretold @ moves / (foretold @ foretold) if foretold.any() else 0.0
        return math.hypot(
            slope * jackknife_error(self.moves(weighted)), jackknife_error(moves - slope * foretold)
        )


def jackknife_error(moves: Floats) -> float:
    return math.sqrt((len(moves) - 1) * moves.var())


def row_standard_error(values: Floats) -> float:
    return math.sqrt(sum_of_squared_deviations(values) / ((len(values) - 1) * len(values)))


@dataclass(frozen=True, eq=False)
class Support:
    """What a plan's mean rests on."""

    rows: float  # as many equally weighted rows would be as precise (Kish, 1965)
    units: float  # as many equal units would give as steady a variance (Satterthwaite, 1946)
    df: float
    events: float  # the followers with the rarer of a binary outcome's values; otherwise infinite

    @classmethod
    def of(cls, weights: Floats, units: Units, events: float) -> "Support":
        """Clusters are simply counted for `df`, since leaving one out already errs on the wide side."""
        squares = units.sums(weights * weights)
        total = float(squares.sum())
        effective = total**2 / float(squares @ squares)
        counted = effective if units.clusters is None else int(np.count_nonzero(squares))
        return cls(float(weights.sum()) ** 2 / total, effective, counted - 1, events)

    @property
    def few_events(self) -> bool:
        return self.events < _FEWEST_EVENTS


class Refits(NamedTuple):
    """Estimates made again without each group of units in turn."""

    groups: Ints  # by unit
    estimates: Floats  # (quantities, groups)
