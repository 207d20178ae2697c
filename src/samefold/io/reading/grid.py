"""From rows of text cells, as a text file or a sheet has them, to a table."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from math import isclose
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from samefold.core.errors import listing, suggest
from samefold.io.reading.missing import cleaned
from samefold.io.reading.names import distinct_names, plain_name
from samefold.io.reading.read_options import Reading
from samefold.io.reading.values import typed_columns

Row: TypeAlias = tuple[int, list[str]]  # its number in the file, and its cells

TOP = 50  # how many rows are searched for the header
_BATCH = 2_000  # rows that are Python strings at one time


def not_blank(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(map(str.strip, row[1])))


def names_found(cells: Sequence[str], expected: Sequence[str]) -> int:
    return len(set(map(plain_name, cells)) & set(map(plain_name, expected)))


def holder_of_columns(tops: Mapping[str, Sequence[Sequence[str]]], key: str, job: Reading) -> str:
    """The sheet or R object that the setting `key` names, or else the one whose top rows have the study's columns."""
    if stated := getattr(job.options, key):
        if stated not in tops:
            raise job.error(f"there is no {key} {stated!r}. {suggest(stated, tops)}")
        return str(stated)
    found = {name: max(names_found(row, job.expected) for row in top) for name, top in tops.items() if top}
    best = [name for name in found if found[name] == max(found.values())] or list(tops)[:1]
    if len(best) > 1:
        raise job.error(
            f"the data could be any of the {key}s {listing([repr(name) for name in best])}. "
            f"Set `{key}` under [data.read]."
        )
    return best[0]


def grid_table(rows: Iterable[Row], job: Reading, separator: str | None) -> pa.Table:
    """`separator` is None for a sheet, whose rows end at their last filled cell."""
    header, body = _split_at_header(not_blank(rows), job)
    first = next(body, None)
    if first is None:
        raise job.error(f"there is no data below the column names in row {header[0]}. Export the file again.")
    names = [name.strip() for name in header[1]]
    # R's write.table has no name above its row names. With commas, a decimal comma would look the same.
    unheaded = separator not in {None, ","} and len(first[1]) == len(names) + 1 and bool(first[1][-1].strip())
    names = [""] * unheaded + names
    numbers, cells = _columns(chain([first], body), names, header[0], job, padded=separator is None)

    has_row_names = not names[0] and len(pc.unique(cells[0])) == len(numbers)
    if unheaded and not has_row_names:
        raise _ragged(first, len(names) - 1, header[0], job)
    columns = {
        label: cleaned(column, job)
        for label, name, column in zip(distinct_names(names, job.expected), names, cells, strict=True)
        if name or (_has_values(column) and not (has_row_names and column is cells[0]))
    }
    table = pa.table(typed_columns(columns, numbers, job, "," if separator == ";" else "."))
    _refuse_totals(table, numbers[-1], job)
    return table


def _refuse_totals(table: pa.Table, last_row: int, job: Reading) -> None:
    """Refuse a row of sums, which would pass for one more subject."""

    def is_sum(column: Any) -> bool:
        last, above = column[-1].as_py(), column[:-1]
        return bool(
            last
            and isclose(pc.sum(above).as_py() or 0, last, rel_tol=1e-6)
            and last > 2 * pc.max(above).as_py()
        )

    sums = [f.name for f in table.schema if f.type in (pa.int64(), pa.float64()) and is_sum(table[f.name])]
    if len(sums) > 1:
        raise job.error(
            f"row {last_row} holds the totals of {listing([repr(name) for name in sums])}. Delete it."
        )


def _has_values(column: Any) -> bool:
    return bool(pc.any(pc.not_equal(pc.utf8_trim_whitespace(column), "")).as_py())


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row[1])


def _split_at_header(rows: Iterator[Row], job: Reading) -> tuple[Row, Iterator[Row]]:
    if job.options.header:
        header = next((row for row in rows if row[0] >= job.options.header), None)
        if header is None or header[0] != job.options.header:
            raise job.error(f"row {job.options.header} is empty. Correct `header` under [data.read].")
        return header, rows
    top = list(islice(rows, TOP))
    if not top:
        raise job.error("the file is empty. Export it again.")
    widest = max(map(_filled, top))
    wide = [row for row in top if 2 * _filled(row) > widest]  # titles and export notes are narrower
    header = max(wide, key=lambda row: names_found(row[1], job.expected))
    for above in wide[: wide.index(header) + 1]:
        numeric = sum(bool(re.fullmatch(r"[-+]?[\d.,]+", cell.strip())) for cell in above[1])
        if 2 * numeric > _filled(above) and not names_found(above[1], job.expected):
            raise job.error(
                f"row {above[0]} holds numbers, with no column names above it. "
                "Add a row of names, or set `header` under [data.read] to the row that has them."
            )
    return header, chain(top[top.index(header) + 1 :], rows)


def _columns(
    body: Iterator[Row], names: list[str], header: int, job: Reading, padded: bool
) -> tuple[list[int], list[Any]]:
    width, named = len(names), max(position for position, name in enumerate(names, 1) if name)
    numbers: list[int] = []
    chunks: list[list[Any]] = [[] for _ in names]
    while batch := list(islice(body, _BATCH)):
        for row in batch:
            cells = row[1]
            if len(cells) != width:
                if any(map(str.strip, cells[width:])) or (len(cells) < named and not padded):
                    raise _ragged(row, width, header, job)
                cells[:] = (cells + [""] * width)[:width]
        numbers += [number for number, _ in batch]
        for chunk, column in zip(chunks, zip(*(cells for _, cells in batch), strict=True), strict=True):
            chunk.append(pa.array(column, pa.string()))
    return numbers, [pa.concat_arrays(chunk) for chunk in chunks]


def _ragged(row: Row, width: int, header: int, job: Reading) -> Exception:
    return job.error(
        f"row {row[0]} has {len(row[1])} cells, starting with {row[1][0][:40]!r}, and the names in row "
        f"{header} have {width}. Mend or delete that row, or set `separator` or `header` under [data.read]."
    )
