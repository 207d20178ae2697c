"""What a law is: a way to draw samples, and what is exactly true of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from samefold.core.arrays import Floats
from samefold.core.errors import InputError, listing
from samefold.core.settings import Settings

History = Mapping[str, Floats]
Parameters = TypeVar("Parameters", bound=Settings)

# policy(visit, columns): the planned treatment at that visit (from 0), given the columns up to and
# including that visit's treatment. Earlier treatments hold their planned values, and this visit's holds
# its natural one. The result has one value per row; for a binary treatment it may be a probability.
Policy = Callable[[int, History], Floats]


@dataclass(frozen=True)
class Law:
    # draw(n, rng, **parameters): a dict of equally long arrays, or any frame. NaN is missing.
    draw: Callable[..., Any]
    # mean(policy, **parameters): the exact mean outcome under a plan; None where it is not exact.
    # A survival law also takes `horizon`, the visit (from 1) by which the risk is wanted.
    mean: Callable[..., float | None] | None = None
    # selected_mean(policy, **parameters): what an analysis that ignores the sampling weights estimates.
    selected_mean: Callable[..., float | None] | None = None
    # efficiency_bound(policy, baseline_policy, **parameters): the SD of the efficient influence curve
    # of a mean, or of its difference from the baseline policy's unless that is None.
    efficiency_bound: Callable[..., float | None] | None = None
    # support(**parameters): every row that `draw` can give, with its chance in a column "probability".
    support: Callable[..., dict[str, Floats]] | None = None
    # references(**parameters): named population values that belong to no plan.
    references: Callable[..., dict[str, float]] | None = None
    # The model of the keyword parameters, for checking a study file before anything is drawn.
    parameters: type[Settings] | None = None
    # By visit, the columns that `mean` is about. An empty name is a visit with no outcome.
    treatments: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()

    def horizon_of(self, treatments: tuple[str, ...], outcome: str) -> int | None:
        """The visit at which a study with these roles ends; None if `mean` does not answer its question."""
        horizon = len(treatments)
        asked = treatments == self.treatments[:horizon] and self.outcomes[horizon - 1 : horizon] == (outcome,)
        return horizon if asked else None


class NoParameters(Settings):
    @classmethod
    def parse(cls, given: Mapping[str, Any], source: str) -> Self:
        if given:
            raise InputError(f"{source}: this law takes none. Remove {listing(list(given))}.")
        return cls()


def checked(model: type[Parameters], given: Mapping[str, Any]) -> Parameters:
    return model.parse(given, "The law's parameters")


def planned(policy: Policy, visit: int, columns: History) -> Floats:
    """The policy's answer as one float per row."""
    rows = len(next(iter(columns.values())))
    return np.broadcast_to(np.asarray(policy(visit, columns), dtype=np.float64), rows)


def bernoulli(probability: Floats, rng: np.random.Generator) -> Floats:
    return (rng.random(len(probability)) < probability).astype(np.float64)


def chance(value: float, probability: Floats) -> Floats:
    """The chance of a 0 or a 1, given the probability of a 1."""
    return probability if value else 1 - probability
