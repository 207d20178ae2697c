"""Stata, SAS and SPSS files. Labelled values are read as their codes, and declared missing values as missing."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from samefold.core import limits
from samefold.io.reading.frames import stored_table
from samefold.io.reading.missing import labelled_as_missing
from samefold.io.reading.read_options import Reading
from samefold.io.reading.storage import from_seconds


class _Clock(NamedTuple):
    """How a program stores the values that it displays in some formats."""

    formats: str
    seconds: float  # in one unit
    origin: str | None  # None for a duration


_STATA = [_Clock(r"%-?t?d.*", 86_400, "1960-01-01"), _Clock(r"%-?tc.*", 0.001, "1960-01-01")]
_SPSS = [
    _Clock(r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*", 1, "1582-10-14"),
    _Clock(r"[DM]?TIME[\d.]*", 1, None),
]
_SAS = [
    _Clock(
        r"(DATETIME|DATEAMPM|MDYAMPM|NLDATM\w*|DT(DATE|MONYY|YEAR)|[BE]8601D[NTXZ]|IS8601D[TZ])[\d.]*",
        1,
        "1960-01-01",
    ),
    _Clock(
        r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQ)[BCDNPS]?|MONYY|YYMON|JULIAN|WEEKDAT[EX]|WORDDAT[EX]"
        r"|NLDATE\w*|EURDF(DD|DE|WDX|WKX)|[BE]8601DA|IS8601DA)[\d.]*",
        86_400,
        "1960-01-01",
    ),
    _Clock(r"(TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|[BE]8601TM|IS8601TM)[\d.]*", 1, None),
]
_CLOCKS = {"read_dta": _STATA, "read_sav": _SPSS, "read_sas7bdat": _SAS, "read_xport": _SAS}


def read_statistical(reader: str, job: Reading) -> pa.Table:
    read = getattr(job.library("pyreadstat"), reader)
    _, description = read(str(job.path), encoding=job.options.encoding, metadataonly=True)
    limits.refuse_rows(description.number_rows or 0)  # a SAS transport file does not say
    # Its own conversion wraps durations at 24 hours, knows few formats, and stops at one date out of range.
    frame, description = read(str(job.path), encoding=job.options.encoding, disable_datetime_conversion=True)
    limits.refuse_rows(len(frame))
    columns = []
    for name, values in frame.items():
        labels = description.variable_value_labels.get(name, {})
        if absent := labelled_as_missing(labels.items(), job.options):
            values = values.mask(values.isin(absent))
        shown_as = description.original_variable_types.get(name) or ""
        clock = next((c for c in _CLOCKS[reader] if re.fullmatch(c.formats, shown_as, re.IGNORECASE)), None)
        columns.append((name, _timed(values, clock) if clock else values))
    return stored_table(columns, job)


def _timed(values: Any, clock: _Clock) -> Any:
    seconds = values.to_numpy(float, na_value=np.nan) * clock.seconds
    if clock.origin is None:
        return from_seconds(seconds, pa.duration("us"))
    return from_seconds(seconds + np.datetime64(clock.origin, "s").astype(float), pa.timestamp("us"))
