"""One treatment with several arms, numbered from 0, that a multinomial logit assigns along one covariate.

The middle arms are likeliest at the covariate's centre, which no logistic model of one arm against the
rest can fit.
"""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from scipy.special import expit, softmax

from samefold.core.arrays import Floats
from samefold.core.settings import Settings
from samefold.laws.law import Law, Policy, bernoulli, checked, planned
from samefold.laws.quadrature import if_exact, normal_points


class Parameters(Settings):
    arms: Annotated[int, Field(ge=3, le=10)] = 3
    confounding: float = 1.0  # the slope on W1 of the last arm's log odds, and minus that of the first's
    curvature: float = 0.0  # the outcome's slope on W1²
    outcome: Literal["normal", "binary"] = "normal"


def _chances(p: Parameters, w1: Floats, w2: Any) -> Floats:
    position = np.linspace(-1, 1, p.arms)[:, None]
    return np.asarray(softmax(position * (p.confounding * w1 + 0.4 * (w2 - 0.5)), axis=0))


def _expected(p: Parameters, w1: Floats, w2: Any, arm: Floats) -> Floats:
    predictor = 0.6 * (arm == 1) + 0.2 * arm + 0.5 * w1 - 0.3 * w2 + p.curvature * (w1**2 - 1)
    return np.asarray(predictor if p.outcome == "normal" else expit(predictor - 0.7))


def _draw(n: int, rng: np.random.Generator, **given: Any) -> dict[str, Floats]:
    p = checked(Parameters, given)
    w1, w2 = rng.standard_normal(n), bernoulli(np.full(n, 0.5), rng)
    arm = (np.cumsum(_chances(p, w1, w2), axis=0)[:-1] < rng.random(n)).sum(axis=0).astype(float)
    expected = _expected(p, w1, w2, arm)
    y = expected + rng.standard_normal(n) if p.outcome == "normal" else bernoulli(expected, rng)
    return {"W1": w1, "W2": w2, "A": arm, "Y": y}


def _mean(policy: Policy, **given: Any) -> float | None:
    p = checked(Parameters, given)

    def integrate(order: int) -> float:
        (w1, mass), total = normal_points(order), 0.0
        for w2 in (0.0, 1.0):
            for natural, share in enumerate(_chances(p, w1, w2)):
                arm = planned(policy, 0, {"W1": w1, "W2": w2 + 0 * w1, "A": natural + 0 * w1})
                expected = np.where(np.isin(arm, range(p.arms)), _expected(p, w1, w2, arm), np.nan)
                total += float(mass @ (share * expected)) / 2
        return total

    return if_exact(integrate)


LAW = Law(draw=_draw, mean=_mean, parameters=Parameters, treatments=("A",), outcomes=("Y",))
