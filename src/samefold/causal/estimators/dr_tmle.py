"""Cross-fitted TMLE with doubly robust inference (Benkeser, Carone, van der Laan and Gilbert, 2017).

For each arm a, with I = 1{A = a}, it solves three equations, whose terms make the corrected influence curve:

    mean[(I / g)(Y − Q)] = 0,    mean[I (r₂ / r₁)(Y − Q)] = 0,    mean[(Qr / g)(I − g)] = 0.

Qr, r₁ and r₂ are reduced regressions: of Y − Q on g, of I on Q, and of (I − g) / g on Q.
"""

import numpy as np
from pydantic import Field

from samefold.causal.estimators.boundary import check_boundaries
from samefold.causal.estimators.means import finish, settle_options
from samefold.causal.estimators.point import CrossFittedOptions, require_one_visit
from samefold.causal.estimators.problem import Problem
from samefold.causal.estimators.regressions import backwards
from samefold.causal.estimators.robust_variance import least_standard_errors
from samefold.causal.estimators.sequential import Pass
from samefold.causal.estimators.variance import choose_variance
from samefold.causal.mechanism.ratios import Mechanism
from samefold.causal.solvers.logistic import expit, logit
from samefold.causal.solvers.reduced import cross_fit_one_predictor
from samefold.causal.solvers.score import solve_score, solve_scores
from samefold.causal.wide.cohort import Cohort
from samefold.core.arrays import Floats, Mask
from samefold.core.errors import FitError, InputError
from samefold.core.fit import Fit

_LEAST_BOUND = 0.01  # on g and r₁
_LEAST_CLIP = 1e-9  # on Q, whose logit each round starts from
_MOST_ROUNDS, _CLOSING_ROUNDS = 50, 20
_SOLVED = 1e-10  # a score as a share of its covariate's mean size


class DrOptions(CrossFittedOptions):
    clip_reduced: bool = Field(
        default=True,
        description="Keep a reduced regression's predictor within its training range, which the source does not.",
    )


def dr_tmle(sample: Cohort, options: DrOptions, detail: bool = False) -> Fit:
    require_one_visit(sample, "dr_tmle")
    options = settle_options("tmle", sample, options)
    problem = Problem(sample, options, detail)
    arms = _arms(problem)
    mechanism = Mechanism(problem)
    check_boundaries(problem, mechanism)
    # Its rounds stop and stall by jumps, which a jackknife magnifies several times over.
    variance = choose_variance(problem, mechanism, targetable=True, refitted="never")
    (regression,) = backwards(problem)
    by_arm = {
        arm: expit(
            problem.held_out(
                regression.logits(plan, split, problem.outcome, off_plan=False).planned
                for split in range(len(problem.splits))
            )
        )
        for plan, arm in arms.items()
    }
    treated = mechanism.propensities(problem.plans[0], needed_by="dr_tmle").nodes[0][0].chances()[1]
    state = _Equations(problem, np.array([by_arm[0], by_arm[1]]), treated, options.clip_reduced)
    diagnostics = state.solve()
    values = state.influence_values()
    means = {plan: problem.mean(state.q[arm], values[arm]) for plan, arm in arms.items()}
    passes = {
        plan: Pass(state.q[arm], values[arm] - state.q[arm], [], trail={0: (problem.outcome, state.q[arm])})
        for plan, arm in arms.items()
    }
    least = least_standard_errors(problem, mechanism, passes) if variance == "tmle" else None
    problem.fit.estimates = problem.inference.estimates(means, sample, least=least)
    for estimate in problem.fit.estimates:
        estimate.extras |= diagnostics
    return finish(problem, means)


def _arms(problem: Problem) -> dict[str, int]:
    sample, nodes = problem.sample, problem.nodes
    planned = {plan: set(sample.planned(plan, name)) for plan in problem.plans for name in nodes.treatments}
    if list(sample.choices.values()) != [(0.0, 1.0)] or sorted(map(sorted, planned.values())) != [[0], [1]]:
        raise InputError("dr_tmle needs one binary treatment, and the two plans that set it to 0 and to 1.")
    if (
        nodes.weights
        or nodes.observed_columns
        or len(problem.splits) < 2
        or problem.options.variance not in ("auto", "ic", "jackknife", "none")
    ):
        raise InputError(
            "dr_tmle needs two folds or more, and takes no weights, censoring or other variance. Use tmle."
        )
    return {plan: int(values.pop()) for plan, values in planned.items()}


class _Equations:
    """Arrays have one row per arm."""

    def __init__(self, problem: Problem, q: Floats, treated: Floats, clip_reduced: bool) -> None:
        self.y, self.q, self._folds, self._clip_reduced = (
            problem.outcome,
            q,
            problem.sample.folds,
            clip_reduced,
        )
        self._clip = max(problem.options.targeted_clip, _LEAST_CLIP)
        self._bound = max(problem.bounds[0], _LEAST_BOUND)
        treatment = problem.sample.columns[problem.nodes.treatments[0]]
        self._in_arm = np.array([1 - treatment, treatment])
        self._set_treated(treated)
        self._refit_outcome_residuals()
        self._ratio = np.zeros_like(q)  # r₂ / r₁

    def solve(self) -> dict[str, float]:
        """A fit that stalls or reaches the cap still counts; the result says which happened."""
        self._fluctuate(1 / self._g)
        best, likelihood, exit_by = np.inf, self._likelihood(), "capped"
        for rounds in range(1, _MOST_ROUNDS + 1):  # noqa: B007
            self._fluctuate_treatment()
            self._refit_treatment_residuals()
            self._fluctuate(self._ratio)
            self._fluctuate(1 / self._g)
            self._refit_outcome_residuals()
            absolute, relative = self._scores()
            if ((absolute <= 1e-3 / len(self.y)).all(axis=1) | (relative <= _SOLVED).all(axis=1)).all():
                exit_by = "solved"
                break
            gain, likelihood = self._likelihood() - likelihood, self._likelihood()
            if gain <= _SOLVED * (1 + abs(likelihood)) and relative.max() > 0.95 * best:
                exit_by = "stalled"
                break
            best = min(best, relative.max())
        self._close()
        return {
            "diag_rounds": rounds,
            "diag_stalled": exit_by == "stalled",
            "diag_capped": exit_by == "capped",
        }

    def influence_values(self) -> Floats:
        first, second, third = self._covariates() * self._residuals()
        return self.q + first - second - third  # type: ignore[no-any-return]

    def _close(self) -> None:
        """With the reduced regressions frozen, solve the third equation and then the first two together."""
        for _ in range(_CLOSING_ROUNDS):
            self._fluctuate_treatment()
            if self._scores()[1][2].max() <= _SOLVED:
                break
        for arm, in_arm in enumerate(self._in_arm):
            directions = np.array([1 / self._g[arm], self._ratio[arm]])
            offset = logit(self.q[arm])
            self._set_outcome(arm, offset + solve_scores(self.y, offset, directions, in_arm) @ directions)

    def _covariates(self) -> Floats:
        return np.array(
            [self._in_arm / self._g, self._in_arm * self._ratio, self._outcome_residual / self._g]
        )

    def _residuals(self) -> Floats:
        return np.array([self.y - self.q, self.y - self.q, self._in_arm - self._g])

    def _scores(self) -> tuple[Floats, Floats]:
        covariates = self._covariates()
        absolute = np.abs((covariates * self._residuals()).mean(axis=2))
        return absolute, absolute / np.maximum(np.abs(covariates).mean(axis=2), 1e-300)

    def _likelihood(self) -> float:
        q, g = (self._in_arm * self.q).sum(axis=0), (self._in_arm * self._g).sum(axis=0)
        return float(self.y @ np.log(q) + (1 - self.y) @ np.log1p(-q) + np.log(g).sum())

    def _set_treated(self, treated: Floats) -> None:
        self._g = np.clip([1 - treated, treated], self._bound, 1 - self._bound)

    def _set_outcome(self, arm: int, logits: Floats) -> None:
        self.q[arm] = np.clip(expit(logits), self._clip, 1 - self._clip)

    def _fluctuate(self, directions: Floats) -> None:
        for arm, (direction, in_arm) in enumerate(zip(directions, self._in_arm, strict=True)):
            offset = logit(self.q[arm])
            self._set_outcome(arm, offset + solve_score(self.y, offset, direction, in_arm) * direction)

    def _fluctuate_treatment(self) -> None:
        directions = self._outcome_residual / self._g * np.array([[-1], [1]])
        offset = logit(self._g[1])
        epsilon = solve_scores(self._in_arm[1], offset, directions, np.ones(len(self.y)), self._bound)
        self._set_treated(expit(offset + epsilon @ directions))

    def _refit_outcome_residuals(self) -> None:
        self._outcome_residual = self._reduced(self._g, self.y - self.q, self._in_arm == 1, logistic=False)

    def _refit_treatment_residuals(self) -> None:
        everyone = np.ones(self.q.shape, bool)
        chance = np.clip(
            self._reduced(self.q, self._in_arm, everyone, logistic=True), self._bound, 1 - self._bound
        )
        self._ratio = self._reduced(self.q, self._in_arm / self._g - 1, everyone, logistic=False) / chance

    def _reduced(self, x: Floats, y: Floats, eligible: Mask, logistic: bool) -> Floats:
        fitted = np.array(
            [
                cross_fit_one_predictor(
                    x[arm], y[arm], eligible[arm], self._folds, logistic, self._clip_reduced
                )
                for arm in (0, 1)
            ]
        )
        if np.isnan(fitted).any():
            raise FitError("One fold holds every row of an arm. Use fewer folds.")
        return fitted
