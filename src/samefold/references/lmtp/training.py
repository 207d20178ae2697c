"""What lmtp's learners would trip over in the rows that they are trained on, found before R runs."""

from collections.abc import Iterator

import numpy as np

from samefold.causal.wide.cohort import Cohort
from samefold.core.arrays import Floats, Ints, Mask
from samefold.core.errors import FitError, InputError

# SuperLearner cross-validates even one learner, in random folds, so a level must be in several units to be safe.
_FEWEST_UNITS_OF_A_LEVEL = 4


class TooFewError(InputError, FitError):
    """Bad input in a user's file; in one draw from a law, a failed replicate."""


class TrainingSets:
    """For each visit and fold, the rows that the regression is fitted on."""

    def __init__(self, sample: Cohort) -> None:
        self._sample = sample
        self._units: Ints = np.arange(len(sample)) if sample.clusters is None else sample.clusters
        self._unit = "row" if sample.clusters is None else "cluster"

    def inner_folds(self, wanted: int) -> int:
        """No more than the smallest training set has units, which is also as many as Python deals."""
        for index, rows in self._each():
            wanted = min(wanted, int(np.count_nonzero(np.bincount(self._units[rows]))))
            if wanted < 2:
                raise TooFewError(
                    f"At visit {index + 1} one fold leaves fewer than two {self._unit}s to train on, so lmtp "
                    "cannot make its `inner_folds`. Set `folds = 1`, or compare with r:ltmle."
                )
        return wanted

    def sparse_covariates(self) -> list[str]:
        """Categories with a level that a model might have to predict for, and never see."""
        nodes = self._sample.nodes
        names = [name for name in nodes.predictors if self._sample.is_categorical(name)]
        for name in (name for name in names if name in nodes.treatments):
            if self._rarest_level(name) < 2:
                raise TooFewError(
                    f"The treatment {name!r} has a value that fewer than two {self._unit}s outside one fold have, "
                    "and lmtp cannot predict for it. Merge it with another, or raise `folds`."
                )
        return [
            name
            for name in names
            if name not in nodes.treatments and self._rarest_level(name) < _FEWEST_UNITS_OF_A_LEVEL
        ]

    def _rarest_level(self, name: str) -> float:
        """The fewest units, in any training set from the column's own visit on, that have one of its levels."""
        visits, course = self._sample.nodes.visits, self._sample.course
        first = next((index for index, visit in enumerate(visits) if name in visit.columns), 0)
        values: Floats = self._sample.columns[name]
        codes = np.unique(values, return_inverse=True)[1]
        fewest, size = np.inf, codes.max() + 1
        for index, rows in self._each(first):
            needed = np.unique(codes[course.at_risk[index]])
            counts = np.bincount(np.unique(self._units[rows] * size + codes[rows]) % size, minlength=size)
            # R makes no contrasts of a lone level.
            alone = len(needed) < 2 and name not in self._sample.nodes.treatments
            fewest = min(fewest, 0 if alone else counts[needed].min())
        return fewest

    def _each(self, first: int = 0) -> Iterator[tuple[int, Mask]]:
        folds = self._sample.folds
        for index, stays in list(enumerate(self._sample.course.stays))[first:]:
            if stays.any():
                yield from (
                    (index, stays & ((folds != v) | (folds.max() == 1))) for v in range(1, folds.max() + 1)
                )
