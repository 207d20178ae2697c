"""What the packages for one binary treatment at one visit have in common: their data, their models and their stages."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from samefold.causal.inference.units import Units
from samefold.causal.mechanism.ratios import probability_column
from samefold.causal.options.learner_names import Kind, library, per_kind
from samefold.causal.options.node_models import node_formula
from samefold.causal.options.predictions import PREDICTIONS, ratio_column, regression_column
from samefold.causal.options.presets import Chosen, Preset
from samefold.causal.options.scale import OutcomeScale
from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort
from samefold.causal.wide.formulas import Formula
from samefold.core.arrays import Floats
from samefold.core.errors import InputError
from samefold.core.fit import Fit, Stage
from samefold.core.method import Releases
from samefold.core.sample import FOLD
from samefold.r.messages import Reply
from samefold.r.r_method import Call
from samefold.references.calls import common_call, package_options, r_learner, read_estimates
from samefold.references.naming import RNames


class PointNames(RNames):
    """These packages call the nodes A, Delta and Y, so no covariate keeps its own name. A category is indicators."""

    def __init__(self, sample: Cohort) -> None:
        super().__init__(sample, set(sample.nodes.predictors))
        (visit,) = sample.nodes.visits
        fixed = {visit.treatments[0]: "A", visit.observed: "Delta", visit.outcome: "Y"}
        self.names |= {node: name for node, name in fixed.items() if node}
        self.covariates = [name for name in sample.nodes.predictors if name not in fixed]
        for name in filter(sample.is_categorical, self.covariates):
            self.spread(name)

    def __getitem__(self, name: str) -> str:
        return f"({' + '.join(self.indicators[name])})" if name in self.indicators else self.names[name]

    def terms(self, package: str, formula: Formula) -> str:
        """A formula's right-hand side, where indicators of each category's later levels give the same design."""
        margins = [set(term) for term in formula.terms] + [set()] * formula.intercept
        for term in formula.terms:
            for factor in term:
                spread = [name for name in factor.names if name in self.indicators]
                if spread and not (factor.is_column and set(term) - {factor} in margins):
                    raise InputError(
                        f"{package} is given the category {spread[0]!r} as indicators, so a formula may use it only "
                        "by name, and beside the same term without it. Add that term, or make a column of it."
                    )
        return self.formula("", formula).removeprefix(" ~ ")


def point_options(
    options: Chosen, sample: Cohort, releases: Releases, preset: Preset, settable: Collection[str]
) -> Chosen:
    """As `package_options`, but still telling what the user set, since the rest is left to the package's defaults."""
    nodes = sample.nodes
    if len(nodes.visits) > 1 or nodes.competing or nodes.deterministic:
        raise InputError(
            f"{preset.name} is for one visit, with no competing event or deterministic node. Compare with r:ltmle."
        )
    if list(sample.choices.values()) != [(0.0, 1.0)] or nodes.treatments[0] in sample.levels:
        raise InputError(
            f"{preset.name} needs one treatment, coded 0 or 1. Recode it, or compare with r:lmtp_tmle."
        )
    resolved = package_options(options, sample, releases, preset, settable)
    resolved.model_fields_set.intersection_update(options.model_fields_set)
    return resolved


def plan_arms(package: str, sample: Cohort) -> list[int]:
    """The treatment that each plan gives everyone."""
    arms: list[int] = []
    for plan, modifies in sample.modifies.items():
        given = set(sample.planned(plan, sample.nodes.treatments[0]))
        if modifies or given not in ({0}, {1}) or not given.isdisjoint(arms):
            raise InputError(
                f"{package} takes one plan that treats everyone and one that treats nobody, and plan {plan!r} is "
                "neither or a repeat. Remove it, or compare with r:lmtp_tmle."
            )
        arms.append(int(given.pop()))
    return arms


def point_call(package: str, sample: Cohort, options: Options, names: PointNames) -> Call:
    made = common_call(package, package, sample, options, names)
    made.options |= {
        "names": {name: [own, *names.indicators.get(name, ())] for name, own in names.names.items()},
        "categorical": [names.names[name] for name in names.covariates if sample.is_categorical(name)],
        "covariates": names.each(names.covariates),
        "arms": plan_arms(package, sample),
        "folds": FOLD if options.cross_fit else None,
    }
    made.columns += [FOLD] * bool(options.cross_fit)
    made.folds = sample.folds.astype(float) if options.cross_fit else np.ones(len(sample))
    return made


def point_models(
    package: str, sample: Cohort, options: Options, names: PointNames
) -> tuple[dict[Kind, str], dict[Kind, list[dict[str, Any]]]]:
    """For each node that is modelled, either the terms of its GLM or its learners."""
    (visit,) = sample.nodes.visits
    nodes: Mapping[Kind, str | None] = {
        "treatment": visit.treatments[0],
        "observed": visit.observed,
        "outcome": "",
    }
    terms, libraries = {}, {}
    for kind, node in nodes.items():
        if node in sample.nodes.known or not (node or kind == "outcome"):
            continue
        if (learners := library(options.learners, kind)) == ["glm"]:
            terms[kind] = names.terms(package, node_formula(sample.nodes, options, kind, 0, node or ""))
        elif per_kind(options.formulas, kind, None, "formulas") is None:
            libraries[kind] = [r_learner(entry) for entry in learners]
        else:
            raise InputError(
                f"{package} takes a formula or learners for the {kind} model, not both. Remove one of them."
            )
    return terms, libraries


def read_point_fit(reply: Reply, sample: Cohort, options: Options, detail: bool) -> Fit:
    fit = Fit(read_estimates(reply, math.inf))
    if not detail:
        return fit
    scale, units, folds = OutcomeScale.of(sample, options), Units.of(sample), reply.vectors["folds"]
    low, high = scale.span
    fit.stages[Stage("folds", "")] = folds
    predictions: dict[str, Floats] = {}
    for number, plan in enumerate(sample.modifies, 1):
        probability, initial, targeted, curve = (
            reply.vectors[f"{name}/{number}"] for name in ("probability", "regression", "targeting", "curve")
        )
        treatment = sample.nodes.treatments[0]
        follows = sample.course.stays[0] & (sample.columns[treatment] == sample.planned(plan, treatment))
        weight = np.divide(1, probability, out=np.zeros(len(sample)), where=follows)
        stages = {"mechanism": weight, "regression": initial, "targeting": targeted}
        fit.stages |= {Stage(name, plan, 1): values for name, values in stages.items()}
        if curve.size:  # a mean for each unit
            totals = curve * units.sizes
            fit.stages[Stage("influence", plan)] = (
                totals if units.clusters is None else totals[units.clusters]
            )
        predictions |= {ratio_column(plan, 0): weight, probability_column(plan, 0): probability}
        # Only a row's held-out prediction is ever used, so it can stand for every split's.
        predictions |= {
            regression_column(plan, 0, split, planned): (initial - low) / (high - low)
            for split in range(int(folds.max()))
            for planned in (False, True)
        }
    fit.tables[PREDICTIONS] = pa.table(predictions)
    return fit
