"""Where a Wald interval means nothing: followers whose outcomes do not vary, or are very few."""

from collections.abc import Collection, Mapping

import numpy as np

from samefold.arrays import Floats, Mask
from samefold.errors import FitError
from samefold.estimators.problem import Problem

# The risks at which a contrast is 0 or infinite.
_UNDEFINED_AT = {"ratio": (0,), "odds_ratio": (0, 1)}
_FEWEST_FOLLOWERS = 5  # independent units, below which the fit warns
# One event gives a working model about 1 in each direction. Where there is none, the solver stops far below this.
_LEAST_INFORMATION = 1e-4


def check_boundaries(problem: Problem, weights: Mapping[str, Floats], modelled: Collection[str] = ()) -> None:
    """`weights` holds, for each plan, every row's weight under it by visit.

    The `modelled` plans have a mean that rests on regressions, whatever their followers' outcomes are.
    """
    for plan, weight in weights.items():
        follows = _followers(problem, weight)
        _check_count(problem, plan, follows)
        if plan not in modelled:
            _check_outcomes(problem, plan, follows)


def check_follower_counts(problem: Problem, weights: Mapping[str, Floats]) -> None:
    for plan, weight in weights.items():
        _check_count(problem, plan, _followers(problem, weight))


def _followers(problem: Problem, weight: Floats) -> Mask:
    course = problem.course
    follows: Mask = np.logical_and.reduce((weight > 0) | ~course.at_risk)
    return follows & (problem.weights > 0) & ~np.isnan(course.outcome)


def _check_count(problem: Problem, plan: str, follows: Mask) -> None:
    """Targeting fits a lone follower exactly, so the influence curve shows none of its variance."""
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
    _note_too_narrow(problem, plan, fact)


def _check_outcomes(problem: Problem, plan: str, follows: Mask) -> None:
    """A risk of 0 comes out as rounding error, and a ratio with it as huge but seemingly precise."""
    sample, outcome = problem.sample, problem.course.outcome
    shared = outcome[follows.argmax()]
    if not follows.any() or np.count_nonzero(follows & (outcome != shared)):
        return
    who, value = ("Nobody", 1) if sample.binary_outcome and shared == 0 else ("Everybody", shared)
    fact = f"{who} who follows plan {plan!r} has {sample.nodes.final_outcome} = {value:g}"
    undefined = [kind for kind in sample.contrasts if shared in _UNDEFINED_AT.get(kind, ())]
    if undefined and len(problem.plans) > 1 and not problem.options.conventions:
        raise FitError(f"{fact}, so the {undefined[0]} is undefined. Use the difference.")
    _note_too_narrow(problem, plan, fact)


def _note_too_narrow(problem: Problem, plan: str, fact: str) -> None:
    if plan not in problem.inference.withheld:
        problem.note(f"{fact}, so intervals that involve this plan are too narrow.")


def check_working_model(problem: Problem, information: Floats, gram: Floats) -> None:
    """`information` is `gram` with each row weighted by its fitted variance."""
    least = np.linalg.eigvals(np.linalg.solve(gram, information)).real.min()
    if least * len(problem.sample) > _LEAST_INFORMATION:
        return
    fact = "The working model fits a risk of 0 or 1 for some plan, horizon or subgroup, so a coefficient is infinite"
    if not problem.options.conventions:
        raise FitError(f"{fact}. Use a model with fewer terms, or compare the plans' means with tmle.")
    problem.note(f"{fact} and its interval means nothing.")
