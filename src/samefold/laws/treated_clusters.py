"""Clusters of unequal size that are treated whole, by a covariate of the cluster. `n` counts the clusters."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from scipy.special import expit

from samefold.core.arrays import Floats
from samefold.core.settings import Settings
from samefold.laws.law import Law, Policy, bernoulli, checked, planned
from samefold.laws.quadrature import if_exact, normal_points

_MEDIAN_SIZE = 15
_ROW_SLOPE = 0.5


class Parameters(Settings):
    inequality: Annotated[float, Field(ge=0, le=2)] = 0.7  # the SD of a cluster's log size
    shared: float = 0.6  # the SD of a cluster's hidden effect
    uptake: float = 0.0  # the log odds of treatment where V is 0
    outcome: Literal["normal", "binary"] = "normal"


def _expected(p: Parameters, v: Floats, treated: Any, rest: Any) -> Floats:
    predictor = -0.5 + 0.5 * treated + 0.4 * v + rest
    return np.asarray(predictor if p.outcome == "normal" else expit(predictor))


def _draw(n: int, rng: np.random.Generator, **given: Any) -> dict[str, Floats]:
    p = checked(Parameters, given)
    sizes = np.ceil(_MEDIAN_SIZE * np.exp(p.inequality * rng.standard_normal(n))).astype(int)
    cluster = np.repeat(np.arange(n), sizes)
    v, hidden, w = rng.standard_normal(n), rng.standard_normal(n), rng.standard_normal(len(cluster))
    treated = bernoulli(expit(p.uptake + 0.5 * v), rng)[cluster]
    expected = _expected(p, v[cluster], treated, _ROW_SLOPE * w + p.shared * hidden[cluster])
    y = expected + rng.standard_normal(len(w)) if p.outcome == "normal" else bernoulli(expected, rng)
    return {"id": cluster.astype(float) + 1, "V": v[cluster], "W": w, "A": treated, "Y": y}


def _mean(policy: Policy, **given: Any) -> float | None:
    """For a plan that reads V alone. W and the hidden effect then add up to one normal variable."""
    p = checked(Parameters, given)

    def integrate(order: int) -> float:
        points, mass = normal_points(order)
        rest = np.hypot(_ROW_SLOPE, p.shared) * points[:, None]
        plan = planned(policy, 0, {"V": points})
        return float(mass @ _expected(p, points, np.where(np.isin(plan, (0, 1)), plan, np.nan), rest) @ mass)

    return if_exact(integrate)


LAW = Law(draw=_draw, mean=_mean, parameters=Parameters, treatments=("A",), outcomes=("Y",))
