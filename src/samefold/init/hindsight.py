"""Columns that seem to have been learnt after the treatment. Adjusting for one would bias the estimate."""

import re
from collections.abc import Sequence

import numpy as np

from samefold.core.arrays import Floats, Mask
from samefold.init.clues import Column

_NEARLY_ALL = 0.9
_FEWEST_ROWS = 5  # that show a pattern of gaps
OTHER_OUTCOME = "they seem to tell of other outcomes, or of how follow-up ended"


def other_outcomes(columns: Sequence[Column]) -> dict[str, str]:
    """Columns named as outcomes, and those that have a value only after one, as a date of death has."""
    named = [
        c
        for c in columns
        if c.named("outcome") > 1 or c.named("censoring") == 2 or c.named("later event") > 1
    ]
    events = [column.values == 1 for column in named if column.binary]
    dependent = [c for c in columns if any(_gaps_follow(c, ~event) for event in events)]
    return {column.name: OTHER_OUTCOME for column in (*named, *dependent)}


def measured_with(outcome: Column, columns: Sequence[Column]) -> dict[str, str]:
    """Columns that are missing where the outcome is, or whose names carry its year or wave."""
    waves = [_numbers(column) for column in columns]
    own = max(_numbers(outcome), default=0)
    has_earlier_wave = any(0 < number < own for numbers in waves for number in numbers)
    reason = f"they seem to have been measured with {outcome.name!r}, after the treatment"
    return {
        column.name: reason
        for column, numbers in zip(columns, waves, strict=True)
        if (has_earlier_wave and own in numbers)
        or _lost_together(column, outcome)
        or (outcome.binary and _gaps_follow(column, outcome.values != 1))
    }


def other_follow_up(ended: Floats, columns: Sequence[Column]) -> dict[str, str]:
    """Times that often end just when follow-up does, and the statuses that go with them."""
    found = [column for column in columns if column.named("follow-up") > 1 and not column.dated]
    for time in columns:
        if time.levels or not (time.named("follow-up") or len(time.distinct) > 20):
            continue
        earlier, later = time.values < ended, time.values > ended
        if np.mean(time.values == ended) > 1 - _NEARLY_ALL and min(earlier.mean(), later.mean()) < 0.02:
            found += [time, *(c for c in columns if c.binary and _agree(c.values == 1, earlier))]
        elif (
            time.named("follow-up")
            and later.mean() < 0.02
            and time.distinct.max(initial=0) > np.nanmedian(ended) / 4
        ):
            found.append(time)  # of something that happened along the way
    return {column.name: OTHER_OUTCOME for column in found}


def _numbers(column: Column) -> list[int]:
    """The numbers of two digits or more in a name: wt71 and wt82 are one covariate in two years."""
    return [int(digits) for digits in re.findall(r"\d{2,4}", column.name)]


def _lost_together(column: Column, outcome: Column) -> bool:
    """Whether a column is missing for most who lack the outcome, and for hardly anyone else."""
    if min(outcome.missing.sum(), (~outcome.missing).sum()) < _FEWEST_ROWS:
        return False
    return bool(
        column.missing[outcome.missing].mean() > max(0.5, 10 * column.missing[~outcome.missing].mean())
    )


def _gaps_follow(column: Column, rows: Mask) -> bool:
    return bool(column.missing.any()) and _agree(column.missing, rows)


def _agree(one: Mask, other: Mask) -> bool:
    if min(other.sum(), (~other).sum()) < _FEWEST_ROWS:
        return False
    return bool(one[other].mean() >= _NEARLY_ALL and one[~other].mean() <= 0.25)
