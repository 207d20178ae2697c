"""Risks estimated at 0 or 1, where a Wald interval means nothing."""

from collections.abc import Mapping

import numpy as np

from samefold.arrays import Floats
from samefold.errors import FitError
from samefold.estimators.problem import Problem

# The risks at which a contrast is 0 or infinite.
_UNDEFINED_AT = {"ratio": (0,), "odds_ratio": (0, 1)}
# One event gives a working model about 1 in each direction. Where there is none, the solver stops far below this.
_LEAST_INFORMATION = 1e-4


def check_boundaries(problem: Problem, weights: Mapping[str, Floats]) -> None:
    """Such a risk comes out as rounding error, and a ratio with it as huge but seemingly precise.

    `weights` holds, for each plan to check, every row's weight under it by visit.
    """
    sample, course = problem.sample, problem.course
    if not sample.binary_outcome:
        return
    counted, gone = problem.weights > 0, ~course.at_risk
    exceptions = [counted & (course.outcome == 1), counted & (course.outcome == 0)]
    for plan, weight in weights.items():
        follows = np.logical_and.reduce((weight > 0) | gone)
        for risk, who in enumerate(("Nobody", "Everybody")):
            if np.count_nonzero(follows & exceptions[risk]):
                continue
            fact = f"{who} who follows plan {plan!r} has {sample.nodes.final_outcome} = 1"
            undefined = [kind for kind in sample.contrasts if risk in _UNDEFINED_AT.get(kind, ())]
            # A preset goes on, as its package does.
            if undefined and len(problem.plans) > 1 and not problem.options.conventions:
                raise FitError(f"{fact}, so the {undefined[0]} is undefined. Use the difference.")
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
