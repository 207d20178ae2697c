"""The one rule by which every estimator chooses its variance, and the jackknife that refits.

The influence curve's variance is right in the limit. It is too small where a few units carry a plan's
weight, because the models are fitted to those same units, and where the bound on the probabilities
leaves the regressions to extrapolate. Refitting shows both.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from samefold.arrays import Floats, Ints, Mask
from samefold.data.folds import RANK
from samefold.data.sample import Sample
from samefold.errors import FitError, InputError
from samefold.estimators.mechanism import Mechanism
from samefold.estimators.problem import Problem
from samefold.methods.conventions import Chosen
from samefold.methods.learners import all_parametric
from samefold.methods.units import Refits

_GROUPS = 20
_MOST_SINGLE_UNITS = 50  # up to this many, each unit is left out alone
_FEWEST_EFFECTIVE_UNITS = 40
_MOST_BOUNDED = 0.01  # a share of the rows


def refits_if_needed(
    problem: Problem,
    mechanism: Mechanism,
    options: Chosen,
    estimate: Callable[[Sample, Chosen], Floats],
    *,
    always: bool = False,
) -> Refits | None:
    """`estimate` gives the fit's numbers on some rows. With `always`, even ample data call for refits."""
    if options.variance == "refit" and problem.sample.tables:
        raise InputError('`variance = "refit"` refits the learners, so it cannot use predictions. Unset it.')
    if options.variance == "auto":
        # Held-out residuals already show a flexible learner's error, and refits would add its own randomness.
        if problem.sample.tables or not all_parametric(options.learners):
            return None
        if reason := _thinness(problem, mechanism):
            problem.note(f"{reason}, so the standard errors come from a jackknife that refits every model.")
        elif not always:
            return None
    elif options.variance != "refit":
        return None
    # Clipping would hide how an estimate varies.
    fixed = {"variance": "none", "clip_estimate": False, "outcome_range": problem.scale.span}
    again, groups = options.model_copy(update=fixed), _groups(problem)
    by_row = groups if problem.units.clusters is None else groups[problem.units.clusters]
    try:
        left_out = [
            estimate(_rows(problem.sample, by_row != group), again) for group in range(groups.max() + 1)
        ]
    except FitError:
        problem.inference.withheld.update(problem.plans)
        problem.note(
            "There is no standard error: with a few rows or one cluster left out there is no estimate, so it "
            "rests on them alone. Use plans that more people follow, or fewer terms."
        )
        return None
    return Refits(groups, np.array(left_out).T)


def _thinness(problem: Problem, mechanism: Mechanism) -> str:
    """Why the influence curve's variance will not do; empty if it will."""
    unit = "rows" if problem.units.clusters is None else "clusters"
    for plan, support in problem.inference.support.items():
        if support.units < _FEWEST_EFFECTIVE_UNITS:
            return f"Plan {plan!r} rests on fewer than {_FEWEST_EFFECTIVE_UNITS} {unit} in effect"
    for plan in problem.plans:
        if mechanism.share_below(plan, problem.bounds[0]) > _MOST_BOUNDED:
            return f"Overlap is poor: over {_MOST_BOUNDED:.0%} of rows are at the bound for plan {plan!r}"
    return ""


def _groups(problem: Problem) -> Ints:
    """The units with weight, dealt out in the sample's random order. The others join the first group."""
    units = problem.units
    counted = np.flatnonzero(units.sums(units.weights))
    order = (units.sums(problem.sample.columns[RANK]) / units.sizes)[counted].argsort()
    groups = np.zeros(len(units.sizes), np.int64)
    groups[counted[order]] = np.arange(len(order)) % (
        len(order) if len(order) <= _MOST_SINGLE_UNITS else _GROUPS
    )
    return groups


def _rows(sample: Sample, kept: Mask) -> Sample:
    part = replace(sample, columns={name: values[kept] for name, values in sample.columns.items()})
    # A dose is no more discrete, and an outcome no more binary, for the rows that are left out.
    vars(part).update(choices=sample.choices, binary_outcome=sample.binary_outcome)
    return part
