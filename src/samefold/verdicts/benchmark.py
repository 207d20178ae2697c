"""Comparing methods that estimate different things: each against its own limit, and all against one target.

In the results, `truth` is the method's own large-sample limit and `reference_<estimand>` is the marginal
reference. Every figure is conditional on the fits that succeeded; the table `cells` counts the others.
"""

from fnmatch import fnmatchcase

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat
from scipy.special import ndtri

from samefold.core.errors import raise_problems, suggest
from samefold.core.settings import Settings
from samefold.verdicts.benchmark_rankings import rankings, winners
from samefold.verdicts.benchmark_scores import Scores, score_problems, scores

_CELL = ["scenario", "method", "estimand"]
_VARIANCES = ("model", "subject", "set", "bootstrap")
_CRITICAL_VALUE = float(ndtri(0.975))


class Benchmark(Settings):
    """The study's `[benchmark]` table."""

    # The largest mean absolute bias, over a group's scenarios, of a method against its own limit.
    gate: PositiveFloat = 0.05
    ranked: tuple[str, ...] = ()
    variance_denominator: str | None = None
    # Each misspecified method, and the correct one against whose limit it is scored.
    misspecified: dict[str, str] = Field(default_factory=dict)
    # The first method's estimate minus the second's.
    gap: tuple[str, str] | None = None
    # The sets of scenarios that are averaged, each as patterns such as "core*".
    groups: dict[str, tuple[str, ...]] = Field(default={"all": ("*",)}, min_length=1)
    # For methods that share one estimand and its truth: score their intervals, in place of all the above.
    scores: Scores | None = None

    @property
    def methods(self) -> list[str]:
        """Every method that the table names."""
        denominator = [self.variance_denominator] if self.variance_denominator else []
        named = [
            *self.ranked,
            *denominator,
            *self.misspecified,
            *self.misspecified.values(),
            *(self.gap or ()),
            *((self.scores.subject, *self.scores.rivals) if self.scores else ()),
        ]
        return list(dict.fromkeys(named))


def benchmark(results: pd.DataFrame, settings: Benchmark) -> dict[str, pd.DataFrame]:
    """The benchmark's tables by name. One that the settings or the results do not call for is left out."""
    _check(results, settings)
    if settings.scores:
        return scores(results, settings.scores)
    fits = _scored(results, settings)
    cells, coverage = _cells(fits, settings), _coverage(fits)
    grouped = _grouped(cells, settings)
    correct = grouped[~grouped["method"].isin(list(settings.misspecified))]
    tables = {
        "cells": cells,
        "gate": _gate(correct, settings.gate),
        "phantom_bias": _average(correct.dropna(subset="phantom_bias"), "phantom_bias"),
        "coverage_cells": coverage,
        "coverage": _average_coverage(_grouped(coverage, settings)),
        "variance_ratios": _average(correct.dropna(subset="variance_ratio"), "variance_ratio"),
        "sensitivity": _sensitivity(grouped, settings),
    }
    if settings.ranked:
        tables["rankings"] = rankings(fits[fits["method"].isin(settings.ranked)])
        tables["winners"] = winners(_grouped(tables["rankings"], settings))
    if settings.gap:
        tables["gap"] = _gap(fits, *settings.gap)
    return {name: table.reset_index(drop=True) for name, table in tables.items() if len(table)}


def _check(results: pd.DataFrame, settings: Benchmark) -> None:
    estimands = results.groupby("method")["estimand"].unique()
    scenarios = results["scenario"].unique()
    problems = [
        f"there is no method {name!r}. {suggest(name, estimands.index)}"
        for name in settings.methods
        if name not in estimands.index
    ]
    problems += [
        f"no scenario matches {pattern!r} in the group {group!r}. {suggest(pattern, scenarios)}"
        for group, patterns in settings.groups.items()
        for pattern in patterns
        if not any(fnmatchcase(scenario, pattern) for scenario in scenarios)
    ]
    for together in (settings.ranked, settings.gap or (), *settings.misspecified.items()):
        if len({estimand for name in together for estimand in estimands.get(name, ())}) > 1:
            problems.append(f"{', '.join(together)} do not share one estimand. Compare like with like.")
    problems += score_problems(results, settings.scores) if settings.scores else ()
    raise_problems(problems, "benchmark")


def _scored(results: pd.DataFrame, settings: Benchmark) -> pd.DataFrame:
    """The results with each fit's target, reference and errors. A failed fit has no estimate."""
    fits = results.reset_index(drop=True)
    limits = fits.groupby(_CELL)["truth"].first()
    scored_as = fits[_CELL].assign(
        method=fits["method"].map(lambda name: settings.misspecified.get(name, name))
    )
    reference = pd.Series(np.nan, fits.index)
    for estimand in fits["estimand"].unique():
        reference = reference.mask(fits["estimand"] == estimand, fits.get(f"reference_{estimand}", np.nan))
    return fits.assign(
        estimate=fits["estimate"].where((fits["status"] == "ok") & np.isfinite(fits["estimate"])),
        truth=limits.reindex(pd.MultiIndex.from_frame(scored_as)).to_numpy(),
        reference=reference,
    )


def _cells(fits: pd.DataFrame, settings: Benchmark) -> pd.DataFrame:
    fits = fits.assign(squared=(fits["estimate"] - fits["truth"]) ** 2)
    cells = fits.groupby(_CELL, sort=False, as_index=False).agg(
        attempted=("estimate", "size"),
        succeeded=("estimate", "count"),
        truth=("truth", "first"),
        reference=("reference", "first"),
        mean=("estimate", "mean"),
        sd=("estimate", "std"),
        rmse=("squared", "mean"),
    )
    denominators = cells[cells["method"] == settings.variance_denominator].set_index(
        ["scenario", "estimand"]
    )["sd"]
    denominator = denominators.reindex(pd.MultiIndex.from_frame(cells[["scenario", "estimand"]])).to_numpy()
    return cells.assign(
        rmse=np.sqrt(cells["rmse"]),
        failed=cells["attempted"] - cells["succeeded"],
        bias=cells["mean"] - cells["truth"],
        phantom_bias=cells["mean"] - cells["reference"],
        mcse=cells["sd"] / np.sqrt(cells["succeeded"]),
        variance_ratio=(cells["sd"] / denominator) ** 2,
    )


def _grouped(table: pd.DataFrame, settings: Benchmark) -> pd.DataFrame:
    """Each row once for every group that holds its scenario."""
    members = [
        (group, scenario)
        for group, patterns in settings.groups.items()
        for scenario in table["scenario"].unique()
        if any(fnmatchcase(scenario, pattern) for pattern in patterns)
    ]
    return pd.DataFrame(members, columns=["group", "scenario"]).merge(table)


def _average(cells: pd.DataFrame, column: str) -> pd.DataFrame:
    """One column over each group's scenarios. `mcse` is from the spread of the estimates alone."""
    by_method = cells.assign(absolute=cells[column].abs(), variance=cells["mcse"] ** 2).groupby(
        ["group", "method", "estimand"], sort=False, as_index=False
    )
    table = by_method.agg(
        cells=(column, "count"),
        mean=(column, "mean"),
        mean_absolute=("absolute", "mean"),
        smallest=(column, "min"),
        largest=(column, "max"),
        mcse=("variance", "sum"),
    )
    if column == "variance_ratio":
        return table.drop(columns=["mean_absolute", "mcse"])
    return table.assign(mcse=np.sqrt(table["mcse"]) / table["cells"])


def _gate(cells: pd.DataFrame, gate: float) -> pd.DataFrame:
    """Whether each method is unbiased for its own limit. One with a cell that has no bias does not pass."""
    counts = (
        cells.assign(cells_over_gate=cells["bias"].abs() > gate, cells_unscored=cells["bias"].isna())
        .groupby(["group", "method", "estimand"], as_index=False)[
            ["attempted", "failed", "cells_over_gate", "cells_unscored"]
        ]
        .sum()
    )
    table = _average(cells, "bias").merge(counts)
    return table.assign(gate=gate, passed=(table["mean_absolute"] <= gate) & (table["cells_unscored"] == 0))


def _sensitivity(cells: pd.DataFrame, settings: Benchmark) -> pd.DataFrame:
    table = _average(cells[cells["method"].isin(list(settings.misspecified))], "bias")
    return table.assign(scored_against=table["method"].map(settings.misspecified))


def _coverage(fits: pd.DataFrame) -> pd.DataFrame:
    """Wald intervals from each kind of standard error that a method reported."""
    fits = fits.dropna(subset=["estimate", "truth"])
    kinds = [
        fits[[*_CELL, "estimate", "truth"]].assign(variance=kind, se=fits.get(f"se_{kind}", np.nan))
        for kind in _VARIANCES
    ]
    long = pd.concat(kinds).dropna(subset="se")
    table = (
        long.assign(covers=(long["estimate"] - long["truth"]).abs() <= _CRITICAL_VALUE * long["se"])
        .groupby([*_CELL, "variance"], sort=False, as_index=False)
        .agg(
            replicates=("se", "size"),
            mean_se=("se", "mean"),
            sd=("estimate", "std"),
            coverage=("covers", "mean"),
        )
    )
    spread = table["coverage"] * (1 - table["coverage"]) / table["replicates"]
    return table.assign(se_ratio=table["mean_se"] / table["sd"], mcse=np.sqrt(spread))


def _average_coverage(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.groupby(["group", "method", "estimand", "variance"], sort=False, as_index=False).agg(
        cells=("coverage", "size"),
        se_ratio=("se_ratio", "mean"),
        coverage=("coverage", "mean"),
        mcse=("mcse", lambda errors: np.linalg.norm(errors) / len(errors)),
    )


def _gap(fits: pd.DataFrame, first: str, second: str) -> pd.DataFrame:
    """The paired difference between two methods, beside the difference between their limits."""
    left, right = (
        fits[fits["method"] == name].set_index(["scenario", "replicate"])[["estimate", "truth"]]
        for name in (first, second)
    )
    gaps = (left - right).dropna(subset="estimate").groupby("scenario", sort=False)
    table = gaps.agg(
        pairs=("estimate", "size"),
        gap=("estimate", "mean"),
        mcse=("estimate", "sem"),
        limit=("truth", "first"),
    )
    return table.reset_index().assign(first=first, second=second)
