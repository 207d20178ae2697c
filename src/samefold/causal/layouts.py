"""The two arrangements of causal data: one row per subject, which long data are turned into, and person-visits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import pyarrow as pa

from samefold.causal.inference.estimands import estimands
from samefold.causal.long.long_roles import LongLayout
from samefold.causal.long.widening import widen
from samefold.causal.truths import true_values
from samefold.causal.visits.person_visits import VisitRoles
from samefold.causal.visits.visit_checks import refuse_dates
from samefold.causal.visits.visit_sample import VisitSample
from samefold.causal.wide.cohort import Cohort, Contrast
from samefold.causal.wide.description import describe
from samefold.causal.wide.nodes import Nodes
from samefold.causal.wide.prepare import Question, prepare, select_columns
from samefold.core.errors import InputError
from samefold.core.layout import Layout, SampleDescription, Truths, WantedColumns
from samefold.core.settings import Settings
from samefold.laws import Law
from samefold.study.study_file import StudyFile, Table, Variation

Parsed = TypeVar("Parsed")


class PlanVariation(Variation):
    plans: Table | None = None


class Study(StudyFile):
    """A study file's contents. Relative paths start at `folder`."""

    contrasts: list[Contrast] = ["difference"]
    plans: Table = {}
    scenarios: dict[str, PlanVariation] = {}  # type: ignore[assignment]


class Shape(Settings):
    """The keys of `[data]` that the layouts add, besides those of `Nodes`."""

    folds: Any = None
    long: LongLayout | None = None
    visits: VisitRoles | None = None


def layout(study: Study, variation: Variation, data: Table, problems: list[str]) -> Layout | None:
    def attempt(model: Callable[[Table, str], Parsed], given: Table, source: str) -> Parsed | None:
        try:
            return model(given, source)
        except InputError as error:
            problems.append(str(error))
            return None

    shape = attempt(Shape.parse, {key: data[key] for key in Shape.model_fields if key in data}, "data")
    roles = {key: value for key, value in data.items() if key in Nodes.model_fields}
    if "long" in data and "visits" in data:
        problems.append("data: give `long`, for the estimators of a wide table, or `visits`, not both.")
    if "long" in data and "law" in data:
        problems.append("data: `long` is for files. Let the law return one row per subject.")
    if "visits" in data:
        stray = [*roles, *(["folds"] if "folds" in data else []), *(["plans"] if study.plans else [])]
        problems += [
            f"`{key}` is for one row per subject, and has no meaning beside [data.visits]." for key in stray
        ]
        return shape and shape.visits and VisitLayout(shape.visits)  # type: ignore[return-value]
    plans = getattr(variation, "plans", None)
    asked = {
        "plans": study.plans if plans is None else plans,
        "contrasts": study.contrasts,
        "folds": data.get("folds"),
    }
    question = attempt(Question.parse, asked, "study")
    if "long" not in data:
        attempt(Nodes.parse, roles, "data")
    return WideLayout(roles, question, shape.long) if question and shape else None


@dataclass(frozen=True)
class WideLayout:
    roles: Table  # the keys of `Nodes`; long data add to them once they are read
    question: Question
    long: LongLayout | None

    @cached_property
    def _nodes(self) -> Nodes:
        return Nodes.parse(self.roles, "data")

    def columns(self) -> WantedColumns:
        if self.long:
            return WantedColumns(list(self.long.columns), self.long.quantities, self.long.untyped_covariates)
        return WantedColumns(list(self._nodes.roles), self._nodes.measured, self._nodes.untyped_covariates)

    def prepare(self, table: Any, *, seed: int, folds: Sequence[int], keep_all: bool, source: str) -> Cohort:
        wide = self.long and widen(table, self.long)
        nodes = Nodes.parse(wide.roles | self.roles, "data") if wide else self._nodes
        sample = prepare(
            wide.table if wide else table,
            nodes,
            self.question,
            seed=seed,
            method_folds=folds,
            keep_all=keep_all,
            source=source,
        )
        return replace(sample, notes=(str(wide.report),)) if wide else sample

    def describe(self, sample: Cohort) -> SampleDescription:
        return describe(sample)

    def estimands(self) -> list[str]:
        return [estimand.name for estimand in estimands(list(self.question.plans), self.question.contrasts)]

    def truths(
        self, law: Law | None, parameters: Mapping[str, Any], stated: Mapping[str, float], names: set[str]
    ) -> Truths:
        return true_values(law, parameters, stated, names, self.question, self.roles)

    def identity(self) -> dict[str, Any]:
        data = {"long": self.long.model_dump(exclude_unset=True)} if self.long else {}
        return {"data": data, "roles": self.roles, "question": dict(self.question)}


@dataclass(frozen=True)
class VisitLayout:
    roles: VisitRoles

    def columns(self) -> WantedColumns:
        return WantedColumns(list(self.roles.columns), self.roles.quantities, self.roles.untyped_covariates)

    def prepare(
        self, table: Any, *, seed: int, folds: Sequence[int], keep_all: bool, source: str
    ) -> VisitSample:
        if isinstance(table, pa.Table):
            refuse_dates(table, self.roles.timing)
        named = dict.fromkeys(self.roles.columns, "named under [data.visits]")
        sample = VisitSample(
            *select_columns(table, named, keep_all=keep_all, source=source), self.roles, seed=seed
        )
        _ = sample.person_visits  # checks the rows
        return sample

    def describe(self, sample: VisitSample) -> SampleDescription:
        return SampleDescription([], [])

    def estimands(self) -> list[str]:
        return []

    def truths(
        self, law: Law | None, parameters: Mapping[str, Any], stated: Mapping[str, float], names: set[str]
    ) -> Truths:
        return true_values(law, parameters, stated, names)

    def identity(self) -> dict[str, Any]:
        return {"data": {"visits": self.roles.model_dump(exclude_unset=True)}, "roles": {}, "question": None}
