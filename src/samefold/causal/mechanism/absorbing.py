"""Values of a treatment that nobody leaves, as when it never stops once begun."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from samefold.causal.estimators.problem import Problem

_FEWEST_STAYS = 20  # person-visits without a change, below which none may well be chance


class Absorbing(NamedTuple):
    before: str  # the treatment at the visit before
    values: list[float]


def absorbing_treatments(problem: Problem) -> dict[str, Absorbing]:
    """By treatment column. A visit's first treatment follows the first of the visit before, and so on."""
    if not problem.options.find_absorbing:
        return {}
    sample = problem.sample
    found: dict[str, Absorbing] = {}
    declared = {*problem.nodes.known, *(rule.node for rule in problem.nodes.deterministic)}
    for series in zip(
        *(visit.treatments for visit in problem.nodes.visits if visit.treatments), strict=False
    ):
        choices = [sample.choices[name] for name in series]
        # Text is coded column by column, so its codes compare only where the levels are the same.
        if len(series) < 2 or None in choices or len({sample.levels.get(name) for name in series}) > 1:
            continue
        values = [value for value in choices[0] or () if _absorbs(problem, series, value)]
        steps = {now: Absorbing(before, values) for before, now in pairwise(series) if now not in declared}
        if values and steps:
            found |= steps
            problem.note(
                f"From {series[0]} to {series[-1]}, {_in_words(values, choices[0] == (0, 1))}. That is taken as "
                "certain, and the treatment is modelled on the other rows. Set `find_absorbing = false` to model all."
            )
    return found


def _absorbs(problem: Problem, series: tuple[str, ...], value: float) -> bool:
    stays, columns = 0, problem.sample.columns
    for before, now in pairwise(series):
        then = columns[now][columns[before] == value]
        staying = int(np.count_nonzero(then == value))
        if staying + np.count_nonzero(np.isnan(then)) < len(then):
            return False
        stays += staying
    return stays >= _FEWEST_STAYS


def _in_words(values: list[float], binary: bool) -> str:
    if not binary:
        return "the treatment has a value that nobody leaves"
    if len(values) == 2:
        return "nobody's treatment changes"
    return "treatment never stops once begun" if values[0] else "treatment never starts again once stopped"
