"""Verdicts in the terminal. However large the study, the summary stays about a screen long."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from textwrap import shorten
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

    from samefold.verdicts import Verdicts

_MOST_ROWS = 10
_MOST_NOTES = 6
_MOST_WARNINGS = 2  # of one method
_QUANTITIES = {"estimate": "est.", "se": "SE", "interval": "CI", "p_value": "p", "df": "df"}
_STYLES = {"met": "green", "unmet": "red", "open": "yellow"}


def print_verdicts(verdicts: Verdicts, results: pd.DataFrame, remarks: Sequence[str] = ()) -> None:
    from samefold.report.wording import decimals, show
    from samefold.verdicts.matching import GAP_COLUMNS

    console = Console(markup=False, highlight=False, emoji=False)
    console.width = min(console.width, 100)

    def paired(row: pd.Series) -> dict[str, str]:
        flags = {title: show(row[f"{quantity}_matches"]) or "–" for quantity, title in _QUANTITIES.items()}
        gap = show(row[GAP_COLUMNS[row["furthest"]]], 2)
        return flags | {
            "max gap": gap and f"{gap} {_QUANTITIES[row['furthest']]}",
            "conclusion": row["conclusion"],
        }

    def truth(row: pd.Series) -> dict[str, str]:
        figures = {
            "bias": show(row["bias"], 2),
            "SE/SD": decimals(row["se_ratio"]),
            "cover": decimals(row["coverage"]),
            "width": show(row["width_ratio"], 3),
        }
        return figures | {"verdict": row["verdict"]}

    def family(row: pd.Series) -> dict[str, str]:
        return {"cells passed": f"{row['cells_passed']} of {row['cells']}", "verdict": row["verdict"]}

    def cell(row: pd.Series) -> dict[str, str]:
        return {"legs": row["failed_legs"], "verdict": row["verdict"]}

    cells = verdicts.properties
    unmet = cells[cells["required"] & ~cells["met"] & (cells["decided"] | (not verdicts.design.scaled_down))]
    _print(console, "Agreement", verdicts.paired, ["subject", "reference", "scenario", "estimand"], paired)
    _print(console, "Truth tests", verdicts.truth_tests, ["scenario", "method", "estimand"], truth)
    _print(console, "Properties", verdicts.families, ["family"], family)
    _print(console, "Cells not passed", unmet, ["family", "scenario", "method", "estimand", "cell"], cell)

    notes = _remarks(verdicts) + verdicts.notes
    for note in (*notes[:_MOST_NOTES], *(remarks := [*_warnings(results), *remarks])):
        console.print(f"Note: {note}")
    if notes[_MOST_NOTES:]:
        console.print(f"{len(notes) - _MOST_NOTES} more notes are in the report.")
    if notes or remarks:
        console.print()
    console.print(verdicts.headline)
    standing = "met" if verdicts.passed else "unmet" if verdicts.failed else "open"
    console.print(f"{verdicts.outcome}.", style=f"bold {_STYLES[standing]}" if verdicts.required else "bold")


def _print(
    console: Console,
    title: str,
    frame: pd.DataFrame,
    labels: Sequence[str],
    columns: Callable[[pd.Series], dict[str, str]],
) -> None:
    """A table whose last column is the verdict."""
    from samefold.report.wording import MARKS, most_telling, split_labels, standing

    if frame.empty:
        return
    varying, shared = split_labels(frame, labels)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column(", ".join(varying), overflow="fold")
    for name in columns(frame.iloc[0]):
        table.add_column(name, overflow="fold")
    for _, row in most_telling(frame, _MOST_ROWS).iterrows():
        *figures, verdict = columns(row).values()
        marked = Text(f"{MARKS[standing(row)]} {verdict}", _STYLES[standing(row)])
        table.add_row(Text(", ".join(filter(None, row[varying]))), *map(Text, figures), marked)
    console.print(f"{title} ({shared})" if shared else title, style="bold")
    console.print(table)
    if len(frame) > _MOST_ROWS:
        console.print(f"and {len(frame) - _MOST_ROWS:,} more; rows that did not pass were chosen first.")
    console.print()


def _warnings(results: pd.DataFrame) -> list[str]:
    """For each method, its commonest messages. Known faults are told apart."""
    from samefold.catalogue import CONVENTIONS
    from samefold.verdicts.accounting import warning_table

    table = warning_table(results)
    table = table[~table["message"].isin([fault.reading for fault in CONVENTIONS.faults.values()])]
    shown = table.groupby("method", sort=False).head(_MOST_WARNINGS).head(_MOST_NOTES)
    lines = [
        f"{method}{f', in {fits:,} fits' if fits > 1 else ''}: {shorten(message, 300, placeholder=' …')}"
        for method, message, fits in shown.itertuples(index=False)
    ]
    return lines + [f"{len(table) - len(shown):,} more warning(s) are in results.parquet."] * (
        len(table) > len(shown)
    )


def _remarks(verdicts: Verdicts) -> list[str]:
    from samefold.verdicts.weighting import CONVENTIONS

    remarks = []
    for method, rows in verdicts.failures.groupby("method", sort=False):
        commonest = rows.loc[rows["failed"].idxmax()]
        example = shorten(f"{commonest['reason']}. {commonest['message']}", 300, placeholder=" …")
        remarks.append(f"Fits lost by {method}: {rows['failed'].sum():,}. Commonest reason: {example}")
    for method, rows in verdicts.conventions.groupby("method", sort=False):
        native = set(rows["native"]) - {"both"}
        follows = native.pop() if len(native) == 1 else "neither"
        if follows == "neither":
            remarks.append(f"The standard error of {method} is not always Horvitz-Thompson's, nor Hájek's.")
        else:
            native_key, other_key = ("hajek", "ht") if follows == "Hájek" else ("ht", "hajek")
            # Where the sides match, the other one copies the convention, and the question does not arise.
            apart = ~rows[f"conclusion_{native_key}"].str.startswith("matches")
            counts = rows.loc[apart, f"conclusion_{other_key}"].value_counts()
            under = ", ".join(f"{conclusion} in {count}" for conclusion, count in counts.items())
            other = f" Under {CONVENTIONS[other_key]}'s: {under}." if under else ""
            remarks.append(f"The standard error of {method} is {follows}'s.{other}")
    return remarks
