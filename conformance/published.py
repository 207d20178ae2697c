"""Set the full runs in fixtures/ beside the published figures: python conformance/published.py

It rewrites the marked tables of docs/results.md. A tolerance is three standard errors of the difference
between two independent runs, and was fixed before any run.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "results.md"
# By number of replicates: bias in SDs, coverage near 0.94, and the relative error of an SD or ratio.
TOLERANCES = {
    800: (0.15, 0.036, 0.11),
    1000: (0.13, 0.032, 0.10),
    1200: (0.12, 0.029, 0.09),
    2400: (0.09, 0.021, 0.06),
    4000: (0.07, 0.016, 0.05),
}
STATIC, DYNAMIC = "difference[always vs never]", "difference[dynamic vs never]"


@dataclass(frozen=True)
class Figure:
    ours: float
    published: float
    tolerance: float

    @property
    def lands(self) -> bool:
        return abs(self.ours - self.published) <= self.tolerance

    def __str__(self) -> str:
        digits = 4 if max(abs(self.ours), abs(self.published)) < 0.05 else 3
        text = f"{_number(self.ours, digits)} ({self.published:g})".replace("-", "−")
        return text if self.lands else f"**{text}** ✗"


Line = Sequence[str | Figure | list[Figure]]


@cache
def table(study: str, name: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / "fixtures" / study / "full" / f"{name}.csv")


def row(study: str, name: str, **labels: str) -> pd.Series:
    found = table(study, name)
    for column, label in labels.items():
        found = found[found[column] == label]
    (position,) = found.index
    return found.loc[position]


def figure(found: pd.Series, column: str, published: float, tolerance: float | None = None) -> Figure:
    if tolerance is None:
        bias, coverage, relative = TOLERANCES[found["attempted"]]
        if column in ("coverage", "rejection"):
            elsewhere = 4.24 * math.sqrt(published * (1 - published) / found["attempted"])
            tolerance = coverage if column == "coverage" and published > 0.9 else elsewhere
        else:
            tolerance = bias * found["sd"] if column == "bias" else relative * published
    return Figure(found[column], published, tolerance)


def weighted_primary() -> Iterator[Line]:
    yield ["estimand", "bias", "SD", "coverage", "SE ratio", "lmtp's coverage", "lmtp's SE ratio"]
    for estimand, published in {
        "mean[never]": (-0.0008, 0.0313, 0.931, 0.988, 0.949, 1.032),
        "mean[always]": (0.0008, 0.0210, 0.930, 0.917, 0.963, 1.090),
        "mean[rule]": (-0.0011, 0.0216, 0.943, 0.963, 0.971, 1.111),
        STATIC: (0.0016, 0.0373, 0.934, 0.970, 0.938, 0.981),
        "difference[rule vs never]": (-0.0003, 0.0379, 0.945, 0.976, 0.948, 0.989),
    }.items():
        python, r = (
            row("weighted-ltmle", "truth", scenario="primary", method=m, estimand=estimand)
            for m in ("python", "r")
        )
        sources = [
            *((python, c) for c in ("bias", "sd", "coverage", "se_ratio")),
            (r, "coverage"),
            (r, "se_ratio"),
        ]
        yield [
            f"`{estimand}`",
            *(figure(*source, value) for source, value in zip(sources, published, strict=True)),
        ]


def weighted_properties() -> Iterator[Line]:
    def line(
        label: str,
        where: dict[str, str],
        estimands: Sequence[str] = (STATIC, DYNAMIC),
        within: float | None = None,
        **published: Sequence[float],
    ) -> Line:
        rows = [row("weighted-ltmle", "properties", estimand=estimand, **where) for estimand in estimands]
        cells = [
            [figure(found, c, values[i], within) for c, values in published.items()]
            for i, found in enumerate(rows)
        ]
        return [label, *cells, *[""] * (2 - len(cells))]

    yield ["figure", "static", "dynamic"]
    for name, sd, ratio in (
        ("both", (0.073, 0.030), (0.957, 0.987)),
        ("outcome", (0.072, 0.029), (0.601, 1.140)),
        ("mechanism", (0.071, 0.033), (0.993, 0.965)),
    ):
        yield line(
            f"{name} correct: SD, SE ratio", {"scenario": f"robustness/{name}_correct"}, sd=sd, se_ratio=ratio
        )
    yield line(
        "both wrong: SD, bias",
        {"scenario": "robustness/both_wrong"},
        sd=(0.067, 0.034),
        bias=(-0.0201, 0.0185),
    )
    calibration = {"scenario": "calibration", "cell": "positive"}
    yield line(
        "calibration: coverage, SE ratio", calibration, coverage=(0.937, 0.941), se_ratio=(0.979, 0.985)
    )
    yield line("empirical efficiency ratio", calibration, empirical_efficiency=(1.061, 1.027))
    yield line("reported efficiency ratio", calibration, within=0.01, reported_efficiency=(1.039, 1.011))
    yield line("shrunken control: SE ratio", {"cell": "shrunken_se"}, se_ratio=(0.69, 0.69))
    yield line("noise control: efficiency ratio", {"cell": "noise"}, empirical_efficiency=(1.47, 1.43))
    for n, coverage in ((500, (0.875, 0.946)), (2000, (0.940, 0.954)), (8000, (0.960, 0.960))):
        yield line(f"coverage at n = {n:,}", {"scenario": f"rate/n={n}"}, coverage=coverage)
    yield line("slope of log SD on log n", {"cell": "sd slope"}, within=0.055, slope=(-0.578, -0.517))
    yield line("slope of log SE on log n", {"cell": "mean_se slope"}, within=0.015, slope=(-0.534, -0.517))
    controls = {
        name: {"scenario": name, "role": "control"} for name in ("targeting", "weights", "learner_weights")
    }
    yield line("untargeted: SD, bias", controls["targeting"], sd=(0.063, 0.037), bias=(-0.0218, 0.0247))
    means = ("mean[always]", "mean[dynamic]")
    yield line(
        "weights omitted: SD, bias", controls["weights"], means, sd=(0.049, 0.028), bias=(-0.0308, -0.0297)
    )
    yield line(
        "learners unweighted: SD, bias", controls["learner_weights"], [STATIC], sd=[0.069], bias=[0.0429]
    )
    families = {"targeting": 0.32, "weight": 0.47, "learner_weight": 0.67}
    displacements = [
        figure(row("weighted-ltmle", "families", family=f"{name}_necessity"), "displacement", value, 0.12)
        for name, value in families.items()
    ]
    yield ["displacement: targeting, weights, learners", displacements, ""]
    yield line("type I error", {"family": "type_i_error"}, [STATIC], rejection=[0.061])
    yield line("power", {"family": "power"}, [STATIC], rejection=[0.879])


def clusters_primary() -> Iterator[Line]:
    yield ["estimand", "bias", "SD", "coverage", "SE ratio"]
    for estimand, published in {
        "difference[treated vs untreated]": (0.0137, 0.129, 0.941, 0.939),
        "mean[treated]": (0.0067, 0.085, 0.934, 0.954),
        "mean[untreated]": (-0.0070, 0.073, 0.932, 0.929),
    }.items():
        found = row("few-clusters", "truth", scenario="primary", method="ltmle", estimand=estimand)
        yield [f"`{estimand}`", *map(figure, [found] * 4, ("bias", "sd", "coverage", "se_ratio"), published)]


# At 10, 20 and 30 clusters: bias, SD, t coverage, normal coverage, SE ratio, row-level SE ratio.
_CLUSTERS = """
tmle equal10 -.002 .000 .000 .146 .102 .084 .930 .940 .950 .894 .929 .941 .95 .99 .99 .68 .71 .71
stacked_cv equal10 -.002 .000 .001 .149 .103 .085 .935 .943 .952 .900 .931 .943 .98 1.00 1.00 .72 .73 .72
fold_evaluated_cv equal10 -.002 .000 .001 .149 .103 .085 .941 .945 .951 .881 .927 .939 .97 1.00 1.00 .74 .73 .73
drtmle equal10 .005 .004 .002 .145 .101 .083 .952 .953 .954 .921 .943 .946 1.19 1.14 1.12 .92 .85 .83
tmle informative .026 .013 .006 .184 .126 .101 .924 .943 .945 .885 .928 .936 .90 .96 .98 .54 .57 .58
stacked_cv informative .026 .013 .006 .185 .126 .101 .931 .945 .947 .895 .930 .937 .93 .97 .99 .57 .58 .59
fold_evaluated_cv informative .123 .058 .034 .201 .135 .106 .907 .920 .933 .821 .902 .923 .86 .93 .97 .58 .57 .58
drtmle informative .032 .018 .009 .187 .129 .102 .932 .945 .949 .900 .931 .938 1.04 1.07 1.06 .75 .71 .67
"""


def clusters_properties() -> Iterator[Line]:
    yield [
        "fit",
        "sizes",
        "J",
        "bias",
        "SD",
        "t coverage",
        "normal coverage",
        "SE ratio",
        "row-level SE ratio",
    ]
    sources = [
        *(("t_reference", c) for c in ("bias", "sd", "coverage")),
        ("normal_reference", "coverage"),
        ("t_reference", "se_ratio"),
        ("iid_t_control", "se_ratio"),
    ]
    for method, law, *values in map(str.split, _CLUSTERS.strip().splitlines()):
        for position, count in enumerate((10, 20, 30)):
            figures = []
            for (cell, column), published in zip(sources, values[position::3], strict=True):
                found = row(
                    "few-clusters", "properties", scenario=f"{law}/n={count}", method=method, cell=cell
                )
                heavy_tailed = method == "drtmle" and column == "se_ratio"
                figures.append(
                    figure(
                        found,
                        column,
                        float(published),
                        (0.15 if count == 10 else 0.10) if heavy_tailed else None,
                    )
                )
            yield [f"`{method}`", law, str(count), *figures]


def double_robustness() -> Iterator[Line]:
    yield ["scenario", "LTMLE bias", "SD", "mean SE", "coverage", "IPW bias", "g-computation bias"]
    for scenario, (*published, ipw, gcomp) in {
        "both_correct": (-0.0010, 0.0236, 0.0236, 0.940, 0, 0),
        "outcome_wrong": (-0.0008, 0.0239, 0.0244, 0.945, 0, 0.0367),
        "mechanism_wrong": (-0.0010, 0.0236, 0.0222, 0.932, 0.0398, 0),
        "both_wrong": (0.0389, 0.0233, 0.0231, 0.608, 0.0398, 0.0367),
    }.items():
        found = {
            m: row("double-robustness", "truth", scenario=f"{scenario}/n=2000", method=m)
            for m in ("ltmle", "ipw", "gcomp")
        }
        figures = map(figure, [found["ltmle"]] * 4, ("bias", "sd", "mean_se", "coverage"), published)
        yield [
            f"`{scenario}`",
            *figures,
            figure(found["ipw"], "bias", ipw),
            figure(found["gcomp"], "bias", gcomp),
        ]


def weighted_verdicts() -> Iterator[Line]:
    yield ["estimand", "mean difference", "RMSE ratio, upper", "with lmtp's own SE", "with the Hájek SE"]
    paired = table("weighted-ltmle", "paired").merge(table("weighted-ltmle", "conventions"))
    for found in paired.query("subject == 'python'").itertuples():
        yield [
            f"`{found.estimand}`",
            _number(found.mean_difference, 4),
            _number(found.rmse_ratio_upper, 3),
            found.conclusion,
            found.conclusion_hajek,
        ]


def not_passed() -> Iterator[Line]:
    yield ["study", "scenario", "method", "estimand", "test", "verdict", "on"]
    for study in ("weighted-ltmle", "few-clusters", "double-robustness"):
        truth = table(study, "truth").query("required").assign(cell="truth")
        for rows in (truth, table(study, "properties").query("role != 'reported'")):
            for found in rows[~rows["passed"].astype(bool)].itertuples():
                names = (found.scenario, found.method, found.estimand, found.cell)
                yield [study, *(f"`{name}`" for name in names), found.verdict, found.failed_legs]


def trial_methods() -> Iterator[Line]:
    methods = ("anchor", "itt", "pp", "ss", "ps", "ps_replaced", "rmst_standardised", "rmst_ipw")
    yield ["", *(f"`{method}`" for method in methods)]
    for label, name, column, where in (
        ("own-limit bias", "gate", "mean_absolute", "group == 'main'"),
        ("cells with more than 0.05", "gate", "cells_over_gate", "group == 'main'"),
        ("own-limit bias, discrete time", "gate", "mean_absolute", "group == 'discrete'"),
        ("phantom bias", "phantom_bias", "mean_absolute", "group == 'main'"),
        ("variance over `itt`'s", "variance_ratios", "mean", "group == 'main'"),
        ("SE ratio, by subject", "coverage", "se_ratio", "group == 'main' and variance == 'subject'"),
        ("coverage, by subject", "coverage", "coverage", "group == 'main' and variance == 'subject'"),
        ("coverage, by set", "coverage", "coverage", "group == 'main' and variance == 'set'"),
        ("coverage, bootstrap", "coverage", "coverage", "variance == 'bootstrap'"),
    ):
        values = table("trial-emulation", f"benchmark_{name}").query(where).set_index("method")[column]
        digits = 0 if values.dtype == int else 3
        yield [label, *(_number(values[m], digits) if m in values else "" for m in methods)]


def trial_winners() -> Iterator[Line]:
    yield ["target", "least bias", "of which near-ties", "least RMSE"]
    won = table("trial-emulation", "benchmark_winners").query("group == 'main' and won > 0")
    for target, rows in won.sort_values("won", ascending=False, kind="stable").groupby("target"):
        bias, rmse = (rows[rows["criterion"] == criterion] for criterion in ("bias", "rmse"))
        by_bias, by_rmse = (", ".join(f"`{r.method}` {r.won}" for r in b.itertuples()) for b in (bias, rmse))
        yield [str(target), by_bias, str(bias["won_narrowly"].sum()), by_rmse]


def trial_no_effect() -> Iterator[Line]:
    yield ["method", "mean estimate", "its Monte Carlo error", "intervals that exclude 0"]
    for found in table("trial-emulation", "truth").query("scenario == 'no_effect'").itertuples():
        yield [
            f"`{found.method}`",
            *(_number(x, 3) for x in (found.bias, found.sd / math.sqrt(found.attempted), 1 - found.coverage)),
        ]


def hard_summary() -> Iterator[Line]:
    standing = table("hard-cases", "benchmark_standing").fillna({"misses": ""})
    halves = [standing[standing["scenario"].str.startswith(half)] for half in ("tuning/", "held_out/")]
    yield [
        "laws on which the defaults",
        "aim",
        *(f"{name}, of {len(half)}" for name, half in zip(("tuning", "held out"), halves, strict=True)),
    ]
    for line, aim, holds in (
        ("cover at least 0.90", 1, lambda rows: ~rows["misses"].str.contains("coverage")),
        ("cover 0.92 to 0.98", 0.8, lambda rows: rows["calibrated"]),
        (
            "have a median width of at most 1.3 × 3.92 RMSE",
            1,
            lambda rows: ~rows["misses"].str.contains("width"),
        ),
        ("score better than both packages", 0.8, lambda rows: rows["beats_rivals"]),
        (
            "score at most 15% worse than the better one",
            1,
            lambda rows: ~rows["misses"].str.contains("score"),
        ),
    ):
        counts = [int(holds(half).sum()) for half in halves]
        cells = (
            str(n) if n >= aim * len(half) else f"**{n}** ✗" for n, half in zip(counts, halves, strict=True)
        )
        yield [line, "all" if aim == 1 else "4 in 5", *cells]


def _hard_laws(half: str) -> Iterator[Line]:
    yield ["law", "bias", "coverage", "width", "score", "score over the better package's", "misses"]
    scores = table("hard-cases", "benchmark_scores").set_index(["scenario", "method"])
    for law in table("hard-cases", "benchmark_standing").fillna({"misses": ""}).itertuples():
        if law.scenario.startswith(half):
            methods = scores.loc[law.scenario].reindex(["default", "ltmle", "lmtp"])
            columns = (
                " / ".join(
                    "·" if math.isnan(x) else _number(x, 0 if abs(x) >= 100 else digits)
                    for x in methods[column]
                )
                for column, digits in (("bias", 3), ("coverage", 2), ("width_ratio", 2), ("score", 3))
            )
            ratio = f"{law.score_ratio:.2f} ± {law.score_ratio_mcse:.2f}"
            yield [
                f"`{law.scenario.removeprefix(half)}`",
                *columns,
                ratio,
                law.misses and f"**{law.misses}** ✗",
            ]


def hard_tuning() -> Iterator[Line]:
    return _hard_laws("tuning/")


def hard_held_out() -> Iterator[Line]:
    return _hard_laws("held_out/")


def hard_easy() -> Iterator[Line]:
    truth = table("hard-cases", "truth")
    easy = truth[truth["scenario"].str.startswith("easy/") & truth["estimand"].str.startswith("difference")]
    easy = easy.assign(rmse=(easy["bias"] ** 2 + easy["sd"] ** 2) ** 0.5)
    rmse = easy.pivot(index="scenario", columns="method", values="rmse")
    yield ["", *(f"`{name.removeprefix('easy/')}`" for name in rmse.index)]
    yield [
        "RMSE with the safeguards, over that without",
        *(_number(x, 3) for x in rmse["default"] / rmse["plain"]),
    ]


def _number(value: float, digits: int) -> str:
    return f"{value:.{digits}f}".replace("-", "−")


TABLES: dict[str, Callable[[], Iterator[Line]]] = {
    make.__name__: make
    for make in (
        weighted_primary,
        weighted_properties,
        clusters_primary,
        clusters_properties,
        double_robustness,
        weighted_verdicts,
        not_passed,
        trial_methods,
        trial_winners,
        trial_no_effect,
        hard_summary,
        hard_tuning,
        hard_held_out,
        hard_easy,
    )
}


def markdown(name: str) -> str:
    header, *lines = (
        [", ".join(map(str, cell)) if isinstance(cell, list) else str(cell) for cell in line]
        for line in TABLES[name]()
    )
    return "".join(f"| {' | '.join(line)} |\n" for line in (header, ["---"] * len(header), *lines))


def page() -> str:
    marked = r"(<!-- (\w+) -->\n)(?:\|.*\n)*"
    return re.sub(marked, lambda found: found[1] + markdown(found[2]), PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(page())
