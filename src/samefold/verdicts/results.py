"""Checks a results table, and completes it with the columns that the rules read."""

from typing import get_args

import numpy as np
import pandas as pd

from samefold.core.errors import InputError, listing, raise_problems, suggest
from samefold.core.fit import BUILT_INTERVAL, Status
from samefold.verdicts.cells import EXTRAS, Key, half_width
from samefold.verdicts.usual_columns import refuse_unread_limits, with_own_names

# The columns of results.parquet in every output folder.
STANDARD = [
    *("scenario", "replicate", "method", "estimand", "truth", "estimate", "se", "lower", "upper", "df"),
    *("status", "message", "seconds"),
]
REQUIRED = ("replicate", "method", "estimand", "estimate", "se")
NUMBERS = ("truth", "estimate", "se", "lower", "upper", "df", *EXTRAS)
LABELS = {
    "scenario": "",
    "method": "",
    "estimand": "",
    "status": "",
    "message": "",
    "scale": "identity",
    "target": "",
    "faults": "",
}
SOURCE = "The results table"
_CELL = list(Key._fields)


def prepare(given: pd.DataFrame, level: float) -> tuple[pd.DataFrame, list[str]]:
    """The completed table, and notes on what was assumed. No row is dropped.

    The added column `lost_because` is empty for the rows that Monte Carlo summaries can use.
    """
    given = with_own_names(given)
    _check_shape(given)
    table = given.reset_index(drop=True)
    for name, default in LABELS.items():
        text = table[name].astype("string").fillna("") if name in table else pd.Series("", table.index)
        table[name] = text.mask(text == "", default).astype(object)
    table["status"] = table["status"].str.lower()
    problems = []
    for name in NUMBERS:
        column = table[name] if name in table else pd.Series(np.nan, table.index)
        table[name] = pd.to_numeric(column, errors="coerce").astype(float)
        unreadable = table[name].isna() & column.notna()
        problems += _about(table, unreadable, f"`{name}` is not a number", "Correct it or leave it empty.")
    raise_problems(problems + _invalid_rows(table), SOURCE)

    notes = []
    if "lower" not in given:
        refuse_unread_limits(table, [name for name in given if name not in (*STANDARD, *NUMBERS, *LABELS)])
        _add_intervals(table, level)
        if table["truth"].notna().any():
            notes.append(
                f"The table has no limits, so coverage is that of {level:.0%} Wald intervals from `se`."
            )
    return table, notes + _mark_losses(table)


def _check_shape(table: pd.DataFrame) -> None:
    names = [str(name) for name in table.columns]
    wanted = REQUIRED + (("lower", "upper") if "lower" in names or "upper" in names else ())
    raise_problems(
        [f"no column `{name}`. {suggest(name, names)}" for name in wanted if name not in names], SOURCE
    )
    if table.empty:
        raise InputError(f"{SOURCE} has no rows.")


def _invalid_rows(table: pd.DataFrame) -> list[str]:
    nameless = table["replicate"].isna() | (table["method"] == "") | (table["estimand"] == "")
    if nameless.any():
        rows = listing(list(table.index[nameless] + 1))
        return [f"`replicate`, `method` or `estimand` is empty in rows {rows}. Fill them in."]
    statuses = sorted(set(table["status"]))
    if not {*get_args(Status), ""} & set(statuses):
        return [f"`status` holds {listing(statuses)}. Write `ok` for a usable fit, and `failed` otherwise."]
    ok = table["status"] == "ok"
    usable = table["status"].isin(["ok", ""]) & np.isfinite(table["estimate"])
    logged = table["scale"] == "log"
    checks = [
        (
            table.duplicated([*_CELL, "replicate"]),
            "duplicate rows",
            "Keep one of each, or tell them apart with a `scenario` column.",
        ),
        (
            ok & (~np.isfinite(table["estimate"]) | np.isinf(table["se"])),
            "the status is ok, but the estimate or standard error is non-finite",
            "Give these fits another status, such as `failed`.",
        ),
        (~table["scale"].isin(["identity", "log"]), "unknown `scale`", "Write `identity` or `log`."),
        (
            usable & _in_some_rows(table, usable & logged) & ~logged,
            "`scale` changes between replicates",
            "Use one scale for an estimand.",
        ),
        (
            np.isinf(table["truth"])
            | (logged & (table["truth"] <= 0))
            | (usable & table["truth"].isna() & _in_some_rows(table, table["truth"].notna())),
            "`truth` is missing, infinite, or not positive on the log scale",
            "Give it for every replicate of an estimand, or for none.",
        ),
    ]
    return [problem for rows, what, remedy in checks for problem in _about(table, rows, what, remedy)]


def _add_intervals(table: pd.DataFrame, level: float) -> None:
    table[BUILT_INTERVAL] = 1.0
    half = half_width(table["se"].to_numpy(), table["df"].to_numpy(), level)
    estimate, logged = table["estimate"].to_numpy(), table["scale"] == "log"
    with np.errstate(over="ignore", invalid="ignore"):
        table["lower"] = np.where(logged, estimate * np.exp(-half), estimate - half)
        table["upper"] = np.where(logged, estimate * np.exp(half), estimate + half)


def _mark_losses(table: pd.DataFrame) -> list[str]:
    table["status"] = table["status"].mask(table["status"] == "", "ok")
    table["lost_because"] = table["status"].mask(table["status"] == "ok", "")
    estimate, se, lower, upper = (table[name] for name in ("estimate", "se", "lower", "upper"))
    ok, no_interval = table["status"] == "ok", lower.isna() | upper.isna()
    unbounded = np.isinf(se) | np.isinf(lower) | np.isinf(upper)
    # The last three keep their status: two fits can still agree on what they did return.
    losses = [
        (~np.isfinite(estimate), "failed", "non-finite estimate"),
        (unbounded, "numerical", "non-finite standard error or interval"),
        ((table["scale"] == "log") & ((estimate <= 0) | (lower <= 0)), "numerical", "no logarithm"),
        ((se < 0) | (lower > upper), "numerical", "negative standard error or inverted interval"),
        (se == 0, "ok", "standard error of zero"),
        (se.isna() & _in_some_rows(table, ok & se.notna()), "ok", "missing standard error"),
        (no_interval & _in_some_rows(table, ok & ~no_interval), "ok", "missing interval"),
    ]
    notes = []
    for candidates, status, reason in losses:
        rows = candidates & (table["lost_because"] == "")
        notes += _about(table, rows, f"Counted as lost ({reason})", "")
        table.loc[rows, ["status", "lost_because"]] = status, reason
    return notes


def _in_some_rows(table: pd.DataFrame, rows: pd.Series) -> pd.Series:
    """True throughout each cell that has one of `rows`."""
    return rows.groupby([table[name] for name in _CELL]).transform("any") if rows.any() else rows


def _about(table: pd.DataFrame, rows: pd.Series, what: str, remedy: str) -> list[str]:
    """One message that names `rows`, or none if there are none."""
    if not rows.any():
        return []
    places = [
        f"{Key(*names)} (replicate {listing(list(group['replicate'].unique()))})"
        for names, group in table[rows].groupby(_CELL, sort=False)
    ]
    return [f"{what}: {listing(places, most=3)}. {remedy}".strip()]
