"""Five visits, a confounder that responds to treatment, and a treatment that starts once and never stops.

The hazard is constant between visits. In the continuous law death comes at any time; in the discrete
law it is recorded at the next visit. `n` counts subjects, and a sample has one row per subject and visit.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

from samefold.core.arrays import Floats
from samefold.core.settings import Settings
from samefold.laws.law import Law, bernoulli, checked
from samefold.laws.quadrature import normal_density

_VISITS = 5
_BASELINE_HAZARD = 0.12
# A shorter interval would vanish when a Cox fit merges nearly equal times.
_SHORTEST = 1e-6


class Parameters(Settings):
    interaction: float = 0.0  # of treatment with V, on the log hazard
    initiation: float = -2.0  # the intercept of the log odds of starting treatment
    confounding: float = 1.0  # the slope of those log odds on L
    frailty: float = 0.0  # the slope of the log hazard on a hidden standard normal
    null: bool = False  # treatment moves neither the hazard nor L


def _covariate_mean(p: Parameters, visit: int, before: Floats, treated_before: Any) -> Floats:
    return np.asarray(0.8 * before - 0.5 * (not p.null) * treated_before + 0.1 * visit)


def _hazard(discrete: bool, p: Parameters, treated: Any, covariate: Floats, v: Any, hidden: Any) -> Floats:
    """The cumulative hazard from one visit to the next."""
    predictor = (-0.7 + p.interaction * v) * (not p.null) * treated + 0.5 * covariate + p.frailty * hidden
    if discrete:
        return np.asarray(np.log1p(np.exp(logit(-np.expm1(-_BASELINE_HAZARD)) + predictor)))
    return np.asarray(_BASELINE_HAZARD * np.exp(predictor))


def _draw(discrete: bool, n: int, rng: np.random.Generator, **given: Any) -> dict[str, Floats]:
    p = checked(Parameters, given)
    v, hidden = bernoulli(np.full(n, 0.5), rng), rng.standard_normal(n)
    covariate, treated = rng.standard_normal((_VISITS, n)), np.zeros((_VISITS, n))
    for k in range(_VISITS):
        if k:
            covariate[k] += _covariate_mean(p, k, covariate[k - 1], treated[k - 1])
            treated[k] = treated[k - 1]
        starts = bernoulli(expit(p.initiation + p.confounding * covariate[k] + 0.5 * v), rng)
        treated[k] = np.maximum(treated[k], starts)
    wait = rng.standard_exponential((_VISITS, n)) / _hazard(discrete, p, treated, covariate, v, hidden)
    dies = wait < 1
    subject, visit = np.nonzero((np.cumsum(dies, axis=0) == dies).T)
    cell = visit * n + subject
    start = visit.astype(np.float64)
    return {
        "id": subject.astype(np.float64) + 1,
        "start": start,
        "stop": start + (1.0 if discrete else wait.take(cell).clip(_SHORTEST, 1)),
        "event": dies.take(cell).astype(np.float64),
        "A": treated.take(cell),
        "L": covariate.take(cell),
        "V": v[subject],
    }


def _survival(discrete: bool, p: Parameters, treated: int) -> tuple[float, float]:
    """The chance of surviving follow-up, and the mean time alive, with treatment fixed from visit 0."""
    step = 0.2  # The trapezoid rule converges geometrically for these integrands.
    covariate, hidden = np.arange(-15, 15, step), np.arange(-8, 8, step)[:, None]
    hazard = _hazard(discrete, p, treated, covariate, np.array([0, 1])[:, None, None], hidden)
    alive = np.ones_like(hazard) / 2 * step * normal_density(hidden) * step * normal_density(covariate)
    time_alive = 0.0
    for k in range(_VISITS):
        if k:
            alive = alive @ (
                step * normal_density(covariate - _covariate_mean(p, k, covariate[:, None], treated))
            )
        time_alive += float(np.sum(alive if discrete else alive * -np.expm1(-hazard) / hazard))
        alive = alive * np.exp(-hazard)
    return float(alive.sum()), time_alive


def _references(discrete: bool, **given: Any) -> dict[str, float]:
    """Always against never treating, at the end of follow-up. The ratio is of cumulative hazards."""
    p = checked(Parameters, given)
    (never, time_never), (always, time_always) = (_survival(discrete, p, treated) for treated in (0, 1))
    return {
        "log_hazard_ratio": float(np.log(np.log(always) / np.log(never))),
        "rmst_difference": time_always - time_never,
    }


CONTINUOUS, DISCRETE = (
    Law(draw=partial(_draw, discrete), references=partial(_references, discrete), parameters=Parameters)
    for discrete in (False, True)
)
