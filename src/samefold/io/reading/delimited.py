"""CSV, TSV and their relatives."""

import csv
import gzip
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import pyarrow as pa

from samefold.core import limits
from samefold.io.reading.grid import TOP, Row, grid_table, names_found, not_blank
from samefold.io.reading.read_options import Reading

# A comma comes last because it also occurs inside the numbers of the others.
SEPARATORS = "\t;|,"


def read_delimited(job: Reading) -> pa.Table:
    encoding = job.options.encoding or "utf-8"
    opener = gzip.open if job.source.lower().endswith(".gz") else open
    try:
        with opener(job.source, "rt", encoding=encoding) as stream:
            # Counting lines is far quicker than splitting them.
            lines = sum(block.count("\n") for block in iter(lambda: stream.read(2**20), ""))
            limits.refuse_rows(lines - (job.options.header or 1))
            stream.seek(0)
            top = [stream.readline().removeprefix("\ufeff"), *islice(stream, TOP + (job.options.header or 0))]
            separator = job.options.separator or _separator(top, job)
            return grid_table(_rows(chain(top, stream), separator, job, strict=True), job, separator)
    except UnicodeError as error:
        raise job.error(
            f"this is not {encoding} text. Set `encoding` under [data.read]: Excel on Windows writes "
            '"cp1252" for Western European CSV, and "utf-16" for Unicode text.'
        ) from error


def _rows(lines: Iterable[str], separator: str, job: Reading, strict: bool) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise job.error(
            f"row {start} cannot be split into cells ({error}). "
            "Check its quotation marks, or set `separator` under [data.read]."
        ) from error


def _separator(top: list[str], job: Reading) -> str:
    """The separator that reveals the most expected names, and then the most rows of one width."""

    def evidence(separator: str) -> tuple[int, int]:
        rows = [cells for _, cells in not_blank(_rows(top, separator, job, strict=False)) if len(cells) > 1]
        names = max((names_found(cells, job.expected) for cells in rows), default=0)
        return names, max(Counter(map(len, rows)).values(), default=0)

    best = max(SEPARATORS, key=evidence)
    # Spaces also occur in titles and values, so they separate only where nothing else does.
    return best if evidence(best)[1] > 1 else max("," + SEPARATORS + " ", key=evidence)
