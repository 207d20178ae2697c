"""The sequential estimators of each plan's mean: TMLE, SDR, g-computation and IPW.

With ratios r, regressions m at the observed treatment and mᵈ at the planned one, and mᵈ_{T+1} = Y, all
share the uncentred influence value

    φ = mᵈ_1 + Σ_t (r_1 ⋯ r_t)(mᵈ_{t+1} − m_t).

van der Laan and Gruber (2012); Díaz, Williams, Hoffman and Schenck (2023).
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from samefold.causal.estimators.problem import Problem
from samefold.causal.estimators.regressions import Prediction, Regression, backwards
from samefold.causal.estimators.targeting import Targeting
from samefold.causal.inference.intervals import Mean
from samefold.causal.mechanism.ratios import Mechanism
from samefold.causal.solvers.logistic import expit
from samefold.causal.solvers.rowwise import plus_weighted_residual
from samefold.core.arrays import Floats
from samefold.core.errors import FitError


@dataclass
class Pass:
    """One plan's state on the way backwards, held-out throughout."""

    planned: Floats  # the latest prediction at the plan; at first the outcome
    corrections: Floats  # the sum in φ so far
    # What each split regresses next.
    responses: list[Floats]
    diagnostics: dict[str, float] = field(default_factory=dict)
    # For the targeted variance: each step's response and targeted prediction, by the step's last visit.
    trail: dict[int, tuple[Floats, Floats]] = field(default_factory=dict)

    @classmethod
    def start(cls, problem: Problem) -> "Pass":
        return cls(problem.outcome, np.zeros(len(problem.outcome)), [problem.outcome] * len(problem.splits))

    def initial(
        self, problem: Problem, mechanism: Mechanism, regression: Regression, plan: str
    ) -> list[Prediction]:
        """Each split's untargeted logits."""
        logits = [
            regression.logits(plan, split, response, off_plan=mechanism.modifies[plan])
            for split, response in enumerate(self.responses)
        ]
        if problem.detail:
            problem.record("regression", plan, regression.step, expit(held_out(problem, logits).planned))
        return logits

    def conclude(
        self, problem: Problem, mechanism: Mechanism, regression: Regression, plan: str, targeted: Prediction
    ) -> None:
        if problem.keeps_trail:
            self.trail[regression.last] = self.planned, targeted.planned
        if problem.detail:
            problem.record("targeting", plan, regression.step, targeted.planned)
        self.advance(mechanism.cumulative[plan][regression.last], targeted)

    def advance(self, weight: Floats, prediction: Prediction) -> None:
        self.corrections = plus_weighted_residual(self.corrections, weight, self.planned, prediction.natural)
        self.planned = prediction.planned

    def mean(self, problem: Problem) -> Mean:
        return problem.mean(self.planned, self.planned + self.corrections)


def tmle(problem: Problem, mechanism: Mechanism) -> dict[str, Pass]:
    """Targeted minimum loss-based estimation: the mean of mᵈ_1 after each regression is fluctuated."""
    passes = {plan: Pass.start(problem) for plan in problem.plans}
    targeting = {plan: Targeting(problem, mechanism, plan) for plan in problem.plans}
    within_splits = len(problem.splits) == 1 or problem.options.targeting == "training"
    for regression in backwards(problem):
        for plan, state in passes.items():
            initial = state.initial(problem, mechanism, regression, plan)
            if within_splits:
                by_split = [
                    targeting[plan].update(regression, logits, response, split.training)
                    for logits, response, split in zip(initial, state.responses, problem.splits, strict=True)
                ]
                state.responses = [prediction.planned for prediction in by_split]
                targeted = held_out(problem, by_split)
            else:
                # Folds regress untargeted predictions, so that no held-out outcome reaches its own fit.
                state.responses = [regression.settle(expit(logits.planned)) for logits in initial]
                targeted = targeting[plan].update(
                    regression, held_out(problem, initial), state.planned, problem.everyone
                )
            state.conclude(problem, mechanism, regression, plan, targeted)
    for plan, state in passes.items():
        state.diagnostics["diag_max_epsilon"] = targeting[plan].largest_step
    return passes


def gcomp(problem: Problem, mechanism: Mechanism) -> dict[str, Pass]:
    """Iterated conditional expectations (Bang and Robins, 2005): TMLE without its fluctuations."""
    passes = {plan: Pass.start(problem) for plan in problem.plans}
    for regression in backwards(problem):
        for plan, state in passes.items():
            by_split = [
                Prediction(*(regression.settle(expit(values)) for values in logits))
                for logits in state.initial(problem, mechanism, regression, plan)
            ]
            state.responses = [prediction.planned for prediction in by_split]
            state.advance(mechanism.cumulative[plan][regression.last], held_out(problem, by_split))
    return passes


def sdr(problem: Problem, mechanism: Mechanism) -> dict[str, Pass]:
    """The sequentially doubly robust estimator: each regression's response is the next visit's φ."""
    passes = {plan: Pass.start(problem) for plan in problem.plans}
    for regression in backwards(problem):
        for plan, state in passes.items():
            ratio = mechanism.ratios[plan][regression.first : regression.last + 1].prod(axis=0)
            by_split = [
                regression.values(plan, split, response) for split, response in enumerate(state.responses)
            ]
            state.responses = [
                regression.settle(
                    plus_weighted_residual(prediction.planned, ratio, response, prediction.natural)
                )
                for prediction, response in zip(by_split, state.responses, strict=True)
            ]
            state.planned = problem.held_out(state.responses)
            if problem.detail:
                problem.record("regression", plan, regression.step, held_out(problem, by_split).planned)
    return passes


def ipw(problem: Problem, mechanism: Mechanism) -> dict[str, Pass]:
    """Inverse probability weighting. Its influence curve takes the weights as known."""
    passes = {}
    options, known = problem.options, ~np.isnan(problem.outcome)
    outcome = np.where(known, problem.outcome, 0.0)
    for plan in problem.plans:
        weight = mechanism.final_weights(plan) * known
        total = problem.weights @ weight / len(weight)
        if not total > 0:
            raise FitError(f"Nobody with an observed outcome follows plan {plan!r}.")
        estimate = problem.weights @ (weight * outcome) / len(weight) / (total if options.normalise else 1.0)
        if options.normalise:
            corrections = weight * (outcome - estimate) / (total if options.normalise_curve else 1.0)
        else:
            corrections = weight * outcome - estimate
        passes[plan] = Pass(np.full(len(weight), estimate), corrections, [])
    return passes


def held_out(problem: Problem, by_split: list[Prediction]) -> Prediction:
    if len(by_split) == 1:
        return by_split[0]
    planned = problem.held_out(prediction.planned for prediction in by_split)
    if by_split[0].natural is by_split[0].planned:
        return Prediction(planned, planned)
    return Prediction(problem.held_out(prediction.natural for prediction in by_split), planned)


Recursion = Callable[[Problem, Mechanism], dict[str, Pass]]
ESTIMATORS: dict[str, Recursion] = {"tmle": tmle, "sdr": sdr, "gcomp": gcomp, "ipw": ipw}
