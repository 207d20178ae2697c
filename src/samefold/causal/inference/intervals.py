"""From plan means and their influence values to standard errors, contrasts and intervals."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from samefold.causal.inference.estimands import Estimand, contrast, estimands
from samefold.causal.inference.score_intervals import Difference, Risk
from samefold.causal.inference.units import Refits, Support, jackknife_error, row_standard_error
from samefold.causal.inference.units import Units as Units
from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort
from samefold.core.arrays import Floats
from samefold.core.fit import Estimate
from samefold.core.wald import quantile

NORMAL_QUANTILE = 1.959963984540054
_AS_GOOD_AS_NORMAL = 100  # degrees of freedom

Least = Callable[[Mapping[str, float]], float]


class Mean(NamedTuple):
    """A plan's estimate, and the uncentred, unweighted influence values whose mean is near it."""

    estimate: float
    values: Floats
    # Subtracted from the values before an uncentred standard error; 1 where the complement was modelled.
    origin: float = 0.0


class Spread(NamedTuple):
    value: float
    se: float  # for a ratio, that of its logarithm


@dataclass(frozen=True, eq=False)
class Inference:
    """One fit's way from an influence curve to an interval."""

    units: Units
    options: Options
    span: tuple[float, float]  # the outcome's range
    binary: bool
    notes: list[str] = field(default_factory=list)
    withheld: set[str] = field(default_factory=set)  # plans whose variance the sample cannot show
    support: dict[str, Support] = field(default_factory=dict)  # by plan

    @cached_property
    def count(self) -> int:
        if self._spends_df:
            return int(np.count_nonzero(self.units.sums(self.units.weights)))
        return len(self.units.sizes)

    @property
    def _spends_df(self) -> bool:
        return self.options.quantile in ("t_effective", "t_below_40")

    @property
    def scored(self) -> bool:
        """Whether risks take score intervals."""
        return self.binary and self.span == (0, 1) and self.options.risk_interval == "score"

    @property
    def reads_support(self) -> bool:
        return self.scored or self.options.quantile == "t_effective" or self.options.variance == "auto"

    @cached_property
    def df(self) -> float:
        """By the count of units. NaN where there are too few clusters for an interval, or one outweighs the rest."""
        count = self.count
        guarded = self.units.clusters is not None and self.options.min_clusters > 0
        floor = max(self.options.min_clusters if guarded else 0, 3 if self._spends_df else 0)
        if count < floor:
            self.notes.append(
                f"No interval: {count} clusters is below {floor}, the fewest at which its coverage was checked. "
                "Lower `min_clusters` to get one anyway."
            )
            return math.nan
        if guarded and (share := self.units.sums(self.units.weights).max() / len(self.units.weights)) > 0.5:
            self.notes.append(
                f"No interval: one cluster is {share:.0%} of the sample, and its variance cannot be seen. Check "
                "the `cluster` column, or set `min_clusters = 0` to get one anyway."
            )
            return math.nan
        if self._spends_df and count < 40:
            return count - self.units.spent_df
        return count - 1 if self.options.quantile == "t_below_100" and count < 100 else math.inf

    def effective_df(self, variances: Mapping[str, float]) -> float:
        """For a sum of plans' means with these variances: what their weights leave, combined as by Welch (1947)."""
        if self.options.quantile != "t_effective" or math.isnan(self.df):
            return self.df
        noise = sum(
            v * v / max(self.support[plan].df, 1.0) for plan, v in variances.items() if plan in self.support
        )
        df = sum(variances.values()) ** 2 / noise if noise > 0 else math.inf
        return min(self.df, df if df < _AS_GOOD_AS_NORMAL else math.inf)

    def estimates(
        self,
        means: Mapping[str, Mean],
        sample: Cohort,
        *,
        least: Least | None = None,
        refits: Refits | None = None,
        errors: Sequence[float] | None = None,
        suffix: str = "",
    ) -> list[Estimate]:
        """Every estimand, with a standard error from its influence curve, from `refits` of the means, or in `errors`.

        `least` gives a second standard error for a combination of means; the larger counts.
        """
        curves = {plan: self._curve(mean, self.options.centred) for plan, mean in means.items()}
        left_out = dict(zip(means, refits.estimates, strict=True)) if refits else {}
        spreads: dict[str, Spread] = {}  # of the means, which come first
        unseen: dict[str, float] = {}
        found = []
        for position, estimand in enumerate(estimands(list(means), sample.contrasts, suffix)):
            value, slopes = _linearise(estimand, means)
            curve = _combine(slopes, curves)
            if estimand.kind == "odds_ratio" and not self.options.centred_odds_ratio:
                curve = _combine(slopes, {plan: self._curve(means[plan], False) for plan in slopes})
            if errors is not None:
                se = errors[position]
            elif refits:
                se = self.units.refitted_error(curve, refits.groups, _combine(slopes, left_out))
            elif self.options.variance == "jackknife":
                value, se = self._jackknife(estimand, value, curve)
            else:
                se = self.units.standard_error(curve, self.options.cluster_variance)
            if least is not None:
                se = max(se, least(slopes))
            if estimand.against is None:
                unseen[estimand.plan] = self._unseen_variance(estimand.plan, value, se)
            if missed := sum(slope**2 * unseen[plan] for plan, slope in slopes.items()):
                se = math.sqrt(se**2 + missed)
            if self.options.variance == "none" or not self.withheld.isdisjoint(slopes):
                se = math.nan
            if estimand.against is None:
                spreads[estimand.plan] = Spread(value, se)
            df = self.effective_df({plan: (slope * spreads[plan].se) ** 2 for plan, slope in slopes.items()})
            found.append(self.interval(estimand, value, se, df, [spreads[plan] for plan in slopes]))
            if self.units.clusters is not None:
                found[-1].extras |= {"se_rows": row_standard_error(curve), "clusters": self.count}
        return found

    def interval(
        self, estimand: Estimand, value: float, se: float, df: float, means: Sequence[Spread] = ()
    ) -> Estimate:
        """For a ratio, `se` is that of the logarithm. `means` are those that the estimand is made of."""
        logged = estimand.kind in ("ratio", "odds_ratio")
        if logged and self.options.ratio_scale == "identity":
            logged, se = False, se * value
        centre = math.log(value) if logged else value
        lower, upper = centre - quantile(df) * se, centre + quantile(df) * se
        statistic = centre / se if se > 0 else math.nan
        if logged:
            lower, upper = _exp(lower), _exp(upper)
        elif estimand.kind in ("mean", "difference"):
            if self.scored and lower < upper and all(0 <= mean.value <= 1 and mean.se > 0 for mean in means):
                risks = [Risk(*mean) for mean in means]
                if estimand.against is None:
                    lower, upper = risks[0].limits(quantile(df))
                else:
                    difference = Difference(risks[0], risks[1], se)
                    (lower, upper), statistic = difference.limits(quantile(df)), difference.statistic()
            if self.options.clip_interval:
                low, high = self._range_of(estimand)
                lower, upper = min(max(lower, low), high), max(min(upper, high), low)
        extras = {"p_value": _p_value(statistic, df)}
        return Estimate(estimand.name, value, se, lower, upper, df, "log" if logged else "identity", extras)

    def _range_of(self, estimand: Estimand) -> tuple[float, float]:
        low, high = self.span
        return (low, high) if estimand.kind == "mean" else (low - high, high - low)

    def _unseen_variance(self, plan: str, risk: float, se: float) -> float:
        """A few events say little of a variance, so it is then at least that of a weighted proportion.

        The regressions can fit one or two events exactly, and leave no residual to show it.
        """
        support = self.support.get(plan)
        if not self.scored or support is None or not support.few_events:
            return 0.0
        one_event = 1 / (support.rows + 1)
        risk = min(max(risk, one_event), 1 - one_event)
        return max(risk * (1 - risk) / support.rows - se**2, 0.0)

    def _curve(self, mean: Mean, centred: bool) -> Floats:
        return self.units.weights * (mean.values - (mean.estimate if centred else mean.origin))

    def _jackknife(self, estimand: Estimand, value: float, curve: Floats) -> tuple[float, float]:
        moves = self.units.moves(curve)
        correction = (len(moves) - 1) * float(moves.mean())
        if estimand.kind not in ("mean", "difference"):
            return value * math.exp(correction), jackknife_error(moves)
        low, high = self._range_of(estimand) if self.options.clip_estimate else (-math.inf, math.inf)
        return min(max(value + correction, low), high), jackknife_error(moves)


def weighting_conventions(
    means: Mapping[str, Mean], sample: Cohort, summary: str
) -> dict[str, dict[str, float]]:
    """Horvitz-Thompson and Hájek standard errors of each mean and difference, from the same influence values."""
    units = Units.of(sample)
    forms = {
        "se_ht": {plan: units.weights * (mean.values - mean.origin) for plan, mean in means.items()},
        "se_hajek": {plan: units.weights * (mean.values - mean.estimate) for plan, mean in means.items()},
    }
    linear = estimands(list(means), [kind for kind in sample.contrasts if kind == "difference"])
    return {
        estimand.name: {
            form: units.standard_error(
                _combine(_linearise(estimand, means)[1], curves), summary if form == "se_ht" else "sums"
            )
            for form, curves in forms.items()
        }
        for estimand in linear
    }


def _linearise(estimand: Estimand, means: Mapping[str, Mean]) -> tuple[float, dict[str, float]]:
    if estimand.against is None:
        return means[estimand.plan].estimate, {estimand.plan: 1.0}
    value, first, second = contrast(
        estimand.kind, means[estimand.plan].estimate, means[estimand.against].estimate
    )
    return value, {estimand.plan: first, estimand.against: second}


def _combine(slopes: Mapping[str, float], curves: Mapping[str, Floats]) -> Floats:
    first, *rest = (curves[plan] if slope == 1 else slope * curves[plan] for plan, slope in slopes.items())
    return first + rest[0] if rest else first


def _p_value(statistic: float, df: float) -> float:
    if df == math.inf:
        return math.erfc(abs(statistic) / math.sqrt(2))
    from scipy.special import stdtr

    return float(2 * stdtr(df, -abs(statistic)))


def _exp(x: float) -> float:
    return math.inf if x > 709 else math.exp(x)
