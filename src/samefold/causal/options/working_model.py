"""A working marginal structural model, as both languages are given it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort
from samefold.causal.wide.formulas import Formula, parse_formula
from samefold.core.arrays import Floats
from samefold.core.errors import InputError, listing, suggest

VISIT = "visit"  # in a working model, the number of the horizon's visit


class MsmOptions(Options):
    model: str = Field(
        description="The logit of the mean outcome, in terms of `summaries`, `visit` and baseline covariates."
    )
    summaries: dict[str, dict[str, float | list[float]]] = Field(
        default={}, description="For each summary, each plan's value: one number, or one per horizon."
    )
    horizons: list[int] | None = Field(
        default=None, description="The visits whose risks the model is fitted to. Unset, the last alone."
    )
    plan_weights: Literal["empirical", "equal"] = Field(
        default="empirical",
        description="Weigh a plan by the share of rows that follow it, or weigh all alike.",
    )


@dataclass(frozen=True)
class WorkingModel:
    formula: Formula
    horizons: list[int]
    summaries: dict[str, Floats]  # (plans, horizons)

    @property
    def has_covariates(self) -> bool:
        return bool(set(self.formula.names) - self.summaries.keys())

    @property
    def estimands(self) -> list[str]:
        terms = [":".join(factor.label for factor in term) for term in self.formula.terms]
        return [f"coefficient[{term}]" for term in ["intercept"] * self.formula.intercept + terms]


def working_model(sample: Cohort, options: MsmOptions) -> WorkingModel:
    nodes, formula = sample.nodes, parse_formula(options.model)
    recorded = [number for number, visit in enumerate(nodes.visits, 1) if visit.outcome]
    horizons = options.horizons or recorded[-1:]
    if sorted(set(horizons)) != horizons or not set(horizons) <= set(recorded):
        raise InputError(
            f"horizons must rise, and be among the visits with an outcome: {listing(recorded, 20)}."
        )
    summaries = {VISIT: np.tile(np.array(horizons, float), (len(sample.modifies), 1))}
    summaries |= {
        name: _summary(name, values, sample, len(horizons)) for name, values in options.summaries.items()
    }
    baseline = (*nodes.baseline, *nodes.visits[0].covariates)
    for name in formula.names:
        if name in summaries and name in nodes.roles:
            raise InputError(
                f"In the working model, {name!r} could be a summary or a column. Rename one of them."
            )
        if name not in summaries and name not in baseline:
            raise InputError(
                f"The working model uses {name!r}, which is no summary or baseline covariate. "
                f"{suggest(name, [*summaries, *baseline])}"
            )
        if name in baseline and sample.is_categorical(name):
            raise InputError(
                f"The working model uses the categorical column {name!r}. Give it columns of 0s and 1s instead."
            )
    return WorkingModel(
        formula, horizons, {name: values for name, values in summaries.items() if name in formula.names}
    )


def _summary(name: str, values: dict[str, float | list[float]], sample: Cohort, horizons: int) -> Floats:
    if values.keys() != sample.modifies.keys() or any(
        isinstance(v, list) and len(v) != horizons for v in values.values()
    ):
        raise InputError(
            f"summaries.{name} needs a number, or a list of {horizons}, for each plan: "
            f"{listing(list(sample.modifies), 20)}."
        )
    return np.array([np.broadcast_to(values[plan], horizons) for plan in sample.modifies], float)
