"""The outcome regressions of the backward pass, one visit at a time."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from samefold.causal.estimators.problem import Problem
from samefold.causal.learners.built_in import Model
from samefold.causal.mechanism.doses import with_dose_splines
from samefold.causal.options.learner_names import only
from samefold.causal.options.node_models import Step, node_formula, regression_steps, stratified
from samefold.causal.options.predictions import PREDICTIONS, regression_column
from samefold.causal.solvers.logistic import logit
from samefold.causal.wide.formulas import Formula
from samefold.core.arrays import Floats
from samefold.core.errors import InputError, listing
from samefold.io.columns import value_digest


class Prediction(NamedTuple):
    """For every row: at the treatment that it had, and at the one that the plan gives it."""

    natural: Floats
    planned: Floats


class Regression:
    """One step backwards. Plans and splits share its design, and any fit that they have in common."""

    def __init__(self, problem: Problem, step: Step, final: bool) -> None:
        self._problem, self._final = problem, final
        self.step = self.first, self.last = step
        self._formula = with_dose_splines(
            problem, node_formula(problem.nodes, problem.options, "outcome", self.last), self.last
        )
        self._natural = problem.designs.matrix(self._formula)
        self._treatments = _set_at(problem, step, self._formula)
        self._planned = self._natural.copy() if self._treatments else self._natural
        self._planned_for: str | None = None
        self._shared: dict[int, Model] = {}
        self._settled = problem.course.settled[self.first].nonzero()[0]

    def values(self, plan: str, split: int, response: Floats) -> Prediction:
        if PREDICTIONS in self._problem.sample.tables:
            return self._taken(plan, split)
        model = self._model(plan, split, response)
        return Prediction(model.values(self._natural), model.values(self._planned_design(plan)))

    def logits(self, plan: str, split: int, response: Floats, *, off_plan: bool) -> Prediction:
        """Clipped logits. Unless rows `off_plan` count, the natural prediction is the planned one."""
        if PREDICTIONS in self._problem.sample.tables:
            natural, planned = self._taken(plan, split)
            return Prediction(self._clip(logit(natural)), self._clip(logit(planned)))
        model = self._model(plan, split, response)
        planned = self._clip(model.logits(self._planned_design(plan)))
        return Prediction(self._clip(model.logits(self._natural)) if off_plan else planned, planned)

    def settle(self, predictions: Floats) -> Floats:
        """Overwrite, in place, the predictions of those whose outcome is already known."""
        if self._settled.size:
            predictions[self._settled] = self._problem.outcome[self._settled]
        return predictions

    def _model(self, plan: str, split: int, response: Floats) -> Model:
        problem = self._problem
        if split in self._shared:
            return self._shared[split]
        by_plan = stratified(problem.options, "outcome")
        eligible = problem.followers(plan)[self.last] if by_plan else problem.course.stays[self.last]
        model = problem.learn(
            "outcome",
            self._formula,
            self._natural,
            response,
            eligible,
            problem.splits[split],
            what=f"the regression at visit {self.last + 1}",
            logistic=self._logistic(),
        )
        if self._final and not by_plan:
            self._shared[split] = model
        return model

    def _logistic(self) -> bool:
        if self._final and self._problem.sample.binary_outcome and self._problem.scale.span == (0, 1):
            return True
        return self._problem.options.link == "logit"

    def _planned_design(self, plan: str) -> Floats:
        """One array serves every plan in turn, since only its treatments' terms change."""
        if plan != self._planned_for and self._planned is not self._natural:
            if self._problem.options.predict_at == "all" and self._problem.sample.modifies[plan]:
                raise InputError(
                    f"Plan {plan!r} reads the natural treatment, so earlier treatments must stay as observed. "
                    'Set `predict_at = "current"`, or use lmtp\'s conventions.'
                )
            self._problem.designs.revise(
                self._planned, self._formula, self._problem.planned(plan, self._treatments)
            )
            self._planned_for = plan
        return self._planned

    def _clip(self, logits: Floats) -> Floats:
        margin = self._problem.options.initial_clip
        if margin:
            bound = math.log((1 - margin) / margin)
            np.minimum(np.maximum(logits, -bound, out=logits), bound, out=logits)
        return logits

    def _taken(self, plan: str, split: int) -> Prediction:
        table = self._problem.sample.tables[PREDICTIONS]
        names = [regression_column(plan, self.last, split, planned) for planned in (False, True)]
        extra = regression_column(plan, self.last, len(self._problem.splits), True)
        if not set(names) <= set(table.column_names) or extra in table.column_names:
            raise InputError(
                "The predictions taken from the other method are for other folds or visits. "
                "Give this method that package's `conventions`."
            )
        return Prediction(*(np.array(table[name].to_numpy()) for name in names))


def require_treatment_in_regressions(problem: Problem) -> None:
    """Refuse regressions that omit the treatment. Untargeted, they give all plans one mean."""
    nodes, options = problem.nodes, problem.options
    if options.conventions or stratified(options, "outcome") or PREDICTIONS in problem.sample.tables:
        return
    seen = {
        name
        for step in regression_steps(nodes, options.merge_visits)
        for name in _set_at(problem, step, node_formula(nodes, options, "outcome", step[1]))
        if not only(options.learners, "outcome", {"mean"})
    }
    first, *later = (
        {name: value_digest(values) for name, values in problem.planned(plan, nodes.treatments).items()}
        for plan in problem.plans
    )
    differing = [[name for name in plan if plan[name] != first[name]] for plan in later]
    for names in (list(nodes.treatments), *differing):
        if names and seen.isdisjoint(names):
            raise InputError(
                f"gcomp's regressions leave out {listing(names)}, so the plans could not differ in effect. Put "
                'the treatment in `formulas` with a learner that uses it, or set `stratify = "outcome"`.'
            )


def _set_at(problem: Problem, step: Step, formula: Formula) -> list[str]:
    """The treatments in a step's model that take the plan's values when it predicts."""
    nodes, options = problem.nodes, problem.options
    again = nodes.single_treatment and options.baseline_treatment == "every_visit"
    visits = nodes.visits[0 if again or options.predict_at == "all" else step[0] : step[1] + 1]
    return [name for visit in visits for name in visit.treatments if name in formula.positions]


def backwards(problem: Problem) -> Iterator[Regression]:
    steps = regression_steps(problem.nodes, problem.options.merge_visits)
    return (Regression(problem, step, final=step == steps[-1]) for step in reversed(steps))
