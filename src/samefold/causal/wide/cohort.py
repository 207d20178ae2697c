"""A sample with one row per subject, and the plans that are asked about."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from samefold.causal.wide.course import Course, erase_unobserved, follow
from samefold.causal.wide.folds import RANK
from samefold.causal.wide.nodes import Nodes
from samefold.causal.wide.plans import discrete_values, followers, plan_column
from samefold.core.arrays import Columns, Floats, Ints, Levels, Mask
from samefold.core.sample import FOLD, GENERATED, Frames, Sample, fold_column
from samefold.io.columns import values_of

Contrast = Literal["difference", "ratio", "odds_ratio"]


@dataclass(frozen=True, eq=False)
class Cohort(Sample):
    roles: Nodes
    # Each plan by name, and whether it reads the treatment that it replaces; None if that is unknown.
    modifies: dict[str, bool | None] = field(default_factory=dict)
    contrasts: tuple[Contrast, ...] = ()
    folds_given: bool = False  # by the user, not by default

    NEEDS = "one row per subject, with `treatment` and `outcome` under [data]"
    STAGES = ("folds", "mechanism", "regression", "targeting", "influence")  # docs/explain.md defines them

    @property
    def nodes(self) -> Nodes:
        return self.roles

    @property
    def outcome_range(self) -> float:
        return self.outcome_span[1] - self.outcome_span[0]

    @property
    def question(self) -> tuple[Any, ...]:
        return self.modifies, self.contrasts, self.folds_given

    @property
    def frames(self) -> dict[str, Frames]:
        """For each plan, the treatment columns as the plan would set them."""
        return {
            "plans": {
                plan: {t: plan_column(plan, t) for t in self.nodes.treatments} for plan in self.modifies
            }
        }

    @property
    def levels_from(self) -> dict[str, str]:
        text = [treatment for treatment in self.nodes.treatments if treatment in self.levels]
        return {plan_column(plan, treatment): treatment for plan in self.modifies for treatment in text}

    def deciding_columns(self, every: bool) -> list[str]:
        planned = [name for name in self.columns if name.startswith(f"{GENERATED}plan:")]
        return [*(self.own_columns if every else self.nodes.roles), FOLD, RANK, *planned]

    def with_values(self, columns: Columns, levels: Levels) -> Self:
        """The sample with other values. A plan's column takes all the levels of its text treatment."""
        for name, treatment in replace(self, levels=levels).levels_from.items():
            codes = np.array([levels[treatment].index(level) for level in levels[name]], float)
            columns[name], levels[name] = values_of(columns[name], codes), levels[treatment]
        return replace(self, columns=columns, levels=levels)

    @cached_property
    def folds(self) -> Ints:
        """Each row's fold, from 1."""
        return self.columns[FOLD].astype(np.int64)

    @cached_property
    def course(self) -> Course:
        return follow(self.columns, self.levels, self.nodes)

    @cached_property
    def weights(self) -> Floats:
        return self.columns[self.nodes.weights] if self.nodes.weights else np.ones(len(self))

    @cached_property
    def clusters(self) -> Ints | None:
        """Each row's cluster, from 0."""
        return (
            np.unique(self.columns[self.nodes.cluster], return_inverse=True)[1]
            if self.nodes.cluster
            else None
        )

    @cached_property
    def choices(self) -> dict[str, tuple[float, ...] | None]:
        """The values of each treatment; None for a continuous one."""
        return {
            name: discrete_values(name, self.columns, self.levels, self.nodes)
            for name in self.nodes.treatments
        }

    @cached_property
    def binary_outcome(self) -> bool:
        outcome = self.course.outcome
        return not (np.abs(outcome * (1 - outcome)) > 0).any()

    @cached_property
    def outcome_span(self) -> tuple[float, float]:
        outcome = self.course.outcome
        return (0.0, 1.0) if self.binary_outcome else (float(np.nanmin(outcome)), float(np.nanmax(outcome)))

    def following(self, plan: str) -> Mask:
        """Which rows have followed the plan so far, by visit and row."""
        return np.array(list(followers(plan, self.columns, self.nodes, self.course)))

    def events(self, rows: Mask) -> Ints:
        """At each visit, how many of its `rows` have the event."""
        outcomes = (self.columns[v.outcome] if v.outcome else np.zeros(len(self)) for v in self.nodes.visits)
        return np.array([(outcome[among] == 1).sum() for outcome, among in zip(outcomes, rows, strict=True)])

    def planned(self, plan: str, treatment: str) -> Floats:
        return self.columns[plan_column(plan, treatment)]

    def is_categorical(self, name: str) -> bool:
        return name in self.levels or (
            name in self.nodes.categorical and self.choices.get(name) != (0.0, 1.0)
        )

    def seen_by(self, *, folds: int | None = None, weighted: bool = True, known: bool = True) -> Self:
        """The same rows for a method that has its own folds, or sets weights or known mechanisms aside."""
        sample = self
        if folds is not None:
            sample = replace(
                sample, columns={**self.columns, FOLD: self.columns[fold_column(folds)]}, folds_given=True
            )
        without: dict[str, Any] = {} if weighted else {"weights": None}
        if not known:
            without |= {"treatment_probability": [], "observed_probability": []}
        return replace(sample, roles=self.nodes.changed(**without)) if without else sample

    def through(self, horizon: int) -> Self:
        """A survival sample, ended at visit `horizon`."""
        nodes = self.nodes.through(horizon)
        columns = erase_unobserved(self.columns, nodes, follow(self.columns, self.levels, nodes))
        return replace(self, columns=columns, roles=nodes)
