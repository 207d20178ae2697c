"""The weak agreement: two methods behave alike under repeated sampling."""

import math
from dataclasses import replace

import numpy as np

from samefold.verdicts.clauses import Clause, Route, Ruling, above, below, holds, survives, within
from samefold.verdicts.design import Part, Requirement
from samefold.verdicts.montecarlo import Statistic
from samefold.verdicts.performance import Performance

# An interval is as wide as another if the two medians are within this factor.
_AS_WIDE = 1.05


class Equivalence:
    """The five legs, on the replicates that both sides kept."""

    def __init__(self, subject: Performance, reference: Performance, parts: tuple[Part, ...]) -> None:
        margins = subject.margins
        s, r = on_pairs(subject, reference)
        self._losses = max(subject.losses, reference.losses, key=lambda c: (not c.holds, c.statistic.point))
        self._attempted, self._unpaired = s.cell.attempted, s.cell.lost

        self._margin = margins.similarity * math.sqrt((s.sd**2 + r.sd**2) / 2)
        self._difference = paired_difference(s, r)
        self._rmse, self._coverage, nearer = _truth_legs(s, r)
        self._excess = _calibration_excess(s, r)
        rmse = Clause("rmse", "estimate", self._rmse, ceiling=margins.rmse_ratio)
        calibration = Clause("calibration", "se", self._excess, ceiling=margins.calibration_excess)
        legs = [
            Clause("similarity", "estimate", self._difference, -self._margin, self._margin),
            rmse,
            Clause("coverage", "interval", self._coverage, -margins.coverage_shortfall),
            calibration,
            _width(s, r),
        ]
        self._legs = within(legs, parts)
        self._superiority: Route = []
        if len(self._legs) == len(legs):
            short = Clause(
                "reference coverage", "interval", r.coverage, ceiling=below(margins.nominal_coverage)
            )
            better = Clause("nearer coverage", "interval", nearer, above(0))
            self._superiority = [short, better, rmse, calibration, *subject.truth_test]
        self._resolution = self._excess.high - self._excess.point
        sharp = self._excess.reliable and self._resolution <= margins.calibration_excess
        too_few = not self._rmse.reliable and not self._excess.reliable
        self._underpowered = too_few or ("se" in parts and calibration.judged and not sharp)

    @property
    def conclusion(self) -> str:
        if not self._losses.holds:
            return "bound exceeded"
        if survives(self._superiority):
            return "superior"
        if survives(self._legs):
            return "equivalent"
        if holds(self._superiority) or holds(self._legs):
            return "unaccounted"
        if any(leg.refuted for leg in self._legs):
            return "differs"
        return "underpowered" if self._underpowered else "inconclusive"

    def ruling(self, require: Requirement) -> Ruling:
        """Whether the routes that `require` accepts are passed, closed or still open."""
        superiority = [self._superiority] if require == "noninferior" and self._superiority else []
        return Ruling([self._legs, *superiority], self._losses, self._attempted)

    def columns(self) -> dict[str, object]:
        return {
            **self._difference.columns("mean_difference"),
            "margin": self._margin,
            "margin_used": abs(self._difference.point) / np.float64(self._margin),
            **self._rmse.columns("rmse_ratio"),
            **self._coverage.columns("coverage_difference"),
            **self._excess.columns("calibration_excess"),
            "calibration_resolution": self._resolution,
            **self.ruling("equivalent").columns(),
            "lost_pairs": self._unpaired,
        }


def on_pairs(first: Performance, second: Performance) -> tuple[Performance, Performance]:
    """Both sides without the replicates that either lost."""
    if np.array_equal(first.cell.kept, second.cell.kept):
        return first, second
    kept = first.cell.kept & second.cell.kept
    one, other = (Performance(replace(side.cell, kept=kept), side.monte_carlo) for side in (first, second))
    # Each side has its own allowance, so together they may have lost more than one.
    allowed = first.losses.holds and second.losses.holds
    one.refill = other.refill = one.cell.lost if allowed else 0
    return one, other


def paired_difference(first: Performance, second: Performance) -> Statistic:
    return first.monte_carlo.mean((first.cell.estimate - second.cell.estimate)[first.cell.kept], first.refill)


def _width(s: Performance, r: Performance) -> Clause:
    """The width leg: the subject's intervals are not too wide, unless the reference's are as wide."""
    narrow = s.narrow
    if r.width_ratio.point > narrow.ceiling:
        reference = narrow.statistic.point * r.median_width.point / np.float64(s.median_width.point)
        return replace(narrow, ceiling=float(np.fmax(narrow.ceiling, _AS_WIDE * reference)))
    return narrow


def _truth_legs(s: Performance, r: Performance) -> tuple[Statistic, Statistic, Statistic]:
    """The RMSE ratio, the coverage difference, and how much nearer to the nominal rate the subject covers.

    In the fill the subject does worst, and the reference best.
    """
    if s.survivors < 2 or not (s.cell.has_truth and r.cell.has_truth):
        return Statistic(), Statistic(), Statistic()
    kept, nominal, attempted = s.cell.kept, s.margins.nominal_coverage, s.cell.attempted
    rows = np.where(kept, [kept, s.cell.error**2, r.cell.error**2, s.cell.covered, r.cell.covered], 0)
    size, squared_s, squared_r, hits_s, hits_r = s.monte_carlo.resampled_sums(rows, s.cell.key.scenario)
    rmse, coverage = [np.sqrt(squared_s / squared_r)], [(hits_s - hits_r) / size]
    nearer = [nominal - hits_r / size - np.abs(hits_s / size - nominal)]
    if s.refill:
        lost = attempted - size
        rmse.append(np.sqrt((squared_s + lost * rows[1].max()) / squared_r))
        coverage.append((hits_s - hits_r - lost) / attempted)
        furthest = np.maximum(*(np.abs((hits_s + more) / attempted - nominal) for more in (0, lost)))
        nearer.append(nominal - (hits_r + lost) / attempted - furthest)
    ratio, difference, gain = (
        s.monte_carlo.percentile(np.array(draws), s.survivors, one_sided=True)
        for draws in (rmse, coverage, nearer)
    )
    return ratio, difference, gain


def _calibration_excess(s: Performance, r: Performance) -> Statistic:
    subject, reference = (np.abs(side.draws.se_ratio - 1) for side in (s, r))
    excess = s.monte_carlo.percentile(subject[:1] - reference[:1], s.survivors, one_sided=True)
    fills: list[Statistic] = []
    for fill in subject[1:]:
        pairings = s.monte_carlo.percentile(fill - reference[1:], s.survivors, one_sided=True)
        fills.append(max(replace(pairings, fills=()), *pairings.fills, key=lambda pairing: pairing.high))
    return replace(excess, fills=tuple(fills))
