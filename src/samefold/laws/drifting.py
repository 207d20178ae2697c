"""Up to twelve visits, with a continuous confounder that drifts and responds to a binary treatment.

Its parameters make a cohort hard in the usual ways: poor overlap, few followers, a rare or skewed outcome,
a treatment that never stops, and an outcome that main terms do not fit.
"""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from scipy.special import expit

from samefold.core.arrays import Floats
from samefold.core.settings import Settings
from samefold.laws.law import Law, Policy, bernoulli, chance, checked, planned
from samefold.laws.quadrature import if_exact, normal_density, panels

_MOST_VISITS = 12
_NOISE = 0.8  # the SD of the confounder's step, and of a continuous outcome about its predictor


class Parameters(Settings):
    visits: Annotated[int, Field(ge=1, le=_MOST_VISITS)] = 1
    # A survival outcome is recorded at every visit, and the others at the last.
    outcome: Literal["binary", "survival", "normal", "lognormal"] = "binary"
    # On the log odds of treatment: the intercept, the slope on L, and the pull of the last treatment.
    uptake: float = 0.0
    confounding: float = 0.5
    persistence: float = 1.0
    never_stops: bool = False
    censoring: Annotated[float, Field(ge=0, lt=1)] = 0.0  # the chance at each visit, where L is 0
    # On the outcome's predictor: the intercept, and the slopes on A, on A times L, and on tanh(L)².
    level: float = -0.5
    effect: float = -0.6
    interaction: float = 0.0
    curvature: float = 0.0


def _next_covariate(w: Any, covariate: Any, treated: Any) -> Floats:
    return np.asarray(0.6 * covariate - 0.4 * treated + 0.3 * w)


def _treatment(p: Parameters, visit: int, w: Any, covariate: Floats, before: Any) -> Floats:
    pull = p.persistence * (2 * before - 1) if visit and not p.never_stops else 0.0
    starts = expit(p.uptake + p.confounding * covariate + 0.4 * (w - 0.5) + pull)
    return np.asarray(np.maximum(starts, before) if p.never_stops else starts)


def _predictor(p: Parameters, w: Any, covariate: Floats, treated: Any) -> Floats:
    effect = (p.effect + p.interaction * covariate) * treated
    return np.asarray(p.level + 0.3 * w + 0.6 * covariate + effect + p.curvature * np.tanh(covariate) ** 2)


def _expected(p: Parameters, predictor: Floats) -> Floats:
    if p.outcome == "lognormal":
        return np.asarray(np.exp(predictor + _NOISE**2 / 2))
    return predictor if p.outcome == "normal" else np.asarray(expit(predictor))


def _draw(n: int, rng: np.random.Generator, **given: Any) -> dict[str, Floats]:
    p = checked(Parameters, given)
    w, covariate, treated = bernoulli(np.full(n, 0.5), rng), rng.standard_normal(n), np.zeros(n)
    columns, observed, event = {"W": w}, np.ones(n), np.zeros(n)
    for visit in range(p.visits):
        if visit:
            covariate = _next_covariate(w, covariate, treated) + _NOISE * rng.standard_normal(n)
        treated = bernoulli(_treatment(p, visit, w, covariate, treated), rng)
        present, odds = (observed == 1) & (event == 0), p.censoring / (1 - p.censoring)
        observed = observed * np.maximum(event, bernoulli(1 / (1 + odds * np.exp(0.4 * covariate)), rng))
        columns[f"L{visit + 1}"] = np.where(present, covariate, np.nan)
        columns[f"A{visit + 1}"] = np.where(present, treated, np.nan)
        columns[f"C{visit + 1}"] = observed
        predictor = _predictor(p, w, covariate, treated)
        if p.outcome == "survival":
            event = np.maximum(event, observed * bernoulli(expit(predictor), rng))
            columns[f"Y{visit + 1}"] = np.where(observed == 1, event, np.nan)
    if p.outcome != "survival":
        noisy = predictor + _NOISE * rng.standard_normal(n)
        outcomes = {"binary": bernoulli(expit(predictor), rng), "normal": noisy, "lognormal": np.exp(noisy)}
        columns[f"Y{p.visits}"] = np.where(observed == 1, outcomes[p.outcome], np.nan)
    return columns


def _mean(policy: Policy, horizon: int = _MOST_VISITS, **given: Any) -> float | None:
    """For a plan that reads W, and this visit's L and treatment, and the treatment before."""
    p = checked(Parameters, given)
    if horizon > p.visits or (horizon < p.visits and p.outcome != "survival"):
        return None
    return if_exact(lambda order: sum(_half_mean(p, policy, horizon, w, order) for w in (0.0, 1.0)))


def _half_mean(p: Parameters, policy: Policy, horizon: int, w: float, order: int) -> float:
    """What those with W = w add to the mean, by carrying the confounder's density forwards."""
    points, weights = panels(np.arange(-10, 10.1, 0.5), order)
    steps = [
        weights * normal_density((points - _next_covariate(w, points[:, None], a)) / _NOISE) / _NOISE
        for a in (0, 1)
    ]
    # By the treatment before.
    masses, total = [weights * normal_density(points) / 2, np.zeros_like(points)], 0.0
    for visit in range(horizon):
        by_treatment = np.zeros((2, len(points)))
        for before, mass in enumerate(masses):
            for natural in (0, 1):
                known: dict[str, Any] = {
                    "W": w,
                    f"L{visit + 1}": points,
                    f"A{visit}": before,
                    f"A{visit + 1}": natural,
                }
                plan = planned(policy, visit, {name: value + 0 * points for name, value in known.items()})
                share = mass * chance(natural, _treatment(p, visit, w, points, before))
                by_treatment += share * np.where((plan >= 0) & (plan <= 1), [1 - plan, plan], np.nan)
        expected = _expected(p, _predictor(p, w, points, np.array([[0], [1]])))
        if p.outcome == "survival" or visit + 1 == horizon:
            total += float((by_treatment * expected).sum())
        if p.outcome == "survival":
            by_treatment *= 1 - expected
        masses = [mass @ step for mass, step in zip(by_treatment, steps, strict=True)]
    return total


LAW = Law(
    draw=_draw,
    mean=_mean,
    parameters=Parameters,
    treatments=tuple(f"A{visit + 1}" for visit in range(_MOST_VISITS)),
    outcomes=tuple(f"Y{visit + 1}" for visit in range(_MOST_VISITS)),
)
