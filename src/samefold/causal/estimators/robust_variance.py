"""The targeted estimate of an influence curve's variance (Tran, Petersen, Schwab and van der Laan, 2018).

Each visit adds to the variance E[σ²_t / G_t] under the plan, where σ²_t is the conditional variance of the
next prediction and G_t the probability of having followed the plan. That is itself a mean under the plan,
so it can be estimated by TMLE. Unlike the sample variance, it counts the rare histories that nobody in the
sample happened to follow.
"""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np

from samefold.causal.estimators.problem import Problem
from samefold.causal.estimators.sequential import Pass
from samefold.causal.estimators.variance_terms import VarianceTerms
from samefold.causal.inference.intervals import Least
from samefold.causal.mechanism.ratios import Mechanism
from samefold.core.arrays import Floats


def obstacle_to_targeting(problem: Problem, mechanism: Mechanism) -> str:
    """What rules the targeted variance out, as it does in ltmle; empty if nothing does."""
    nodes = problem.nodes
    obstacles = {
        "a continuous outcome": not problem.sample.binary_outcome,
        "stratified fits": problem.options.stratify,
        "clusters": nodes.cluster,
        "a competing or deterministic outcome": nodes.competing
        or any(r.node == nodes.final_outcome for r in nodes.deterministic),
        "shifts, classified ratios or taken predictions": not all(map(mechanism.is_rule, problem.plans)),
    }
    return next((obstacle for obstacle, present in obstacles.items() if present), "")


def least_standard_errors(problem: Problem, mechanism: Mechanism, passes: Mapping[str, Pass]) -> Least:
    """A plan and the first are taken together as a saturated working model, if they are contrasted."""
    terms = VarianceTerms(problem, mechanism, passes)
    first, *later = problem.plans
    paired = bool(later and problem.sample.contrasts)
    rows = len(problem.sample)

    @cache
    def covariance(plans: tuple[str, ...]) -> Floats:
        basis = np.tril(np.ones((len(plans), len(plans))))
        score = score_variance(terms, {plan: row[:, None] for plan, row in zip(plans, basis, strict=True)})
        kept = np.array([problem.weights @ terms.unbounded_share(plan) / rows for plan in plans])
        to_means = np.linalg.inv(basis.T * kept) * (problem.scale.span[1] - problem.scale.span[0])
        return to_means @ score @ to_means.T / rows

    def least(slopes: Mapping[str, float]) -> float:
        other = next((plan for plan in slopes if plan != first), None)
        plans = (first, other or later[0]) if paired else tuple(slopes)
        gradient = np.array([slopes.get(plan, 0.0) for plan in plans])
        return math.sqrt(max(gradient @ covariance(plans) @ gradient, 0.0))

    return least


def score_variance(terms: VarianceTerms, factors: Mapping[str, Floats]) -> Floats:
    """The variance of Σ_d h_d D_d, where `factors` holds each plan's h_d: one row per coefficient."""
    size = len(next(iter(factors.values())))
    total = np.zeros((size, size))
    for last in terms.lasts:
        step, parted = np.zeros((size, size)), terms.have_parted(factors, last)
        for plan, factor in factors.items():
            if parted:
                step += np.outer(factor[:, 0], factor[:, 0]) * terms.own_term(plan, last)
                continue
            for i, j in zip(*np.tril_indices(size), strict=True):
                step[i, j] += terms.shared_term(
                    plan, last, {other: factor[i] * h[j] for other, h in factors.items()}
                )
        total += _positive_definite(step)
    return total


def _positive_definite(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix, "L")
    return (vectors * np.maximum(values, 0.0)) @ vectors.T  # type: ignore[no-any-return]
