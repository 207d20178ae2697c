"""One spelling for each text, and null for each way of writing that there is no value."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samefold.io.reading.read_options import Reading, ReadOptions
from samefold.io.reading.storage import categories, one_array

NUMBER = r"(?i)[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?inf(inity)?"

_PADDING = " \t\r\n\0\xa0\u200b\ufeff"
# What a spreadsheet shows, and exports, for a formula that failed: #N/A, #DIV/0!, #NAME?, #WERT!, Err:502.
_ERROR_CELL = r"#(N/[ABD]|NV|[¡¿]?\p{Lu}[\p{Lu}/0_.]+[!?])|Err:5\d\d"
# In a file's plain text only. Whoever has "NA" in a frame, or made a category of it, meant it.
_ABSENT_WORDS = ("NA", "NaN", "nan", "<NA>", "NaT", ".")


def matches(texts: Any, pattern: str) -> Any:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


def cleaned(column: Any, job: Reading) -> Any:
    kind, options = column.type, job.options
    if pa.types.is_string(kind):
        return _cleaned_texts(one_array(column), options, _ABSENT_WORDS if job.path else ())
    if pa.types.is_dictionary(kind):
        return categories(column.indices, _cleaned_texts(column.dictionary, options, ()))
    if not options.missing:
        return column
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return _without(column, pc.is_in(column.cast(pa.float64()), _codes(options)))
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return _without(column, pc.is_in(column.cast(pa.date32()).cast(pa.string()), _words(options)))
    return column


def labelled_as_missing(labels: Iterable[tuple[Any, Any]], options: ReadOptions) -> list[Any]:
    """Of (code, label) pairs, the codes whose label the study lists in `missing`."""
    return [code for code, label in labels if str(label).strip() in options.missing]


def _cleaned_texts(texts: Any, options: ReadOptions, absent_words: Sequence[str]) -> Any:
    texts = pc.utf8_trim(texts, _PADDING)
    if pc.string_is_ascii(texts).false_count:
        # An accent typed apart from its letter must not make a second category.
        distinct = pc.unique(texts).drop_null()
        composed = pa.array(
            [unicodedata.normalize("NFC", text) for text in distinct.to_pylist()], pa.string()
        )
        texts = composed.take(pc.index_in(texts, distinct))
    absent = pc.is_in(texts, _words(options, "", *absent_words))
    if any(
        pc.starts_with(texts, start).true_count for start in ("#", "Err:")
    ):  # the whole pattern takes longer to compile than a small fit
        absent = pc.or_(absent, matches(texts, _ERROR_CELL))
    if options.missing:  # -99 is also missing as -99.0
        numbers = pc.if_else(matches(texts, NUMBER), texts, None).cast(pa.float64())
        absent = pc.or_(absent, pc.is_in(numbers, _codes(options)))
    return _without(texts, absent)


def _words(options: ReadOptions, *more: str) -> Any:
    return pa.array([*more, *(str(code).strip() for code in options.missing)], pa.string())


def _codes(options: ReadOptions) -> Any:
    """The codes that are numbers, also as a column of single precision holds them."""
    codes = np.array([float(code) for code in options.missing if re.fullmatch(NUMBER, str(code))])
    with np.errstate(over="ignore"):
        rounded = codes.astype(np.float32)
    return pa.array(np.concatenate([codes, rounded[np.isfinite(rounded)]]))


def _without(column: Any, absent: Any) -> Any:
    return pc.if_else(absent, None, column)
