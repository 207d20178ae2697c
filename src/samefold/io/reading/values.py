"""From columns of text to numbers, booleans and dates, refusing any that is only nearly one of those."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from samefold.core.errors import listing, raise_problems
from samefold.io.reading.dates import DATE, parse_dates, parse_durations
from samefold.io.reading.missing import NUMBER, cleaned, matches
from samefold.io.reading.names import in_use, match_columns
from samefold.io.reading.read_options import Reading
from samefold.io.reading.storage import EXACT_INTEGERS

_MOST_CODES = 30  # more whole numbers than this, stored as text, may well be a quantity
_INTEGER = r"-?\d+"
_BOOLEAN = r"(?i)true|false"
_FORMATTED = r"[-+−($€£ ]*(\d+|\d{1,3}([,.'’ \x{a0}\x{202f}]\d{3})+)([.,]\d+)?([eE][-+]?\d+)?[-)%$€£ ]*"
_DETECTION_LIMIT = r"[<>≤≥]=? ?-?\d*[.,]?\d+"


@dataclass(frozen=True)
class Stray:
    """The cells that keep a column from being numbers, booleans or dates."""

    column: str
    kind: str
    positions: list[int]
    values: list[str]  # distinct

    def describe(self, rows: Sequence[int]) -> str:
        where = "row" + "s" * (len(self.positions) > 1)
        values = listing([repr(value) for value in self.values], 3)
        return (
            f"column {self.column!r} holds {self.kind}, but also {values} "
            f"in {where} {listing([rows[position] for position in self.positions])}."
        )


def typed_stored_text(columns: Mapping[str, Any], job: Reading) -> dict[str, Any]:
    """The text of a frame, or of a file that has types. Measurements and dates are read as in a CSV file.

    Whole numbers stored as text are codes, as in R. In a file they are still read as numbers where no model
    could tell the difference.
    """
    mentioned = in_use(list(columns), job.expected) if job.expected else set()
    levels = {name: pc.unique(columns[name]).drop_null() for name in (columns if job.path else mentioned)}
    coded = {name for name in levels if not matches(levels[name], rf"\d+|{_BOOLEAN}").false_count}
    if job.path is None:
        chosen = {
            name for name in mentioned - coded if matches(levels[name], rf".*\d.*|{_BOOLEAN}").true_count
        }
    else:
        declared = match_columns(job.options.text, list(columns)).values()
        modelled = in_use(list(coded), job.covariates) if job.covariates else set()
        categorical = {name for name in modelled if len(levels[name]) > 2}.difference(declared)
        for name in sorted(name for name in categorical if len(levels[name]) > _MOST_CODES):
            raise job.error(
                f"column {name!r} holds {len(levels[name]):,} different whole numbers, stored as text. Store it "
                "as numbers if it is a quantity, or list it in `categorical` if they are codes."
            )
        chosen = columns.keys() - categorical
    rows = range(1, len(next(iter(columns.values()))) + 1)
    return typed_columns({name: column for name, column in columns.items() if name in chosen}, rows, job)


def typed_columns(
    columns: Mapping[str, Any], rows: Sequence[int], job: Reading, mark: str = "."
) -> dict[str, Any]:
    """Give cleaned text its types. `mark` is the decimal mark unless options or cells show another."""
    options, cells = job.options, dict(columns)
    as_text = set(match_columns(options.text, list(cells)).values())
    used = in_use(list(cells), job.expected)
    levels = {name: pc.unique(column).drop_null() for name, column in cells.items() if name not in as_text}
    decimal = options.decimal or {".": ",", ",": "."}.get(options.thousands or "")
    decimal = decimal or _decimal_mark(list(levels.values()), mark)

    strays: list[Stray] = []
    for name, distinct in levels.items():
        standard = _standard_spelling(distinct, decimal, options.thousands)
        values = _parse(standard)
        if values is not None and name in used:
            _refuse_merged_codes(name, distinct, values, job)
        if values is None and (values := parse_durations(distinct)) is None:
            values = parse_dates(distinct, options.dates)
        if values is not None:
            cells[name] = cleaned(values, job).take(pc.index_in(cells[name], distinct))
        elif name in used:
            _refuse_unclear_dates(name, distinct, job)
            strays += filter(None, [_find_stray(name, cells[name], distinct, standard)])
    _refuse(strays, rows, decimal, job)
    return cells


def _refuse_unclear_dates(name: str, distinct: Any, job: Reading) -> None:
    if not matches(distinct, DATE).false_count:
        remedy = (
            'Set `dates` under [data.read] to their format, such as "%d/%m/%Y" or "%m/%d/%y", and list any that '
            "means no date in `missing`."
            if job.path
            else "Convert it with pandas.to_datetime, giving their format."
        )
        raise job.error(
            f"column {name!r} holds dates, such as {distinct[0].as_py()!r}, but no one order of day, month and "
            f"four-digit year is the only one that fits them all. {remedy}"
        )


def _find_stray(name: str, column: Any, distinct: Any, standard: Any) -> Stray | None:
    """Whether half of a text column's cells, or half of its distinct values, are numbers, booleans or dates."""
    numbers, booleans = matches(standard, NUMBER), matches(standard, _BOOLEAN)
    # Beside plain numbers "<5" is a measurement; without any it is the label of a group.
    shapes = f"{_FORMATTED}|{_DETECTION_LIMIT}" if numbers.true_count else _FORMATTED
    like_numbers = pc.or_(numbers, matches(distinct, shapes))
    dates = matches(distinct, DATE)
    kinds = (
        ("numbers", numbers, like_numbers),
        ("TRUE and FALSE", booleans, booleans),
        ("dates", dates, dates),
    )
    for kind, valid, alike in kinds:
        if not alike.true_count or not valid.false_count:
            continue
        cells = pc.sum(pc.is_in(column, distinct.filter(alike))).as_py()
        if 2 * alike.true_count >= len(distinct) or 2 * cells >= len(column) - column.null_count:
            invalid = distinct.filter(pc.invert(valid))
            return Stray(
                name, kind, pc.indices_nonzero(pc.is_in(column, invalid)).to_pylist(), invalid.to_pylist()
            )
    return None


def _decimal_mark(columns: Sequence[Any], usual: str) -> str:
    """The mark of the most numbers that cannot be read as thousands, as 1,234 and 1.234 can."""

    def evidence(mark: str) -> int:
        fraction, grouped = rf"[-+−]?\d*[{mark}]\d+([eE][-+]?\d+)?", rf"[-+−]?[1-9]\d{{0,2}}[{mark}]\d{{3}}"
        return sum(matches(c, fraction).true_count - matches(c, grouped).true_count for c in columns)

    other = "," if usual == "." else "."
    against = evidence(other)
    return other if against and against > evidence(usual) else usual


def _standard_spelling(texts: Any, decimal: str, thousands: str | None) -> Any:
    texts = pc.replace_substring(texts, "−", "-")
    if thousands:
        mark = r"[ \x{a0}\x{202f}]" if thousands == " " else f"[{thousands}]"
        grouped = matches(texts, rf"[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+([{decimal}]\d*)?")
        texts = pc.if_else(grouped, pc.replace_substring_regex(texts, mark, ""), texts)
    if decimal == ",":  # a point is then no part of a number
        texts = pc.replace_substring(pc.replace_substring(texts, ".", "?"), ",", ".")
    return texts


def _parse(texts: Any) -> Any:
    """Integers, doubles, booleans or long identifiers; None for anything else."""
    if not matches(texts, NUMBER).false_count:
        doubles = texts.cast(pa.float64())
        if not len(texts) or matches(texts, _INTEGER).false_count:
            return doubles
        return texts.cast(pa.int64()) if pc.max(pc.abs(doubles)).as_py() < EXACT_INTEGERS else texts
    if not matches(texts, _BOOLEAN).false_count:
        return pc.equal(pc.utf8_lower(texts), "true")
    return None


def _refuse_merged_codes(name: str, distinct: Any, values: Any, job: Reading) -> None:
    padded = matches(distinct, r"0\d+")
    if padded.true_count and len(pc.unique(values)) < len(values):
        for value in values.filter(padded):
            spellings = distinct.filter(pc.equal(values, value)).to_pylist()
            if len(spellings) > 1:
                raise job.error(
                    f"column {name!r} holds both {spellings[0]!r} and {spellings[1]!r}. If they differ, add "
                    "the column to `text` under [data.read]; otherwise write them alike."
                )


def _refuse(strays: Sequence[Stray], rows: Sequence[int], decimal: str, job: Reading) -> None:
    if job.path is None:
        remedy = "Convert it, or make it a categorical type if it holds categories."
        raise_problems([f"{stray.describe(rows)} {remedy}" for stray in strays], job.source)
    if (
        len(strays) > 1
        and len(strays[0].positions) == 1
        and all(s.positions == strays[0].positions for s in strays)
    ):
        raise job.error(
            f"row {rows[strays[0].positions[0]]} has text, such as {strays[0].values[0]!r}, where "
            f"{len(strays)} columns otherwise hold numbers. Delete it if it holds units or notes. Under "
            "[data.read], set `header` to it if it holds the column names, or list its texts in `missing`."
        )
    marks = f"set `decimal` (taken to be {decimal!r}) or `thousands`, "
    problems = [
        f"{stray.describe(rows)} Correct the file, or under [data.read] "
        f"{marks if re.search(r'[0-9][,. ][0-9]', stray.values[0]) else ''}"
        "list the text in `missing` if it means no value, or the column in `text` if it holds categories."
        for stray in strays
    ]
    raise_problems(problems, job.source)
