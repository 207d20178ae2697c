"""Design matrices, with one row per coefficient so that each column's values lie together in memory."""

from collections.abc import Mapping
from itertools import accumulate, chain

import numpy as np

from samefold.causal.wide.cohort import Cohort
from samefold.causal.wide.expressions import Expression, is_text
from samefold.causal.wide.formulas import Formula, Term, formula_width
from samefold.core.arrays import Floats
from samefold.core.errors import InputError
from samefold.core.limits import refuse_design
from samefold.io.columns import rows_text


class Designs:
    def __init__(self, sample: Cohort) -> None:
        self._sample, self._rows = sample, len(sample)
        self._first_rows: dict[Formula, list[int]] = {}
        self._categories = {
            name: np.unique(values[~np.isnan(values)])
            for name in {*sample.nodes.categorical, *sample.levels} & set(sample.nodes.predictors)
            if sample.is_categorical(name)
            for values in [sample.columns[name]]
        }

    def matrix(self, formula: Formula, replaced: Mapping[str, Floats] | None = None) -> Floats:
        """The design for every row, with some columns `replaced`. A missing input stays missing."""
        if formula not in self._first_rows:
            indicators = {name: len(levels) - 1 for name, levels in self._categories.items()}
            refuse_design(self._rows, formula_width(formula, indicators), "Use fewer terms in `formulas`.")
        columns = {**self._sample.columns, **replaced} if replaced else self._sample.columns
        by_term = [self._term(term, formula, columns) for term in formula.terms]
        starts = self._first_rows[formula] = list(
            accumulate(map(len, by_term), initial=int(formula.intercept))
        )
        design = np.empty((starts[-1], self._rows))
        design[: formula.intercept] = 1.0
        for row, block in enumerate(chain.from_iterable(by_term), formula.intercept):
            design[row] = block
        return design

    def revise(self, design: Floats, formula: Formula, replaced: Mapping[str, Floats]) -> None:
        """Recompute, in place, only the terms of a `matrix` that the `replaced` columns enter."""
        columns = {**self._sample.columns, **replaced}
        for position in {position for name in replaced for position in formula.positions.get(name, ())}:
            for row, block in enumerate(
                self._term(formula.terms[position], formula, columns), self._first_rows[formula][position]
            ):
                design[row] = block

    def _term(self, term: Term, formula: Formula, columns: Mapping[str, Floats]) -> list[Floats]:
        blocks = self._factor(term[0], term, formula, columns)
        for factor in term[1:]:
            blocks = [one * other for other in self._factor(factor, term, formula, columns) for one in blocks]
        return blocks

    def _factor(
        self, factor: Expression, term: Term, formula: Formula, columns: Mapping[str, Floats]
    ) -> list[Floats]:
        if not factor.is_column:
            return [self._computed(factor, columns)]
        name = factor.names[0]
        if name not in self._categories:
            return [columns[name]]
        # The first level is implied when the term without this factor is in the model too.
        margin = set(term) - {factor}
        implied = any(set(other) == margin for other in formula.terms) if margin else formula.intercept
        missing = columns[name] * 0.0
        return [(columns[name] == level) + missing for level in self._categories[name][int(implied) :]]

    def _computed(self, factor: Expression, columns: Mapping[str, Floats]) -> Floats:
        result = np.asarray(factor.evaluate(columns, self._sample.levels))
        if is_text(result):
            raise InputError(
                f"A term of the formula {factor.text!r} is text. Compare it with a level instead."
            )
        values = np.broadcast_to(result.astype(float), len(self._sample))
        missing = factor.missing(columns)
        undefined = ~np.isfinite(values) & ~missing
        if undefined.any():
            raise InputError(
                f"A term of the formula {factor.text!r} is not finite in {rows_text(undefined)}. "
                "Use a transformation that is defined for every row."
            )
        return np.where(missing, np.nan, values)
