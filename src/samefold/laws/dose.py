"""One continuous dose, symmetric or skewed, whose effect need not be a straight line."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from scipy.special import expit

from samefold.core.arrays import Floats
from samefold.core.settings import Settings
from samefold.laws.law import Law, Policy, bernoulli, checked, planned
from samefold.laws.quadrature import if_exact, normal_density, normal_points, panels


class Parameters(Settings):
    doses: Literal["normal", "lognormal"] = "normal"
    response: Literal["straight", "quadratic", "saturating"] = "straight"
    outcome: Literal["normal", "binary"] = "normal"


_RESPONSES: dict[str, Callable[[Floats], Floats]] = {
    "straight": lambda dose: 0.5 * dose,
    "quadratic": lambda dose: 0.2 * dose**2 - 0.3 * dose,
    "saturating": lambda dose: 3 * np.tanh(dose / 2),
}
# The SD of the dose, or of its logarithm, given the covariates.
_SPREADS = {"normal": 1.0, "lognormal": 0.5}


def _centre(p: Parameters, w1: Any, w2: Any) -> Any:
    return 2 + 0.5 * w1 + 0.4 * w2 if p.doses == "normal" else 0.3 + 0.25 * w1 + 0.2 * w2


def _expected(p: Parameters, w1: Any, w2: Any, dose: Floats) -> Floats:
    predictor = _RESPONSES[p.response](dose) + 0.6 * w1 - 0.4 * w2
    return np.asarray(predictor if p.outcome == "normal" else expit(predictor - 1.5))


def _draw(n: int, rng: np.random.Generator, **given: Any) -> dict[str, Floats]:
    p = checked(Parameters, given)
    w1, w2 = rng.standard_normal(n), bernoulli(np.full(n, 0.5), rng)
    latent = _centre(p, w1, w2) + _SPREADS[p.doses] * rng.standard_normal(n)
    dose = latent if p.doses == "normal" else np.exp(latent)
    expected = _expected(p, w1, w2, dose)
    y = expected + rng.standard_normal(n) if p.outcome == "normal" else bernoulli(expected, rng)
    return {"W1": w1, "W2": w2, "A": dose, "Y": y}


def _mean(policy: Policy, **given: Any) -> float | None:
    """For a plan that jumps or bends only where the dose is a multiple of a quarter."""
    p = checked(Parameters, given)
    quarters = np.arange(-8, 12.1, 0.25)
    edges = quarters
    if p.doses == "lognormal":
        edges = np.union1d(np.log(quarters[quarters > 0]), np.arange(-6, 7.1, 0.25))

    def integrate(order: int) -> float:
        (covariate, mass), (along, weights) = normal_points(order), panels(edges, order)
        w1, latent = (grid.ravel() for grid in np.meshgrid(covariate, along, indexing="ij"))
        dose, total = latent if p.doses == "normal" else np.exp(latent), 0.0
        for w2 in (0.0, 1.0):
            density = normal_density((latent - _centre(p, w1, w2)) / _SPREADS[p.doses]) / _SPREADS[p.doses]
            moved = planned(policy, 0, {"W1": w1, "W2": w2 + 0 * w1, "A": dose})
            total += float(np.outer(mass, weights).ravel() @ (density * _expected(p, w1, w2, moved))) / 2
        return total

    return if_exact(integrate)


LAW = Law(draw=_draw, mean=_mean, parameters=Parameters, treatments=("A",), outcomes=("Y",))
