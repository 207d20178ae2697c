"""One method's intervals against its rivals', on one estimand of each scenario.

The interval score (Gneiting and Raftery, 2007) is an interval's width plus 2/α times the distance by which it
misses the truth. It is proper: no method lowers it by being wider or narrower than its error calls for.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat

from samefold.core.errors import suggest
from samefold.core.settings import Settings

_PENALTY = 2 / 0.05
_NOMINAL_WIDTH = 3.92  # of a 95% interval, in RMSEs


class Scores(Settings):
    """The study's `[benchmark.scores]` table."""

    subject: str
    rivals: tuple[str, ...] = Field(min_length=1)
    # The scenarios that are scored, each with its one estimand.
    estimands: dict[str, str] = Field(min_length=1)
    # What the subject is held to in every scenario: its least coverage, its greatest median width in nominal
    # widths, and its greatest score over the best rival's.
    coverage_floor: PositiveFloat = 0.90
    width_ceiling: PositiveFloat = 1.3
    score_ceiling: PositiveFloat = 1.15
    # The coverage that is counted as calibrated.
    calibrated: tuple[float, float] = (0.92, 0.98)


def score_problems(results: pd.DataFrame, settings: Scores) -> Iterator[str]:
    known = results.dropna(subset="truth")
    for scenario, estimand in settings.estimands.items():
        own = known[(known["scenario"] == scenario) & (known["method"] == settings.subject)][
            "estimand"
        ].unique()
        if estimand not in own:
            remedy = suggest(estimand, own) if len(own) else "Check the scenario's name, law and methods."
            yield f"{settings.subject} has no {estimand!r} with a truth in {scenario!r}. {remedy}"


def scores(results: pd.DataFrame, settings: Scores) -> dict[str, pd.DataFrame]:
    """`scores` has a row for each scenario and method, and `standing` one for each scenario."""
    fits = _scored_fits(results, settings)
    cells = fits.groupby(["scenario", "method", "estimand"], sort=False, as_index=False).agg(
        attempted=("covers", "size"),
        usable=("score", "count"),
        bias=("error", "mean"),
        rmse=("error", lambda errors: np.sqrt((errors**2).mean())),
        coverage=("covers", "mean"),
        median_width=("width", "median"),
        score=("score", "mean"),
        score_mcse=("score", "sem"),
    )
    cells["width_ratio"] = cells["median_width"] / (_NOMINAL_WIDTH * cells["rmse"])
    standing = [
        _standing(rows, fits[fits["scenario"] == name], settings)
        for name, rows in cells.groupby("scenario", sort=False)
    ]
    return {"scores": cells, "standing": pd.DataFrame(standing)}


def _scored_fits(results: pd.DataFrame, settings: Scores) -> pd.DataFrame:
    """A fit without an interval does not cover, and has no score. A ratio is taken on the log scale."""
    named = results["estimand"] == results["scenario"].map(settings.estimands)
    fits = results[named & results["method"].isin([settings.subject, *settings.rivals])]
    values = fits[["estimate", "lower", "upper", "truth"]].astype(float)
    logged = fits["estimand"].str.match(r"(odds_)?ratio\[")
    with np.errstate(divide="ignore", invalid="ignore"):
        values.loc[logged] = np.log(values.loc[logged])
    # A rival's numbers count even where its computation broke down, since its user is not told of that.
    answered = (fits["status"] == "ok") | (
        (fits["status"] == "numerical") & (fits["method"] != settings.subject)
    )
    values = values.where(answered & np.isfinite(values).all(axis=1))
    miss = np.maximum(values["lower"] - values["truth"], values["truth"] - values["upper"]).clip(lower=0)
    width = values["upper"] - values["lower"]
    return fits[["scenario", "replicate", "method", "estimand"]].assign(
        error=values["estimate"] - values["truth"],
        covers=miss == 0,
        width=width,
        score=width + _PENALTY * miss,
    )


def _standing(cells: pd.DataFrame, fits: pd.DataFrame, settings: Scores) -> dict[str, object]:
    by_method = cells.set_index("method")
    own, rivals = by_method.loc[settings.subject], by_method["score"].drop(settings.subject).dropna()
    best = rivals.idxmin() if len(rivals) else ""
    ratio, mcse = own["score"] / rivals.min(), np.nan
    if best:
        paired = fits.pivot(index="replicate", columns="method", values="score")
        mcse = (paired[settings.subject] - ratio * paired[best]).sem() / rivals.min()
    held = {
        "coverage": own["coverage"] >= settings.coverage_floor,
        "width": own["width_ratio"] <= settings.width_ceiling,
        "score": ratio <= settings.score_ceiling,
    }
    return {
        "scenario": own["scenario"],
        "estimand": own["estimand"],
        "coverage": own["coverage"],
        "calibrated": settings.calibrated[0] <= own["coverage"] <= settings.calibrated[1],
        "width_ratio": own["width_ratio"],
        "best_rival": best,
        "score_ratio": ratio,
        "score_ratio_mcse": mcse,
        "beats_rivals": ratio < 1,
        "misses": ", ".join(name for name, holds in held.items() if not holds),
    }
