"""One reader for each kind of data file."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from samefold.core import limits
from samefold.core.errors import InputError, SamefoldError, suggest
from samefold.io.reading.delimited import read_delimited
from samefold.io.reading.frames import arrow_columns, stored_table
from samefold.io.reading.names import match_columns
from samefold.io.reading.r_files import read_r
from samefold.io.reading.read_options import Reading, ReadOptions
from samefold.io.reading.statistical import read_statistical
from samefold.io.reading.storage import in_sorted_order
from samefold.io.reading.workbook import read_workbook

ROWS_SUFFIX = "-rows.parquet"  # of the rows that `samefold init` writes beside a study


def read_table(
    path: Path,
    options: ReadOptions | None = None,
    *,
    expected: Sequence[str] = (),
    covariates: Sequence[str] = (),
) -> pa.Table:
    """Read a data file of the kind that its extension names.

    `expected` are the columns that the study mentions. They help to find the header, and when they are
    given, a fault in any other column leaves that column as text instead of stopping the run.
    `covariates` are those of them whose type decides whether a model takes them as numbers or as categories.
    """
    job = Reading(path, options or ReadOptions(), expected, covariates)
    if not path.is_file():
        raise job.error("there is no such file. Check the path.")
    suffix = (path.with_suffix("") if path.suffix.lower() == ".gz" else path).suffix.lower()
    if suffix not in READERS:
        raise job.error(f"this kind of file cannot be read. Save it as one of {', '.join(READERS)}.")
    try:
        table = READERS[suffix](job)
    except (SamefoldError, MemoryError):
        raise
    except Exception as error:  # each library has its own exceptions for a damaged file
        raise job.error(
            f"this cannot be read as a {suffix} file ({error}). Check its extension, or export it again."
        ) from error
    if not table.num_rows:
        raise job.error("the table has no rows. Export it again.")
    found = match_columns(job.options.text, table.column_names)
    for name in (name for name in job.options.text if name not in found):
        raise job.error(
            f"`text` under [data.read] names {name!r}, which is no column. {suggest(name, table.column_names)}"
        )
    return table


def read_without_study(path: Path, settings: Mapping[str, Any], expected: Sequence[str] = ()) -> pa.Table:
    """For a command whose reading settings come from `--read`."""
    try:
        return read_table(path, ReadOptions.parse(settings, "--read"), expected=expected)
    except InputError as error:
        if "[data.read]" not in str(error):
            raise
        raise InputError(f"{error}\nHere, give such a setting as --read KEY=VALUE.") from None


def _read_parquet(job: Reading) -> pa.Table:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(job.path) as file:
        limits.refuse_rows(file.metadata.num_rows)
        columns = arrow_columns(file.read())
    if str(job.path).endswith(ROWS_SUFFIX):  # which store plain text as categories with no order
        columns = [
            (name, in_sorted_order(column) if getattr(column.type, "ordered", True) is False else column)
            for name, column in columns
        ]
    return stored_table(columns, job)


def _read_arrow(job: Reading) -> pa.Table:
    with pa.OSFile(str(job.path)) as stream:
        opener = pa.ipc.open_stream if str(job.path).lower().endswith(".arrows") else pa.ipc.open_file
        table = opener(stream).read_all()
    limits.refuse_rows(table.num_rows)
    return stored_table(arrow_columns(table), job)


READERS: dict[str, Callable[[Reading], pa.Table]] = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".dat"], read_delimited),
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".arrow", ".arrows", ".feather", ".ipc"], _read_arrow),
    **dict.fromkeys([".xlsx", ".xlsm"], read_workbook),
    ".dta": partial(read_statistical, "read_dta"),
    ".sas7bdat": partial(read_statistical, "read_sas7bdat"),
    ".xpt": partial(read_statistical, "read_xport"),
    **dict.fromkeys([".sav", ".zsav"], partial(read_statistical, "read_sav")),
    **dict.fromkeys([".rds", ".rdata", ".rda"], read_r),
}
