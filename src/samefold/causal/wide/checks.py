"""Everything that can be wrong with a table's values, given its roles."""

from collections.abc import Iterable, Iterator

import numpy as np

from samefold.causal.wide.course import Course, holds, visit_of
from samefold.causal.wide.expressions import parse_expression
from samefold.causal.wide.nodes import Nodes, Visit
from samefold.core.arrays import Columns, Floats, Levels, Mask
from samefold.core.errors import listing, suggest
from samefold.io.columns import rows_text


def is_binary(values: Floats) -> bool:
    return not not_binary(values).any()


def not_binary(values: Floats) -> Mask:
    """The rows whose value is present, and neither 0 nor 1."""
    rows: Mask = (values != 0) & (values != 1) & ~np.isnan(values)
    return rows


def spelling_problems(name: str, levels: Iterable[str]) -> Iterator[str]:
    """Find levels that differ only in case or spaces, which are nearly always one level typed twice."""
    first: dict[str, str] = {}
    for level in levels:
        other = first.setdefault("".join(level.casefold().split()), level)
        if other != level:
            yield (
                f"column {name!r} holds both {other!r} and {level!r}. Spell them alike, or list the column in "
                "`categorical` if they are different categories."
            )
            return


def type_problems(levels: Levels, nodes: Nodes) -> Iterator[str]:
    """Problems that must be mended before the visits can be followed."""
    for name, found in levels.items():
        if name in nodes.roles and name not in nodes.predictors and name != nodes.cluster:
            yield f"{_named(name, nodes)} holds text ({listing([repr(x) for x in found])}). Code it as numbers."
        elif name in nodes.predictors and name not in nodes.categorical:
            yield from spelling_problems(name, found)
    for rule in nodes.deterministic:
        available = nodes.before(rule.node)
        unknown = [name for name in parse_expression(rule.when).names if name not in available]
        for name in unknown:
            yield (
                f"the condition {rule.when!r} reads {name!r}, which is no covariate or treatment before "
                f"{rule.node}. {suggest(name, available)}"
            )
        if not unknown and rule.node == nodes.final_outcome and visit_of(rule, nodes) == len(nodes.visits):
            yield f"the condition {rule.when!r} reads the last treatment, so it settles nothing. Remove it."


def value_problems(columns: Columns, levels: Levels, nodes: Nodes, course: Course) -> Iterator[str]:
    for name in nodes.baseline:
        yield from _unusable(name, columns, nodes, course.reached[0], _baseline_remedy(columns[name], course))
        if name in (*levels, *nodes.categorical) and len(np.unique(columns[name])) == len(columns[name]):
            yield (
                f"{_named(name, nodes)} has a category of its own for every row, so it would explain everything. "
                "If it is an identifier, remove it from `baseline`; if it is a measurement, code it as numbers."
            )
    remedy = "Fill it in, or mark those rows 0 in an earlier `observed` column (1 = still observed)."
    for index, visit in enumerate(nodes.visits):
        for name in visit.covariates:
            yield from _unusable(
                name, columns, nodes, course.reached[index], f"{remedy} Or list it in `fill`."
            )
        for name in visit.intervened:
            yield from _unusable(name, columns, nodes, course.at_risk[index], remedy)
            if name in nodes.known:
                yield from _probability_problems(name, columns, levels, nodes, course.at_risk[index])
        if visit.observed:
            yield from _not_indicator(visit.observed, columns, nodes, course.at_risk[index], "still observed")
        yield from _event_problems(visit, index, columns, nodes, course, remedy)
    yield from _deterministic_problems(columns, levels, nodes, course)
    yield from _design_problems(columns, nodes, course.reached[0])


def _named(name: str, nodes: Nodes) -> str:
    return f"column {name!r} ({nodes.roles[name]})"


def _unusable(name: str, columns: Columns, nodes: Nodes, needed: Mask, remedy: str) -> Iterator[str]:
    bad = needed & ~np.isfinite(columns[name])
    if bad.any():
        fault = "missing" if np.isnan(columns[name][bad]).all() else "missing or infinite"
        yield f"{_named(name, nodes)} is {fault} in {rows_text(bad)}, before any censoring or event. {remedy}"


def _baseline_remedy(values: Floats, course: Course) -> str:
    if len(course.reached) > 1 and not (np.isnan(values) & course.reached[-1]).any():
        return "It is only missing in rows that leave the study: if it was measured later, list it under `covariates`."
    return "List it in `fill` to have its gaps filled and flagged, or remove those rows."


def _not_indicator(name: str, columns: Columns, nodes: Nodes, needed: Mask, one: str) -> Iterator[str]:
    bad = needed & not_binary(columns[name])
    if bad.any():
        yield f"{_named(name, nodes)} is neither 0 nor 1 in {rows_text(bad)}. Code 1 for {one}, otherwise 0."


def _event_problems(
    visit: Visit, index: int, columns: Columns, nodes: Nodes, course: Course, remedy: str
) -> Iterator[str]:
    stays = course.stays[index]
    events = [name for name in (visit.outcome, visit.competing) if name]
    for name in events:
        other_happened = np.any([columns[other] == 1 for other in events if other != name], axis=0)
        yield from _unusable(name, columns, nodes, stays & ~other_happened, remedy)
        if nodes.survival:
            yield from _not_indicator(name, columns, nodes, stays, "an event by this visit")
    if len(events) == 2 and (both := stays & (columns[events[0]] == 1) & (columns[events[1]] == 1)).any():
        yield f"columns {events[0]!r} and {events[1]!r} are both 1 in {rows_text(both)}. Keep the first event only."
    if nodes.survival and visit.outcome and not nodes.deterministic:
        returned = course.settled[index] & (course.outcome == 1) & (columns[visit.outcome] == 0)
        if returned.any():
            yield (
                f"{_named(visit.outcome, nodes)} returns to 0 after an event in {rows_text(returned)}. "
                "A survival outcome stays 1, or is empty; list a repeated measurement under `covariates`."
            )


def _probability_problems(
    node: str, columns: Columns, levels: Levels, nodes: Nodes, at_risk: Mask
) -> Iterator[str]:
    name = nodes.known[node]
    if node in levels or (at_risk & not_binary(columns[node])).any():
        yield f"{_named(node, nodes)} has a known probability, so it must be coded 0 or 1."
        return
    probability = columns[name]
    of_what_happened = np.where(columns[node] == 1, probability, 1 - probability)
    bad = at_risk & ~((of_what_happened > 0) & (of_what_happened <= 1))
    if bad.any():
        yield (
            f"column {name!r} is missing, outside 0 to 1, or rules out the observed {node} in {rows_text(bad)}. "
            f"Give the probability that {node} is 1."
        )


def _deterministic_problems(columns: Columns, levels: Levels, nodes: Nodes, course: Course) -> Iterator[str]:
    for rule in nodes.deterministic:
        values = columns[rule.node]
        if rule.node == nodes.final_outcome:
            applies = course.reached[visit_of(rule, nodes)] & holds(rule, columns, levels)
            contradicted = applies & (np.abs(values - rule.value) > 0)
        elif rule.node in levels or not is_binary(values):
            yield f"{_named(rule.node, nodes)} is deterministic, so it must be coded 0 or 1."
            continue
        else:
            index = next(i for i, visit in enumerate(nodes.visits) if rule.node in visit.intervened)
            contradicted = (
                course.at_risk[index] & holds(rule, columns, levels) & (np.abs(values - rule.value) == 1)
            )
        if contradicted.any():
            yield (
                f"{_named(rule.node, nodes)} is not {rule.value:g} in {rows_text(contradicted)}, although "
                f"{rule.when!r} holds there. Correct the data or the condition."
            )


def _design_problems(columns: Columns, nodes: Nodes, everyone: Mask) -> Iterator[str]:
    if nodes.weights:
        weights = columns[nodes.weights]
        yield from _unusable(nodes.weights, columns, nodes, everyone, "Give every row a weight.")
        if (weights < 0).any():
            yield f"{_named(nodes.weights, nodes)} is negative in {rows_text(weights < 0)}. Use weights of 0 or more."
        elif not weights.any():
            yield f"{_named(nodes.weights, nodes)} is 0 in every row. Give some row a positive weight."
    if nodes.cluster:
        yield from _unusable(nodes.cluster, columns, nodes, everyone, "Give every row a cluster.")
        if np.ptp(columns[nodes.cluster]) == 0:
            yield (
                f"{_named(nodes.cluster, nodes)} has one value, so there is no variance to estimate. "
                f"Remove `cluster`."
            )
