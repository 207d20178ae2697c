"""Values and tables as a reader sees them, on the page, in Markdown and in the terminal."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd


def show(value: object, digits: int = 3) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {show(item, digits)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return f"[{', '.join(show(item, digits) for item in value)}]"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating) and not np.isnan(value):
        whole = 10**digits <= abs(float(value)) < 1e15
        return f"{value:.0f}" if whole else f"{value:.{digits}g}"
    return "" if pd.isna(value) is True else str(value)


def decimals(value: float) -> str:
    """For rates and ratios, which are read against 0.95 or 1."""
    return f"{value:.3f}" if abs(value) < 100 else show(value)


def standing(row: pd.Series) -> str:
    """`met`, `unmet` or `open`, for a row of any verdict table."""
    return "met" if row["met"] else "unmet" if row["decided"] else "open"


MARKS = {"met": "✓", "unmet": "✗", "open": "?"}


def most_telling(table: pd.DataFrame, most: int) -> pd.DataFrame:
    """At most `most` rows in their own order: failures if there is no room for all, then undecided ones."""
    rank = 3 * ~table["required"] + 2 * table["met"] + ~table["decided"]
    return table.loc[rank.sort_values(kind="stable").index[:most].sort_values()]


def split_labels(table: pd.DataFrame, labels: Sequence[str]) -> tuple[list[str], str]:
    """The label columns that tell rows apart, and a line that gives the others once."""
    varying = [name for name in labels if table[name].nunique() > 1] or list(labels[-1:])
    shared = [
        f"{name} {table[name].iloc[0]}" for name in labels if name not in varying and table[name].iloc[0]
    ]
    return varying, ", ".join(shared)
