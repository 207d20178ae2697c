"""The pieces that the template lays out. It escapes all of their text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from samefold.report.wording import decimals, show

MOST_ROWS = 150
_LEG_NAMES = {"se_ratio": "SE ratio", "rmse": "RMSE ratio"}
_LEG_STANDINGS = {"holds": "met", "fails": "unmet"}


@dataclass(frozen=True)
class Gauge:
    """An interval against its band, with positions from 0 to 100."""

    label: str
    state: str
    value: str
    limits: str
    band: tuple[float, float] = (0, 0)
    interval: tuple[float, float, float] | None = None

    @property
    def standing(self) -> str:
        return _LEG_STANDINGS.get(self.state, "open")

    @classmethod
    def of(cls, leg: Any) -> Self:
        """From a row of `Verdicts.legs`."""
        label = _LEG_NAMES.get(leg.leg, leg.leg.replace("_", " "))
        ends = (leg.value_lower, leg.value, leg.value_upper)
        edges = [edge for edge in (leg.floor, leg.ceiling) if math.isfinite(edge)]
        if not edges or not all(map(math.isfinite, ends)):
            return cls(label, leg.state, show(leg.value), "no interval")
        low, high = min(*ends, *edges), max(*ends, *edges)
        span: float = (high - low) or 1.0

        def place(value: float) -> float:
            return round(min(max(10 + 80 * float(value - low) / span, 0), 100), 1)

        start, point, end = map(place, ends)
        value = f"{_brief(leg.value)} ({_brief(leg.value_lower)}, {_brief(leg.value_upper)})"
        band = (place(leg.floor), place(leg.ceiling))
        return cls(
            label, leg.state, value, f"margin {_margin(leg.floor, leg.ceiling)}", band, (start, point, end)
        )


def _brief(value: float) -> str:
    return show(value, 2) if abs(value) < 0.1 else decimals(value)


def _margin(floor: float, ceiling: float) -> str:
    if floor == -ceiling:
        return f"± {_brief(ceiling)}"
    if math.isinf(floor):
        return f"up to {show(ceiling)}"
    return f"from {show(floor)}" if math.isinf(ceiling) else f"{show(floor)} to {show(ceiling)}"


@dataclass(frozen=True)
class TableCell:
    """One cell of a table."""

    text: str = ""
    detail: str = ""
    standing: str = ""
    numeric: bool = False
    gauges: Sequence[Gauge] = ()


@dataclass(frozen=True)
class TableBlock:
    header: list[str]
    rows: list[list[TableCell]]
    caption: str = ""
    omitted: int = 0

    @classmethod
    def of(cls, frame: pd.DataFrame, caption: str = "", digits: int = 4) -> Self:
        """A frame as it is, without the columns that are empty throughout."""
        numeric = [pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes]
        texts = [
            [show(value, digits) for value in row] for row in frame.head(MOST_ROWS).itertuples(index=False)
        ]
        filled = [i for i in range(frame.shape[1]) if any(row[i] for row in texts)]
        rows = [[TableCell(row[i], numeric=numeric[i]) for i in filled] for row in texts]
        return cls([str(frame.columns[i]) for i in filled], rows, caption, len(frame) - len(rows))


@dataclass(frozen=True)
class Picture:
    caption: str
    description: str
    source: str


@dataclass(frozen=True)
class Block:
    title: str
    paragraphs: Sequence[str] = ()
    tables: Sequence[TableBlock] = ()
    pictures: Sequence[Picture] = ()
    code: str | None = None
