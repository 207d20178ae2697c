"""One treatment, assigned by row, in clusters that share a hidden effect. `n` counts the clusters.

The target is the mean over rows. With informative sizes, the mean over clusters has an effect of the
opposite sign, which exposes an estimator that weights clusters equally.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import expit

from samefold.core.arrays import Floats
from samefold.core.settings import Settings
from samefold.laws.law import History, Law, Policy, bernoulli, chance, checked, planned
from samefold.laws.quadrature import NORMAL_EDGES, normal_density, split_rule


class Parameters(Settings):
    sizes: Literal["equal10", "informative"] = "equal10"


class _Design(NamedTuple):
    smallest: int
    largest: int
    # The slopes of the log odds on the hidden effect and the standardised size: untreated, then treated.
    on_effect: tuple[float, float]
    on_size: tuple[float, float]


_DESIGNS = {
    "equal10": _Design(10, 10, on_effect=(0.6, 8.6), on_size=(0.0, 0.0)),
    "informative": _Design(2, 18, on_effect=(0.6, 0.6), on_size=(1.0, -2.0)),
}


def _design(given: dict[str, Any]) -> _Design:
    return _DESIGNS[checked(Parameters, given).sizes]


def _treatment(x: History) -> Floats:
    return np.asarray(expit(0.3 * x["W1"] + 0.6 * x["W2"]))


def _outcome(design: _Design, x: History, a: Any, effect: Any, size: Any) -> Floats:
    cluster = np.take(design.on_effect, a) * effect + np.take(design.on_size, a) * (size - 10) / np.sqrt(24)
    return np.asarray(expit(-0.4 + 0.8 * a + 0.5 * x["W1"] + 0.3 * x["W2"] + cluster))


def _draw(n: int, rng: np.random.Generator, **given: Any) -> dict[str, Floats]:
    design = _design(given)
    sizes = rng.integers(design.smallest, design.largest, size=n, endpoint=True)
    cluster = np.repeat(np.arange(n), sizes)
    x: dict[str, Floats] = {
        "id": np.repeat(np.arange(n, dtype=np.float64) + 1, sizes),
        "W1": rng.standard_normal(len(cluster)),
        "W2": rng.standard_normal(len(cluster)),
    }
    known = _treatment(x)
    x["A"] = bernoulli(known, rng)
    effect = rng.standard_normal(n)[cluster]
    x["Y"] = bernoulli(_outcome(design, x, x["A"].astype(int), effect, sizes[cluster]), rng)
    return x | {"pA": known}


def _mean(policy: Policy, **given: Any) -> float | None:
    design = _design(given)

    def decide(x: History) -> Floats:
        return np.array([planned(policy, 0, {**x, "A": np.full_like(x["W1"], a)}) for a in (0, 1)])

    rule = split_rule(decide, {"W1": NORMAL_EDGES, "W2": NORMAL_EDGES})
    if rule is None:
        return None
    x, plan = rule.points, rule.decisions
    treated = plan[0] + _treatment(x) * (plan[1] - plan[0])
    mass = rule.weights * normal_density(x["W1"]) * normal_density(x["W2"])
    sizes = range(design.smallest, design.largest + 1)
    total = 0.0
    for a in (0, 1):
        # The trapezoid rule converges geometrically here, once its step resolves the logistic curve.
        step = min(0.5, 0.5 / design.on_effect[a])
        effects = np.arange(-8, 8 + step, step)
        for size in sizes:
            risk = step * normal_density(effects) @ _outcome(design, x, a, effects[:, None], size)
            total += size * float(mass @ (chance(a, treated) * risk))
    return total / sum(sizes)


LAW = Law(draw=_draw, mean=_mean, parameters=Parameters, treatments=("A",), outcomes=("Y",))
