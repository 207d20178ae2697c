"""TMLE with doubly robust inference, for the two arms of one binary treatment."""

import numpy as np

from samefold.causal.estimators.boundary import check_boundaries
from samefold.causal.estimators.dr_equations import ArmEquations, Equations, JointEquations
from samefold.causal.estimators.means import finish, settle_options
from samefold.causal.estimators.point import CrossFittedOptions, require_one_visit
from samefold.causal.estimators.problem import Problem
from samefold.causal.estimators.regressions import Regression, backwards
from samefold.causal.estimators.robust_variance import least_standard_errors
from samefold.causal.estimators.sequential import Pass
from samefold.causal.estimators.variance import choose_variance
from samefold.causal.mechanism.ratios import Mechanism
from samefold.causal.solvers.logistic import expit
from samefold.causal.wide.cohort import Cohort
from samefold.core.arrays import Floats
from samefold.core.errors import InputError
from samefold.core.fit import Fit


def dr_tmle(sample: Cohort, options: CrossFittedOptions, detail: bool = False) -> Fit:
    require_one_visit(sample, "dr_tmle")
    options = settle_options("tmle", sample, options)
    problem = Problem(sample, options, detail)
    arms = _arms(problem)
    mechanism = Mechanism(problem)
    check_boundaries(problem, mechanism)
    # Its rounds stop and stall by jumps, which a jackknife magnifies several times over.
    variance = choose_variance(problem, mechanism, targetable=True, refitted="never")
    (regression,) = backwards(problem)
    state = _equations(problem, mechanism, regression, sorted(arms, key=arms.__getitem__))
    diagnostics = state.solve()
    for plan, arm in arms.items() if detail else ():
        problem.record("targeting", plan, regression.step, state.q[arm])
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


def _equations(problem: Problem, mechanism: Mechanism, regression: Regression, plans: list[str]) -> Equations:
    """From the initial predictions under the `plans` for arms 0 and 1."""
    options = problem.options
    by_arm = options.dr_targeting == "by_arm"

    def initial(plan: str, split: int) -> Floats:
        if by_arm and not options.initial_clip:  # a linear model's may then lie beyond 0 and 1
            return regression.values(plan, split, problem.outcome).planned
        return expit(regression.logits(plan, split, problem.outcome, off_plan=False).planned)

    q = np.array(
        [problem.held_out(initial(plan, split) for split in range(len(problem.splits))) for plan in plans]
    )
    for plan, values in zip(plans, q, strict=True) if problem.detail else ():
        problem.record("regression", plan, regression.step, values.copy())
    if by_arm:
        return ArmEquations(problem, q, np.array([mechanism.following(plan, "dr_tmle")[0] for plan in plans]))
    treated = mechanism.propensities(problem.plans[0], needed_by="dr_tmle").nodes[0][0].chances()[1]
    return JointEquations(problem, q, treated)


def _arms(problem: Problem) -> dict[str, int]:
    sample, nodes = problem.sample, problem.nodes
    planned = {plan: set(sample.planned(plan, name)) for plan in problem.plans for name in nodes.treatments}
    if list(sample.choices.values()) != [(0.0, 1.0)] or sorted(map(sorted, planned.values())) != [[0], [1]]:
        raise InputError("dr_tmle needs one binary treatment, and the two plans that set it to 0 and to 1.")
    if (
        nodes.weights
        or nodes.observed_columns
        or (len(problem.splits) < 2 and problem.options.dr_targeting == "joint")
        or problem.options.variance not in ("auto", "ic", "jackknife", "none")
    ):
        raise InputError(
            "dr_tmle needs two folds or more, and takes no weights, censoring or other variance. Use tmle."
        )
    return {plan: int(values.pop()) for plan, values in planned.items()}
