"""A sample: the values that every method sees, and what each column is for."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa

from samefold.core.arrays import Floats, Ints
from samefold.io.columns import Columns, Levels, to_arrow
from samefold.causal.wide.course import Course, erase_unobserved, follow
from samefold.causal.wide.folds import FOLD, fold_column
from samefold.causal.wide.nodes import Nodes
from samefold.causal.visits.person_visits import PersonVisits, VisitRoles, person_visits
from samefold.causal.wide.plans import discrete_values, plan_column
from samefold.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Contrast = Literal["difference", "ratio", "odds_ratio"]
GENERATED = "samefold:"  # begins the name of every column that samefold adds


@dataclass(frozen=True, eq=False)
class Cohort:
    """What a built-in method is given. A plug-in gets the one in `host/sample.py`."""

    columns: Columns
    levels: Levels
    roles: Nodes | VisitRoles
    # Each plan by name, and whether it reads the treatment that it replaces; None if that is unknown.
    modifies: dict[str, bool | None] = field(default_factory=dict)
    contrasts: tuple[Contrast, ...] = ()
    folds_given: bool = False  # by the user, not by default
    seed: int = 0
    # Tables that another method made for this one.
    tables: dict[str, pa.Table] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def nodes(self) -> Nodes:
        if not isinstance(self.roles, Nodes):
            raise InputError(
                "This method needs one row per subject, with `treatment` and `outcome` under [data]."
            )
        return self.roles

    @cached_property
    def person_visits(self) -> PersonVisits:
        if not isinstance(self.roles, VisitRoles):
            raise InputError("This method needs person-visit rows. Describe them under [data.visits].")
        return person_visits(self.columns, self.levels, self.roles)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The user's columns under the user's names, empty after censoring or an event."""
        return self._frame({name: name for name in self.columns if not name.startswith(GENERATED)})

    @cached_property
    def plans(self) -> dict[str, pd.DataFrame]:
        """For each plan, the treatment columns as the plan would set them."""
        return {
            plan: self._frame(
                {treatment: plan_column(plan, treatment) for treatment in self.nodes.treatments}
            )
            for plan in self.modifies
        }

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

    def digest(self, names: Iterable[str]) -> str:
        """Identifies the values of some columns."""
        digest = hashlib.sha256()
        for name in names:
            digest.update(repr((name, self.levels.get(name))).encode())
            digest.update(self.columns[name].data)
        return digest.hexdigest()

    def planned(self, plan: str, treatment: str) -> Floats:
        return self.columns[plan_column(plan, treatment)]

    def is_categorical(self, name: str) -> bool:
        return name in self.levels or (
            name in self.nodes.categorical and self.choices.get(name) != (0.0, 1.0)
        )

    def seen_by(self, *, folds: int | None = None, weighted: bool = True, known: bool = True) -> Cohort:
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

    def through(self, horizon: int) -> Cohort:
        """A survival sample, ended at visit `horizon`."""
        nodes = self.nodes.through(horizon)
        columns = erase_unobserved(self.columns, nodes, follow(self.columns, self.levels, nodes))
        return replace(self, columns=columns, roles=nodes)

    def _frame(self, sources: dict[str, str]) -> pd.DataFrame:
        columns = {name: self.columns[source] for name, source in sources.items()}
        levels = {name: self.levels[source] for name, source in sources.items() if source in self.levels}
        return to_arrow(columns, levels).to_pandas()
