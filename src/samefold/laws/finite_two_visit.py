"""Two binary visits with censoring and biased sampling: 52 observable histories."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from samefold.core.arrays import Floats
from samefold.core.settings import Settings
from samefold.laws.finite import FiniteModel, Node, finite_law
from samefold.laws.law import History

_PARENTS = ("W", "A1", "L2", "A2")
_OUTCOME = [[[[1, 2], [2, 3]], [[2, 3], [3, 2]]], [[[2, 1], [3, 2]], [[1, 2], [2, 3]]]]
_NULL_OUTCOME = [[[[3, 2], [1, 1]], [[2, 1], [3, 3]]], [[[1, 1], [2, 2]], [[1, 3], [2, 1]]]]
_STILL_OBSERVED = [[[[3, 2], [3, 3]], [[2, 3], [3, 2]]], [[[3, 3], [2, 3]], [[3, 2], [3, 3]]]]


class Parameters(Settings):
    # Never, always and (0, L2) then share the mean 1/2, though treatment still acts within strata.
    null: bool = False
    selection: Literal["baseline", "history"] = "baseline"


def _quarters(entries: ArrayLike) -> Callable[[History], Floats]:
    """Probabilities in quarters, nested by W, A1, L2 and A2, as deep as they go."""
    table = np.asarray(entries, dtype=np.float64) / 4
    return lambda x: np.asarray(table[tuple(x[name].astype(int) for name in _PARENTS[: table.ndim])])


def _baseline_weight(x: History) -> Floats:
    return 1 / np.where(x["W"] == 1, 0.3, 0.9)


def _history_weight(x: History) -> Floats:
    return (
        1 + 0.5 * x["A1"] + 0.4 * (1 - x["C1"]) + np.nan_to_num(0.3 * x["L2"]) + np.nan_to_num(0.8 * x["Y"])
    )


def _model(parameters: Parameters) -> FiniteModel:
    nodes = (
        Node("W", lambda x: 0.5),
        Node("A1", _quarters([2, 1]), "treatment"),
        Node("C1", _quarters([[3, 2], [3, 3]]), "observed"),
        Node("L2", _quarters([[1, 3], [2, 3]])),
        Node("A2", _quarters([[[2, 3], [1, 2]], [[3, 2], [2, 1]]]), "treatment"),
        Node("C2", _quarters(_STILL_OBSERVED), "observed"),
        Node("Y", _quarters(_NULL_OUTCOME if parameters.null else _OUTCOME)),
    )
    weight = _baseline_weight if parameters.selection == "baseline" else _history_weight
    return FiniteModel(nodes, weight=weight, known_mechanism=True)


LAW = finite_law(Parameters, _model, ("A1", "A2"), ("", "Y"))
