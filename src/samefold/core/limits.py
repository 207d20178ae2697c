"""Sizes past which input is refused at once, before time or memory is spent on it."""

from samefold.core.errors import InputError

ROWS = 10_000_000
COLUMNS = 2_000  # model columns: a categorical covariate counts once per level
CELLS = 250_000_000  # rows times model columns: 2 GB, of which a fit holds a few copies
VISITS = 200
REPLICATES = 1_000_000


def refuse_rows(count: int) -> None:
    refuse_beyond(count, ROWS, "rows", "Compare the methods on a random subset.")


def refuse_design(rows: int, columns: int, remedy: str) -> None:
    refuse_beyond(columns, COLUMNS, "model columns", remedy)
    refuse_beyond(rows * columns, CELLS, f"cells ({rows:,} rows by {columns:,} model columns)", remedy)


def refuse_beyond(count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} is past samefold's limit of {limit:,}. {remedy}")
