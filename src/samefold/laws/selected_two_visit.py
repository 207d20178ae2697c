"""Two visits with continuous covariates and censoring, sampled with known unequal probabilities.

Truths belong to the population before selection. The tanh term makes a main-terms outcome model wrong.
"""

from itertools import product
from typing import Any

import numpy as np
from scipy.special import expit

from samefold.core.arrays import Floats
from samefold.laws.law import History, Law, NoParameters, Policy, bernoulli, chance, checked, planned
from samefold.laws.quadrature import NORMAL_EDGES, normal_density, split_rule

_EDGES = {"W1": NORMAL_EDGES, "W2": NORMAL_EDGES, "L2": (-10, -6, -3, -1.5, 0, 1.5, 3, 6, 10)}
_KEPT_IF_POSITIVE, _KEPT_OTHERWISE = 0.3, 0.9
_PAIRS = list(product((0, 1), repeat=2))


def _first_treatment(x: History) -> Floats:
    return np.asarray(expit(0.3 * x["W1"] - 0.4 * x["W2"]))


def _covariate_mean(x: History, a1: Floats | int) -> Floats:
    return 0.6 * x["W1"] + 0.9 * a1


def _second_treatment(x: History, a1: Floats | int) -> Floats:
    return np.asarray(expit(0.5 * x["L2"] + 0.6 * a1 - 0.2 * x["W2"]))


def _outcome(x: History, a1: Floats | int, a2: Floats | int) -> Floats:
    covariates = 0.4 * x["L2"] + 0.3 * x["W1"] - 0.2 * x["W2"] + 0.5 * np.tanh(x["L2"])
    return np.asarray(expit(-0.4 + 0.5 * a1 + 0.8 * a2 + covariates))


def _draw(n: int, rng: np.random.Generator, **given: Any) -> dict[str, Floats]:
    checked(NoParameters, given)
    # Selection depends on the sign of W1 alone, so the kept rows can be drawn directly.
    positive = rng.random(n) < _KEPT_IF_POSITIVE / (_KEPT_IF_POSITIVE + _KEPT_OTHERWISE)
    x = {"W1": np.abs(rng.standard_normal(n)) * np.where(positive, 1, -1), "W2": rng.standard_normal(n)}
    known = {"pA1": _first_treatment(x)}
    a1 = x["A1"] = bernoulli(known["pA1"], rng)
    known["pC1"] = expit(2.2 + 0.3 * x["W1"] - 0.3 * a1)
    x["C1"] = bernoulli(known["pC1"], rng)
    hidden = np.where(x["C1"] == 1, 0.0, np.nan)
    x["L2"] = _covariate_mean(x, a1) + rng.standard_normal(n) + hidden
    known["pA2"] = _second_treatment(x, a1)
    x["A2"] = bernoulli(known["pA2"], rng) + hidden
    known["pC2"] = expit(2.4 + 0.2 * x["L2"])
    x["C2"] = bernoulli(known["pC2"], rng) + hidden
    x["Y"] = np.where(x["C2"] == 1, bernoulli(_outcome(x, a1, x["A2"]), rng), np.nan)
    x["w"] = 1 / np.where(positive, _KEPT_IF_POSITIVE, _KEPT_OTHERWISE)
    return x | known


def _mean(policy: Policy, **given: Any) -> float | None:
    checked(NoParameters, given)

    def decide(x: History) -> Floats:
        """The plan at each natural A1, and then at each pair of planned A1 and natural A2."""
        ones = np.ones_like(x["W1"])
        first = [planned(policy, 0, {"W1": x["W1"], "W2": x["W2"], "A1": a1 * ones}) for a1 in (0, 1)]
        second = [
            planned(policy, 1, {**x, "A1": a1 * ones, "C1": ones, "A2": a2 * ones}) for a1, a2 in _PAIRS
        ]
        return np.array(first + second)

    rule = split_rule(decide, _EDGES)
    if rule is None:
        return None
    x, first, second = rule.points, rule.decisions[:2], rule.decisions[2:].reshape(2, 2, -1)
    treated_first = first[0] + _first_treatment(x) * (first[1] - first[0])
    mass = rule.weights * normal_density(x["W1"]) * normal_density(x["W2"])
    total = 0.0
    for a1 in (0, 1):
        reached = mass * chance(a1, treated_first) * normal_density(x["L2"] - _covariate_mean(x, a1))
        treated_second = second[a1, 0] + _second_treatment(x, a1) * (second[a1, 1] - second[a1, 0])
        total += sum(float(reached @ (chance(a2, treated_second) * _outcome(x, a1, a2))) for a2 in (0, 1))
    return total


LAW = Law(draw=_draw, mean=_mean, parameters=NoParameters, treatments=("A1", "A2"), outcomes=("", "Y"))
