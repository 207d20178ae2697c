"""From columns as a file codes them to columns as the estimators take them, once for both languages."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from samefold.causal.wide.checks import is_binary, not_binary
from samefold.causal.wide.course import follow
from samefold.causal.wide.expressions import QUOTED
from samefold.causal.wide.nodes import Nodes
from samefold.causal.wide.plans import NATURAL, Plan, PlanTable, discrete_values
from samefold.core.arrays import Columns, Floats, Levels, Mask
from samefold.core.errors import InputError, raise_problems
from samefold.io.columns import label_numbers, rows_text, values_of

_OBSERVED_WORDS = {"uncensored": 1.0, "censored": 0.0}


def recode(columns: Columns, levels: Levels, nodes: Nodes, plans: Mapping[str, Plan], source: str) -> Nodes:
    """Change `columns` and `levels` in place, and return the roles of the result."""
    if levels:
        _read_labels(columns, levels, nodes, plans.values())
    if nodes.censored:
        nodes = _turn_censoring_round(columns, levels, nodes, source)
    if nodes.censor_missing_outcome:
        observed = _add(
            columns, f"{nodes.final_outcome}_observed", 1.0 - np.isnan(columns[nodes.final_outcome])
        )
        earlier = [visit.observed for visit in nodes.visits[:-1]]
        nodes = nodes.changed(observed=[*earlier, observed], censor_missing_outcome=False)
    if nodes.fill:
        nodes = _fill(columns, levels, nodes, source)
    arms = _arms(columns, levels, nodes, plans.values())
    return nodes.changed(categorical=[*nodes.categorical, *arms]) if arms else nodes


def typical(values: Floats, *, categorical: bool) -> float:
    """What a gap is filled with: the commonest category, or the lower median. Both occur in the data."""
    present = values[~np.isnan(values)]
    if categorical:
        distinct, counts = np.unique(present, return_counts=True)
        return float(distinct[counts.argmax()])
    return float(np.quantile(present, 0.5, method="lower"))


def _read_labels(columns: Columns, levels: Levels, nodes: Nodes, plans: Iterable[Plan]) -> None:
    """A factor of 0s and 1s, or of ltmle's words for censoring, where numbers are needed."""
    written = [step for step in _steps(plans) if step != NATURAL and not isinstance(step, PlanTable)]
    names = {level for name in nodes.treatments for level in levels.get(name, ())}
    by_level = not written or any(isinstance(s, str) and (s in names or QUOTED.search(s)) for s in written)
    for name in [name for name in levels if name in nodes.roles and name != nodes.cluster]:
        words = [level.casefold() for level in levels[name]]
        numbers = label_numbers(levels[name])
        if name in nodes.observed_columns and _OBSERVED_WORDS.keys() >= set(words):
            numbers = np.array([_OBSERVED_WORDS[word] for word in words])
            numbers = 1 - numbers if nodes.censored else numbers
        as_numbers = name not in nodes.predictors or (
            name in nodes.treatments and is_binary(numbers) and not by_level
        )
        if as_numbers and not np.isnan(numbers).any():
            columns[name] = values_of(columns[name], numbers)
            del levels[name]


def _turn_censoring_round(columns: Columns, levels: Levels, nodes: Nodes, source: str) -> Nodes:
    problems = []
    for name in nodes.observed_columns:
        wrong = ~np.isnan(columns[name]) if name in levels else not_binary(columns[name])
        if wrong.any():
            problems.append(
                f"column {name!r} (censored) is neither 0 nor 1 in {rows_text(wrong)}. "
                "Code 1 for censored, otherwise 0."
            )
    raise_problems(problems, source)
    turned = {name: _add(columns, f"not_{name}", 1 - columns[name]) for name in nodes.observed_columns}
    rules = [
        {"node": turned[rule.node], "when": rule.when, "value": 1 - rule.value}
        if rule.node in turned
        else rule
        for rule in nodes.deterministic
    ]
    observed = [turned.get(visit.observed, "") for visit in nodes.visits]
    return nodes.changed(censored=[], observed=observed, deterministic=rules)


def _fill(columns: Columns, levels: Levels, nodes: Nodes, source: str) -> Nodes:
    reached = follow(columns, levels, nodes.changed(deterministic=[])).reached

    def with_flags(names: Sequence[str], needed: Mask) -> list[str]:
        flags: dict[bytes, str] = {}
        for name in (name for name in names if name in nodes.fill):
            gaps = np.isnan(columns[name]) & needed
            if not gaps.any():
                continue
            if (gaps == needed).all():
                raise InputError(f"{source}: column {name!r} is empty, so it cannot be filled. Leave it out.")
            value = typical(columns[name][needed], categorical=name in levels or name in nodes.categorical)
            columns[name] = np.where(gaps, value, columns[name])
            if gaps.tobytes() not in flags:  # a second flag of the same rows would only be aliased
                flags[gaps.tobytes()] = _add(columns, f"{name}_missing", gaps.astype(float))
        return [*names, *flags.values()]

    return nodes.changed(
        fill=[],
        baseline=with_flags(nodes.baseline, reached[0]),
        covariates=[
            with_flags(visit.covariates, rows) for visit, rows in zip(nodes.visits, reached, strict=True)
        ],
    )


def _arms(columns: Columns, levels: Levels, nodes: Nodes, plans: Iterable[Plan]) -> list[str]:
    """Treatments with a few codes, such as 1, 2 and 3, that a plan sets to 0 or 1.

    A treatment of 0s and 1s with a stray 9 has the same shape, so a 0 must come with a plan for another code.
    """
    fixed = {float(str(step)) for step in _steps(plans) if re.fullmatch(r"\d+(\.0)?", str(step))}
    if not fixed & {0.0, 1.0}:
        return []
    found = {
        name: discrete_values(name, columns, levels, nodes)
        for name in nodes.treatments
        if name not in levels and name not in nodes.categorical and (columns[name] > 1).any()
    }
    return [
        name
        for name, codes in found.items()
        if codes
        and codes != (0.0, 1.0)
        and fixed & {0.0, 1.0} & set(codes)
        and (0 not in codes or (fixed - {0.0, 1.0}) & set(codes))
    ]


def _steps(plans: Iterable[Plan]) -> list[object]:
    return [step for plan in plans for step in (plan if isinstance(plan, list) else [plan])]


def _add(columns: Columns, wanted: str, values: Floats) -> str:
    while wanted in columns:
        wanted += "_"
    columns[wanted] = values
    return wanted
