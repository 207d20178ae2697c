"""How one cell behaves under repeated sampling, and its truth test."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from samefold.core.arrays import Floats
from samefold.verdicts.cells import ACCIDENTS, Cell
from samefold.verdicts.clauses import Clause, Route, Ruling, above
from samefold.verdicts.montecarlo import FEWEST_FOR_STUDENT, MonteCarlo, Statistic


class Draws(NamedTuple):
    """Bootstrap draws, laid out as `MonteCarlo.percentile` takes them."""

    sd: Floats
    mean_se: Floats

    @property
    def se_ratio(self) -> Floats:
        fills = self.mean_se[1:, None] / self.sd[None, 1:]
        return np.vstack([self.mean_se[0] / self.sd[0], *fills])


class Performance:
    def __init__(self, cell: Cell, monte_carlo: MonteCarlo) -> None:
        self.cell = cell
        self.monte_carlo = monte_carlo
        self.margins = monte_carlo.margins
        self.survivors = cell.attempted - cell.lost
        # Past the allowance the cell has already failed, and nothing is refilled.
        self.refill = cell.lost if cell.lost <= monte_carlo.allowance(cell.attempted) else 0
        # Errors have the spread of the estimates, and stay right where each sample has its own truth.
        self._values = cell.error if cell.has_truth else cell.estimate
        self.sd = float(self._values[cell.kept].std(ddof=1)) if self.survivors > 1 else math.nan

    @cached_property
    def bias(self) -> Statistic:
        return self.bias_from(self.cell.truth)

    def bias_from(self, truth: Floats) -> Statistic:
        return self.monte_carlo.mean((self.cell.estimate - truth)[self.cell.kept], self.refill)

    @cached_property
    def coverage(self) -> Statistic:
        return self.monte_carlo.rate(self.cell.covered[self.cell.kept], self.refill)

    @cached_property
    def rejection(self) -> Statistic:
        z = np.abs(self.cell.estimate / self.cell.se)[self.cell.kept]
        critical = ndtri((1 + self.margins.nominal_coverage) / 2)
        return self.monte_carlo.rate(np.where(np.isnan(z), np.nan, z > critical), self.refill)

    @cached_property
    def se_ratio(self) -> Statistic:
        return self.monte_carlo.percentile(self.draws.se_ratio, self.survivors)

    @cached_property
    def median_width(self) -> Statistic:
        return self.monte_carlo.median((self.cell.upper - self.cell.lower)[self.cell.kept])

    @cached_property
    def width_ratio(self) -> Statistic:
        """The median width over that which errors of this size call for: at 95%, 3.92 times the RMSE."""
        squared, width = self.monte_carlo.mean(self.cell.error[self.cell.kept] ** 2), self.median_width
        spread = 2 * ndtri((1 + self.margins.nominal_coverage) / 2)
        needed = spread * np.sqrt(np.maximum([squared.point, squared.high, squared.low], 0))
        point, low, high = map(float, np.array([width.point, width.low, width.high]) / needed)
        return Statistic(point, low, high, reliable=self.survivors >= FEWEST_FOR_STUDENT)

    def efficiency(self) -> tuple[Statistic, Statistic]:
        """The spread, and the mean standard error, over the least that a regular estimator can have."""
        least = self.average(self.cell.extra["efficiency_bound"] / np.sqrt(self.cell.extra["n"]))
        empirical, reported = (self.monte_carlo.percentile(d / least, self.survivors) for d in self.draws)
        return empirical, reported

    def average(self, values: Floats) -> float:
        return float(values[self.cell.kept].mean()) if self.survivors else math.nan

    @cached_property
    def draws(self) -> Draws:
        """Whole replicates are resampled, lost ones too, so a verdict and its fills share one stream."""
        cell, kept = self.cell, self.cell.kept
        if self.survivors < 2:
            nothing = np.full((1, self.margins.resamples + 1), np.nan)
            return Draws(nothing, nothing)
        centred = np.where(kept, self._values - self.average(self._values), 0)
        each_lost = np.flatnonzero(~kept)[: self.refill, None] == np.arange(cell.attempted)
        rows = np.vstack([kept, centred, centred**2, np.where(kept, cell.se, 0), each_lost])
        sums = self.monte_carlo.resampled_sums(rows, cell.key.scenario)
        size, first, second, se = sums[:4]
        sds, mean_ses = [_sd(size, first, second)], [se / size]
        if self.refill:
            lost, whole = sums[4:].sum(axis=0), size + sums[4:].sum(axis=0)
            low, high = centred[kept].min(), centred[kept].max()
            sds.append(_sd(whole, first, second))
            for at_low in (0 * lost, *np.cumsum(sums[4:], axis=0)):
                at_high = lost - at_low
                filled = first + low * at_low + high * at_high
                sds.append(_sd(whole, filled, second + low**2 * at_low + high**2 * at_high))
            mean_ses += [(se + lost * value) / whole for value in (cell.se[kept].min(), cell.se[kept].max())]
        return Draws(np.array(sds), np.array(mean_ses))

    @property
    def losses(self) -> Clause:
        lost_share = self.monte_carlo.rate((~self.cell.kept).astype(float))
        allowed = 0.0 if np.isin(self.cell.status, ACCIDENTS).any() else self.margins.lost_share
        return Clause("losses", "estimate", lost_share, ceiling=allowed, on_point=True)

    def inside(self, bias: Statistic, name: str = "bias") -> Clause:
        margin = self.margins.bias * self.sd
        return Clause(name, "estimate", bias, -margin, margin)

    @property
    def outside(self) -> Clause:
        return Clause("absolute bias", "estimate", self.bias.magnitude(), above(self.margins.bias * self.sd))

    @property
    def covers(self) -> Clause:
        return Clause("coverage", "interval", self.coverage, self.margins.coverage_floor)

    @property
    def narrow(self) -> Clause:
        """The clause that limits the intervals' width, since any interval covers if it is wide enough."""
        return Clause("width", "interval", self.width_ratio, ceiling=self.margins.width, on_point=True)

    @property
    def truth_test(self) -> Route:
        calibrated = Clause("se_ratio", "se", self.se_ratio, *self.margins.se_ratio)
        return [self.inside(self.bias), self.covers, calibrated, self.narrow]

    def ruling(self, *routes: Route) -> Ruling:
        return Ruling(routes, self.losses, self.cell.attempted)

    def columns(self) -> dict[str, object]:
        """Every summary with its Monte Carlo error (Morris, White and Crowther, 2019, table 6)."""
        cell, kept, mean = self.cell, self.cell.kept, self.monte_carlo.mean
        squared, se, width = (mean(v[kept]) for v in (cell.error**2, cell.se, cell.upper - cell.lower))
        sd = np.float64(self.sd)
        sd_mcse = sd / np.sqrt(2.0 * (self.survivors - 1))
        rmse = np.sqrt(squared.point)
        return {
            "scale": cell.scale,
            "attempted": cell.attempted,
            "failed": cell.lost,
            "truth": (np.exp if cell.scale == "log" else np.float64)(np.nanmean(cell.truth)),
            **self.bias.columns("bias"),
            "bias_margin": self.margins.bias * sd,
            "standardized_bias": self.bias.point / sd,
            "sd": sd,
            "sd_mcse": sd_mcse,
            "variance": sd**2,
            "variance_mcse": 2 * sd * sd_mcse,
            "rmse": rmse,
            "rmse_mcse": squared.mcse / (2 * rmse),
            "mean_se": se.point,
            "mean_se_mcse": se.mcse,
            **self.se_ratio.columns("se_ratio"),
            "median_se_ratio": np.median(cell.se[kept]) / sd if self.survivors else math.nan,
            **self.coverage.columns("coverage"),
            "over_covered": self.coverage.low > self.margins.over_coverage,
            "mean_width": width.point,
            "mean_width_mcse": width.mcse,
            "median_width": self.median_width.point,
            "width_ratio": self.width_ratio.point,
        }


def _sd(size: Floats, first: Floats, second: Floats) -> Floats:
    return np.sqrt(np.maximum(second - first**2 / size, 0) / (size - 1))


def truth_row(performance: Performance, *, required: bool) -> dict[str, object]:
    ruling = performance.ruling(performance.truth_test)
    return {
        **performance.cell.key._asdict(),
        **performance.columns(),
        "passed": ruling.passed,
        "verdict": ruling.verdict,
        "required": required,
        "met": ruling.passed,
        **ruling.columns(),
    }
