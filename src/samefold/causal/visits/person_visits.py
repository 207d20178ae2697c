"""Long data: one row per subject and visit, for a treatment that starts once and never stops."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, TypeVar, cast

import numpy as np
from pydantic import model_validator

from samefold.causal.visits.visit_bins import Bins, bin_event_times
from samefold.causal.visits.visit_checks import LevelNames, RowChecks
from samefold.core.arrays import Floats, Ints, Mask
from samefold.core.errors import InputError, listing, suggest
from samefold.core.settings import Settings

Result = TypeVar("Result")

_TIMING = ("visit", "start", "stop", "treatment", "treatment_time")
_LAYOUTS = ({"visit", "treatment"}, {"start", "stop", "treatment"}, {"stop", "treatment_time"})


class VisitRoles(Settings):
    """The study's `[data.visits]` table. A row's covariates and treatment hold from its start."""

    subject: str
    event: str
    visit: str | None = None
    start: str | None = None
    stop: str | None = None
    treatment: str | None = None
    # For one row per subject: when treatment began, or empty if it never did.
    treatment_time: str | None = None
    baseline: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    bins: Bins | None = None

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        if {role for role in _TIMING if getattr(self, role) is not None} not in _LAYOUTS:
            raise ValueError(
                "give visit and treatment; or start, stop and treatment; or stop and treatment_time."
            )
        if self.treatment_time is not None and self.bins is None:
            raise ValueError("treatment_time needs bins, with the width of a visit.")
        if repeated := sorted({name for name in self.columns if self.columns.count(name) > 1}):
            raise ValueError(f"{listing(repeated)} has more than one role. Give each column one.")
        if unused := [name for name in self.categorical if name not in self.baseline + self.covariates]:
            raise ValueError(f"categorical names {listing(unused)}, which is not in baseline or covariates.")
        return self

    @property
    def timing(self) -> list[str]:
        return [name for role in _TIMING if (name := getattr(self, role)) is not None]

    @property
    def columns(self) -> list[str]:
        """Every column that has a role."""
        return [self.subject, self.event, *self.timing, *self.baseline, *self.covariates]

    @property
    def quantities(self) -> list[str]:
        """The columns in which stray text among numbers is a mistake, not a label."""
        return [name for name in self.columns if name not in (self.subject, *self.categorical)]

    @property
    def untyped_covariates(self) -> list[str]:
        return [name for name in (*self.baseline, *self.covariates) if name not in self.categorical]


@dataclass(frozen=True)
class PersonVisits:
    """Checked rows in order of subject and visit, both numbered from 0. A row covers (visit, stop]."""

    subject: Ints
    visit: Ints
    stop: Floats
    event: Mask
    treated: Mask
    covariates: dict[str, Floats]
    levels: LevelNames
    # The length of a visit in the data's own unit of time.
    width: float = 1.0
    # What binning did that an analyst should know.
    notes: tuple[str, ...] = ()
    _shared: dict[Hashable, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def subjects(self) -> int:
        return int(self.subject[-1]) + 1

    @cached_property
    def last_row(self) -> Ints:
        """For each row, its subject's last."""
        return (np.cumsum(np.bincount(self.subject)) - 1)[self.subject]

    @cached_property
    def untreated_visits(self) -> Ints:
        """For each row, how many untreated visits its subject has in all."""
        return np.bincount(self.subject[~self.treated], minlength=self.subjects)[self.subject]

    @cached_property
    def eligible(self) -> Ints:
        """The rows at which a subject has not been treated before, and so enters that visit's trial."""
        return np.flatnonzero(self.visit <= self.untreated_visits)

    def shared(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Compute once what several methods need from this sample."""
        if key not in self._shared:
            self._shared[key] = compute()
        return cast(Result, self._shared[key])

    def chosen(self, names: Sequence[str] | None) -> tuple[str, ...]:
        """The covariates that an option names; all of them if it is unset."""
        for name in names or ():
            if name not in self.covariates:
                remedy = suggest(name, self.covariates) if self.covariates else "Add it there."
                raise InputError(f"{name!r} is not in baseline or covariates. {remedy}")
        return tuple(self.covariates if names is None else names)

    def terms(self, names: Sequence[str] | None) -> dict[str, Floats]:
        chosen = self.chosen(names)
        return self.shared(("terms", chosen), lambda: model_columns(self.covariates, self.levels, chosen))


def model_columns(
    columns: Mapping[str, Floats], levels: LevelNames, names: Sequence[str]
) -> dict[str, Floats]:
    """Numeric columns as they are, and an indicator for each level of a categorical one but its first."""
    terms = {}
    for name in names:
        if name not in levels:
            terms[name] = columns[name]
        for code, level in enumerate(levels.get(name, ())[1:], start=1):
            terms[f"{name}={level}"] = (columns[name] == code).astype(np.float64)
    return terms


def person_visits(columns: Mapping[str, Floats], levels: LevelNames, roles: VisitRoles) -> PersonVisits:
    """Check and order the rows. A categorical column holds codes from 0, and `levels` names them."""
    checks = RowChecks(columns, levels, roles.columns)
    labels = checks.complete(roles.subject, "subject")
    event = checks.flag(roles.event, "event")
    covariates = {
        name: checks.covariate(name, role, categorical=name in roles.categorical)
        for role in ("baseline", "covariates")
        for name in getattr(roles, role)
    }
    start, stop = _intervals(checks, roles)
    treated = np.zeros_like(event) if roles.treatment is None else checks.flag(roles.treatment, "treatment")
    checks.finish()

    in_order = np.all((labels[1:] > labels[:-1]) | ((labels[1:] == labels[:-1]) & (start[1:] > start[:-1])))
    if not in_order:
        order = checks.order = np.lexsort((start, labels))
        labels, start, stop, event, treated = (
            labels[order],
            start[order],
            stop[order],
            event[order],
            treated[order],
        )
        covariates = {name: column[order] for name, column in covariates.items()}
    continues = np.concatenate([[False], labels[1:] == labels[:-1]])
    _check_histories(checks, roles, continues, start, stop, event, treated)
    for name in roles.baseline:
        changes = continues & (covariates[name] != np.roll(covariates[name], 1))
        checks.refuse(changes, f"{name!r} (baseline) changes within a subject", "List it under covariates.")
    checks.finish()

    subject = np.cumsum(~continues) - 1
    if roles.bins is None:
        return PersonVisits(subject, start.astype(np.int64), stop, event, treated, covariates, checks.levels)
    if roles.treatment_time is None:
        began = np.fmin.reduceat(np.where(treated, start, np.nan), np.flatnonzero(~continues))
    else:
        began = columns[roles.treatment_time][checks.order]
    return _binned(roles.bins, subject, start, stop, event, began, covariates, checks.levels)


def _intervals(checks: RowChecks, roles: VisitRoles) -> tuple[Floats, Floats]:
    if roles.visit is not None:
        visit = checks.number(roles.visit, "visit")
        start = visit - (np.fmin.reduce(visit) == 1)
        return start, start + 1
    start, stop = checks.intervals(roles.start, str(roles.stop), origin=0.0)
    if roles.treatment_time is not None:
        began = checks.number(roles.treatment_time, "treatment_time", may_be_empty=True)
        problem = f"{roles.treatment_time!r} (treatment_time) is outside follow-up"
        checks.refuse((began < 0) | (began > stop), problem, "Leave it empty for the never treated.")
    return start, stop


def _check_histories(
    checks: RowChecks,
    roles: VisitRoles,
    continues: Mask,
    start: Floats,
    stop: Floats,
    event: Mask,
    treated: Mask,
) -> None:
    if roles.treatment_time is not None:
        checks.refuse(continues, "a subject is repeated", "With treatment_time, give one row per subject.")
        return
    gap = np.where(continues, start - np.roll(stop, 1), 0.0)
    rounding = 1e-12 * np.abs(start)
    checks.refuse(gap < -rounding, "a subject's intervals overlap", "Keep one row for each moment.")
    checks.refuse(
        gap > rounding, "a subject's follow-up has a gap", "Add the missing row, or end it before the gap."
    )
    checks.refuse(
        ~continues & (start != 0),
        "a subject does not enter at time zero",
        "Count time, or visits, from each subject's own entry.",
    )
    checks.refuse(
        continues & np.roll(event, 1),
        f"follow-up goes on after {roles.event!r} is 1",
        "Remove the later rows.",
    )
    checks.refuse(
        continues & np.roll(treated, 1) & ~treated,
        f"{roles.treatment!r} (treatment) switches off",
        "These methods are for a treatment that never stops: code it as 'has started', or use `tmle`.",
    )
    if roles.bins is None:
        checks.refuse(
            (start != np.floor(start)) | (stop > start + 1),
            "an interval is not one visit, from a whole number to at most the next,",
            "Set bins, with the width of a visit.",
        )


def _binned(
    bins: Bins,
    subject: Ints,
    start: Floats,
    stop: Floats,
    event: Mask,
    began: Floats,
    covariates: dict[str, Floats],
    levels: LevelNames,
) -> PersonVisits:
    last = np.cumsum(np.bincount(subject)) - 1
    rows = bin_event_times(stop[last], event[last], began, bins)
    # A visit takes its covariates from the interval that was under way at that moment.
    stride = rows.visit.max() + 2
    opened = subject * stride + np.ceil(bins.in_visits(start))
    source = np.searchsorted(opened, rows.subject * stride + rows.visit, side="right") - 1
    covariates = {name: column[source] for name, column in covariates.items()}
    return PersonVisits(*rows, covariates, levels, bins.width, rows.remarks(began, bins))
