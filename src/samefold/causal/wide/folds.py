"""Folds for cross-fitting, with every cluster kept whole."""

import numpy as np

from samefold.core.arrays import Floats, Ints
from samefold.core.errors import InputError
from samefold.core.seeds import stream
from samefold.io.columns import rows_text

# Each unit's place in one random order. A learner's inner folds deal its training units out in that order.
RANK = "samefold:rank"
DEFAULT_FOLDS = 10


def unit_ranks(units: Ints, seed: int) -> Ints:
    ranks: Ints = stream(seed, "folds").permutation(units.max() + 1)[units]
    return ranks


def deal_folds(ranks: Ints, count: int, unit: str) -> Floats:
    if count > ranks.max() + 1:
        raise InputError(
            f"{count} folds need at least as many {unit}s, and there are {ranks.max() + 1}. Lower `folds`."
        )
    return (ranks % count + 1).astype(float)


def inner_folds(ranks: Floats, count: int) -> Ints:
    """Folds, from 0, for any subset of rows; `r_runner/learners.R` deals them the same way."""
    return np.unique(ranks, return_inverse=True)[1] % count


def given_folds(labels: Floats, name: str, units: Ints, cluster: str | None) -> Floats:
    """A user's fold column, renumbered from 1."""
    if np.isnan(labels).any():
        raise InputError(
            f"column {name!r} (folds) is missing in {rows_text(np.isnan(labels))}. Give every row a fold."
        )
    folds = (np.unique(labels, return_inverse=True)[1] + 1).astype(float)
    fold_of_unit = np.empty(units.max() + 1)
    fold_of_unit[units] = folds
    split = np.isin(units, units[fold_of_unit[units] != folds])
    if split.any():
        raise InputError(
            f"column {name!r} (folds) splits {len(np.unique(units[split]))} cluster(s) of {cluster!r} across folds, "
            f"in {rows_text(split)}. Give each cluster one fold, or set `folds` to a count."
        )
    return folds
