"""The blocks that show verdicts."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from samefold.report.blocks import MOST_ROWS, Block, Gauge, TableBlock, TableCell
from samefold.report.wording import decimals, most_telling, show, split_labels, standing
from samefold.verdicts import Verdicts
from samefold.verdicts.design import restricted
from samefold.verdicts.matching import GAP_COLUMNS, Quantity
from samefold.verdicts.weighting import CONVENTIONS

RowCells = Callable[[pd.Series], dict[str, TableCell]]
_PAIR = ["subject", "reference", "scenario", "estimand"]
_TITLES: dict[Quantity, str] = {
    "estimate": "estimate",
    "se": "standard error",
    "interval": "interval",
    "p_value": "p-value",
    "df": "degrees of freedom",
}
_UNSETTLED = ("underpowered", "inconclusive")
_SUMMARIES: dict[str, tuple[str, Callable[[float], str]]] = {
    "bias": ("bias", show),
    "SD": ("sd", show),
    "RMSE": ("rmse", show),
    "SE ratio": ("se_ratio", decimals),
    "coverage": ("coverage", decimals),
}


def agreement(verdicts: Verdicts) -> Iterator[Block]:
    def columns(row: pd.Series) -> dict[str, TableCell]:
        parts = {}
        for quantity, title in _TITLES.items():
            same, gap = row[f"{quantity}_matches"], row[GAP_COLUMNS[quantity]]
            if pd.isna(same):
                parts[title] = TableCell("not compared" if quantity == "interval" else "")
                continue
            binding = row["require"] == "matches" and quantity in row["compared"].split(", ")
            mark = "met" if same else "unmet" if binding else ""
            largest = "not available" if pd.isna(gap) else f"gap {show(gap, 2)}"
            parts[title] = TableCell("matches" if same else "no match", largest, mark)
        # Those already say where numbers differ, but not that a fit was lost.
        lost = row["reading"] if 0 < row["pairs"] < row["attempted"] else ""
        return {
            "pairs": TableCell(f"{row['pairs']:,}", numeric=True),
            **parts,
            "tolerance": TableCell(show(row["tolerance"], 2), numeric=True),
            "required": TableCell(restricted(row["require"], tuple(row["parts"].split(", ")))),
            "conclusion": TableCell(row["conclusion"], lost, standing(row)),
        }

    if len(verdicts.paired):
        meaning = (
            "Two methods match when they give the same numbers, within the tolerance, on every sample. "
            "A gap is the largest difference on any one sample."
        )
        yield Block("Agreement", [meaning], [_table(verdicts.paired, _PAIR, columns)])


def equivalence(verdicts: Verdicts) -> Iterator[Block]:
    gauges = _gauges(verdicts, "paired")

    def columns(row: pd.Series) -> dict[str, TableCell]:
        return {
            "legs": TableCell(gauges=gauges[row.name]),
            "conclusion": TableCell(row["monte_carlo"], _remarks(row)),
        }

    rows = verdicts.paired.loc[list(gauges)]
    # A match implies all of this, so matching rows would only add length.
    rows = rows[rows["conclusion"] != "matches"]
    # More replicates would not mend a failed match, so only a settled conclusion is of use beside one.
    rows = (
        rows[(rows["require"] != "matches") | ~rows["monte_carlo"].str.startswith(_UNSETTLED)]
        if len(rows)
        else rows
    )
    if len(rows):
        meaning = (
            "Equivalence is weaker than a match: the two methods behave alike over repeated samples. "
            "Similarity is the mean difference of the estimates, coverage the difference in coverage, "
            "calibration how much further from 1 the subject's SE ratio lies, and width the median width of its "
            f"intervals over the width that its errors call for. {_gauge_key(verdicts)}"
        )
        yield Block("Paired intervals against their margins", [meaning], [_table(rows, _PAIR, columns)])


def truth(verdicts: Verdicts) -> Iterator[Block]:
    def columns(row: pd.Series) -> dict[str, TableCell]:
        figures = {
            title: TableCell(as_text(row[name]), _error(row[f"{name}_mcse"]), numeric=True)
            for title, (name, as_text) in _SUMMARIES.items()
        }
        lost = f"{row['failed']:,} lost" if row["failed"] else ""
        legs = f"on {row['failed_legs']}; " if row["failed_legs"] and row["verdict"] == "fails" else ""
        return {
            "fits": TableCell(f"{row['attempted']:,}", lost, numeric=True),
            **figures,
            "width ratio": TableCell(decimals(row["width_ratio"]), numeric=True),
            "verdict": TableCell(row["verdict"], (legs + _remarks(row)).strip("; "), standing(row)),
        }

    tests = verdicts.truth_tests
    if len(tests):
        margins, required = verdicts.design.margins, tests["required"]
        meaning = (
            f"Agreement shows nothing if both sides are wrong, so each is also judged alone. With "
            f"{margins.confidence:.0%} confidence, the bias must be within {margins.bias:g} SD, the coverage "
            f"at least {margins.coverage_floor:g}, and the mean standard error between "
            f"{margins.se_ratio[0]:g} and {margins.se_ratio[1]:g} SD. The median interval may be at most "
            f"{margins.width:g} times as wide as the errors call for. Monte Carlo errors follow ±."
        )
        tables = [
            _table(rows, ["scenario", "method", "estimand"], columns, title)
            for title, rows in (
                ("Required", tests[required]),
                ("Not required", tests[~required]),
            )
            if len(rows)
        ]
        yield Block("Each method against the truth", [meaning], tables)


def conventions(verdicts: Verdicts) -> Iterator[Block]:
    def columns(row: pd.Series) -> dict[str, TableCell]:
        entries = {
            "its SE equals": TableCell(row["native"], f"gap {show(row['native_gap'], 2)}"),
            "largest gap between them": TableCell(show(row["max_gap"]), numeric=True),
        }
        for short, name in CONVENTIONS.items():
            figures = {"mean SE": "mean_se", "SE ratio": "se_ratio", "coverage": "coverage"}
            known = {title: show(row[f"{column}_{short}"]) for title, column in figures.items()}
            detail = ", ".join(f"{title} {value}" for title, value in known.items() if value)
            entries[f"verdict under {name}"] = TableCell(row[f"conclusion_{short}"], detail)
        return entries

    if len(verdicts.conventions):
        meaning = (
            "With observation weights, a standard error can come from the uncentred influence curve "
            "(Horvitz-Thompson), which depends on where the outcome's zero lies, or from the centred one "
            "(Hájek). Both were recomputed from the method's own curve, and the comparison judged under each."
        )
        table = _table(verdicts.conventions, ["subject", "method", "scenario", "estimand"], columns)
        yield Block("Horvitz-Thompson or Hájek", [meaning], [table])


def properties(verdicts: Verdicts) -> Iterator[Block]:
    gauges = _gauges(verdicts, "properties")

    def columns(row: pd.Series) -> dict[str, TableCell]:
        if not row["required"]:
            figures = {
                "coverage": row.get("coverage"),
                "SE ratio": row.get("se_ratio"),
                "slope": row.get("slope"),
            }
            known = ", ".join(
                f"{name} {decimals(value)}" for name, value in figures.items() if pd.notna(value)
            )
            return {"legs": TableCell(known), "verdict": TableCell("reported")}
        verdict = TableCell(row["verdict"], f"{row['role']}; {_remarks(row)}".strip("; "), standing(row))
        return {"legs": TableCell(gauges=gauges[row.name]), "verdict": verdict}

    def family_columns(row: pd.Series) -> dict[str, TableCell]:
        return {
            "cells passed": TableCell(f"{row['cells_passed']} of {row['cells']}", numeric=True),
            "displacement": TableCell(show(row["displacement"]), numeric=True),
            "verdict": TableCell(row["verdict"], standing=standing(row)),
        }

    if len(verdicts.properties):
        meaning = (
            "A positive cell must show a property. A control is built to lack it, and passes when the "
            f"fault is seen. {_gauge_key(verdicts)}"
        )
        tables = [_table(verdicts.families, ["family"], family_columns)] if len(verdicts.families) else []
        for family, rows in verdicts.properties.groupby("family", sort=False):
            # Controls go beside the positive cells of the same scenario.
            beside = rows.iloc[rows.groupby("scenario", sort=False).ngroup().argsort(kind="stable")]
            tables.append(_table(beside, ["scenario", "method", "cell", "estimand"], columns, family))
        yield Block("Properties and their controls", [meaning], tables)


def _table(frame: pd.DataFrame, labels: Sequence[str], columns: RowCells, title: str = "") -> TableBlock:
    """Labels share one column, and those that all rows have in common go into the caption."""
    varying, shared = split_labels(frame, labels)
    shown = most_telling(frame, MOST_ROWS) if "met" in frame else frame.head(MOST_ROWS)
    rows = [
        {varying[-1]: TableCell(row[varying[-1]], " · ".join(filter(None, row[varying[:-1]])))} | columns(row)
        for _, row in frame[frame.index.isin(shown.index)].iterrows()
    ]
    header = [name for name in rows[0] if any(row[name].text or row[name].gauges for row in rows)]
    caption = ": ".join(filter(None, [title, shared]))
    return TableBlock(
        header, [[row[name] for name in header] for row in rows], caption, len(frame) - len(rows)
    )


def _gauges(verdicts: Verdicts, table: str) -> dict[int, list[Gauge]]:
    gauges = defaultdict(list)
    for leg in verdicts.legs[verdicts.legs["table"] == table].itertuples():
        gauges[leg.row].append(Gauge.of(leg))
    return gauges


def _gauge_key(verdicts: Verdicts) -> str:
    return (
        f"Each bar is a {verdicts.design.margins.confidence:.0%} Monte Carlo interval or pair of one-sided "
        "bounds, and the shaded band is its margin. ✓ holds, ✗ is wholly outside, ? is undecided. "
        "Width, displacement and a family's plausible SE ratio hold when the point is inside."
    )


def _error(mcse: float) -> str:
    return "" if pd.isna(mcse) else f"± {show(mcse, 2)}"


def _remarks(row: pd.Series) -> str:
    needed = row["replicates_needed"]
    remarks = {
        f"about {needed:,.0f} replicates would settle it": pd.notna(needed),
        "conditional on the fits that succeeded": row["conditional"],
        f"not judged: {row['unjudged_legs']}": row["unjudged_legs"],
        "over-covers": row.get("over_covered") is True,
    }
    return "; ".join(remark for remark, applies in remarks.items() if applies)
