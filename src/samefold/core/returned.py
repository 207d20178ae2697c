"""What a plug-in returns, in either language, checked and completed into a fit."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from samefold.core.arrays import Floats
from samefold.core.column_names import likely_limits, merged, usual_names
from samefold.core.errors import listing
from samefold.core.fit import BUILT_INTERVAL, Estimate, Fit, Stage
from samefold.core.quotes import Quote
from samefold.core.sample import Sample
from samefold.core.wald import quantile

_REQUIRED = ("estimand", "estimate", "se")


class _Nonsense(Exception):
    """What was returned, in samefold's words; and then any name that came with it, which may be a row's value."""


def completed(columns: Mapping[str, Sequence[Any]], stages: Mapping[Any, Any], sample: Sample) -> Fit:
    """The fit, which has the status `error` if it makes no sense."""
    try:
        checked = {
            _stage(key, sample): _numbers("the stage", values, len(sample), key)
            for key, values in stages.items()
        }
        return Fit(_estimates(columns), stages=checked)
    except _Nonsense as nonsense:
        what, name = (*nonsense.args, "")[:2]
        return Fit([], "error", quotes=[Quote.of(f"It returned {what}", name)])


def _estimates(columns: Mapping[str, Sequence[Any]]) -> list[Estimate]:
    optional = usual_names(columns)
    absent = [name for name in _REQUIRED if name not in columns]
    if absent or ("lower" in optional) != ("upper" in optional):
        raise _Nonsense(
            f"no usable column {listing(absent or ['lower or upper'])}. Return a table of estimand, "
            "estimate and se, and lower and upper or neither"
        )
    names = [str(name or "") for name in columns["estimand"]]
    if not names or not all(names):
        raise _Nonsense("no named rows. Return one row per estimand")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise _Nonsense("several rows for an estimand", listing(repeated))
    numbers = {name: _numbers(name, columns[name], len(names)) for name in _REQUIRED[1:]}
    for quantity, spellings in optional.items():
        values = merged(_numbers(quantity, columns[name], len(names)) for name in spellings)
        if values is None:
            raise _Nonsense(f"several columns that could be {quantity}. Keep one", listing(spellings))
        numbers[quantity] = values
    if "lower" not in optional:
        _refuse_unread_limits(columns, numbers)
    scales = list(columns.get("scale", [None] * len(names)))
    return [
        _estimate(name, {key: float(values[i]) for key, values in numbers.items()}, scales[i])
        for i, name in enumerate(names)
    ]


def _refuse_unread_limits(columns: Mapping[str, Sequence[Any]], read: Mapping[str, Floats]) -> None:
    others = {}
    for name in columns.keys() - {*_REQUIRED, *(n for names in usual_names(columns).values() for n in names)}:
        with suppress(_Nonsense):
            others[name] = _numbers(name, columns[name], len(read["se"]))
    if limits := likely_limits(others, read["estimate"], read["se"]):
        raise _Nonsense(
            "columns that look like limits. Call them lower and upper, or drop them", listing(limits)
        )


def _numbers(what: str, values: Any, count: int, name: object = "") -> Floats:
    try:
        numbers = np.array(values, dtype=float)
    except (TypeError, ValueError):
        raise _Nonsense(f"something other than numbers for {what}", name) from None
    if numbers.shape != (count,):
        raise _Nonsense(f"{numbers.size:,} values for {what}, not {count:,}", name)
    return numbers


def _stage(key: Any, sample: Sample) -> Stage:
    if not isinstance(key, tuple) or len(key) not in (2, 3):
        raise _Nonsense("a stage whose name is not two or three parts", repr(key))
    if key[0] not in sample.STAGES:
        raise _Nonsense(
            f"a stage that is none of {', '.join(sample.STAGES) or 'those of these data'}", repr(key[0])
        )
    return Stage(*key)


def _estimate(name: str, values: dict[str, float], scale: object) -> Estimate:
    estimate, se, df = values["estimate"], values["se"], values.get("df", math.nan)
    logged = (
        scale == "log" if isinstance(scale, str) and scale else name.startswith(("ratio[", "odds_ratio["))
    )
    if not (math.isfinite(estimate) and 0 < se < math.inf) or (logged and estimate <= 0):
        raise _Nonsense(f"the estimate {estimate:g} and standard error {se:g} for an estimand", name)
    extras = {"p_value": values["p_value"]} if "p_value" in values else {}
    if "lower" in values:
        lower, upper = values["lower"], values["upper"]
    else:
        extras[BUILT_INTERVAL] = 1.0
        with np.errstate(over="ignore"):
            ends = np.array([-1, 1]) * quantile(math.inf if math.isnan(df) else df) * se
            lower, upper = (estimate * np.exp(ends) if logged else estimate + ends).tolist()
    if not -math.inf < lower <= upper < math.inf:
        raise _Nonsense(f"the interval {lower:g} to {upper:g} for an estimand", name)
    return Estimate(name, estimate, se, lower, upper, df, "log" if logged else "identity", extras)
