"""What each plan's mean rests on, and where that is too little: few followers, or outcomes that do not vary."""

import math
from collections.abc import Collection, Iterable

import numpy as np

from samefold.causal.estimators.problem import Problem
from samefold.causal.inference.units import Support
from samefold.causal.mechanism.ratios import Mechanism
from samefold.core.arrays import Floats, Mask
from samefold.core.errors import FitError

# The risks at which a contrast is 0 or infinite.
_UNDEFINED_AT = {"ratio": (0,), "odds_ratio": (0, 1)}
_FEWEST_FOLLOWERS = 5  # independent units, below which the fit warns
# One event gives a working model about 1 in each direction. Where there is none, the solver stops far below this.
_LEAST_INFORMATION = 1e-4


def check_boundaries(
    problem: Problem, mechanism: Mechanism, modelled: Collection[str] = (), *, weighted: bool = True
) -> None:
    """The `modelled` plans have a mean that rests on regressions, whatever their followers' outcomes are.

    An estimator that is not `weighted` counts every follower alike.
    """
    for plan in problem.plans:
        weights = mechanism.final_weights(plan)
        follows = _measure_support(problem, plan, weights if weighted else np.sign(weights), plan in modelled)
        if plan not in modelled:
            _check_outcomes(problem, plan, follows)


def check_followers(problem: Problem, mechanism: Mechanism, plans: Iterable[str]) -> None:
    for plan in plans:
        _measure_support(problem, plan, mechanism.final_weights(plan), modelled=False)


def _measure_support(problem: Problem, plan: str, weights: Floats, modelled: bool) -> Mask:
    """Tell the inference what the plan rests on, and return its followers."""
    weights = weights * problem.weights
    follows = weights > 0
    _check_count(problem, plan, follows)
    if problem.inference.reads_support and (count := int(np.count_nonzero(follows))):
        ones = int(np.count_nonzero(follows & (problem.outcome == 1)))
        events = min(ones, count - ones) if problem.sample.binary_outcome and not modelled else math.inf
        problem.inference.support[plan] = Support.of(weights, problem.units, events)
    return follows


def _check_count(problem: Problem, plan: str, follows: Mask) -> None:
    """Withhold the interval of a plan with one follower, whom targeting fits exactly."""
    clusters = problem.units.clusters
    count = np.count_nonzero(follows if clusters is None else np.bincount(clusters[follows]))
    if count >= _FEWEST_FOLLOWERS:
        return
    unit = "row" if clusters is None else "cluster"
    fact = f"Only {f'one {unit} follows' if count == 1 else f'{count} {unit}s follow'} plan {plan!r}"
    # A preset goes on, as its package does.
    if count < 2 and not problem.options.conventions:
        problem.inference.withheld.add(plan)
        problem.note(f"{fact}, so what rests on this plan has no standard error. That takes two or more.")
    _note_consequence(problem, plan, fact, allowed_for=problem.options.quantile == "t_effective")


def _check_outcomes(problem: Problem, plan: str, follows: Mask) -> None:
    """Handle followers who all have one outcome. A risk of 0 would give a huge, seemingly precise ratio."""
    sample, outcome, inference = problem.sample, problem.course.outcome, problem.inference
    shared = outcome[follows.argmax()]
    if not follows.any() or np.count_nonzero(follows & (outcome != shared)):
        return
    name = sample.nodes.final_outcome
    who = "Nobody" if sample.binary_outcome and shared == 0 else "Everybody"
    fact = f"{who} who follows plan {plan!r} has {f'{name} = 1' if sample.binary_outcome else f'the same {name}'}"
    undefined = [kind for kind in sample.contrasts if shared in _UNDEFINED_AT.get(kind, ())]
    if undefined and len(problem.plans) > 1 and not problem.options.conventions:
        raise FitError(f"{fact}, so the {undefined[0]} is undefined. Use the difference.")
    if problem.options.variance == "auto" and not sample.binary_outcome and plan not in inference.withheld:
        inference.withheld.add(plan)
        problem.note(f"{fact}, so what rests on this plan has no standard error.")
    _note_consequence(problem, plan, fact, allowed_for=inference.scored)


def _note_consequence(problem: Problem, plan: str, fact: str, *, allowed_for: bool) -> None:
    if plan not in problem.inference.withheld:
        narrow = f"{fact}, so intervals that involve this plan are too narrow."
        problem.note(f"{fact}; the intervals allow for that." if allowed_for else narrow)


def check_working_model(problem: Problem, information: Floats, gram: Floats) -> None:
    """`information` is `gram` with each row weighted by its fitted variance."""
    least = np.linalg.eigvals(np.linalg.solve(gram, information)).real.min()
    if least * len(problem.sample) > _LEAST_INFORMATION:
        return
    fact = "The working model fits a risk of 0 or 1 for some plan, horizon or subgroup, so a coefficient is infinite"
    if not problem.options.conventions:
        raise FitError(f"{fact}. Use a model with fewer terms, or compare the plans' means with tmle.")
    problem.note(f"{fact} and its interval means nothing.")
