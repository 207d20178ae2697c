"""Monte Carlo intervals: Student, Clopper-Pearson and the percentile bootstrap."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri, stdtrit

from samefold.core.arrays import Floats
from samefold.core.files import json_digest
from samefold.verdicts.design import Margins

# With fewer replicates an interval is still reported, but it misses too often to decide anything.
FEWEST_FOR_STUDENT = 10
FEWEST_FOR_BOOTSTRAP = 30

# A block of counts fits the processor's cache as doubles; the kept blocks take at most 256 MiB.
_BLOCK_ENTRIES = 2**16
_KEPT_BLOCKS = 2**12


@dataclass(frozen=True)
class Statistic:
    point: float = math.nan
    low: float = math.nan
    high: float = math.nan
    mcse: float = math.nan
    reliable: bool = False
    # The same statistic under each unfavourable refill of the lost replicates.
    fills: tuple["Statistic", ...] = ()

    def columns(self, name: str) -> dict[str, float]:
        values = {"": self.point, "_mcse": self.mcse, "_lower": self.low, "_upper": self.high}
        return {name + suffix: value for suffix, value in values.items()}

    def magnitude(self, unit: float = 1.0) -> "Statistic":
        """The distance from zero in `unit`s, whichever side the point is on."""
        if not unit > 0:
            return Statistic()
        low, high = (-self.high, -self.low) if self.point < 0 else (self.low, self.high)
        fills = tuple(fill.magnitude(unit) for fill in self.fills)
        return Statistic(
            abs(self.point) / unit, low / unit, high / unit, self.mcse / unit, self.reliable, fills
        )


class MonteCarlo:
    """Makes the intervals of one judgement."""

    def __init__(self, margins: Margins, seed: int) -> None:
        self.margins = margins
        self._seed = seed
        self._tail = (1 - margins.confidence) / 2
        self._counts = lru_cache(_KEPT_BLOCKS)(_draw_counts)

    def stream(self, *names: object) -> np.random.Generator:
        return np.random.default_rng([self._seed, int(json_digest(names), 16)])

    def allowance(self, attempted: int) -> int:
        return math.floor(round(self.margins.lost_share * attempted, 9))

    def mean(self, values: Floats, refill: int = 0) -> Statistic:
        """Student's interval. Fills split the lost values between the smallest and the largest."""
        size = len(values)
        if size < 2:
            return Statistic(float(values[0])) if size else Statistic()
        point, mcse = float(values.mean()), float(values.std(ddof=1)) / math.sqrt(size)
        half = float(stdtrit(size - 1, 1 - self._tail)) * mcse
        extremes = [values.min(), values.max()]
        fills = tuple(
            self.mean(np.append(values, np.repeat(extremes, [low, refill - low]))) for low in _splits(refill)
        )
        return Statistic(point, point - half, point + half, mcse, size >= FEWEST_FOR_STUDENT, fills)

    def median(self, values: Floats) -> Statistic:
        """The limits are order statistics, by the normal approximation to the count below the median."""
        if len(values) == 0:
            return Statistic()
        reach = min(-float(ndtri(self._tail)) / (2 * math.sqrt(len(values))), 0.5)
        point, low, high = map(float, np.quantile(values, [0.5, 0.5 - reach, 0.5 + reach]))
        return Statistic(point, low, high, reliable=len(values) >= FEWEST_FOR_STUDENT)

    def rate(self, outcomes: Floats, refill: int = 0) -> Statistic:
        """Clopper and Pearson's interval. Fills try every count of successes among the lost values."""
        if len(outcomes) == 0 or np.isnan(outcomes).any():
            return Statistic()
        hits, size = int(outcomes.sum()), len(outcomes)
        fills = tuple(self._exact_rate(hits + more, size + refill) for more in _splits(refill))
        return replace(self._exact_rate(hits, size), fills=fills)

    def _exact_rate(self, hits: int, size: int) -> Statistic:
        low = float(betaincinv(hits, size - hits + 1, self._tail)) if hits else 0.0
        high = float(betaincinv(hits + 1, size - hits, 1 - self._tail)) if hits < size else 1.0
        point = hits / size
        return Statistic(point, low, high, math.sqrt(point * (1 - point) / size), reliable=True)

    def resampled_sums(self, rows: Floats, name: str) -> Floats:
        """Each row's sum over the replicates (column 0), then over each resample of them.

        A resample is a vector of counts, so all sums are one matrix product. Drawing the counts costs
        more than the product. They are therefore drawn once for each number of replicates, and each
        name takes them in its own random order, which makes differently named bootstraps independent.
        """
        size, resamples = rows.shape[1], self.margins.resamples
        height = max(1, _BLOCK_ENTRIES // size)
        # As a stack of vectors, since BLAS would spend longer packing so thin a matrix than multiplying by it.
        vectors = np.ascontiguousarray(rows, float)[:, :, None]
        blocks = [
            self._counts(self._seed, size, start, min(height, resamples - start)).astype(float) @ vectors
            for start in range(0, resamples, height)
        ]
        order = self.stream("bootstrap", name).permutation(resamples)
        return np.column_stack([rows.sum(axis=1), np.concatenate(blocks, axis=1)[:, order, 0]])

    def percentile(self, draws: Floats, survivors: int, *, one_sided: bool = False) -> Statistic:
        """Row 0 of `draws` is the statistic and the other rows its fills, laid out as `resampled_sums`."""
        tail = 2 * self._tail if one_sided else self._tail
        lows, highs = np.quantile(draws[:, 1:], [tail, 1 - tail], axis=1)
        reliable = survivors >= FEWEST_FOR_BOOTSTRAP
        first, *fills = (
            Statistic(float(point), float(low), float(high), reliable=reliable)
            for point, low, high in zip(draws[:, 0], lows, highs, strict=True)
        )
        return replace(first, mcse=float(draws[0, 1:].std(ddof=1)), fills=tuple(fills))


def _splits(refill: int) -> range:
    return range(refill + 1 if refill else 0)


def _draw_counts(seed: int, size: int, start: int, height: int) -> NDArray[np.uint8]:
    picks = np.random.default_rng([seed, size, start]).integers(size, size=(height, size))
    picks += size * np.arange(height)[:, None]
    return np.bincount(picks.ravel(), minlength=picks.size).astype(np.uint8).reshape(picks.shape)
