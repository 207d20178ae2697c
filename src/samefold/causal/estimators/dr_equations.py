"""The equations of doubly robust inference (Benkeser, Carone, van der Laan and Gilbert, 2017), solved in two ways.

For each arm a, with I = 1{A = a}, there are three, whose terms make the corrected influence curve:

    mean[(I / g)(Y − Q)] = 0,    mean[I (r₂ / r₁)(Y − Q)] = 0,    mean[(Qr / g)(I − g)] = 0.

Qr, r₁ and r₂ are reduced regressions: of Y − Q on g, of I on Q, and of (I − g) / g on Q.
"""

from abc import ABC, abstractmethod

import numpy as np

from samefold.causal.estimators.problem import Problem
from samefold.causal.solvers.glm import DIVERGED_LOGIT, reweight
from samefold.causal.solvers.logistic import expit, logit
from samefold.causal.solvers.reduced import cross_fit_one_predictor
from samefold.causal.solvers.score import solve_score, solve_scores
from samefold.core.arrays import Floats, Mask
from samefold.core.errors import FitError

_LEAST_BOUND = 0.01  # on g and r₁
_LEAST_CLIP = 1e-9  # on Q, whose logit each round starts from
_CLOSING_ROUNDS = 20
_SOLVED = 1e-10  # a score as a share of its covariate's mean size
# By arm: how far from 0 and 1 Q is kept before its logit, the largest ε that is trusted, and a negligible covariate.
_OFFSET_CLIP, _LARGEST_EPSILON, _NEGLIGIBLE = 1e-5, 1000, 1e-7


class Equations(ABC):
    """Arrays have one row per arm. `bounds` are r₁'s; `glm` is the most steps, and whether they are halved."""

    def __init__(
        self, problem: Problem, q: Floats, g: Floats, bounds: tuple[float, float], glm: tuple[int, bool]
    ) -> None:
        self._problem, self.y, self.q, self._g = problem, problem.outcome, q, g
        self._bounds, self._glm = bounds, glm
        self._folds = problem.sample.folds if len(problem.splits) > 1 else np.ones(len(self.y), np.int64)
        treatment = problem.sample.columns[problem.nodes.treatments[0]]
        self._in_arm = np.array([1 - treatment, treatment])
        self._refit_outcome_residuals()
        self._ratio = np.zeros_like(q)  # r₂ / r₁

    @abstractmethod
    def solve(self) -> dict[str, float]:
        """A fit that stalls or reaches the cap still counts; the result says which happened."""

    def influence_values(self) -> Floats:
        first, second, third = self._covariates() * self._residuals()
        return self.q + first - second - third  # type: ignore[no-any-return]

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

    def _refit_outcome_residuals(self) -> None:
        self._outcome_residual = self._reduced(self._g, self.y - self.q, self._in_arm == 1, logistic=False)

    def _refit_treatment_residuals(self) -> None:
        everyone = np.ones(self.q.shape, bool)
        chance = np.clip(self._reduced(self.q, self._in_arm, everyone, logistic=True), *self._bounds)
        self._ratio = self._reduced(self.q, self._in_arm / self._g - 1, everyone, logistic=False) / chance

    def _reduced(self, x: Floats, y: Floats, eligible: Mask, logistic: bool) -> Floats:
        clip = self._problem.options.clip_reduced
        fitted = np.array(
            [
                cross_fit_one_predictor(
                    x[arm], y[arm], eligible[arm], self._folds, logistic, clip, *self._glm
                )
                for arm in (0, 1)
            ]
        )
        if np.isnan(fitted).any():
            raise FitError("One fold holds every row of an arm. Use fewer folds.")
        return fitted


class JointEquations(Equations):
    """One treatment model serves both arms, and the first two equations end solved exactly."""

    def __init__(self, problem: Problem, q: Floats, treated: Floats) -> None:
        self._clip = max(problem.options.targeted_clip, _LEAST_CLIP)
        self._bound = bound = max(problem.bounds[0], _LEAST_BOUND)
        super().__init__(problem, q, self._by_arm(treated), (bound, 1 - bound), (100, True))

    def solve(self) -> dict[str, float]:
        self._fluctuate(1 / self._g)
        best, likelihood, exit_by = np.inf, self._likelihood(), "capped"
        for rounds in range(1, self._problem.options.dr_rounds + 1):  # noqa: B007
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

    def _likelihood(self) -> float:
        q, g = (self._in_arm * self.q).sum(axis=0), (self._in_arm * self._g).sum(axis=0)
        return float(self.y @ np.log(q) + (1 - self.y) @ np.log1p(-q) + np.log(g).sum())

    def _by_arm(self, treated: Floats) -> Floats:
        return np.array([1 - treated, treated]).clip(self._bound, 1 - self._bound)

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
        self._g = self._by_arm(expit(offset + epsilon @ directions))


class ArmEquations(Equations):
    """The paper's own algorithm: each arm has its own treatment model, and each fluctuation is a `glm`."""

    def __init__(self, problem: Problem, q: Floats, g: Floats) -> None:
        options = problem.options
        super().__init__(
            problem, q, g, (problem.bounds[0], 1.0), (options.glm_iterations, options.step_halving)
        )
        # The tolerances are on the outcome's own scale.
        self._width = problem.scale.span[1] - problem.scale.span[0]

    def solve(self) -> dict[str, float]:
        for rounds in range(1, self._problem.options.dr_rounds + 1):  # noqa: B007
            for arm in (0, 1):
                self._fluctuate_treatment(arm)
            self._refit_treatment_residuals()
            for arm, in_arm in enumerate(self._in_arm):
                # The sign counts: a covariate that is large but nowhere positive is passed over too.
                if (in_arm * self._ratio[arm] < _NEGLIGIBLE).all() or not self._fluctuate(
                    arm, self._ratio[arm]
                ):
                    self._problem.fault("skipped_fluctuation")
                self._fluctuate(arm, 1 / self._g[arm])
            self._refit_outcome_residuals()
            if solved := self._scores()[0].max() * self._width <= 1 / len(self.y):
                break
        if not solved:
            self._problem.fault("unsolved_equations")
        return {"diag_rounds": rounds, "diag_stalled": False, "diag_capped": not solved}

    def _fluctuate_treatment(self, arm: int) -> None:
        low = self._bounds[0]
        direction = self._outcome_residual[arm] * self._width / self._g[arm]
        offset = logit(np.clip(self._g[arm], low, 1 - low))
        epsilon, _ = self._epsilon(self._in_arm[arm], offset, direction)
        self._g[arm] = np.maximum(expit(offset + epsilon * direction), low)

    def _fluctuate(self, arm: int, direction: Floats) -> bool:
        """Whether Q was moved, which it is only by an ε that can be trusted."""
        offset = logit(np.clip(self.q[arm], _OFFSET_CLIP, 1 - _OFFSET_CLIP))
        epsilon, trusted = self._epsilon(self.y, offset, self._in_arm[arm] * direction)
        if trusted:
            clip = self._problem.options.targeted_clip
            self.q[arm] = np.clip(expit(offset + epsilon * direction), clip, 1 - clip)
        return trusted

    def _epsilon(self, y: Floats, offset: Floats, covariate: Floats) -> tuple[float, bool]:
        """From zero or, failing that, from where `glm` starts by itself; and whether it can be trusted."""
        for from_offset in (True, False):
            (epsilon,), converged = reweight(
                covariate[None], y, self._problem.ones, offset, *self._glm, from_offset
            )
            if converged and abs(epsilon) <= _LARGEST_EPSILON:
                return epsilon, True
        if not converged or np.abs(offset + epsilon * covariate).max() >= DIVERGED_LOGIT:
            self._problem.fault("diverged_fluctuation")
        return epsilon, False
