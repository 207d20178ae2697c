"""Which fits were lost and why, and the diagnostics that fits reported about themselves."""

import pandas as pd

from samefold.core.errors import listing

FAILURE_COLUMNS = ["scenario", "method", "reason", "failed", "attempted", "replicates", "message", "faults"]
DIAGNOSTIC_COLUMNS = ["scenario", "method", "diagnostic", "mean", "mean_mcse", "min", "max"]
_RUN = ["scenario", "method"]


def failure_table(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each scenario, method and reason, with its commonest message. It counts fits, not rows."""
    lost = results[results["lost_because"] != ""]
    attempted = results.groupby(_RUN)["replicate"].nunique() if len(lost) else {}
    rows = []
    for (scenario, method, reason), group in lost.groupby([*_RUN, "lost_because"], sort=False):
        replicates = sorted(group["replicate"].unique())
        faults = sorted({code.strip() for codes in group["faults"] for code in codes.split(",")} - {""})
        counts = [len(replicates), attempted[scenario, method], listing(replicates)]
        rows.append([scenario, method, reason, *counts, group["message"].mode().iloc[0], ", ".join(faults)])
    return pd.DataFrame(rows, columns=FAILURE_COLUMNS)


def warning_table(results: pd.DataFrame) -> pd.DataFrame:
    """Each message of a usable fit, with its method and its number of fits; the commonest first."""
    warned = results[(results["status"] == "ok") & (results["message"] != "")]
    fits = warned.drop_duplicates([*_RUN, "replicate", "message"])
    lines = fits[["method"]].assign(message=fits["message"].map(str.splitlines)).explode("message")
    return lines.value_counts(["method", "message"]).reset_index(name="fits")


def without_answers(results: pd.DataFrame) -> list[str]:
    """The methods that have no usable fit at all."""
    usable = (results["status"] == "ok").groupby(results["method"], sort=False).any()
    return list(usable.index[~usable])


def diagnostic_table(results: pd.DataFrame) -> pd.DataFrame:
    """The `diag_` columns over all fits that reported them, failed ones included."""
    names = [name for name in results.select_dtypes(["number", "bool"]) if str(name).startswith("diag_")]
    if not names:
        return pd.DataFrame(columns=DIAGNOSTIC_COLUMNS)
    # A fit counts once, by the most extreme value among its estimands.
    extremes = {name: "min" if name.startswith("diag_min_") else "max" for name in names}
    fits = results.groupby([*_RUN, "replicate"], sort=False).agg(extremes).astype(float)
    rows = [
        [
            scenario,
            method,
            name.removeprefix("diag_"),
            values.mean(),
            values.sem(),
            values.min(),
            values.max(),
        ]
        for (scenario, method), group in fits.groupby(level=_RUN, sort=False)
        for name, values in group.items()
        if values.notna().any()
    ]
    return pd.DataFrame(rows, columns=DIAGNOSTIC_COLUMNS)
