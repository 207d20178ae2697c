"""The results table: one row per scenario, replicate, method and estimand, in the study's own order."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from samefold.execution.sampling import OWN_LIMIT
from samefold.study.scenarios import Scenario
from samefold.verdicts.results import STANDARD

_SMALL_TABLES = 200  # are merged into one, since each costs far more memory than its rows
_FIT = ["replicate", "method"]
_OF_THE_FIT = [*_FIT, "scenario", "status", "message", "faults", "seconds", "outcome_range"]


class Rows:
    """The rows that tasks report, as Arrow."""

    def __init__(self) -> None:
        self._merged: list[pa.Table] = []
        self._recent: list[pa.Table] = []

    def add(self, rows: Sequence[dict[str, Any]]) -> None:
        if rows:
            self._recent.append(pa.Table.from_struct_array(pa.array(rows)))
        if len(self._recent) == _SMALL_TABLES:
            self._merged.append(pa.concat_tables(self._recent, promote_options="default").combine_chunks())
            self._recent = []

    def table(self) -> pa.Table:
        return pa.concat_tables(self._merged + self._recent, promote_options="default")


def results_table(rows: pa.Table, scenarios: Sequence[Scenario]) -> pd.DataFrame:
    groups = rows.drop_columns(["settings", "loaded"]).to_pandas().groupby("scenario", sort=False)
    table = pd.concat(
        [_scenario_rows(groups.get_group(s.name), s).dropna(axis=1, how="all") for s in scenarios],
        ignore_index=True,
    )
    return table.reindex(columns=STANDARD + sorted(table.columns.difference(STANDARD)))


def resolved_settings(rows: pa.Table, scenarios: Sequence[Scenario]) -> dict[str, dict[str, Any]]:
    """Each method's options as it resolved them, in the first scenario where it answered."""
    first = (
        rows.filter(pa.compute.field("replicate") == 0).select(["scenario", "method", "settings"]).to_pylist()
    )
    recorded = {(row["scenario"], row["method"]): json.loads(row["settings"]) for row in first}
    settings: dict[str, dict[str, Any]] = {}
    for scenario in scenarios:
        for name, method in scenario.methods.items():
            if len(settings.get(name, ())) <= 1:
                settings[name] = {"use": method.usage.use, **recorded[scenario.name, name]}
    for options in settings.values():
        options.pop("file", None)  # a path on this machine; `use` names it
    return settings


def _scenario_rows(fits: pd.DataFrame, scenario: Scenario) -> pd.DataFrame:
    table = pd.concat([_complete(fits, name, scenario) for name in scenario.methods], ignore_index=True)
    table = table.sort_values("replicate", kind="stable")
    origin, names = scenario.origin, set(table["estimand"])
    for column, values in scenario.layout.truths(
        scenario.law, origin.parameters, origin.truth, names
    ).items():
        table[column] = table["estimand"].map(values).astype(float)
    if scenario.origin.own_limit:
        large = table["replicate"] == OWN_LIMIT
        limits = table[large & (table["status"] == "ok")].set_index(["method", "estimand"])["estimate"]
        table["truth"] = limits.reindex(pd.MultiIndex.from_frame(table[["method", "estimand"]])).to_numpy()
        table = table[~large]
    targets = {name: scenario.methods[m.usage.takes or name].target for name, m in scenario.methods.items()}
    return table.assign(n=scenario.origin.n or np.nan, target=table["method"].map(targets))


def _complete(fits: pd.DataFrame, method: str, scenario: Scenario) -> pd.DataFrame:
    """A method's rows, with a failed one for each estimand that a replicate did not return."""
    own = fits[fits["method"] == method]
    answers = own[own["estimand"] != ""].sort_values("replicate", kind="stable")
    scales = answers.drop_duplicates("estimand")[["estimand", "scale"]]
    if answers.empty:
        scales = pd.DataFrame({"estimand": _expected(fits, scenario), "scale": "identity"})
    if len(answers) == len(own) == len(scales) * own["replicate"].nunique():
        return answers
    every = own.drop_duplicates("replicate")[_OF_THE_FIT].merge(scales, how="cross")
    table = every.merge(answers.drop(columns=[*_OF_THE_FIT[2:], "scale"]), how="left", on=[*_FIT, "estimand"])
    omitted = table["estimate"].isna() & (table["status"] == "ok")
    table.loc[omitted, ["status", "message"]] = (
        "error",
        f"{scenario.methods[method].usage.use} returned no row for this estimand.",
    )
    return table


def _expected(fits: pd.DataFrame, scenario: Scenario) -> list[str]:
    """For a method that never answered: what the others estimate, or else what the study asks for."""
    others = [name for name in fits.sort_values("replicate", kind="stable")["estimand"].unique() if name]
    return others or scenario.layout.estimands() or ["estimate"]
