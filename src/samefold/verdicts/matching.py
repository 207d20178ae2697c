"""The strong agreement: the same numbers on every replicate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtri

from samefold.core.arrays import Floats, Mask
from samefold.core.fit import BUILT_INTERVAL
from samefold.verdicts.cells import ACCIDENTS, Cell
from samefold.verdicts.design import PARTS, Comparison, Part

SHARE_OF_RANGE = 1e-6
SHARE_OF_SE = 1e-3
# Enough for a double that was written with 15 digits and read back.
_ROUNDING = 64 * np.finfo(float).eps
_UNDER_ONE_DF = 0.5
_P_FLOOR = 1e-15  # a p-value may come from subtracting from 1

Quantity = Part | Literal["p_value", "df"]
# They belong to the part `interval`, and are compared where both sides give them.
WITH_INTERVAL: tuple[Quantity, ...] = ("p_value", "df")
NOUNS: dict[Quantity, str] = {
    "estimate": "estimates",
    "se": "standard errors",
    "interval": "intervals",
    "p_value": "p-values",
    "df": "degrees of freedom",
}
GAP_COLUMNS: dict[Quantity, str] = {
    quantity: f"max_{'abs' if quantity == 'estimate' else quantity}_difference" for quantity in NOUNS
}


def default_tolerance(subject: Cell, reference: Cell) -> Floats:
    """For each replicate: a millionth of the outcome's range, and at most a thousandth of the SE."""
    width = np.fmin(reference.extra["outcome_range"], subject.extra["outcome_range"])
    has_range = (width > 0) & np.isfinite(width) & (reference.scale != "log")
    se = np.where(np.isnan(reference.se), subject.se, reference.se)
    tolerance = np.fmin(SHARE_OF_RANGE * np.where(has_range, width, 1), SHARE_OF_SE * se)
    rounding = _ROUNDING * np.maximum(np.abs(reference.estimate), np.where(has_range, width, 0))
    return np.asarray(np.fmax(tolerance, rounding))


@np.errstate(divide="ignore", invalid="ignore")
def implied_tolerance(quantity: str, value: Floats, tolerance: Floats, se: Floats) -> Floats:
    """For a p-value or degrees of freedom: how far the tolerance on the estimate and its SE could move it."""
    share = np.where(se > 0, np.maximum(tolerance / se, _ROUNDING), SHARE_OF_RANGE)
    if quantity == "df":
        return np.asarray(np.minimum(share * value, _UNDER_ONE_DF))
    # Through the normal statistic that gives it, so that a small p-value is held to its own size.
    z = -ndtri(np.clip(value, 1e-300, 1) / 2)
    return np.asarray(np.maximum(math.sqrt(2 / math.pi) * np.exp(-(z**2) / 2) * share * (1 + z), _P_FLOOR))


def in_words(quantities: Sequence[Quantity]) -> str:
    *first, last = (NOUNS[quantity] for quantity in quantities)
    return f"{', '.join(first)} and {last}" if first else last


@dataclass(frozen=True)
class Breakdown:
    """Replicates that rule out a match without showing a disagreement."""

    what: str
    count: int


class Match:
    """`allowance` is the number of replicates that may be set aside because neither side has an answer."""

    def __init__(self, subject: Cell, reference: Cell, comparison: Comparison, allowance: int) -> None:
        self._attempted, self._replicates = subject.attempted, subject.replicate
        self._both = both = (subject.status == "ok") & (reference.status == "ok")
        self._broken = np.zeros(len(both), bool)
        self.pairs = int(both.sum())
        self.breakdowns = []
        for what, rows in _breakdowns(subject, reference, allowance):
            self.breakdowns += [Breakdown(what, int(rows.sum()))] * bool(rows.any())
            self._broken |= rows
        stated = comparison.tolerance
        self.tolerance = (
            default_tolerance(subject, reference) if stated is None else np.full(len(both), stated)
        )
        self._gaps, self._excess = _gaps(subject, reference, self.tolerance, both)
        # Two intervals that samefold built show nothing about the intervals of the two programs.
        if self.pairs and all((cell.extra[BUILT_INTERVAL] == 1)[both].any() for cell in (subject, reference)):
            del self._gaps["interval"], self._excess["interval"]
        self.parts = tuple(part for part in comparison.parts if part in self._gaps)
        besides = [q for q in WITH_INTERVAL if q in self._gaps and q not in comparison.leave_out]
        self.compared: tuple[Quantity, ...] = (
            *self.parts,
            *(besides if "interval" in comparison.parts else ()),
        )

    def holds(self, quantities: Sequence[Quantity]) -> bool:
        # Written so that NaN, which compares false, never matches.
        agree = all(q in self._excess and (self._excess[q] <= 1).all() for q in quantities)
        return agree and bool(quantities) and self.pairs > 0 and not self.breakdowns

    @property
    def differing(self) -> list[Quantity]:
        return [quantity for quantity in self.compared if self._beyond([quantity]).any()]

    @property
    def missing(self) -> list[Quantity]:
        return [quantity for quantity in self.compared if np.isnan(self._excess[quantity]).any()]

    @property
    def badness(self) -> Floats:
        """For each replicate, its largest gap in tolerances; infinite where it rules out a match in another way."""
        badness = np.where(self._broken, np.inf, 0.0)
        for quantity in self.compared:
            excess = np.where(np.isnan(self._excess[quantity]), np.inf, self._excess[quantity])
            badness[self._both] = np.maximum(badness[self._both], excess)
        return badness

    def reading(self) -> str:
        """What was found, in plain words."""
        attempted = self._attempted

        def where(count: int, among: int) -> str:
            return f" on {count:,} of {among:,} replicates" if attempted > 1 else ""

        found = [f"{b.what}{where(b.count, attempted)}" for b in self.breakdowns]
        differing, missing = self.differing, self.missing
        agreeing = [quantity for quantity in self.compared if quantity not in differing + missing]
        if differing:
            count = int(self._beyond(differing).sum())
            found.append(f"the {in_words(differing)} differ{where(count, self.pairs)}")
        if agreeing and self.pairs:
            found.append(
                f"the {in_words(agreeing)} agree" + (" on the rest" if self.pairs < attempted else "")
            )
        if missing:
            found.append(f"the {in_words(missing)} are missing on at least one side")
        if "interval" not in self._gaps:
            found.append("neither side gives an interval")
        if self.pairs and (neither := attempted - self.pairs) and not self.breakdowns:
            found.insert(0, f"both sides failed{where(neither, attempted)}")
        return "; ".join(found)

    def columns(self) -> dict[str, object]:
        """A quantity that the two sides do not both give has no flag."""
        largest = {q: float(np.fmax.reduce(self._gaps.get(q, np.empty(0)), initial=math.nan)) for q in NOUNS}
        excess = {q: np.fmax.reduce(self._excess[q], initial=0) for q in self.compared}
        return {
            "pairs": self.pairs,
            **{f"{q}_matches": self.holds((q,)) if q in self._gaps else None for q in NOUNS},
            **{GAP_COLUMNS[quantity]: gap for quantity, gap in largest.items()},
            "compared": ", ".join(self.compared),
            "furthest": max(excess, key=excess.__getitem__, default="estimate"),
            "tolerance": float(np.fmax.reduce(self.tolerance[self._both], initial=math.nan)),
            "mismatched": int(self._beyond(self.compared).sum()),
            "worst_replicate": self._replicates[np.argmax(self.badness)] if self.pairs else None,
        }

    def _beyond(self, quantities: Sequence[Quantity]) -> Mask:
        return np.asarray(np.any([self._excess[quantity] > 1 for quantity in quantities], axis=0))


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _gaps(
    subject: Cell, reference: Cell, tolerance: Floats, both: Mask
) -> tuple[dict[Quantity, Floats], dict[Quantity, Floats]]:
    """On the replicates that `both` sides answered: each quantity's gaps, and those over its tolerance."""
    limits = np.maximum(np.abs(subject.lower - reference.lower), np.abs(subject.upper - reference.upper))
    differences = (np.abs(subject.estimate - reference.estimate), np.abs(subject.se - reference.se), limits)
    gaps: dict[Quantity, Floats] = {part: gap[both] for part, gap in zip(PARTS, differences, strict=True)}
    excess = {part: np.where(gap == 0, 0, gap / tolerance[both]) for part, gap in gaps.items()}
    p_values, dfs = (subject.extra["p_value"], reference.extra["p_value"]), (subject.df, reference.df)
    for quantity, (one, other) in zip(WITH_INTERVAL, (p_values, dfs), strict=True):
        if not (np.isnan(one[both]).all() or np.isnan(other[both]).all()):
            same = (one == other) | (np.isnan(one) & np.isnan(other))
            gaps[quantity] = gap = np.where(same, 0, np.abs(one - other))[both]
            allowed = implied_tolerance(quantity, other, tolerance, reference.se)[both]
            # Capped, since a gap in the estimates is the cause, and is the one to show.
            excess[quantity] = np.where(gap == 0, 0, np.minimum(gap / allowed, 2))
    return gaps, excess


def _breakdowns(subject: Cell, reference: Cell, allowance: int) -> list[tuple[str, Mask]]:
    """The replicates that rule out a match by failing, but for a few on which neither side has an answer."""
    sides = {"reference": reference, "subject": subject}
    empty = {side: ~np.isin(cell.status, ["ok", "numerical"]) for side, cell in sides.items()}
    shared = empty["subject"] & empty["reference"]
    accident = np.isin(subject.status, ACCIDENTS) | np.isin(reference.status, ACCIDENTS)
    set_aside = shared.sum() <= allowance and not (shared & accident).any() and not shared.all()
    return [
        *((f"the {side} failed numerically", cell.status == "numerical") for side, cell in sides.items()),
        *((f"the {side} failed", empty[side] & ~shared) for side in sides),
        ("both sides failed", shared & (not set_aside)),
    ]
