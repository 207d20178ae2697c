"""Integration over continuous covariates, split wherever a plan jumps."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from samefold.core.arrays import Floats
from samefold.laws.law import History

# Every decision that a plan can take at these covariate values: one row per decision, one column per point.
Decisions = Callable[[History], Floats]

# Panels for a standard normal variable; about 1e-15 of its mass lies outside them.
NORMAL_EDGES = (-8.0, -4.0, 0.0, 4.0, 8.0)

_ORDER = 14
_PROBE_LINES = 24
_PROBE_POINTS = 8192
_MOST_JUMPS = 6
_AGREEMENT = 1e-9


class Rule(NamedTuple):
    points: dict[str, Floats]
    weights: Floats
    decisions: Floats


def normal_density(z: Floats) -> Floats:
    return np.asarray(np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))


def panels(edges: Floats, order: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre points and weights, `order` of them between each pair of edges."""
    unit_points, unit_weights = np.polynomial.legendre.leggauss(order)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + unit_points)).ravel(), (half * unit_weights).ravel()


def normal_points(order: int) -> tuple[Floats, Floats]:
    """Values of a standard normal variable with their masses, split at every half."""
    points, weights = panels(np.arange(-8, 8.1, 0.5), order)
    return points, weights * normal_density(points)


def if_exact(integrate: Callable[[int], float]) -> float | None:
    """An integral at two orders. They agree unless a plan jumps inside a panel, or reads a column not given."""
    try:
        coarse, fine = integrate(8), integrate(11)
    except KeyError:
        return None
    return fine if abs(coarse - fine) <= _AGREEMENT else None


def split_rule(decide: Decisions, edges: Mapping[str, Sequence[float]]) -> Rule | None:
    """Gauss-Legendre points on boxes inside which the plan's chance of treating is constant.

    None if there are no such boxes, as for a threshold on the sum of two covariates. A plan is seen only
    through its values, so two jumps less than about 0.002 apart can go unnoticed.
    """
    axes, weights = [], np.ones(())
    for name in edges:
        jumps = _jumps(decide, name, edges)
        if jumps is None:
            return None
        along, masses = panels(np.union1d(edges[name], jumps), _ORDER)
        axes.append(along)
        weights = np.multiply.outer(weights, masses.reshape(-1, _ORDER))
    points = {name: grid.ravel() for name, grid in zip(edges, np.meshgrid(*axes, indexing="ij"), strict=True)}
    decisions = decide(points)
    boxes = decisions.reshape(-1, *weights.shape)
    corners = boxes[(slice(None), *[slice(None), slice(1)] * len(edges))]
    if not np.all((boxes == corners) & (corners >= 0) & (corners <= 1)):
        return None
    return Rule(points, weights.ravel(), decisions)


def _jumps(decide: Decisions, axis: str, edges: Mapping[str, Sequence[float]]) -> Floats | None:
    """Where a decision changes along lines parallel to one axis; None if that is in too many places."""
    rng = np.random.default_rng(0)
    spread = np.linspace(-1, 1, _PROBE_LINES) ** 3  # Most lines pass where the mass is.
    lines = {name: rng.permutation(spread) * limits[-1] for name, limits in edges.items()}
    grid = np.linspace(edges[axis][0], edges[axis][-1], _PROBE_POINTS)

    probes = {name: np.repeat(position, _PROBE_POINTS) for name, position in lines.items()}
    seen = decide(probes | {axis: np.tile(grid, _PROBE_LINES)}).reshape(-1, _PROBE_LINES, _PROBE_POINTS)
    line, step = np.nonzero((seen[:, :, 1:] != seen[:, :, :-1]).any(axis=0))
    if len(np.unique(step)) > _MOST_JUMPS:
        return None
    if len(step) == 0:
        return np.empty(0)

    crossing = {name: position[line] for name, position in lines.items()}
    low, high = grid[step], grid[step + 1]
    for _ in range(45):
        middle = (low + high) / 2
        before = (decide(crossing | {axis: middle}) == seen[:, line, step]).all(axis=0)
        low, high = np.where(before, middle, low), np.where(before, high, middle)
    jumps = np.unique(high.round(14))
    return jumps if len(jumps) <= _MOST_JUMPS else None
