"""One visit's term of the targeted variance: a weighted conditional variance, and its mean under the plan."""

from collections.abc import Iterable, Mapping
from functools import cache
from itertools import combinations

import numpy as np

from samefold.causal.estimators.problem import FLAT, Problem
from samefold.causal.estimators.regressions import Prediction
from samefold.causal.estimators.sequential import Pass
from samefold.causal.estimators.targeting import Targeting
from samefold.causal.learners.built_in import LearningTask, glm
from samefold.causal.mechanism.ratios import Mechanism
from samefold.causal.options.node_models import node_formula, regression_steps
from samefold.causal.solvers.logistic import expit, logit
from samefold.causal.wide.checks import is_binary
from samefold.causal.wide.formulas import main_terms
from samefold.core.arrays import Floats, Mask


class VarianceTerms:
    def __init__(self, problem: Problem, mechanism: Mechanism, passes: Mapping[str, Pass]) -> None:
        self._problem, self._mechanism, self._passes = problem, mechanism, passes
        self._steps = regression_steps(problem.nodes, problem.options.merge_visits)
        self.lasts = [last for _, last in self._steps]
        self._squared_weights = problem.weights**2
        self._probabilities = cache(self._probabilities_of)
        self._covariance = cache(self._covariance_of)

    def have_parted(self, plans: Iterable[str], last: int) -> bool:
        """No row is given the same treatments by two of the plans, so their terms are uncorrelated."""
        return not any(self._same_treatments(one, other, last).any() for one, other in combinations(plans, 2))

    def own_term(self, plan: str, last: int) -> float:
        return self._term(plan, last, self._covariance(plan, plan, last), self._problem.ones)

    def shared_term(self, plan: str, last: int, factors: Mapping[str, Floats]) -> float:
        """The term of `plan`, with each plan that gives a row the same treatments so far."""
        rows = len(self._problem.sample)
        covariance, count = np.zeros(rows), np.zeros(rows)
        for other, factor in factors.items():
            same = self._same_treatments(plan, other, last)
            covariance += np.where(same, factor * self._covariance(plan, other, last), 0.0)
            count += np.where(same, factor, 0.0)
        return self._term(plan, last, covariance, count)

    def _term(self, plan: str, last: int, covariance: Floats, factor: Floats) -> float:
        def weight(typical_after: int | None) -> Floats:
            unbounded, bounded = self._probabilities(plan, typical_after)
            return self._squared_weights * unbounded[last] / bounded[last] ** 2  # type: ignore[no-any-return]

        hints = [factor * weight(visit) for visit in self.lasts[:-1]]
        return self._mean_under_plan(plan, last, covariance * weight(None), hints)

    def unbounded_share(self, plan: str) -> Floats:
        """Each row's probability of following the plan to the end, over its bounded value, squared."""
        share = np.full(len(self._problem.sample), np.nan)
        for typical_after in (None, *reversed(self.lasts[:-1])):
            unbounded, bounded = self._probabilities(plan, typical_after)
            share = np.where(np.isnan(share), unbounded[-1] / bounded[-1], share)
        return np.where(np.isnan(share), 1.0, share**2)

    def _probabilities_of(self, plan: str, typical_after: int | None) -> tuple[Floats, Floats]:
        """With `typical_after`, what is measured after that visit takes its typical value."""
        propensities = self._mechanism.propensities(plan)
        return (
            propensities.under_plan(plan)
            if typical_after is None
            else propensities.under_typical_future(plan, typical_after)
        )

    def _same_treatments(self, plan: str, other: str, last: int) -> Mask:
        sample = self._problem.sample
        same = np.ones(len(sample), bool)
        for visit in sample.nodes.visits[: last + 1]:
            for treatment in visit.treatments:
                same &= sample.planned(plan, treatment) == sample.planned(other, treatment)
        return same

    def _covariance_of(self, plan: str, other: str, last: int) -> Floats:
        """The conditional covariance of two plans' next predictions, given the history at `plan`'s treatments."""
        problem = self._problem
        (response, prediction), (other_response, other_prediction) = (
            self._passes[name].trail[last] for name in (plan, other)
        )
        if last == self.lasts[-1] and is_binary(problem.outcome):
            return prediction * (1 - prediction)
        unsettled = ~problem.course.settled[last]
        products = np.where(unsettled, (response - prediction) * (other_response - other_prediction), np.nan)
        low, width = np.nanmin(products), np.nanmax(products) - np.nanmin(products)
        if width <= FLAT:
            return np.where(unsettled, low, 0.0)
        formula = node_formula(problem.nodes, problem.options, "outcome", last)
        design = problem.designs.matrix(formula)
        rows = np.isfinite(products) & np.isfinite(design).all(axis=0)
        planned = problem.designs.matrix(formula, problem.planned(plan, problem.nodes.treatments))
        fitted = expit(self._logits(design, (products - low) / width, None, rows, planned, formula.intercept))
        return np.where(unsettled, low + width * fitted, 0.0)

    def _mean_under_plan(self, plan: str, last: int, values: Floats, hints: list[Floats]) -> float:
        """TMLE of the mean of `values`, which are known at visit `last`. Each earlier regression has a hint."""
        problem = self._problem
        low, width = np.nanmin(values), np.nanmax(values) - np.nanmin(values)
        if not hints or not width:
            return float(np.nanmean(values))
        targeting = Targeting(problem.quietly(), self._mechanism, plan)
        response = (values - low) / width
        for position in reversed(range(self.lasts.index(last) + 1)):
            first, visit = self._steps[position]
            settled = problem.course.settled[first]
            if visit == last:
                logits = logit(np.clip(response, FLAT, 1 - FLAT))
            else:
                logits = self._regress(plan, visit, response, hints[position])
            response = np.where(
                settled,
                0.0,
                targeting.fluctuate(visit, Prediction(logits, logits), response, problem.everyone).planned,
            )
        return float(low + width * response.mean())

    def _regress(self, plan: str, visit: int, response: Floats, hint: Floats) -> Floats:
        problem, nodes = self._problem, self._problem.nodes
        rows = problem.course.stays[visit]
        if np.ptp(response[rows]) < FLAT:
            return logit(np.full(len(response), np.clip(response[rows].max(), FLAT, 1 - FLAT)))
        known = {
            *nodes.baseline,
            *(name for earlier in nodes.visits[: visit + 1] for name in earlier.columns),
        }
        formula = main_terms(tuple(name for name in nodes.predictors if name in known))
        low, width = np.nanmin(hint), np.nanmax(hint) - np.nanmin(hint)
        scaled = logit(0.01 + 0.98 * (hint - low) / width) if width else np.zeros(len(hint))
        design, planned = (
            np.vstack([problem.designs.matrix(formula, replaced), scaled])
            for replaced in (None, problem.planned(plan, nodes.treatments))
        )
        return self._logits(design, response, problem.learner_weights, rows, planned, True)

    def _logits(
        self,
        design: Floats,
        response: Floats,
        weights: Floats | None,
        rows: Mask,
        planned: Floats,
        intercept: bool,
    ) -> Floats:
        task = LearningTask(
            design,
            response,
            weights,
            rows.nonzero()[0],
            True,
            intercept,
            np.empty(0),
            self._problem.options,
            0,
        )
        return glm(task).logits(planned)
