"""Guessing `[data.long]`: for several rows to a subject, or for an outcome given as a time and a status."""

from dataclasses import replace

import numpy as np

from samefold.causal.long.follow_up import usual_period
from samefold.core.arrays import Floats, Mask
from samefold.core.errors import InputError, listing, suggest
from samefold.init import clues, hindsight
from samefold.init.asking import Doubt, Unsure
from samefold.init.clues import Column
from samefold.init.roles import MOST_STATUSES, Roles
from samefold.init.shape import Subjects
from samefold.init.visit_grid import propose_grid
from samefold.references.draft import Draft

_LONG = "data.long"


def guess_long(
    columns: list[Column], subjects: Subjects, roles: Roles, cluster: Column | None, draft: Draft
) -> None:
    (treatment,), (outcome,) = roles.treatment, roles.outcome
    taken = (subjects.id, subjects.time, subjects.stop, treatment, outcome, roles.ended)
    free = [column for column in columns if column not in taken]
    timeline = _Timeline(subjects, roles.ended, free)
    for key, column, comment in (
        ("id", subjects.id, ""),
        (
            "time",
            subjects.time,
            "GUESS: when each row " + ("starts, and stops." if subjects.stop else "was measured."),
        ),
        ("stop", subjects.stop, ""),
        (
            "entry",
            timeline.entry,
            "GUESS: time is counted, in days, from each subject's first value of this.",
        ),
    ):
        draft.set(_LONG, key, column and column.name, comment)
    at_end = _is_measured_at_end(outcome, subjects, roles, timeline)
    events = [] if at_end else _event_codes(outcome, roles, subjects)
    happened = subjects.highest(np.isin(outcome.values, events).astype(float)) == 1
    # What each row repeats, or only the last has, was measured after that row's treatment.
    ends = timeline.last if at_end and subjects.varies(outcome) and not subjects.stop else timeline.ends
    visits, end = propose_grid(timeline.start, timeline.gap, ends, None if at_end else ends[happened])
    draft.set(
        _LONG, "visits", visits, "GUESS: the times of the visits. Each uses the last values known by then."
    )
    draft.set(
        _LONG,
        "end",
        end,
        f"The estimand is the {'mean outcome at' if at_end else 'risk of an event by'} this time.",
    )

    design = {role: c for role, c in clues.design_roles(free).items() if not subjects.varies(c)}
    design |= {"cluster": cluster} if cluster else {}
    endings = [column for column in free if subjects.ends_rows(column)]
    rivals = [
        c for c in endings if c.binary and not at_end and (c.named("competing") or c.named("outcome") > 1)
    ]
    rival = next((c for c in rivals if not ((c.values == 1) & np.isin(outcome.values, events)).any()), None)
    free = [column for column in free if column not in (*design.values(), rival)]
    left_out = {column.name: hindsight.OTHER_OUTCOME for column in endings if column is not rival}
    left_out |= timeline.learnt_later(free, outcome)
    repeated = [outcome] if at_end and subjects.varies(outcome) and not subjects.stop else []
    _set_covariates(draft, free + repeated, subjects, timeline.time <= visits[0], left_out)
    key = "treatment" if subjects.varies(treatment) else "baseline_treatment"
    draft.set(_LONG, key, treatment.name, roles.comments["treatment"])
    if at_end:
        draft.set(
            _LONG, "outcome", outcome.name, "GUESS: it is measured at the end. Whoever lacks it is censored."
        )
    else:
        draft.set(
            _LONG, "outcome_time", roles.ended and roles.ended.name, "GUESS: when follow-up ended, and how."
        )
        draft.set(
            _LONG, "period", timeline.uneven_period, "GUESS: follow-up ended this long after the last row."
        )
        draft.set(_LONG, "status", outcome.name, roles.comments["outcome"])
        _set_statuses(draft, outcome, events, rival)
        _set_first_event(draft, outcome, events, subjects, roles)
    draft.set_role("keep", [column.name for column in design.values()], table=_LONG)
    clues.set_design_roles(draft, design)


class _Timeline:
    """The rows' times as the study will count them: in days from entry, if they are dates."""

    def __init__(self, subjects: Subjects, ended: Column | None, others: list[Column]) -> None:
        self._subjects, self._ended = subjects, ended
        clock = subjects.time
        self.entry = clock if clock and _starts_apart(subjects, clock) else None
        if not clock and ended and ended.dated:
            self.entry = _entry_date(ended, others)
        self._zero = subjects.lowest(self.entry.values)[subjects.of_row] if self.entry else 0.0
        self.time: Floats = clock.values - self._zero if clock else np.zeros(len(subjects.of_row))
        self.start = float(np.nanmax(subjects.lowest(self.time)))
        before, after = subjects.successive
        gaps = self.time[after] - self.time[before]
        # Start-stop rows may be cut anywhere, which says nothing of when subjects are seen.
        even = not subjects.stop or not gaps.size or np.mean(gaps == np.median(gaps)) > 0.5
        self.gap = float(np.median(gaps[gaps > 0])) if even and (gaps > 0).any() else 0.0
        self.last = subjects.highest(self.time)
        closing = ended or subjects.stop
        self.ends = subjects.highest(closing.values - self._zero) if closing else self.last + self.gap
        in_order = subjects.of_row[subjects.order], self.time[subjects.order]
        self.uneven_period = None if closing or usual_period(*in_order) else float(f"{self.gap:.3g}")

    def learnt_later(self, columns: list[Column], outcome: Column) -> dict[str, str]:
        subjects = self._subjects
        fixed = [column for column in columns if not subjects.varies(column)]
        ended = self.ends[subjects.of_row] + self._zero
        found = hindsight.other_outcomes(columns) | hindsight.other_follow_up(ended, fixed)
        if not subjects.varies(outcome):
            found |= hindsight.measured_with(outcome, fixed)
        dates = [column for column in fixed if column.dated and not column.named("birth")]
        if dates:
            first = min(dates, key=lambda c: (not c.named("entry"), np.nanmedian(c.values)))
            entered = self._zero if self.entry and self.entry.dated else first.values
            found |= {
                c.name: "they are dates after entry" for c in dates if np.mean(c.values > entered) > 0.05
            }
        before, after = subjects.successive
        for column in (column for column in columns if before.size and column not in fixed):
            steps = column.values[after] - column.values[before]
            if (steps == 1).all() and np.ptp(subjects.lowest(column.values)) == 0:
                found[column.name] = "they only count a subject's rows"
        return found


def _starts_apart(subjects: Subjects, clock: Column) -> bool:
    """Whether some subjects' rows end before others' begin, as with dates, ages or calendar years."""
    latest_start = np.nanquantile(subjects.lowest(clock.values), 0.9)
    return clock.dated or bool(np.mean(subjects.highest(clock.values) < latest_start) > 0.25)


def _entry_date(ended: Column, others: list[Column]) -> Column:
    earlier = [c for c in others if c.dated and not c.named("birth") and (c.values <= ended.values).all()]
    named = [column for column in earlier if column.named("entry")] or earlier
    if len(named) != 1:
        found = f"could be any of {listing([repr(c.name) for c in named])}" if named else "is in no column"
        raise InputError(
            f"Follow-up ends at the date {ended.name!r}, and the date of each subject's entry {found}. "
            "Add a column with the days between them, and name it with --time."
        )
    return named[0]


def _is_measured_at_end(outcome: Column, subjects: Subjects, roles: Roles, timeline: _Timeline) -> bool:
    if len(outcome.distinct) > MOST_STATUSES:
        return True
    if roles.ended or roles.events or subjects.varies(outcome):
        return False
    # An event would end some subjects' rows early.
    return bool(np.ptp(timeline.ends[~np.isnan(subjects.highest(outcome.values))]) == 0)


def _set_covariates(
    draft: Draft, columns: list[Column], subjects: Subjects, at_start: Mask, left_out: dict[str, str]
) -> None:
    left_out = left_out | {column.name: reason for column in columns if (reason := clues.unusable(column))}
    gaps = {c: np.isnan(subjects.highest(np.where(at_start, c.values, np.nan))) for c in columns}
    left_out = {c.name: "nobody has a value by the first visit" for c in columns if gaps[c].all()} | left_out
    kept = [column for column in columns if column.name not in left_out]
    changing = [column.name for column in kept if subjects.varies(column)]
    fixed = [column.name for column in kept if column.name not in changing]
    draft.set_role("baseline", fixed, "GUESS: these never change. Remove any that was learnt later.", _LONG)
    draft.set_role("covariates", changing, "GUESS: these change between a subject's rows.", _LONG)
    draft.set_role("fill", [column.name for column in kept if gaps[column].any()], clues.FILL, _LONG)
    draft.set_role("categorical", [column.name for column in kept if column.looks_coded], clues.CODES, _LONG)
    clues.note_left_out(draft, left_out)


def _event_codes(status: Column, roles: Roles, subjects: Subjects) -> list[float]:
    codes = {str(status.spelled(code)): code for code in status.distinct.tolist()}
    for text in roles.events:
        if text not in codes:
            raise InputError(f"--outcome: {status.name!r} is never {text!r}. {suggest(text, codes)}")
    worded = [text for text in codes if status.levels and replace(status, name=text).named("outcome")]
    if chosen := roles.events or worded:
        return [codes[text] for text in chosen]
    if status.levels:
        flags = [f"{status.name}={text}" for text in codes]
        raise Unsure(Doubt("outcome", f"Which value of {status.name!r} is the event?", flags))
    if status.named("censoring") > status.named("outcome") and not status.named("observed"):
        return [status.distinct[0]]  # a column named for censoring holds 1 for censored
    return [
        max(status.distinct[1:], key=lambda code: np.nansum(subjects.highest(1.0 * (status.values == code))))
    ]


def _set_statuses(draft: Draft, status: Column, events: list[float], rival: Column | None) -> None:
    others = [code for code in status.distinct.tolist() if code not in events]
    no_event = [
        c for c in others if status.levels and replace(status, name=status.levels[int(c)]).named("no event")
    ]
    censored = others if status.named("censoring") > status.named("outcome") else no_event or others[:1]
    competing = [status.spelled(code) for code in others if code not in censored]
    draft.set(_LONG, "events", list(map(status.spelled, events)), "GUESS: which statuses are the event.")
    comment = "GUESS: what rules the event out. The estimand is then its cumulative incidence."
    draft.set(_LONG, "competing", competing or (rival and rival.name), comment)
    draft.set(_LONG, "censored", list(map(status.spelled, censored)))
    if competing:
        draft.notes.append(
            f"GUESS: {status.name} {listing(list(map(status.spelled, events)))} is the event, and {listing(competing)} "
            f"competes with it. For another event, give --outcome {status.name}=VALUE."
        )


def _set_first_event(
    draft: Draft, status: Column, events: list[float], subjects: Subjects, roles: Roles
) -> None:
    before, after = subjects.successive
    happened = np.isin(status.values, events)
    goes_on = happened[before] & ~status.missing[after] & (~happened[after] | bool(subjects.stop))
    if not roles.ended and subjects.varies(status) and goes_on.any():
        draft.set(_LONG, "first_event", True, "GUESS: follow-up ends at a subject's first event.")
        draft.notes.append(
            f"The events in {status.name!r} are recurrent. The study is of the time to the first."
        )
