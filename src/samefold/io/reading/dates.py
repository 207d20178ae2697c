"""Dates, times and durations that are written as text."""

from itertools import product
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from samefold.io.reading.missing import matches
from samefold.io.reading.storage import simplified

_MONTH = r"(?i:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*"
_CLOCK = r"\d+:\d\d:\d\d(\.\d+)?"
_DAY = "|".join(
    [
        r"\d{4}[-/.]\d\d?[-/.]\d\d?",
        r"\d\d?[-/.]\d\d?[-/.]\d{4}",
        r"\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d",
        rf"\d\d?\.?[- /]?{_MONTH}[- /]?(\d\d)?\d\d",
        rf"{_MONTH}\.? \d\d?,? \d{{4}}",
    ]
)
_ZONE = r"Z| ?UTC| ?[-+]\d\d(:?\d\d)?"
DATE = rf"({_DAY})([T :]\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm]|{_ZONE})?)?"
_ISO = r"\d{4}-\d\d-\d\d.*"
_DAY_FORMATS = [
    *(
        mark.join(order)
        for mark in "/-."
        for order in (("%Y", "%m", "%d"), ("%d", "%m", "%Y"), ("%m", "%d", "%Y"))
    ),
    *("%d%b%Y", "%d-%b-%Y", "%d/%b/%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]
_CLOCK_FORMATS = ["", " %H:%M", " %H:%M:%S", ":%H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_MOST_NAMED_SPANS = 30  # fewer values such as "7 days" are the names of groups


def parse_dates(texts: Any, stated: str | None) -> Any:
    """The dates of distinct `texts`, if every one is a date and there is only one way to read them; else None."""
    if stated and (dates := _in_format(texts, stated)) is not None:
        return dates
    if matches(texts, DATE).false_count:
        return None
    if not matches(texts, _ISO).false_count:
        return _in_format(pc.replace_substring_regex(texts, " ?UTC$", "Z"), "ISO8601")
    formats = ["".join(parts) for parts in product(_DAY_FORMATS, _CLOCK_FORMATS)]
    fitting = (_in_format(texts, form) for form in formats if _in_format(texts[:1], form) is not None)
    readings = [dates for dates in fitting if dates is not None]
    return readings[0] if readings and all(readings[0].equals(other) for other in readings) else None


def parse_durations(texts: Any) -> Any:
    """Such as 26:30:00, or 1 days 02:30:00 as pandas writes it."""
    spans = r"|-?\d+ days" * (len(texts) > _MOST_NAMED_SPANS)
    if matches(texts, rf"(-?\d+ days?,? \+?)?{_CLOCK}{spans}").false_count:
        return None
    import pandas as pd

    parsed = pd.to_timedelta(texts.to_pylist(), errors="coerce")
    return None if parsed.hasnans else pa.array(parsed)


def _in_format(texts: Any, form: str) -> Any:
    import pandas as pd

    zoned = bool(matches(texts, rf".*:\d\d(\.\d+)?({_ZONE})").true_count)
    parsed = pd.to_datetime(texts.to_pylist(), format=form, errors="coerce", utc=zoned)
    return None if parsed.hasnans else simplified(pa.array(parsed))
