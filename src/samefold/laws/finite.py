"""Laws with few enough histories to list, so that every truth is a finite sum."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from math import comb
from typing import Any, Literal

import numpy as np

from samefold.core.arrays import Floats, Mask
from samefold.core.errors import InputError
from samefold.laws.law import History, Law, Parameters, Policy, checked, planned


@dataclass(frozen=True)
class Node:
    """A binomial variable. Follow-up ends at an `observed` node that is 0, or an `event` node that is 1."""

    name: str
    probability: Callable[[History], Floats | float]
    role: Literal["variable", "treatment", "observed", "event"] = "variable"
    size: int = 1
    # The event node of the visit before, whose value this one keeps once an event has ended follow-up.
    carries: str | None = None


@dataclass
class _Paths:
    """Ways through the nodes, one per row, with the chance of each."""

    values: dict[str, Floats]
    # What each node drew before a policy replaced it, and its probability; NaN where it drew nothing.
    natural: dict[str, Floats]
    probabilities: dict[str, Floats]
    mass: Floats
    followed: Mask
    censored: Mask

    def split(self, chances: Floats) -> Floats:
        """Branch each row by its column of `chances`, and return the number of each new row's branch."""
        rows, branches = np.nonzero(chances.T)
        for columns in (self.values, self.natural, self.probabilities):
            columns.update({name: column[rows] for name, column in columns.items()})
        self.mass = self.mass[rows] * chances[branches, rows]
        self.followed, self.censored = self.followed[rows], self.censored[rows]
        return branches.astype(np.float64)

    def followed_values(self) -> dict[str, Floats]:
        return {name: column[self.followed] for name, column in self.values.items()}

    def draw(self, node: Node, probability: Floats | float) -> None:
        p = np.zeros(len(self.mass))
        p[self.followed] = probability
        self.probabilities[node.name] = np.where(self.followed, p, np.nan)
        size = node.size
        drawn = self.split(np.array([comb(size, k) * p**k * (1 - p) ** (size - k) for k in range(size + 1)]))
        self.values[node.name] = self.natural[node.name] = np.where(self.followed, drawn, np.nan)
        if node.role == "observed":
            self.censored = self.censored | (self.followed & (drawn == 0))
            self.followed = self.followed & ~self.censored
        elif node.role == "event":
            kept = self.values[node.carries] if node.carries else 0.0
            self.values[node.name] = np.where(self.censored, np.nan, np.where(self.followed, drawn, kept))
            self.followed = self.followed & (drawn == 0)

    def assign(self, node: Node, plan: Floats) -> bool:
        """Replace a treatment. False if the plan asks for a value that the law does not have."""
        if not np.all((plan >= 0) & (plan <= node.size) & ((node.size == 1) | (plan == np.floor(plan)))):
            return False
        wanted = np.zeros(len(self.mass))
        wanted[self.followed] = plan
        # The triangular kernel picks a whole dose, and reads a fraction as the chance of treatment.
        given = self.split(np.maximum(0, 1 - np.abs(wanted - np.arange(node.size + 1)[:, None])))
        self.values[node.name] = np.where(self.followed, given, np.nan)
        return True


def _enumerate(nodes: Sequence[Node], policy: Policy | None) -> _Paths | None:
    """Every observable history, or with a policy every uncensored history under it."""
    paths = _Paths({}, {}, {}, np.ones(1), np.ones(1, dtype=bool), np.zeros(1, dtype=bool))
    visit = 0
    for node in nodes:
        prevented = policy is not None and node.role == "observed"
        paths.draw(node, 1.0 if prevented else node.probability(paths.followed_values()))
        if policy is not None and node.role == "treatment":
            if not paths.assign(node, planned(policy, visit, paths.followed_values())):
                return None
            visit += 1
    return paths


@dataclass(frozen=True)
class FiniteModel:
    """Nodes in time order. The last is the outcome, unless `risks` names one event node per visit."""

    nodes: tuple[Node, ...]
    risks: tuple[str, ...] = ()
    # The sampling weight: a history is kept with probability proportional to its inverse.
    weight: Callable[[History], Floats] | None = None
    # Whether samples carry the true treatment and observation probabilities, as "p" + the node's name.
    known_mechanism: bool = False

    @cached_property
    def _population(self) -> _Paths:
        paths = _enumerate(self.nodes, None)
        assert paths is not None
        return paths

    @cached_property
    def _weights(self) -> Floats:
        return self.weight(self._population.values) if self.weight else np.ones(len(self._population.mass))

    @cached_property
    def _selected(self) -> Floats:
        kept = self._population.mass / self._weights
        return kept / float(kept.sum())

    @cached_property
    def _columns(self) -> dict[str, Floats]:
        columns = dict(self._population.values)
        if self.weight:
            columns["w"] = self._weights
        for node in self.nodes:
            if self.known_mechanism and node.role in ("treatment", "observed"):
                columns[f"p{node.name}"] = self._population.probabilities[node.name]
        return columns

    def support(self) -> dict[str, Floats]:
        return {name: c.copy() for name, c in {**self._columns, "probability": self._selected}.items()}

    def draw(self, n: int, rng: np.random.Generator) -> dict[str, Floats]:
        rows = rng.choice(len(self._selected), size=n, p=self._selected)
        return {name: column[rows] for name, column in self._columns.items()}

    def mean(self, policy: Policy, horizon: int | None) -> float | None:
        paths = _enumerate(self.nodes, policy)
        return None if paths is None else float(self._shares(paths, horizon).sum())

    def selected_mean(self, policy: Policy, horizon: int | None) -> float | None:
        """The g-formula again, with each conditional probability taken from the selected law."""
        paths = _enumerate(self.nodes, policy)
        if paths is None:
            return None
        shares, population = self._shares(paths, horizon), self._population.mass
        for past, present in self._agreements(paths):
            shares *= (present @ self._selected) / (past @ self._selected)
            shares /= (present @ population) / (past @ population)
        return float(shares.sum())

    def efficiency_bound(self, policy: Policy, baseline: Policy | None, horizon: int | None) -> float | None:
        """The root of E[π] E[D² / π], for selection probability π and the population's efficient curve D."""
        curve = self._influence(policy, horizon)
        other = 0.0 if baseline is None else self._influence(baseline, horizon)
        if curve is None or other is None:
            return None
        mass, weights = self._population.mass, self._weights
        return float(np.sqrt((mass @ (1 / weights)) * (mass @ (weights * (curve - other) ** 2))))

    def _influence(self, policy: Policy, horizon: int | None) -> Floats | None:
        """The derivative of the g-formula towards a point mass at each observable history."""
        paths = _enumerate(self.nodes, policy)
        if paths is None:
            return None
        shares, mass = self._shares(paths, horizon), self._population.mass
        curve = np.zeros(len(mass))
        for past, present in self._agreements(paths):
            curve += (shares / (present @ mass)) @ present - (shares / (past @ mass)) @ past
        return curve

    def _shares(self, paths: _Paths, horizon: int | None) -> Floats:
        """What each path adds to the mean outcome."""
        outcomes = self.risks or (self.nodes[-1].name,)
        if horizon is not None and not 1 <= horizon <= len(outcomes):
            raise InputError(f"This law has no outcome at horizon {horizon}. Use 1 to {len(outcomes)}.")
        return paths.mass * paths.values[outcomes[-1 if horizon is None else horizon - 1]]

    def _agreements(self, paths: _Paths) -> Iterator[tuple[Mask, Mask]]:
        """For each factor of the g-formula: which histories share a path's past, and also its draw."""
        seen = self._population
        past = np.ones((len(paths.mass), len(seen.mass)), dtype=bool)
        for node in self.nodes:
            if node.role != "observed":
                yield past, past & _same(paths.natural[node.name], seen.natural[node.name])
            past = past & _same(paths.values[node.name], seen.values[node.name])


def _same(left: Floats, right: Floats) -> Mask:
    return np.isclose(left[:, None], right, equal_nan=True)


def finite_law(
    parameters: type[Parameters],
    build: Callable[[Parameters], FiniteModel],
    treatments: tuple[str, ...],
    outcomes: tuple[str, ...],
) -> Law:
    """The law whose model `build` makes from checked parameters."""
    built: Callable[[Any], FiniteModel] = cache(build)

    def model(given: dict[str, Any]) -> FiniteModel:
        return built(checked(parameters, given))

    return Law(
        draw=lambda n, rng, **given: model(given).draw(n, rng),
        mean=lambda policy, horizon=None, **given: model(given).mean(policy, horizon),
        selected_mean=lambda policy, horizon=None, **given: model(given).selected_mean(policy, horizon),
        efficiency_bound=lambda policy, baseline_policy=None, horizon=None, **given: model(
            given
        ).efficiency_bound(policy, baseline_policy, horizon),
        support=lambda **given: model(given).support(),
        parameters=parameters,
        treatments=treatments,
        outcomes=outcomes,
    )
