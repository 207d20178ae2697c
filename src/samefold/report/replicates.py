"""The blocks that show the fits themselves: estimates, plots, failures and warnings."""

from collections.abc import Iterator, Mapping

import pandas as pd

from samefold.core.errors import listing
from samefold.core.fit import BUILT_INTERVAL
from samefold.core.quotes import WITHHELD
from samefold.report import plots
from samefold.report.blocks import Block, Picture, TableBlock
from samefold.report.wording import most_telling
from samefold.verdicts import Verdicts
from samefold.verdicts.accounting import failure_table, warning_table
from samefold.verdicts.cells import Cell, Key

MOST_PANELS = 6
_MOST_MESSAGES = 20


def side_by_side(results: pd.DataFrame) -> Iterator[Block]:
    """The numbers themselves, where each method was fitted once."""
    if results.duplicated(list(Key._fields)).any():
        return
    order = results.groupby(["scenario", "estimand"], sort=False).ngroup().argsort(kind="stable")
    rows = results.iloc[order]
    table = rows[["scenario", "estimand", "method", "estimate", "se", "lower", "upper", "status"]]
    dull = {"scenario": rows["scenario"].nunique() == 1, "status": (rows["status"] == "ok").all()}
    table = table.drop(columns=[name for name, is_dull in dull.items() if is_dull])
    note = "For a ratio, the standard error is that of its logarithm."
    logged = [note] if (rows["scale"] == "log").any() else []
    built = rows.loc[rows[BUILT_INTERVAL] == 1, "method"].unique().tolist()
    logged += [
        f"{listing(built)} gave no limits, so those shown are Wald's, from the standard error."
    ] * bool(built)
    yield Block(
        "Estimates", logged, [TableBlock.of(table.rename(columns={"se": "standard error"}), digits=7)]
    )


def bland_altman(verdicts: Verdicts, cells: Mapping[Key, Cell]) -> Iterator[Block]:
    def sides(row: pd.Series) -> tuple[Cell, Cell]:
        subject, reference = (Key(row["scenario"], row[s], row["estimand"]) for s in ("subject", "reference"))
        return cells[subject], cells[reference]

    paired = verdicts.paired
    drawable = paired[paired["attempted"] - paired["lost_pairs"] > 1] if len(paired) else paired
    pictures = [
        Picture(
            _caption(row, f"{row['subject']} − {row['reference']}"),
            "Bland-Altman plot of the two methods' estimates",
            plots.bland_altman(*sides(row)),
        )
        for _, row in most_telling(drawable, MOST_PANELS).iterrows()
    ]
    if pictures:
        meaning = (
            "In a Bland-Altman plot each dot is one sample. The solid line is the mean difference, and the "
            "dashed lines lie 1.96 standard deviations from it."
        )
        yield Block("Differences, sample by sample", [meaning + _selection(drawable)], pictures=pictures)


def coverage(verdicts: Verdicts, cells: Mapping[Key, Cell]) -> Iterator[Block]:
    nominal = verdicts.design.margins.nominal_coverage
    truth = verdicts.truth_tests if len(verdicts.truth_tests) else verdicts.truth
    drawable = truth[truth["coverage"].notna() & (truth["attempted"] > 1)]
    pictures = [
        Picture(
            _caption(row, f"{row['method']}, coverage {row['coverage']:.1%}"),
            "Zip plot of the intervals around the truth",
            plots.zip_plot(cells[Key(*row[list(Key._fields)])], nominal),
        )
        for _, row in most_telling(drawable, MOST_PANELS).iterrows()
    ]
    if pictures:
        meaning = (
            "In a zip plot each line is one sample's interval. Pale ones cover the truth and dark ones miss "
            f"it. With {nominal:.0%} coverage, the dark ones begin at the dashed line."
        )
        yield Block("Coverage, sample by sample", [meaning + _selection(drawable)], pictures=pictures)


def failures_and_warnings(results: pd.DataFrame) -> Iterator[Block]:
    failures = failure_table(results)
    warnings = warning_table(results)
    tables, paragraphs = [], []
    if len(failures):
        tables.append(TableBlock.of(failures, "Lost fits, with the commonest message"))
    if len(warnings):
        commonest = f", the {_MOST_MESSAGES} commonest" if len(warnings) > _MOST_MESSAGES else ""
        tables.append(TableBlock.of(warnings.head(_MOST_MESSAGES), f"Warnings from usable fits{commonest}"))
    if absent := [word for word, rows in (("failed", failures), ("warned", warnings)) if rows.empty]:
        paragraphs.append(f"No fit {' or '.join(absent)}.")
    if results["message"].str.contains(WITHHELD, regex=False).any():
        paragraphs.append("The withheld texts are in private.log, which is not to be handed over.")
    yield Block("Failures and warnings", paragraphs, tables)


def _caption(row: pd.Series, what: str) -> str:
    return " · ".join(filter(None, [row["estimand"], row["scenario"], what]))


def _selection(drawable: pd.DataFrame) -> str:
    if len(drawable) <= MOST_PANELS:
        return ""
    return f" {MOST_PANELS} of {len(drawable):,} are shown, chosen first from rows that did not pass."
