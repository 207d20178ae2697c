"""One method's replicates for one estimand in one scenario, as arrays on the scale of comparison."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from samefold.core.arrays import Floats, Mask
from samefold.core.fit import BUILT_INTERVAL

# Faults of the code or the machine. They say nothing about the sample, so none is ever allowed.
ACCIDENTS = ("error", "crashed", "timeout")
EXTRAS = (
    "p_value",
    BUILT_INTERVAL,
    "outcome_range",
    "n",
    "se_ht",
    "se_hajek",
    "se_rows",
    "clusters",
    "efficiency_bound",
    "selected_truth",
)
_NATURAL_SCALE = ("estimate", "lower", "upper", "truth", "selected_truth")


class Key(NamedTuple):
    scenario: str
    method: str
    estimand: str

    def __str__(self) -> str:
        return f"{self.estimand} of {self.method}" + (f" in {self.scenario}" if self.scenario else "")


@dataclass(frozen=True, eq=False)
class Cell:
    key: Key
    scale: str
    target: str
    replicate: NDArray[Any]
    status: NDArray[Any]
    # The replicates that Monte Carlo summaries rest on. The rest are lost, and accounted for.
    kept: Mask
    estimate: Floats
    se: Floats
    lower: Floats
    upper: Floats
    df: Floats
    truth: Floats
    extra: Mapping[str, Floats]

    @property
    def attempted(self) -> int:
        return len(self.kept)

    @property
    def lost(self) -> int:
        return int((~self.kept).sum())

    @property
    def has_truth(self) -> bool:
        return bool(np.isfinite(self.truth).any())

    @property
    def error(self) -> Floats:
        return self.estimate - self.truth

    @property
    def covered(self) -> Floats:
        """1 or 0, and NaN where there is no interval or no truth."""
        inside = (self.lower <= self.truth) & (self.truth <= self.upper)
        return np.where(np.isnan(self.lower + self.upper + self.truth), np.nan, inside)

    def on_log_scale(self) -> Self:
        """For comparison with a side that is on it. The standard error stays as it was reported."""
        if self.scale == "log":
            return self
        logged = {name: np.log(getattr(self, name)) for name in ("estimate", "lower", "upper", "truth")}
        return replace(self, scale="log", **logged)

    def with_interval(self, se: Floats, df: Floats, level: float) -> Self:
        """The same estimates under another standard error or reference distribution."""
        half = half_width(se, df, level)
        return replace(self, se=se, df=df, lower=self.estimate - half, upper=self.estimate + half)


def half_width(se: Floats, df: Floats, level: float) -> Floats:
    """Half a Wald interval. Without degrees of freedom the reference is normal."""
    distinct, position = np.unique(np.where(np.isnan(df), np.inf, df), return_inverse=True)
    return np.asarray(se * stdtrit(distinct, (1 + level) / 2)[position])


def split_cells(results: pd.DataFrame) -> dict[Key, Cell]:
    """The cells of a table that `results.prepare` made, in the order in which they first appear."""
    logged = (results["scale"] == "log").to_numpy()
    numbers = {name: results[name].to_numpy(float) for name in (*_NATURAL_SCALE, "se", "df", *EXTRAS)}
    with np.errstate(divide="ignore", invalid="ignore"):
        numbers |= {name: np.where(logged, np.log(numbers[name]), numbers[name]) for name in _NATURAL_SCALE}
    replicate, status, scale, target = (
        results[name].to_numpy() for name in ("replicate", "status", "scale", "target")
    )
    kept = (results["lost_because"] == "").to_numpy()

    cells = {}
    groups = results.groupby(list(Key._fields), sort=False).indices
    for names, unordered in sorted(groups.items(), key=lambda group: group[1][0]):
        rows = unordered[np.argsort(replicate[unordered], kind="stable")]
        # A failed fit may not know its scale or target.
        typical = rows[np.argmax(status[rows] == "ok")]
        cells[Key(*names)] = Cell(
            key=Key(*names),
            scale=scale[typical],
            target=target[typical],
            replicate=replicate[rows],
            status=status[rows],
            kept=kept[rows],
            extra={name: numbers[name][rows] for name in EXTRAS},
            **{name: numbers[name][rows] for name in ("estimate", "se", "lower", "upper", "df", "truth")},
        )
    return cells
