"""Density ratios by classification (Díaz, Williams, Hoffman and Schenck, 2023, section 5.4).

Each row is paired with a copy that has the planned treatment and stays observed. A classifier's odds that
a row is a copy estimate the ratio, for any kind of treatment.
"""

import numpy as np

from samefold.causal.estimators.problem import Problem
from samefold.causal.learners.calibration import calibration, wants_calibration
from samefold.causal.mechanism.doses import ratio_terms
from samefold.causal.options.node_models import node_formula
from samefold.causal.wide.formulas import Formula, main_terms
from samefold.core.arrays import Floats
from samefold.core.errors import InputError
from samefold.io.columns import value_digest

_LARGEST_PROBABILITY = 0.999


def classified_ratios(problem: Problem, plan: str, modifies: bool, fitted: dict[str, Floats]) -> Floats:
    """`fitted` is shared between plans, so that those which agree at a visit use one classifier there."""
    sample, nodes, options = problem.sample, problem.nodes, problem.options
    if options.stratify is True or any(rule.node != nodes.final_outcome for rule in nodes.deterministic):
        raise InputError(
            "Classified density ratios cannot be stratified or given deterministic nodes. "
            'Set `mechanism = "propensity"`, or `stratify = "outcome"`.'
        )
    ratios = np.empty(problem.course.stays.shape)
    for index, visit in enumerate(nodes.visits):
        key = (
            f"{index}:{[value_digest(values) for values in problem.planned(plan, visit.treatments).values()]}"
        )
        if key not in fitted:
            fitted[key] = (
                _copy_probability(problem, plan, index) if visit.intervened else np.full(len(sample), 0.5)
            )
        probability = fitted[key]
        counted = problem.course.stays[index]
        if not modifies:
            repeated = nodes.single_treatment and options.baseline_treatment == "every_visit"
            for treatment in nodes.treatments if repeated else visit.treatments:
                counted = counted & (sample.columns[treatment] == sample.planned(plan, treatment))
            if options.ratio_floor:
                probability = np.maximum(probability, 0.5)
        ratios[index] = np.where(
            counted, probability / (1 - np.minimum(probability, _LARGEST_PROBABILITY)), 0.0
        )
    return ratios


def _copy_probability(problem: Problem, plan: str, index: int) -> Floats:
    visit, rows = problem.nodes.visits[index], len(problem.sample)
    history = node_formula(problem.nodes, problem.options, "treatment", index, visit.intervened[0])
    terms = history.terms + main_terms(visit.intervened).terms + ratio_terms(problem, plan, history, index)
    formula = Formula(terms, history.intercept)
    planned = problem.planned(plan, visit.treatments) | (
        {visit.observed: np.ones(rows)} if visit.observed else {}
    )
    natural, copies = problem.designs.matrix(formula), problem.designs.matrix(formula, planned)
    stacked = np.concatenate([natural, copies], axis=1)
    is_copy = np.repeat([0.0, 1.0], rows)
    what = f"the density ratio at visit {index + 1}"
    at_risk = problem.course.at_risk[index]
    models = [
        problem.learn("treatment", formula, stacked, is_copy, at_risk, split, what=what)
        for split in problem.splits
    ]
    probability = problem.held_out(model.values(natural) for model in models)
    if not wants_calibration(problem, "treatment"):
        return probability
    of_copies = problem.held_out(model.values(copies) for model in models)
    return calibration(problem, np.concatenate([probability, of_copies]), is_copy == 1, at_risk)(probability)
