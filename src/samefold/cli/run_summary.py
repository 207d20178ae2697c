"""What `samefold run` prints: the data as read before any fit, and the outcome after."""

from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from samefold.api.run_sections import fault_readings
from samefold.api.running import Run
from samefold.cli.summary import print_verdicts
from samefold.core.quotes import WITHHELD
from samefold.execution.preflight import Overview
from samefold.explain import unmatched
from samefold.io.private_log import PRIVATE_LOG, brief

_MOST_ROWS = 60


def print_overviews(overviews: list[Overview]) -> None:
    for overview in overviews:
        _print(*overview.notes, "")
        for table in overview.tables:
            _print_table(table)


def print_run(run: Run, out: Path) -> None:
    results = run.results
    if results["replicate"].max() == 0:
        varied = ["scenario"] * (results["scenario"].nunique() > 1)
        varied += [] if (results["status"] == "ok").all() else ["status"]
        shown = results[[*varied, "method", "estimand", "estimate", "se", "lower", "upper"]]
        _print_table(shown.map(lambda value: f"{value:.6g}" if isinstance(value, float) else value))
    fits = len(results.drop_duplicates(["scenario", "replicate", "method"]))
    reused = [f"{fits - run.fitted:,} of {fits:,} fits were already stored."] if run.fitted < fits else []
    if run.private:
        _print(
            f"Private, since it may quote rows; all of it is in {out / PRIVATE_LOG}:", *brief(run.private), ""
        )
    elif results["message"].str.contains(WITHHELD, regex=False).any():
        reused.append(f"The texts that are withheld here are in {out / PRIVATE_LOG}.")
    print_verdicts(
        run.verdicts, results, [*fault_readings(results), *run.benchmark_remarks, *run.notes, *reused]
    )
    if len(unmatched(run.paired)):
        _print(f"To see where the two sides part: samefold explain {out}")
    _print(f"Report: {out / 'report.html'}")


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def _print(*lines: str) -> None:
    _console().print(*lines, sep="\n", soft_wrap=True)


def _print_table(frame: pd.DataFrame) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in frame:
        table.add_column(name, overflow="fold")
    for row in frame.head(_MOST_ROWS).itertuples(index=False):
        table.add_row(*map(str, row))
    console = _console()
    console.width = console.width if console.is_terminal else 120
    console.print(table)
    _print(
        f"{len(frame) - _MOST_ROWS} more rows are in the report's folder.\n"
        if len(frame) > _MOST_ROWS
        else ""
    )
