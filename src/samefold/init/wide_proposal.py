"""Guessing the roles in a table with one row for each subject."""

from itertools import accumulate, combinations, pairwise
from typing import Any

import numpy as np

from samefold.causal.wide.course import follow
from samefold.causal.wide.nodes import Nodes
from samefold.causal.wide.ordering import ROLES, in_visits
from samefold.core.arrays import Floats
from samefold.init import clues, hindsight
from samefold.init.clues import Column, Series, best_named, series
from samefold.init.roles import Roles
from samefold.io.columns import values_of
from samefold.references.draft import Draft

_COMMENTS = {
    "baseline": "GUESS: measured before any treatment. Remove any that the treatment could have changed.",
    "covariates": "GUESS from the columns' order and numbers: measured at each visit, before its treatment.",
    "competing": "GUESS from the name: an event that rules out the outcome.",
    "observed": "GUESS from the names and the missing values: 1 while the subject is still observed.",
    "censored": "GUESS from the names and the missing values: 1 once the subject is censored.",
}


def guess_wide(columns: list[Column], chosen: Roles, cluster: Column | None, draft: Draft) -> None:
    outcomes = chosen.outcome
    design = clues.design_roles([c for c in columns if c not in (*chosen.treatment, *outcomes)])
    design |= {"cluster": cluster} if cluster else {}
    free = [column for column in columns if column not in design.values()]
    survival = len(outcomes) > 1 and _absorbing(outcomes)
    rest = [column for column in free if column not in (*chosen.treatment, *outcomes)]
    found = {"treatment": chosen.treatment, "outcome": outcomes if survival else outcomes[-1:]}
    found["observed"] = _censoring(rest, outcomes[-1])
    rivals = [
        group for group in series(rest) if survival and len(group) == len(outcomes) and _absorbing(group)
    ]
    found["competing"] = best_named(rivals, "competing")
    role = {column: name for name, group in found.items() for column in group}
    left_out = {c.name: reason for c in free if c not in role and (reason := clues.unusable(c))}
    baseline, ordered = _in_time_order([c for c in free if c.name not in left_out], found, role, left_out)
    left_out |= hindsight.measured_with(outcomes[-1], baseline) | hindsight.other_outcomes(baseline)
    roles = {"baseline": [c.name for c in baseline if c.name not in left_out]}
    roles |= in_visits([(column.name, role.get(column, "covariates")) for column in ordered], survival)

    covariates = [c for c in (*baseline, *ordered) if c not in role and c.name not in left_out]
    censors = found["observed"]
    turned = bool(censors) and not censors[0].levels and _censored_value(censors, outcomes[-1]) == 1
    values = {c.name: c.values for c in columns} | {c.name: _observed(c, turned) for c in censors}
    comments = _COMMENTS | chosen.comments
    comments["outcome"] += " Once 1 it stays 1, so the estimand is the risk." * survival
    for key, names in roles.items():
        key = "censored" if key == "observed" and turned else key
        draft.set_role(key, names, comments[key].strip())
    if not censors and not survival and outcomes[-1].missing.any():
        comment = f"GUESS: the {outcomes[-1].missing.sum():,} rows with no outcome are censored."
        draft.set("data", "censor_missing_outcome", True, comment)
    draft.set_role("fill", _with_gaps(roles, values), clues.FILL)
    draft.set_role("categorical", [c.name for c in covariates if c.looks_coded], clues.CODES)
    clues.set_design_roles(draft, design)
    clues.note_left_out(draft, left_out)


def _with_gaps(roles: dict[str, Any], values: dict[str, Floats]) -> list[str]:
    """The covariates that are missing for someone who is still in the study."""
    nodes = Nodes.parse({key: names for key, names in roles.items() if any(names)}, "The guess")
    reached = follow(values, {}, nodes).reached
    needs = [(nodes.baseline, reached[0]), *zip((v.covariates for v in nodes.visits), reached, strict=True)]
    return [name for names, rows in needs for name in names if np.isnan(values[name][rows]).any()]


def _observed(column: Column, turned: bool) -> Floats:
    if column.levels:
        return values_of(
            column.values, np.array([word.casefold() == "uncensored" for word in column.levels], float)
        )
    return 1 - column.values if turned else column.values


def _absorbing(group: Series) -> bool:
    returns = any(((a.values == 1) & (b.values == 0)).any() for a, b in pairwise(group))
    return all(column.binary for column in group) and not returns


def _censored_value(group: Series, outcome: Column) -> float | None:
    """The code after which the outcome is never seen. A 1 there may only be an earlier event, carried on."""
    if not all(column.binary for column in group):
        return None
    for code in (0.0, 1.0):
        gone = np.any([column.values == code for column in group], axis=0)
        seen = ~outcome.missing & ((outcome.values != 1) | (len(group) == 1))
        if (gone & outcome.missing).any() and not (gone & seen).any():
            return code
    return None


def _censoring(columns: list[Column], outcome: Column) -> Series:
    def is_worded(group: Series) -> bool:
        return all(c.levels and {w.casefold() for w in c.levels} <= {"censored", "uncensored"} for c in group)

    def explains_every_gap(group: Series) -> bool:
        code = _censored_value(group, outcome)
        return bool(np.any([column.values == code for column in group], axis=0)[outcome.missing].all())

    groups = series(columns)
    patterned = [group for group in groups if _censored_value(group, outcome) is not None]
    chosen = [
        *filter(is_worded, groups),
        best_named(patterned, "censoring"),
        *filter(explains_every_gap, patterned),
    ]
    return next(filter(None, chosen), [])


def _in_time_order(
    columns: list[Column], found: dict[str, Series], role: dict[Column, str], left_out: dict[str, str]
) -> tuple[list[Column], list[Column]]:
    """The baseline covariates, and the other nodes from first to last."""
    place = {column: index for index, column in enumerate(columns)}
    last, clock = found["outcome"][-1], max(found.values(), key=len)
    covariates = [column for column in columns if column not in role]
    repeated = [group for group in series(covariates) if len(clock) > 1 and group[0].stem != "w"]
    repeated = [
        g for g in repeated if len(g) == len(clock) or {c.number for c in g} <= {c.number for c in clock}
    ]
    runs = [group for group in (*found.values(), *repeated) if len(group) > 1]
    by_variable = any(
        place[a[-1]] < place[b[0]] or place[b[-1]] < place[a[0]] for a, b in combinations(runs, 2)
    )
    ends_the_nodes = max(role, key=place.__getitem__) is last
    # Where many columns follow the outcome, the file is in no order of time.
    trailing = sum(place[column] > place[last] for column in covariates)
    if ends_the_nodes and not by_variable and trailing < len(covariates) and 2 * trailing <= place[last]:
        left_out |= {
            c.name: "they follow the outcome, and may give it away" for c in columns[place[last] + 1 :]
        }
        columns = columns[: place[last] + 1]
    if len(clock) > 1 and ends_the_nodes and not by_variable and columns[-1] is last:
        first = min(place[column] for column in role)
        # Covariates just before an event's column are only needed for those who outlive it.
        blocks = accumulate(role.get(column) in ("treatment", "observed") for column in columns[first:])
        block = dict(zip(columns[first:], blocks, strict=True))
        return columns[:first], sorted(block, key=lambda c: (block[c], c is last, c not in role))
    numbers = [column.number for column in clock]
    visit = {}
    for group in (*found.values(), *(g for g in repeated if g[1:] or g[0].stem == "l")):
        for index, column in enumerate(group):
            otherwise = index if role.get(column) == "treatment" else len(clock) - len(group) + index
            by_number = len(group) < len(clock) and column.number in numbers
            visit[column] = numbers.index(column.number) if by_number else otherwise
    visit[last] = len(clock)
    ordered = sorted(visit, key=lambda c: (visit[c], ROLES.index(role.get(c, "covariates")), place[c]))
    return [column for column in columns if column not in visit], ordered
