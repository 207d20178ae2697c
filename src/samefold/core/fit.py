"""What every method returns, in either language."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from samefold.core.quotes import Quote, quote_error

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from samefold.core.arrays import Floats
    from samefold.core.errors import FitError
    from samefold.core.loaded import Loaded

# `numerical`: numbers came back, but the computation behind them broke down.
# `failed`: the estimator has no answer on this sample. The rest are faults of the code or machine.
Status = Literal["ok", "numerical", "failed", "error", "crashed", "timeout"]

ESTIMATE_COLUMNS = ["estimand", "estimate", "se", "lower", "upper", "df"]
# An extra that is 1 where the method gave no limits, so that they are Wald's from its standard error.
BUILT_INTERVAL = "built_interval"


@dataclass(slots=True)
class Estimate:
    """One estimand. With `scale="log"` the SE is that of the log; estimate and limits are never logged."""

    estimand: str
    estimate: float
    se: float
    lower: float
    upper: float
    df: float = math.inf
    scale: Literal["identity", "log"] = "identity"
    # Further numeric columns of the results table, such as `p_value` or `se_hajek`.
    extras: dict[str, float] = field(default_factory=dict)


class Stage(NamedTuple):
    """Names one per-row quantity inside a fit. Steps count from 1; 0 means the whole fit."""

    name: str
    group: str  # of estimands that it serves; empty for all
    step: int = 0


@dataclass(slots=True)
class Fit:
    estimates: list[Estimate]
    status: Status = "ok"
    # Warnings, and the reason for a status other than ok, in samefold's own words.
    notes: list[str] = field(default_factory=list)
    # Codes of the known package faults that this fit shows or reproduces.
    faults: list[str] = field(default_factory=list)
    stages: dict[Stage, Floats] = field(default_factory=dict)
    # Tables that another method can take, such as predictions or stacked trials.
    tables: dict[str, pa.Table] = field(default_factory=dict)
    # Every option as the method resolved it.
    settings: dict[str, Any] = field(default_factory=dict)
    # What other code said: a library's warning, or a plug-in's error.
    quotes: list[Quote] = field(default_factory=list)
    # What R, or the process of users' code, had loaded.
    loaded: Loaded | None = None

    @classmethod
    def without_answer(cls, error: FitError) -> Fit:
        return cls(
            [], "failed", [str(error)], quotes=[quote_error(error.__cause__, "It")] if error.__cause__ else []
        )

    @property
    def messages(self) -> list[str]:
        return [*self.notes, *map(str, self.quotes)]

    @property
    def table(self) -> pd.DataFrame:
        """One row per estimand: estimand, estimate, se, lower, upper, df."""
        import pandas as pd

        rows = [[getattr(estimate, column) for column in ESTIMATE_COLUMNS] for estimate in self.estimates]
        return pd.DataFrame(rows, columns=ESTIMATE_COLUMNS)

    def __repr__(self) -> str:
        return "\n".join([self.table.to_string(index=False), *self._remarks()])

    def _repr_html_(self) -> str:
        from html import escape

        return str(self.table.to_html(index=False)) + "".join(f"<p>{escape(r)}</p>" for r in self._remarks())

    def _remarks(self) -> list[str]:
        return ([] if self.status == "ok" else [f"status: {self.status}"]) + self.messages
