"""Density ratios from a model of each treatment and censoring node."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from samefold.causal.estimators.problem import Problem
from samefold.causal.learners.calibration import Calibration, calibration, wants_calibration
from samefold.causal.mechanism.absorbing import Absorbing, absorbing_treatments
from samefold.causal.mechanism.choices import ChoiceModel, fit_choices
from samefold.causal.options.learner_names import Kind
from samefold.causal.options.node_models import node_formula
from samefold.causal.solvers.rowwise import masked, rows_where, select
from samefold.causal.wide.checks import is_binary
from samefold.causal.wide.course import holds
from samefold.causal.wide.formulas import Formula
from samefold.causal.wide.plans import plan_column
from samefold.core.arrays import Floats, Mask
from samefold.core.errors import FitError


@dataclass
class NodeModel:
    """The distribution of one node given its past."""

    problem: Problem
    node: str
    choices: tuple[float, ...]
    formula: Formula
    rows: Mask  # those that it was fitted on
    models: list[ChoiceModel]  # by split
    absorbing: Absorbing | None = None
    calibrations: list[Calibration] = field(default_factory=list)  # one for each of `held_out`

    def held_out(self, design: Floats) -> list[Floats]:
        by_split = [model(design) for model in self.models]
        return [self.problem.held_out(chance) for chance in zip(*by_split, strict=True)]

    def chances(
        self, replaced: Mapping[str, Floats] | None = None, design: Floats | None = None
    ) -> list[Floats]:
        """Each choice's probability, for every row."""
        sample = self.problem.sample
        if self.node in sample.nodes.known:
            fitted = [sample.columns[sample.nodes.known[self.node]]]
        else:
            design = self.problem.designs.matrix(self.formula, replaced) if design is None else design
            fitted = self.held_out(design)
            if self.calibrations:
                fitted = [
                    calibrate(chance) for calibrate, chance in zip(self.calibrations, fitted, strict=True)
                ]
        if self.absorbing:
            before = (replaced or {}).get(self.absorbing.before, sample.columns[self.absorbing.before])
            stays = np.isin(before, self.absorbing.values)
            fitted = [
                np.where(stays, before == choice, chance)
                for choice, chance in zip(self.choices[-len(fitted) :], fitted, strict=True)
            ]
        for rule in sample.nodes.deterministic:
            if rule.node == self.node:
                fitted[0] = np.where(
                    holds(rule, {**sample.columns, **(replaced or {})}, sample.levels), rule.value, fitted[0]
                )
        if len(self.choices) == 2:
            return [1 - fitted[0], fitted[0]]
        total = np.sum(fitted, axis=0)
        return [chance / total for chance in fitted]

    def chance_of(self, values: Floats, chances: list[Floats]) -> Floats:
        picked = chances[0]
        for choice, chance in zip(self.choices[1:], chances[1:], strict=True):
            picked = select(values == choice, chance, picked)
        return picked


class Propensities:
    """Every node's model, fitted on all rows or, given a `stratum`, on that plan's followers so far."""

    def __init__(self, problem: Problem, stratum: str | None = None) -> None:
        self._problem = problem
        self.nodes: list[list[NodeModel]] = []
        self._chances: dict[str, list[Floats]] = {}
        self._absorbing = absorbing_treatments(problem)
        columns = problem.sample.columns
        for index, visit in enumerate(problem.nodes.visits):
            eligible = problem.course.at_risk[index]
            if stratum is not None and index:
                eligible = eligible & problem.followers(stratum)[index - 1]
            self.nodes.append([])
            for node in visit.intervened:
                self.nodes[-1].append(self._fit(node, index, eligible))
                if stratum is not None and node != visit.observed:
                    eligible = eligible & (columns[node] == problem.sample.planned(stratum, node))
        observed = [
            [model.chance_of(columns[model.node], self._chances[model.node]) for model in v]
            for v in self.nodes
        ]
        self._unbounded, bounded = self.running_products(observed)
        with np.errstate(divide="ignore", invalid="ignore"):
            self._inverse = 1 / bounded
            self._inverse[1:] *= bounded[:-1]

    def ratios(self, plan: str, modifies: bool) -> Floats:
        """Per visit, the density of what happened under the plan over its density as observed."""
        problem = self._problem
        ratios = np.empty(self._inverse.shape)
        for index, visit in enumerate(problem.nodes.visits):
            counted, density = problem.course.stays[index], self._inverse[index]
            for treatment in visit.treatments:
                routes = list(self._routes(plan, treatment)) if modifies else []
                if routes:
                    density = density * sum(routes)
                else:
                    counted = counted & (
                        problem.sample.columns[treatment] == problem.sample.planned(plan, treatment)
                    )
            ratios[index] = masked(counted, density, 0.0)
        if not math.isfinite(ratios.sum()):
            raise FitError(
                f"A row on plan {plan!r} has fitted probability 0. Set a positive lower `probability_bounds`."
            )
        return ratios

    def smallest(self, rows: Mask) -> float:
        """The least unbounded probability of a history, among `rows` by visit."""
        return float(masked(rows.ravel(), self._unbounded.ravel(), 1.0).min())

    def share_below(self, plan: str, probability: float) -> float:
        """Each follower so far whose next step is that unlikely stands for the inverse of its chance so far."""
        problem = self._problem
        total, so_far, following = 0.0, problem.ones, problem.everyone
        for index, models in enumerate(self.nodes):
            onward = so_far
            for model in models:
                chances = self._chances[model.node]
                treatment = model.node in problem.sample.choices
                onward = onward * (
                    model.chance_of(problem.sample.planned(plan, model.node), chances)
                    if treatment
                    else chances[1]
                )
            rows = rows_where(
                (onward < probability) & (so_far >= probability) & following & problem.course.at_risk[index]
            )
            total += float((problem.weights[rows] / so_far[rows]).sum()) if rows.size else 0.0
            so_far, following = onward, problem.followers(plan)[index]
        return total / len(so_far)

    def under_plan(self, plan: str) -> tuple[Floats, Floats]:
        """Per visit, anyone's probability of having followed the plan so far: unbounded, and bounded."""
        planned = self._problem.planned(plan, self._problem.nodes.treatments)
        return self._following(planned, lambda model: {})

    def under_typical_future(self, plan: str, visit: int) -> tuple[Floats, Floats]:
        """The same, as far as it can be told at `visit`: each later covariate takes its mean or mode."""
        sample, nodes = self._problem.sample, self._problem.nodes
        planned = self._problem.planned(plan, nodes.treatments)
        planned = {
            name: np.where(np.isnan(values), _mode(values), values) for name, values in planned.items()
        }
        later = [name for following in nodes.visits[visit + 1 :] for name in following.covariates]

        def typical(model: NodeModel) -> dict[str, Floats]:
            seen = {name: sample.columns[name][model.rows] for name in later if name in model.formula.names}
            return {
                name: np.full(
                    len(sample),
                    _mode(values) if sample.is_categorical(name) or is_binary(values) else np.nanmean(values),
                )
                for name, values in seen.items()
            }

        return self._following(planned, typical)

    def _following(
        self, planned: dict[str, Floats], replace: Callable[[NodeModel], dict[str, Floats]]
    ) -> tuple[Floats, Floats]:
        ones = np.ones(len(self._problem.sample))

        def factor(model: NodeModel, settled: Mask) -> Floats:
            wanted = planned.get(model.node, ones)
            chance = model.chance_of(wanted, model.chances(planned | replace(model)))
            return np.where(settled, 1.0, chance + wanted * 0)

        return self.running_products(
            [
                [factor(model, settled) for model in models]
                for models, settled in zip(self.nodes, self._problem.course.settled, strict=True)
            ]
        )

    def running_products(self, factors: list[list[Floats]]) -> tuple[Floats, Floats]:
        options = self._problem.options
        low, high = self._problem.bounds
        products = np.ones(self._problem.course.stays.shape)
        for index, visit_factors in enumerate(factors):
            if index:
                products[index] = products[index - 1]
            for factor in visit_factors:
                products[index] *= np.clip(factor, low, high) if options.bounds_on == "factor" else factor
        return products, products if options.bounds_on == "factor" else np.minimum(
            np.maximum(products, low), high
        )

    def _routes(self, plan: str, treatment: str) -> Iterator[Floats]:
        """The chance of each natural value that the plan would turn into the observed treatment."""
        sample = self._problem.sample
        for choice, chance in zip(sample.choices[treatment] or (), self._chances[treatment], strict=True):
            if (column := plan_column(plan, treatment, choice)) in sample.columns:
                yield chance * (sample.columns[column] == sample.columns[treatment])

    def _fit(self, node: str, index: int, eligible: Mask) -> NodeModel:
        problem, sample = self._problem, self._problem.sample
        kind: Kind = "treatment" if node in sample.choices else "observed"
        choices = sample.choices.get(node) or (0.0, 1.0)
        formula = node_formula(problem.nodes, problem.options, kind, index, node)
        model, design = NodeModel(problem, node, choices, formula, eligible, []), None
        if node not in problem.nodes.known:
            for rule in problem.nodes.deterministic:
                if rule.node == node:
                    eligible = eligible & ~holds(rule, sample.columns, sample.levels)
            if absorbing := self._absorbing.get(node):
                model.absorbing = absorbing
                eligible = eligible & ~np.isin(sample.columns[absorbing.before], absorbing.values)
            design = problem.designs.matrix(formula)
            model.rows = eligible if eligible.any() else model.rows
            model.models = [
                fit_choices(problem, kind, node, choices, formula, design, eligible, split)
                for split in problem.splits
            ]
            if wants_calibration(problem, kind):
                fitted = model.held_out(design)
                model.calibrations = [
                    calibration(problem, chance, sample.columns[node] == choice, eligible)
                    for choice, chance in zip(choices[-len(fitted) :], fitted, strict=True)
                ]
        self._chances[node] = model.chances(design=design)
        return model


def _mode(values: Floats) -> float:
    """The most common value; of several, the one that comes first."""
    present = values[~np.isnan(values)]
    _, first, counts = np.unique(present, return_index=True, return_counts=True)
    return float(present[first[counts == counts.max()].min()])
