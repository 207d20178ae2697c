"""Excel workbooks."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import pyarrow as pa

from samefold.io.reading.grid import TOP, Row, grid_table, holder_of_columns, not_blank
from samefold.io.reading.read_options import Reading


def read_workbook(job: Reading) -> pa.Table:
    load = job.library("openpyxl").load_workbook
    with (
        warnings.catch_warnings(action="ignore"),
        closing(load(job.path, read_only=True, data_only=True)) as book,
    ):
        tops = {
            sheet.title: [cells for _, cells in islice(not_blank(_rows(sheet, job)), TOP)]
            for sheet in book.worksheets
        }
        return grid_table(_rows(book[holder_of_columns(tops, "sheet", job)], job), job, None)


def _rows(sheet: Any, job: Reading) -> Iterator[Row]:
    def text(value: object) -> str:
        if isinstance(value, float):
            return repr(value).replace(".", job.options.decimal or ".")
        return "" if value is None else str(value)

    sheet.reset_dimensions()  # some programs record too small a range, which would drop rows
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, [text(value) for value in values]
