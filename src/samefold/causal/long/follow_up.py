"""When and how each subject's follow-up ended, in each of the ways that a long table can say so."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from samefold.causal.long.long_roles import Value
from samefold.causal.long.long_rows import Records
from samefold.core.arrays import Floats, Ints, Mask
from samefold.core.errors import listing


@dataclass(frozen=True)
class FollowUp:
    """One value for each subject."""

    ended: Floats
    event: Mask
    competing: Mask
    outcome: Any = None  # where it is measured at the end


def follow_up(records: Records) -> FollowUp:
    layout = records.layout
    found = _measured_outcome(records, layout.outcome) if layout.outcome else _time_to_event(records)
    if (early := found.ended < layout.visits[0]).any():
        records.problems.append(
            f"follow-up ended before the first visit, at {layout.visits[0]:g}, for {records.who(early)}. "
            "Remove them, or start `visits` earlier."
        )
    return found


def usual_period(subject: Ints, time: Floats) -> float | None:
    """The step of rows that are in order and lie on one grid, as person-period rows do."""
    gaps = np.diff(time)[np.diff(subject) == 0]
    gaps = gaps[gaps > 0]
    step = round(float(gaps.min()), 9) if gaps.size else 0.0
    on_grid = step and np.allclose(gaps / step, np.round(gaps / step)) and np.isclose(np.median(gaps), step)
    return step if on_grid else None


def _time_to_event(records: Records) -> FollowUp:
    layout = records.layout
    assert layout.status
    event, competing, known = _statuses(records, layout.status)
    ending, last = event | competing, records.last_where(np.ones_like(event))
    if layout.outcome_time:
        ended = records.per_subject(layout.outcome_time).to_numpy(zero_copy_only=False)
        rows = records.last_where(known)
        if (rows < 0).any():
            records.problems.append(
                f"{layout.status!r} is missing for {records.who(rows < 0)}. Fill it in, or remove them."
            )
        # Earlier rows may repeat the final status, or say that nothing has happened yet.
        if (
            undone := ending & (event != event[rows][records.subject])
            | ending & ~ending[rows][records.subject]
        ).any():
            records.problems.append(
                f"{layout.status!r} must have one value for each subject, and differs between the rows of "
                f"{records.who(records.subject[undone])}. Repeat the final value, or leave the others empty."
            )
        return FollowUp(ended, event[rows], competing[rows])
    # A status that every row repeats is the final one. Otherwise it says what happened in the row's own time.
    rows = _first_endings(records, ending, known, last) if records.varies(layout.status) else last
    ended = np.where(known[rows], _row_ends(records)[rows], records.time[rows])
    return FollowUp(ended, event[rows], competing[rows])


def _statuses(records: Records, status: str) -> tuple[Mask, Mask, Mask]:
    """By row: an event, a competing event, and whether anything is said."""
    layout = records.layout
    encoded = records.column(status).dictionary_encode()
    values, codes = (
        encoded.dictionary.to_pylist(),
        encoded.indices.fill_null(len(encoded.dictionary)).to_numpy(),
    )

    def among(statuses: tuple[Value, ...]) -> Mask:
        keys = set(map(_status_key, statuses))
        return np.asarray(np.array([*(_status_key(value) in keys for value in values), False])[codes])

    known, event = records.has_value(status), among(layout.events)
    competing = among(layout.competing_statuses)
    if (unknown := known & ~event & ~competing & ~among(layout.censored)).any():
        records.problems.append(
            f"{status!r} is also {listing([repr(values[code]) for code in np.unique(codes[unknown])])}. "
            "Add each to `events` or `censored`, or to `competing`, under [data.long]."
        )
    if isinstance(layout.competing, str):
        flags = [_status_key(value) for value in records.column(layout.competing).to_pylist()]
        competing = np.array([flag == 1 for flag in flags])
        if not {0, 1, None} >= set(flags):
            records.problems.append(f"{layout.competing!r} (competing) is not 0 or 1. Recode it.")
        if (event & competing).any():
            records.problems.append(
                f"{status!r} and {layout.competing!r} both show an event for "
                f"{records.who(records.subject[event & competing])}. Keep the first event only."
            )
    return event, competing, known | competing


def _status_key(status: Value | None) -> float | str | None:
    """2, 2.0 and a factor's "2" are one status, and so are TRUE and 1."""
    try:
        return None if status is None else float(status)
    except ValueError:
        return status


def _first_endings(records: Records, ending: Mask, known: Mask, last: Ints) -> Ints:
    rows = last.copy()
    np.minimum.at(rows, records.subject[ending], np.flatnonzero(ending))
    # Person-period rows are often padded, after an event, with rows that repeat it.
    goes_on = (np.arange(len(ending)) > rows[records.subject]) & known & (~ending | bool(records.layout.stop))
    if goes_on.any() and not records.layout.first_event:
        records.problems.append(
            f"the events are recurrent: follow-up goes on after an event for {records.who(records.subject[goes_on])}. "
            "To study the time to the first, set `first_event = true` under [data.long]."
        )
    return rows


def _row_ends(records: Records) -> Floats:
    layout = records.layout
    if layout.stop:
        return _checked_stops(records, layout.stop)
    period = usual_period(records.subject, records.time) if layout.period is None else layout.period
    if period is None:
        records.problems.append(
            "nothing says when follow-up ended, and the rows are not evenly spaced. Under [data.long], name "
            "`outcome_time` or `stop`, or give `period`, the time that a row covers."
        )
    return np.round(records.time + (period or 0), 9)


def _checked_stops(records: Records, name: str) -> Floats:
    stop: Floats = records.column(name).to_numpy(zero_copy_only=False)
    continues = np.diff(records.subject, prepend=-1) == 0
    for rows, fault in (
        (~(stop > records.time), f"is missing, or not after {records.layout.time!r},"),
        (
            continues & ~np.isclose(records.time, np.roll(stop, 1), rtol=1e-9, atol=0),
            "leaves a gap or an overlap",
        ),
    ):
        if rows.any():
            records.problems.append(
                f"{name!r} (stop) {fault} for {records.who(records.subject[rows])}. "
                "Start each of a subject's rows where the one before it stops."
            )
    return stop


def _measured_outcome(records: Records, name: str) -> FollowUp:
    """A subject with no outcome is lost after the last visit at which they were seen."""
    layout = records.layout
    measured_at = _row_ends(records) if layout.stop or layout.period else records.time
    usable = records.has_value(name) & (measured_at <= layout.end)
    if records.varies(name):
        usable &= measured_at > layout.visits[-1]
    rows = records.last_where(usable)
    if (rows < 0).all():
        records.problems.append(
            f"nobody has {name!r} (outcome) after the last visit and by `end`. Move those, or give `period` if "
            "a row's outcome was measured that long after its time."
        )
    seen = records.time[records.last_where(records.time <= layout.visits[-1])]
    last_visit = np.array(layout.visits)[
        np.minimum(np.searchsorted(layout.visits, seen), len(layout.visits) - 1)
    ]
    nobody = np.zeros(len(rows), bool)
    return FollowUp(np.where(rows < 0, last_visit, layout.end), nobody, nobody, records.take(name, rows))
