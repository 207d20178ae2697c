"""Rows that would escape a comparison because a name in them is spelled another way."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import numpy as np

from samefold.core.errors import raise_problems
from samefold.io.reading.names import plain_name
from samefold.verdicts.cells import Cell, Key
from samefold.verdicts.design import Comparison
from samefold.verdicts.results import SOURCE


def check_spellings(comparison: Comparison, cells: Mapping[Key, Cell], alone: Sequence[Key]) -> None:
    """`alone` are the two sides' cells that have no partner."""
    clashes = dict.fromkeys([*_methods(comparison, cells), *_scenarios(comparison, alone)])
    raise_problems(
        [
            f"the {kind}s {one!r} and {other!r} look like one name, and the rows of {other!r} would not be "
            "compared. Spell them alike, or name them further apart."
            for kind, one, other in clashes
        ],
        SOURCE,
    )


def _methods(comparison: Comparison, cells: Mapping[Key, Cell]) -> Iterator[tuple[str, str, str]]:
    """Find methods whose names look alike. Two that were both fitted on every replicate are distinct."""
    sides = (comparison.subject, comparison.reference)
    by_plain = {plain_name(side): side for side in sides}
    for key, cell in cells.items():
        side = by_plain.get(plain_name(key.method))
        if side and key.method not in sides and comparison.covers(key.scenario, side):
            beside = cells.get(key._replace(method=side))
            if beside is None or not np.isin(cell.replicate, beside.replicate).all():
                yield "method", side, key.method


def _scenarios(comparison: Comparison, alone: Sequence[Key]) -> Iterator[tuple[str, str, str]]:
    ours, theirs = (
        {key.scenario: plain_name(key.scenario) for key in alone if key.method == side}
        for side in (comparison.subject, comparison.reference)
    )
    for one, other in product(ours, theirs):
        if one != other and ours[one] == theirs[other]:
            yield "scenario", one, other
