"""Three binary visits with censoring, an event, and optionally a competing event.

The mean is the cumulative incidence: a plan prevents censoring, but not the competing event.
"""

from collections.abc import Callable
from typing import Literal

from scipy.special import expit

from samefold.core.arrays import Floats
from samefold.core.settings import Settings
from samefold.laws.finite import FiniteModel, Node, finite_law
from samefold.laws.law import History

_VISITS = (1, 2, 3)


class Parameters(Settings):
    competing: bool = False
    # Poor overlap takes the chance of following a static plan below 0.001 for some histories.
    overlap: Literal["good", "poor"] = "good"


def _logistic(intercept: float, *terms: tuple[float, str]) -> Callable[[History], Floats]:
    """A main-terms model. A term from before the first visit is zero."""
    return lambda x: expit(intercept + sum(slope * x.get(name, 0.0) for slope, name in terms))


def _covariate(visit: int) -> str:
    return "W" if visit == 1 else f"L{visit}"


def _visit(t: int, parameters: Parameters) -> list[Node]:
    sick, treated, treated_before = _covariate(t), f"A{t}", f"A{t - 1}"
    confounding = 1.0 if parameters.overlap == "good" else 5.0
    competing = _logistic(-2.6, (0.5, sick), (0.3, treated)) if parameters.competing else lambda x: 0.0
    event = _logistic(-1.9, (0.3, "W"), (0.8, sick), (-0.7, treated))
    return [
        Node(sick, _logistic(-0.2 if t > 1 else 0.0, (0.9, _covariate(t - 1)), (-0.6, treated_before))),
        Node(treated, _logistic(-confounding / 2, (confounding, sick), (0.5, treated_before)), "treatment"),
        Node(f"C{t}", _logistic(2.6, (-0.5, sick), (0.3, treated)), "observed"),
        Node(f"D{t}", competing, "event", carries=f"D{t - 1}" if t > 1 else None),
        Node(f"Y{t}", event, "event", carries=f"Y{t - 1}" if t > 1 else None),
    ]


def _model(parameters: Parameters) -> FiniteModel:
    nodes = tuple(node for t in _VISITS for node in _visit(t, parameters))
    return FiniteModel(nodes, risks=tuple(f"Y{t}" for t in _VISITS))


LAW = finite_law(Parameters, _model, ("A1", "A2", "A3"), ("Y1", "Y2", "Y3"))
