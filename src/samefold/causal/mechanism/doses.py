"""Terms that let a GLM follow a numeric dose whose effect, or density ratio, is not a straight line.

Main terms fit the log density ratio only when a normal dose is moved by a constant. A cap, a factor or a
skewed dose bends it, and if the dose's effect bends too, both models are wrong at once.
"""

import ast
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from samefold.causal.estimators.problem import Problem
from samefold.causal.options.learner_names import STRAIGHT, Kind, only, per_kind
from samefold.causal.wide.expressions import Expression
from samefold.causal.wide.formulas import Formula, Term, main_terms
from samefold.core.arrays import Floats

# By the number of knots, their quantiles (Harrell, Regression Modeling Strategies, section 2.4.6).
_QUANTILES = {3: (0.1, 0.5, 0.9), 4: (0.05, 0.35, 0.65, 0.95), 5: (0.05, 0.275, 0.5, 0.725, 0.95)}
_ROWS_PER_KNOT, _ROWS_PER_PRODUCT = 20, 100


@dataclass(frozen=True, eq=False)
class _Bend(Expression):
    """One term of a restricted cubic spline: zero up to its knot, and straight past the last."""

    knot: float
    outer: tuple[float, float, float]  # the first knot and the last two

    def evaluate(self, columns: Mapping[str, Floats], levels: Mapping[str, tuple[str, ...]]) -> Floats:
        first, penultimate, last = self.outer
        own, near, far = (
            np.maximum((columns[self.text] - knot) / (last - first), 0)
            for knot in (self.knot, penultimate, last)
        )
        share = (last - self.knot) / (last - penultimate)
        return np.asarray(own * own * own - share * near * near * near + (share - 1) * far * far * far)


def with_dose_splines(problem: Problem, formula: Formula, index: int) -> Formula:
    """The regression at visit `index`, with a spline in each dose that it holds."""
    doses = _doses(
        problem, "outcome", index, [name for name in problem.nodes.treatments if name in formula.positions]
    )
    bends = tuple(term for name in doses for term in _spline(problem, name))
    return Formula(formula.terms + bends, formula.intercept) if bends else formula


def ratio_terms(problem: Problem, plan: str, history: Formula, index: int) -> tuple[Term, ...]:
    """What the classifier of visit `index` needs besides main terms."""
    terms: list[Term] = []
    for name in _doses(problem, "treatment", index, list(problem.nodes.visits[index].treatments)):
        terms += _spline(problem, name)
        moves = (problem.sample.planned(plan, name) - problem.sample.columns[name])[
            problem.course.at_risk[index]
        ]
        # Unless all doses move alike, as they do not when multiplied, history changes the ratio's slope.
        if len(history.terms) * _ROWS_PER_PRODUCT <= len(moves) and not np.allclose(moves, moves[:1]):
            terms += [term + main_terms((name,)).terms[0] for term in history.terms]
    return tuple(terms)


def _doses(problem: Problem, kind: Kind, index: int, treatments: list[str]) -> list[str]:
    sample, options = problem.sample, problem.options
    doses = [
        name for name in treatments if sample.choices[name] != (0.0, 1.0) and not sample.is_categorical(name)
    ]
    if not (doses and options.dose_splines and only(options.learners, kind, STRAIGHT)):
        return []
    written = per_kind(options.formulas, kind, None, "formulas")
    return [] if (written[index] if isinstance(written, list | tuple) else written) else doses


def _spline(problem: Problem, name: str) -> list[Term]:
    values = problem.sample.columns[name]
    values = values[~np.isnan(values)]
    count = min(max(_QUANTILES), 1 + len(values) // _ROWS_PER_KNOT)
    if count < 3:
        return []
    knots = np.unique(values)
    if len(knots) > count:
        # Where many share one dose, such as none, quantiles of the rows would coincide.
        by_row = np.unique(np.quantile(values, _QUANTILES[count]))
        knots = by_row if len(by_row) == count else np.quantile(knots, _QUANTILES[count])
    return [
        (_Bend(name, ast.Constant(None), (name,), knot, (knots[0], knots[-2], knots[-1])),)
        for knot in knots[:-2]
    ]
