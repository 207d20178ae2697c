"""From plan means and their influence values to standard errors, contrasts and intervals."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from samefold.arrays import Floats, Ints
from samefold.data.sample import Sample
from samefold.methods.estimands import Estimand, contrast, estimands
from samefold.methods.fit import Estimate
from samefold.methods.options import Options
from samefold.numerics.rowwise import sum_of_squared_deviations

NORMAL_QUANTILE = 1.959963984540054

Least = Callable[[Mapping[str, float]], float]


class Mean(NamedTuple):
    """A plan's estimate, and the uncentred, unweighted influence values whose mean is near it."""

    estimate: float
    values: Floats
    # Subtracted from the values before an uncentred standard error; 1 where the complement was modelled.
    origin: float = 0.0


@dataclass(frozen=True, eq=False)
class Units:
    """The independent units of a sample: its clusters, or else its rows."""

    weights: Floats  # per row, with mean one
    clusters: Ints | None

    @classmethod
    def of(cls, sample: Sample) -> "Units":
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


def row_standard_error(values: Floats) -> float:
    return math.sqrt(sum_of_squared_deviations(values) / ((len(values) - 1) * len(values)))


@dataclass(frozen=True, eq=False)
class Inference:
    """One fit's way from an influence curve to an interval."""

    units: Units
    options: Options
    span: tuple[float, float]  # the outcome's range
    notes: list[str] = field(default_factory=list)
    withheld: set[str] = field(default_factory=set)  # plans whose variance the sample cannot show

    @cached_property
    def count(self) -> int:
        if self.options.quantile == "t_below_40":
            return int(np.count_nonzero(self.units.sums(self.units.weights)))
        return len(self.units.sizes)

    @cached_property
    def df(self) -> float:
        """NaN where there are too few clusters for an interval, or one outweighs the rest."""
        quantile, count = self.options.quantile, self.count
        guarded = self.units.clusters is not None and self.options.min_clusters > 0
        floor = max(self.options.min_clusters if guarded else 0, 3 if quantile == "t_below_40" else 0)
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
        if quantile == "t_below_40" and count < 40:
            return count - self.units.spent_df
        return count - 1 if quantile == "t_below_100" and count < 100 else math.inf

    def estimates(
        self, means: Mapping[str, Mean], sample: Sample, *, least: Least | None = None, suffix: str = ""
    ) -> list[Estimate]:
        """Every estimand. `least` gives a second standard error for a combination of means; the larger counts."""
        plans = list(means)
        curves = {plan: self._curve(mean) for plan, mean in means.items()}
        found = []
        for estimand in estimands(plans, sample.contrasts, suffix):
            value, slopes = _linearise(estimand, means)
            curve = _combine(slopes, curves)
            se = self.units.standard_error(curve, self.options.cluster_variance)
            if least is not None:
                se = max(se, least(slopes))
            if self.options.variance == "jackknife":
                value, se = self._jackknife(estimand, value, curve)
            found.append(self.interval(estimand, value, math.nan if self.options.variance == "none" else se))
            if self.units.clusters is not None:
                found[-1].extras |= {"se_rows": row_standard_error(curve), "clusters": self.count}
        return found

    def interval(self, estimand: Estimand, value: float, se: float, df: float | None = None) -> Estimate:
        """A Wald interval. For a ratio, `se` is that of the logarithm."""
        df = self.df if df is None else df
        if estimand.plan in self.withheld or estimand.against in self.withheld:
            se = math.nan
        logged = estimand.kind in ("ratio", "odds_ratio")
        if logged and self.options.ratio_scale == "identity":
            logged, se = False, se * value
        centre = math.log(value) if logged else value
        lower, upper = centre - quantile(df) * se, centre + quantile(df) * se
        if logged:
            lower, upper = _exp(lower), _exp(upper)
        elif self.options.clip_interval and estimand.kind in ("mean", "difference"):
            low, high = (
                self.span
                if estimand.kind == "mean"
                else (self.span[0] - self.span[1], self.span[1] - self.span[0])
            )
            lower, upper = min(max(lower, low), high), max(min(upper, high), low)
        extras = {"p_value": _p_value(centre, se, df)}
        return Estimate(estimand.name, value, se, lower, upper, df, "log" if logged else "identity", extras)

    def _curve(self, mean: Mean) -> Floats:
        return self.units.weights * (mean.values - (mean.estimate if self.options.centred else mean.origin))

    def _jackknife(self, estimand: Estimand, value: float, curve: Floats) -> tuple[float, float]:
        """Leave each unit out without refitting: the estimate moves by its total over the weight that remains."""
        unit_weights = self.units.sums(self.units.weights)
        moves = (self.units.sums(curve) / (len(curve) - unit_weights))[unit_weights > 0]
        correction = (len(moves) - 1) * float(moves.mean())
        corrected = (
            value + correction if estimand.kind in ("mean", "difference") else value * math.exp(correction)
        )
        return corrected, math.sqrt((len(moves) - 1) * moves.var())


def weighting_conventions(
    means: Mapping[str, Mean], sample: Sample, summary: str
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


@cache
def quantile(df: float) -> float:
    if df == math.inf:
        return NORMAL_QUANTILE
    from scipy.special import stdtrit

    return float(stdtrit(df, 0.975))


def _p_value(centre: float, se: float, df: float) -> float:
    if not se > 0:
        return math.nan
    if df == math.inf:
        return math.erfc(abs(centre / se) / math.sqrt(2))
    from scipy.special import stdtr

    return float(2 * stdtr(df, -abs(centre / se)))


def _exp(x: float) -> float:
    return math.inf if x > 709 else math.exp(x)
