"""The fluctuation that makes a regression solve its part of the efficient influence equation."""

import math
from functools import cached_property

import numpy as np

from samefold.causal.estimators.problem import Problem
from samefold.causal.estimators.regressions import Prediction, Regression
from samefold.causal.mechanism.ratios import Mechanism
from samefold.causal.solvers.fluctuation import FOLLOW_GLM, FOLLOW_GLM_SCALED, SOLVE, fit_fluctuation
from samefold.causal.solvers.glm import reweight
from samefold.causal.solvers.logistic import expit
from samefold.causal.solvers.rowwise import fluctuated
from samefold.causal.solvers.score import solve_scores
from samefold.core.arrays import Floats, Mask
from samefold.core.errors import FitError

_SOLVERS = {"solved": SOLVE, "irls": FOLLOW_GLM, "irls_then_solved": FOLLOW_GLM_SCALED}
_UNSOLVED_SCORE = 1e-6  # as a share of the total weight; r_runner/adapters/lmtp.R has the same limit
_RESCUE_SCORE = 1e-3  # the summed score beyond which ltmle solves again
_RESCUE_LOGIT = math.log(1e8 - 1)


class Targeting:
    """The fluctuations of one plan."""

    def __init__(self, problem: Problem, mechanism: Mechanism, plan: str) -> None:
        self._problem, self._mechanism, self._plan = problem, mechanism, plan
        self.largest_step = 0.0

    def update(self, regression: Regression, logits: Prediction, response: Floats, among: Mask) -> Prediction:
        natural, planned = self.fluctuate(regression.last, logits, response, among)
        regression.settle(planned)
        return Prediction(planned if natural is planned else regression.settle(natural), planned)

    def fluctuate(self, visit: int, logits: Prediction, response: Floats, among: Mask) -> Prediction:
        """Fit ε on the weighted rows `among` those given, and move every row's logits by it."""
        problem, options = self._problem, self._problem.options
        as_covariate = options.fluctuation == "covariate"
        direction = self._inverse[visit] if as_covariate else problem.ones
        given = (
            response,
            logits.natural,
            self._mechanism.cumulative[self._plan][visit],
            problem.weights,
            among,
            as_covariate,
        )
        bound = math.inf
        epsilon, score, total = fit_fluctuation(
            *given, bound, _SOLVERS[options.solver], options.glm_iterations
        )
        if options.solver == "irls_then_solved" and not score * problem.mean_weight <= _RESCUE_SCORE:
            problem.fault("rescued_fluctuation")
            bound = _RESCUE_LOGIT
            epsilon = fit_fluctuation(*given, bound, SOLVE, 0)[0]
        elif options.solver == "irls" and not score <= _UNSOLVED_SCORE * total:
            problem.fault("diverged_fluctuation")
        self.largest_step = max(self.largest_step, abs(epsilon))
        planned = fluctuated(logits.planned, epsilon, direction, bound, options.targeted_clip)
        if logits.natural is logits.planned:
            return Prediction(planned, planned)
        return Prediction(
            fluctuated(logits.natural, epsilon, direction, bound, options.targeted_clip), planned
        )

    @cached_property
    def _inverse(self) -> Floats:
        return 1 / self._mechanism.following(self._plan, needed_by='`fluctuation = "covariate"`')


def joint_fluctuation(
    problem: Problem, y: Floats, offset: Floats, directions: Floats, weights: Floats
) -> tuple[Floats, float]:
    """ε along several directions at once, and the bound on the logits to which it applies."""
    options, bound = problem.options, math.inf
    if options.solver != "solved" and len(y):
        scaled = weights / math.sqrt(weights @ weights / max(len(y) - 1, 1))
        epsilon = reweight(directions, y, scaled, offset, options.glm_iterations, False)[0]
        scores = np.abs(directions @ (weights * (y - expit(offset + epsilon @ directions))))
        if (scores * problem.mean_weight <= _RESCUE_SCORE * np.abs(directions).mean(axis=1)).all():
            return epsilon, bound
        problem.fault("rescued_fluctuation")
        bound = _RESCUE_LOGIT
    offset = np.clip(offset, -bound, bound)
    epsilon = solve_scores(y, offset, directions, weights)
    scores = np.abs(directions @ (weights * (y - expit(offset + epsilon @ directions))))
    if not (scores <= _UNSOLVED_SCORE * (np.abs(directions) @ weights)).all():
        raise FitError(
            "The fluctuation's scores have no solution here. Use a working model with fewer terms."
        )
    return epsilon, bound
