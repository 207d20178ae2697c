"""The one rule by which every estimator chooses its variance, and the jackknife that refits.

The influence curve's variance is right in the limit. It is too small where the data are thin: where a few
units carry a plan's weight, since the models are fitted to those same units, and where the bound on the
probabilities leaves the regressions to extrapolate. The targeted variance is steadier than refitting, so thin
data take that where it is defined, and refits elsewhere.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from samefold.causal.estimators.problem import Problem
from samefold.causal.estimators.robust_variance import obstacle_to_targeting
from samefold.causal.inference.units import Refits
from samefold.causal.mechanism.ratios import Mechanism
from samefold.causal.options.learner_names import all_parametric
from samefold.causal.options.presets import Chosen
from samefold.causal.wide.cohort import Cohort
from samefold.causal.wide.folds import RANK
from samefold.core.arrays import Floats, Ints, Mask
from samefold.core.errors import FitError, InputError

_GROUPS = 20
_MOST_SINGLE_UNITS = 50  # up to this many, each unit is left out alone
_FEWEST_EFFECTIVE_UNITS = 40
# Overlap is poor when over this share of the rows are at the bound or, where that is fixed, this unlikely.
_TOO_MANY = _UNLIKELY = 0.01

# When an estimator is refitted under `variance = "auto"`: even on ample data, on thin data, or never.
Refitted = Literal["always", "thin", "never"]


def choose_variance(
    problem: Problem, mechanism: Mechanism, *, targetable: bool = False, refitted: Refitted = "thin"
) -> str:
    """The `variance` to compute, with "auto" and "adaptive" settled. The fit says why, if it is not the usual one.

    A `targetable` estimator has a targeted variance.
    """
    asked = problem.options.variance or "auto"
    if asked == "auto":
        chosen = _automatic(problem, mechanism, targetable, refitted)
    elif asked == "adaptive":
        targeted = targetable and _note_poor_overlap(problem, mechanism, "the targeted one is used")
        chosen = "tmle" if targeted else "ic"
    elif asked == "tmle":
        obstacle = targetable and obstacle_to_targeting(problem, mechanism)
        chosen = "tmle" if targetable and not obstacle else "ic"
        if obstacle:
            problem.note(
                f'`variance = "tmle"` is not defined for {obstacle}, so the influence curve gave the variance.'
            )
    else:
        chosen = asked
        if asked in ("ic", "jackknife") and not problem.options.conventions:
            _note_poor_overlap(problem, mechanism, "the intervals may be too narrow. Unset `variance`")
    if chosen == "tmle" and refitted != "never" and problem.units.clusters is None:
        # It rests on the models, not on the residuals of the few largest weights.
        support = problem.inference.support
        support |= {plan: replace(found, df=found.rows - 1) for plan, found in support.items()}
    return chosen


def _automatic(problem: Problem, mechanism: Mechanism, targetable: bool, refitted: Refitted) -> str:
    if problem.sample.tables:
        return "ic"
    overlap = _poor_overlap(problem, mechanism)
    reason = overlap or _few_units(problem)
    if reason and targetable and refitted != "always" and not obstacle_to_targeting(problem, mechanism):
        problem.note(f"{reason}, so the standard errors come from the targeted variance.")
        return "tmle"
    # Refits would add a flexible learner's own randomness, and held-out residuals already show overfitting.
    can_refit = refitted != "never" and all_parametric(problem.options.learners)
    if can_refit and (overlap or (reason and len(problem.splits) == 1)):
        problem.note(f"{reason}, so the standard errors come from a jackknife that refits every model.")
        return "refit"
    if overlap:
        problem.note(f"{overlap}.")
    return "refit" if can_refit and refitted == "always" else "ic"


def _note_poor_overlap(problem: Problem, mechanism: Mechanism, consequence: str) -> bool:
    """Whether overlap is poor. If it is, the fit says so, and what follows from it."""
    if not all(map(mechanism.is_rule, problem.plans)):
        return False
    for plan in problem.plans:
        unlikely = mechanism.propensities(plan).under_plan(plan)[0] < _UNLIKELY
        share = problem.weights @ (unlikely & problem.course.at_risk).any(axis=0) / len(problem.weights)
        if share > _TOO_MANY:
            problem.note(
                f"Overlap is poor: over {_TOO_MANY:.0%} of rows have under a {_UNLIKELY:.0%} chance of following plan "
                f"{plan!r}. The influence curve then understates the variance, so {consequence}."
            )
            return True
    return False


def refits(problem: Problem, options: Chosen, estimate: Callable[[Cohort, Chosen], Floats]) -> Refits | None:
    """`estimate` gives the fit's numbers on some of its rows. None, with a note, if it once has no answer."""
    if problem.sample.tables:
        raise InputError('`variance = "refit"` refits the learners, so it cannot use predictions. Unset it.')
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


def _few_units(problem: Problem) -> str:
    unit = "rows" if problem.units.clusters is None else "clusters"
    for plan, support in problem.inference.support.items():
        if support.units < _FEWEST_EFFECTIVE_UNITS and plan not in problem.inference.withheld:
            return f"Plan {plan!r} rests on fewer than {_FEWEST_EFFECTIVE_UNITS} {unit} in effect"
    return ""


def _poor_overlap(problem: Problem, mechanism: Mechanism) -> str:
    adaptive_bound = problem.options.probability_bounds is None and not problem.all_known
    unlikely = problem.bounds[0] if adaptive_bound else max(problem.bounds[0], _UNLIKELY)
    for plan in problem.plans:
        if mechanism.share_below(plan, unlikely) > _TOO_MANY:
            return f"Overlap is poor: over {_TOO_MANY:.0%} of rows have almost no chance of following plan {plan!r}"
    return ""


def _groups(problem: Problem) -> Ints:
    """The units with weight, in runs of the sample's random order, so that each group draws on every fold."""
    units = problem.units
    counted = np.flatnonzero(units.sums(units.weights))
    order = (units.sums(problem.sample.columns[RANK]) / units.sizes)[counted].argsort()
    count = len(order) if len(order) <= _MOST_SINGLE_UNITS else _GROUPS
    groups = np.zeros(len(units.sizes), np.int64)
    groups[counted[order]] = np.arange(len(order)) * count // len(order)
    return groups


def _rows(sample: Cohort, kept: Mask) -> Cohort:
    part = replace(sample, columns={name: values[kept] for name, values in sample.columns.items()})
    # A dose is no more discrete, and an outcome no more binary, for the rows that are left out.
    vars(part).update(choices=sample.choices, binary_outcome=sample.binary_outcome)
    return part
