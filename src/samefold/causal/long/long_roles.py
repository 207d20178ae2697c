"""How a long table, with a row for each measurement, becomes one row for each subject."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, Self

from pydantic import Field, NonNegativeFloat, model_validator

from samefold.core.errors import listing
from samefold.core.settings import Settings

Value = int | float | str


class LongLayout(Settings):
    """The study's `[data.long]` table. All times share one unit, which for dates is the day."""

    # With neither, each row is one subject, measured at the first visit.
    id: str | None = None
    time: str | None = None  # when each row was measured, or starts
    entry: str | None = None  # a subject's earliest value of it is their time zero
    visits: tuple[float, ...] = Field(min_length=1)  # when treatment is decided
    end: float  # when the last outcome is read
    baseline: tuple[str, ...] = ()  # read at the first visit
    covariates: tuple[str, ...] = ()  # read at every visit
    treatment: str | None = None  # read at every visit
    baseline_treatment: str | None = None  # read at the first visit
    outcome_time: str | None = None  # when follow-up ended
    stop: str | None = None  # or when each row ends
    period: NonNegativeFloat | None = None  # or how long each lasts; by default, the step between rows
    status: str | None = None  # how follow-up, or the row, ended
    events: tuple[Value, ...] = Field((1,), min_length=1)
    censored: tuple[Value, ...] = ()
    competing: tuple[Value, ...] | str = ()  # statuses, or a column of its own
    first_event: bool = False  # of recurrent ones
    outcome: str | None = None  # in place of a status: what is measured at the end
    carry_forward: bool = True
    indicators: bool = True
    unmeasured: dict[str, Value] = Field(default_factory=dict)  # a column's value until it is first measured
    fill: tuple[str, ...] = ()  # as `unmeasured`, with the first visit's typical value
    categorical: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # one value for each subject, such as a weight, cluster or fold

    @property
    def measured(self) -> tuple[str, ...]:
        return *self.baseline, *self.covariates, self.treatment or self.baseline_treatment or ""

    @property
    def competing_statuses(self) -> tuple[Value, ...]:
        return () if isinstance(self.competing, str) else self.competing

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column of the long table that is read."""
        named = [self.id, self.time, self.entry, *self.measured, *self._endings, self.outcome, *self.keep]
        return tuple(dict.fromkeys(name for name in named if name))

    @property
    def quantities(self) -> list[str]:
        """The columns in which stray text among numbers is a mistake, not a label."""
        return [name for name in self.columns if name not in (self.id, *self.categorical)]

    @property
    def untyped_covariates(self) -> list[str]:
        """Those whose stored type decides whether they are numbers or categories."""
        return [name for name in (*self.baseline, *self.covariates) if name not in self.categorical]

    @property
    def _endings(self) -> list[str]:
        named = (self.outcome_time, self.stop, self.status, self.competing)
        return [name for name in named if isinstance(name, str)]

    @model_validator(mode="before")
    @classmethod
    def _usual_statuses(cls, given: Any) -> Any:
        """1 is an event and 0 is none, unless the study says what the statuses are."""
        is_silent = isinstance(given, Mapping) and not given.keys() & {"events", "censored", "outcome"}
        return {**given, "censored": (0,)} if is_silent else given

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        problems = []
        if any(earlier >= later for earlier, later in pairwise([*self.visits, self.end])):
            problems.append("`visits` must increase, and `end` must come after the last.")
        if bool(self.treatment) == bool(self.baseline_treatment):
            problems.append(
                "Give either `treatment`, which can change at each visit, or `baseline_treatment`."
            )
        problems += self._ending_problems()
        roles = [*self.measured, *self._endings]
        if repeated := sorted({name for name in roles if roles.count(name) > 1}):
            problems.append(f"{listing(repeated)} has more than one role; keep one.")
        for key, names in (
            ("unmeasured", self.unmeasured),
            ("fill", self.fill),
            ("categorical", self.categorical),
        ):
            if strangers := [name for name in names if name not in (*self.baseline, *self.covariates)]:
                problems.append(f"`{key}` names {listing(strangers)}; add it to `baseline` or `covariates`.")
        if problems:
            raise ValueError(" ".join(problems))
        return self

    def _ending_problems(self) -> Iterator[str]:
        if bool(self.status) == bool(self.outcome):
            yield "Give either `status`, for the time to an event, or `outcome`, for what is measured at the end."
        for_events = {
            "outcome_time",
            "events",
            "censored",
            "competing",
            "first_event",
        } & self.model_fields_set
        if self.outcome and for_events:
            yield f"`{min(for_events)}` is for the time to an event; remove it, or name `status` for `outcome`."
        if sum(key is not None for key in (self.outcome_time, self.stop, self.period)) > 1:
            yield "Give only one of `outcome_time`, `stop` and `period`."
        if self.time and not self.id:
            yield "`time` needs `id`, the column that says whose each row is."
        if not self.time and (not self.outcome_time or self.covariates or self.treatment):
            yield "Name `time`. Without it each row is a subject, with `baseline_treatment` and `outcome_time`."
        statuses = [*set(self.events), *set(self.censored), *set(self.competing_statuses)]
        if both := sorted({str(status) for status in statuses if statuses.count(status) > 1}):
            yield f"Status {listing(both)} is in more than one of `events`, `censored` and `competing`."
