"""Intervals for a risk and a risk difference that stay in range, and hold with few events.

A risk takes Wilson's (1927) interval at the sample size that would give its standard error. A difference
joins two such intervals as Newcombe (1998) does, with their correlation (Zou and Donner, 2008).
"""

import math
from typing import NamedTuple

_FARTHEST = 40.0  # a normal quantile beyond which every p-value is 0
_MOST_STEPS = 60


class Risk(NamedTuple):
    estimate: float
    se: float

    def limits(self, quantile: float) -> tuple[float, float]:
        # A risk within one standard error of an edge has less than one event to its name; it is given one.
        edge = min(self.se, 0.5)
        centre = min(max(self.estimate, edge), 1 - edge)
        pull = (quantile * self.se) ** 2 / (centre * (1 - centre))
        risk = self.estimate
        half = math.sqrt(pull * (risk * (1 - risk) + pull / 4))
        return max((risk + pull / 2 - half) / (1 + pull), 0.0), min(
            (risk + pull / 2 + half) / (1 + pull), 1.0
        )


class Difference(NamedTuple):
    first: Risk
    second: Risk
    se: float

    def limits(self, quantile: float) -> tuple[float, float]:
        first, second = self.first, self.second
        correlation = (first.se**2 + second.se**2 - self.se**2) / (2 * first.se * second.se)
        correlation = min(max(correlation, -1.0), 1.0)

        def joined(one: float, other: float) -> float:
            return math.sqrt(max(one * one + other * other - 2 * correlation * one * other, 0.0))

        (first_low, first_high), (second_low, second_high) = first.limits(quantile), second.limits(quantile)
        estimate = first.estimate - second.estimate
        return (
            estimate - joined(first.estimate - first_low, second_high - second.estimate),
            estimate + joined(first_high - first.estimate, second.estimate - second_low),
        )

    def statistic(self) -> float:
        """The quantile at which the interval reaches zero, so that the p-value and the interval agree."""
        size = abs(self.first.estimate - self.second.estimate)
        nearer = int(self.first.estimate < self.second.estimate)
        if not size:
            return 0.0
        low, high, trial = 0.0, _FARTHEST, min(size / self.se, _FARTHEST / 2)
        before, reach_before = 0.0, 0.0
        for _ in range(_MOST_STEPS):
            reach = size - self.limits(trial)[nearer] * (1 - 2 * nearer)
            if abs(reach - size) <= 1e-8 * size:
                break
            low, high = (trial, high) if reach < size else (low, trial)
            slope = (reach - reach_before) / (trial - before) if trial != before else 0.0
            before, reach_before = trial, reach
            trial = trial + (size - reach) / slope if slope > 0 else math.inf
            if not low < trial < high:
                trial = (low + high) / 2
        return trial
