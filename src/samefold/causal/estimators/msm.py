"""Pooled TMLE of a working marginal structural model (Petersen and others, 2014).

With m the working model, φ its design and h the plans' weights, β solves Σ_{horizons, plans} E[h φ (Y_d − m)] = 0.
At each visit one fluctuation along φ serves all the plans.
"""

import math
from dataclasses import dataclass

import numpy as np

from samefold.causal.estimators.boundary import check_followers, check_working_model
from samefold.causal.estimators.means import finish, settle_options
from samefold.causal.estimators.problem import Problem
from samefold.causal.estimators.regressions import Prediction, backwards
from samefold.causal.estimators.robust_variance import score_variance
from samefold.causal.estimators.sequential import Pass, held_out
from samefold.causal.estimators.targeting import joint_fluctuation
from samefold.causal.estimators.variance import choose_variance, refits
from samefold.causal.estimators.variance_terms import VarianceTerms
from samefold.causal.inference.estimands import Estimand
from samefold.causal.mechanism.ratios import Mechanism
from samefold.causal.options.working_model import MsmOptions, WorkingModel, working_model
from samefold.causal.solvers.glm import fit_logistic
from samefold.causal.solvers.logistic import expit
from samefold.causal.wide.cohort import Cohort
from samefold.core.arrays import Floats
from samefold.core.errors import FitError, InputError
from samefold.core.fit import Fit
from samefold.io.columns import value_digest


@dataclass
class _Horizon:
    """Dictionaries are by plan, and leave out any with weight zero."""

    problem: Problem
    mechanism: Mechanism
    shares: dict[str, float]
    designs: dict[str, Floats]
    passes: dict[str, Pass]


class _Solution:
    """The coefficients. Arrays lay the sample's rows end to end, once for each horizon and plan in `cells`."""

    def __init__(
        self, sample: Cohort, options: MsmOptions, model: WorkingModel, detail: bool = False
    ) -> None:
        self.horizons = [
            _targeted(sample, options, model, index, detail and visit == model.horizons[-1])
            for index, visit in enumerate(model.horizons)
        ]
        whole = self.horizons[-1].problem
        self.cells = cells = [(horizon, plan) for horizon in self.horizons for plan in horizon.shares]
        self.design = design = np.hstack([horizon.designs[plan] for horizon, plan in cells])
        self.weights = weights = np.concatenate(
            [whole.weights * horizon.shares[plan] for horizon, plan in cells]
        )
        gram = (design * weights) @ design.T
        if not _full_rank(gram):
            raise FitError(
                "The working model has more terms than the plans and horizons can tell apart. Remove one."
            )
        targets = np.concatenate([horizon.passes[plan].planned for horizon, plan in cells])
        self.beta = fit_logistic(design, targets, weights / weights.mean()).coefficients
        fitted = expit(self.beta @ design)
        self.residuals, self.curvature = targets - fitted, weights * fitted * (1 - fitted)
        self.information = (design * self.curvature) @ design.T
        check_working_model(whole, self.information, gram)

    def by_row(self, values: Floats) -> Floats:
        terms: Floats = self.design * self.weights * values
        return terms.reshape(len(self.design), len(self.cells), -1)


def msm(sample: Cohort, options: MsmOptions, detail: bool = False) -> Fit:
    model = working_model(sample, options)
    options = settle_options("tmle", sample, options)
    _refuse_unsupported(sample, options)
    solution = _Solution(sample, options, model, detail)
    last = solution.horizons[-1]
    whole, inference = last.problem, last.problem.inference
    errors = _standard_errors(solution, options, model)
    # The model can smooth over a plan with one follower, but no coefficient may rest on it.
    shown = [plan not in horizon.problem.inference.withheld for horizon, plan in solution.cells]
    kept = solution.design * solution.weights * np.repeat(shown, len(sample))
    if options.variance == "none" or not (all(shown) or _full_rank(kept @ solution.design.T)):
        errors[:] = math.nan
    df = inference.effective_df(
        {plan: last.shares[plan] ** 2 / support.rows for plan, support in inference.support.items()}
    )
    for name, value, se in zip(model.estimands, solution.beta, errors, strict=True):
        estimate = inference.interval(Estimand("coefficient", ""), float(value), float(se), df)
        estimate.estimand = name
        whole.fit.estimates.append(estimate)
    whole.adopt(horizon.problem for horizon in solution.horizons[:-1])
    return finish(whole, {})


def _standard_errors(solution: _Solution, options: MsmOptions, model: WorkingModel) -> Floats:
    whole, mechanism = solution.horizons[-1].problem, solution.horizons[-1].mechanism
    corrections = np.concatenate([horizon.passes[plan].corrections for horizon, plan in solution.cells])
    scores = solution.by_row(corrections + solution.residuals).sum(axis=1)
    curves = np.linalg.solve(solution.information / len(whole.sample), scores)
    # A coefficient has no score interval to allow for few events.
    few_events = any(s.few_events for h in solution.horizons for s in h.problem.inference.support.values())
    # Baseline covariates leave no targeted variance to switch to.
    targetable = options.variance == "tmle" or not model.has_covariates
    variance = choose_variance(
        whole, mechanism, targetable=targetable, refitted="always" if few_events else "thin"
    )
    if variance == "refit":
        found = refits(whole, options, lambda rows, again: _Solution(rows, again, model).beta)
        if found is None:
            return np.full(len(curves), math.nan)
        pairs = zip(curves, found.estimates, strict=True)
        return np.array(
            [whole.units.refitted_error(curve, found.groups, left_out) for curve, left_out in pairs]
        )
    errors = np.array([whole.units.standard_error(curve) for curve in curves])
    if variance == "tmle":
        errors = np.maximum(errors, _targeted_errors(solution, model, solution.by_row(corrections)))
    return errors


def _full_rank(gram: Floats) -> bool:
    return bool(np.linalg.matrix_rank(gram, hermitian=True) == len(gram))


def _refuse_unsupported(sample: Cohort, options: MsmOptions) -> None:
    fixed = {
        "fluctuation": "weight",
        "survival_scale": "risk",
        "centred": True,
        "cluster_variance": "sums",
        "targeting": "pooled",
    }
    for name, value in fixed.items():
        if getattr(options, name) != value:
            raise InputError(
                f"A working model needs `{name} = {value!r}`. Unset it, and any lmtp conventions."
            )
    if options.variance in ("jackknife", "bootstrap") or sample.tables:
        raise InputError(
            'A working model takes `variance = "auto"`, `"ic"`, `"refit"`, `"tmle"` or `"adaptive"`, and no '
            "predictions from another method."
        )


def _targeted(sample: Cohort, options: MsmOptions, model: WorkingModel, index: int, detail: bool) -> _Horizon:
    visit = model.horizons[index]
    problem = Problem(sample if visit == len(sample.nodes.visits) else sample.through(visit), options, detail)
    mechanism, shares = Mechanism(problem), _plan_shares(problem, options)
    problem.keeps_trail |= options.variance in ("auto", "adaptive")
    check_followers(problem, mechanism, shares)
    designs = {
        plan: problem.designs.matrix(
            model.formula,
            {name: np.full(len(sample), values[number, index]) for name, values in model.summaries.items()},
        )
        for number, plan in enumerate(problem.plans)
        if plan in shares
    }
    passes = {plan: Pass.start(problem) for plan in shares}
    for regression in backwards(problem):
        initial = {
            plan: state.initial(problem, mechanism, regression, plan) for plan, state in passes.items()
        }
        logits = [held_out(problem, by_split) for by_split in initial.values()]
        weights = np.concatenate(
            [
                problem.weights * share * mechanism.cumulative[plan][regression.last]
                for plan, share in shares.items()
            ]
        )
        directions, counted = np.hstack(list(designs.values())), weights > 0
        responses = np.concatenate([state.planned for state in passes.values()])
        offsets = np.concatenate([prediction.natural for prediction in logits])
        epsilon, bound = joint_fluctuation(
            problem, responses[counted], offsets[counted], directions.compress(counted, 1), weights[counted]
        )
        for (plan, state), prediction in zip(passes.items(), logits, strict=True):
            targeted = Prediction(
                *(
                    regression.settle(expit(np.clip(values, -bound, bound) + epsilon @ designs[plan]))
                    for values in prediction
                )
            )
            in_sample = len(problem.splits) == 1
            state.responses = (
                [targeted.planned]
                if in_sample
                else [regression.settle(expit(own.planned)) for own in initial[plan]]
            )
            state.conclude(problem, mechanism, regression, plan, targeted)
    return _Horizon(problem, mechanism, shares, designs, passes)


def _plan_shares(problem: Problem, options: MsmOptions) -> dict[str, float]:
    if options.plan_weights == "equal":
        return dict.fromkeys(problem.plans, 1.0)
    shares: dict[str, float] = {}
    treatments = problem.nodes.treatments
    seen = set()
    for plan in problem.plans:
        # A plan that is the same as an earlier one up to this horizon would count twice.
        values = tuple(map(value_digest, problem.planned(plan, treatments).values()))
        if values not in seen:
            shares[plan] = float(problem.follows_throughout(plan).mean())
        seen.add(values)
    return {plan: share for plan, share in shares.items() if share}


def _targeted_errors(solution: _Solution, model: WorkingModel, corrections: Floats) -> Floats:
    """Targeted variances within each horizon, and sample covariances between them."""
    design, rows = solution.design, corrections.shape[2]
    if model.has_covariates:
        raise InputError(
            '`variance = "tmle"` is for working models without baseline covariates. Set `variance = '
            '"ic"` on both sides.'
        )
    score, by_horizon = np.zeros((len(design), len(design))), []
    kept: list[Floats] = []
    for horizon in solution.horizons:
        terms = VarianceTerms(horizon.problem, horizon.mechanism, horizon.passes)
        by_horizon.append(corrections[:, len(kept) : len(kept) + len(horizon.shares)].sum(axis=1))
        kept += [terms.unbounded_share(plan) for plan in horizon.shares]
        score += score_variance(
            terms, {plan: share * horizon.designs[plan][:, :1] for plan, share in horizon.shares.items()}
        )
    score += np.cov(np.sum(by_horizon, axis=0)) - np.sum([np.cov(curves) for curves in by_horizon], axis=0)
    inverse = np.linalg.inv((design * solution.curvature * np.concatenate(kept)) @ design.T / rows)
    return np.sqrt(np.maximum(np.diag(inverse @ score @ inverse), 0) / rows)  # type: ignore[no-any-return]
