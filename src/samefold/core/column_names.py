"""The names under which other software writes limits, p-values and degrees of freedom."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from samefold.core.arrays import Floats

# In lower case, without punctuation: broom's, statsmodels', rsimsum's, R's confint's and others'.
_LIMIT = r"(ci|conf|confint|confidence|meanci|coef|asymp)?(95)?({})(95)?(ci|cl|limit|bound)?(95)?|{}"
_SPELLINGS = {
    "lower": re.compile(_LIMIT.format("low|lower|lwr|lo|lcl|lci|lb|ll", "x*0025|x*25")),
    "upper": re.compile(_LIMIT.format("high|upper|upp|upr|hi|ucl|uci|ub|ul", "x*0975|x*975")),
    "p_value": re.compile(r"pval(ue)?s?|pr?[zt]"),
    "df": re.compile(r"df|dof"),
}
# In standard errors from the estimate, where any usual interval ends.
_LIMIT_LIES = (1.0, 6.0)


def usual_names(names: Iterable[str]) -> dict[str, list[str]]:
    """For each optional quantity that is there, the columns that hold it."""
    names = list(names)
    found = {
        quantity: [name for name in names if spelling.fullmatch(re.sub(r"[\W_]", "", name.lower()))]
        for quantity, spelling in _SPELLINGS.items()
    }
    return {quantity: columns for quantity, columns in found.items() if columns}


def merged(columns: Iterable[Floats]) -> Floats | None:
    """One column from several, as when two programs' tables are stacked. None if two differ in a row."""
    values = np.array(list(columns), float)
    highest = np.fmax.reduce(values)
    return highest if np.array_equal(highest, np.fmin.reduce(values), equal_nan=True) else None


def likely_limits(others: Mapping[str, Floats], estimate: Floats, se: Floats) -> list[str]:
    """Two of the `others` that lie where an interval's limits would, whatever they are called; or none."""
    near, far = _LIMIT_LIES
    sides: dict[int, str] = {}
    for name, values in others.items():
        with np.errstate(divide="ignore", invalid="ignore"):
            for distances in ((values - estimate) / se, np.log(values / estimate) / se):
                known = distances[np.isfinite(distances)]
                for side in (-1, 1):
                    if known.size and near < np.median(side * known) < far:
                        sides.setdefault(side, name)
    return [sides[-1], sides[1]] if len(set(sides.values())) == 2 else []
