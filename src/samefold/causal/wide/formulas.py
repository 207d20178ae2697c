"""Model formulas, as the terms that both languages build their designs from."""

import ast
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod

from samefold.causal.wide.expressions import QUOTED, Expression, hide_names, parse_hidden
from samefold.core.errors import InputError

Term = tuple[Expression, ...]  # a product of factors


@dataclass(frozen=True, eq=False)
class Formula:
    terms: tuple[Term, ...]
    intercept: bool = True

    @cached_property
    def positions(self) -> dict[str, list[int]]:
        """For each column, the terms that it enters."""
        found: dict[str, list[int]] = {}
        for position, term in enumerate(self.terms):
            for name in dict.fromkeys(name for factor in term for name in factor.names):
                found.setdefault(name, []).append(position)
        return found

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.positions)

    def within(self, available: Collection[str]) -> "Formula":
        """Only the terms that can be computed from `available`."""
        kept = (term for term in self.terms if all(n in available for factor in term for n in factor.names))
        return Formula(tuple(kept), self.intercept)


@lru_cache(maxsize=4096)
def _column(name: str) -> Expression:
    return Expression(name, ast.Name(name), (name,))


@lru_cache(maxsize=1024)
def main_terms(names: tuple[str, ...]) -> Formula:
    return Formula(tuple((_column(name),) for name in names))


@lru_cache(maxsize=1024)
def parse_formula(text: str) -> Formula:
    """Read the right-hand side of a formula such as `W1 * A1 + I(L2^2)`."""
    import formulaic

    hidden, names = hide_names(text)
    # Levels are hidden too, since the formula parser would read the brackets inside one.
    levels = QUOTED.findall(hidden)
    hidden = QUOTED.sub(lambda level: f"_level{levels.index(level[0]) + 1}", hidden)
    try:
        parsed = list(formulaic.Formula(hidden.rpartition("~")[2].strip() or "1"))
        written = [[factor.expr for factor in term.factors] for term in parsed]
    except (formulaic.errors.FormulaicError, SyntaxError, AttributeError):
        raise InputError(f"{text!r} is not a formula. Write terms like W1 + A1 * L2 + I(L2^2).") from None
    factors = {
        source: _column(names[source])
        if source in names
        else parse_hidden(
            re.sub(r"_level(\d+)", lambda alias: levels[int(alias[1]) - 1], source), names, text
        )
        for term in written
        for source in term
    }
    terms = tuple(tuple(factors[source] for source in term) for term in written if term != ["1"])
    return Formula(terms, intercept=["1"] in written)


def formula_width(formula: Formula, indicators: Mapping[str, int]) -> int:
    """Its model columns, given how many each categorical column has."""
    return sum(prod(indicators.get(f.names[0], 1) for f in term if f.is_column) for term in formula.terms)
