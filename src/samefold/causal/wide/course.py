"""Each subject's course through the visits: who is still at risk, and whose outcome is already settled."""

from dataclasses import dataclass

import numpy as np

from samefold.causal.wide.expressions import parse_expression
from samefold.causal.wide.nodes import Deterministic, Nodes
from samefold.core.arrays import Columns, Floats, Levels, Mask


@dataclass(frozen=True)
class Course:
    reached: Mask  # (visits, rows): observed and unsettled when the visit's covariates are measured
    at_risk: Mask  # reached, and not settled by those covariates
    stays: Mask  # at risk, and not censored at this visit
    settled: Mask  # the final outcome is known before this visit's treatment
    outcome: Floats  # the final outcome; NaN where censoring hides it


def follow(columns: Columns, levels: Levels, nodes: Nodes) -> Course:
    """Walk the visits. Whatever is recorded after censoring or an event is never read."""
    shape = (len(nodes.visits), len(columns[nodes.final_outcome]))
    reached, at_risk, stays, settled = (np.empty(shape, bool) for _ in range(4))
    outcome = np.full(shape[1], np.nan)
    present, known = np.ones(shape[1], bool), np.zeros(shape[1], bool)

    def settle(rows: Mask, value: float) -> None:
        rows = rows & present
        outcome[rows], known[rows], present[rows] = value, True, False

    rules = [
        (visit_of(rule, nodes), rule) for rule in nodes.deterministic if rule.node == nodes.final_outcome
    ]
    for index, visit in enumerate(nodes.visits):
        reached[index] = present
        for when, rule in rules:
            if when == index:
                settle(holds(rule, columns, levels), rule.value)
        at_risk[index], settled[index] = present, known
        if visit.observed:
            present &= columns[visit.observed] == 1
        stays[index] = present
        if nodes.survival and visit.outcome:
            settle(columns[visit.outcome] == 1, 1.0)
        if visit.competing:
            settle(columns[visit.competing] == 1, 0.0)
    return Course(reached, at_risk, stays, settled, np.where(present, columns[nodes.final_outcome], outcome))


def holds(rule: Deterministic, columns: Columns, levels: Levels) -> Mask:
    condition = parse_expression(rule.when)
    result = np.asarray(condition.evaluate(columns, levels), bool) & ~condition.missing(columns)
    return np.broadcast_to(result, columns[rule.node].shape)


def visit_of(rule: Deterministic, nodes: Nodes) -> int:
    """The first visit before whose treatment a condition on the outcome can be told."""
    names = parse_expression(rule.when).names
    return max(
        (
            index + (name in visit.treatments)
            for index, visit in enumerate(nodes.visits)
            for name in names
            if name in visit.columns
        ),
        default=0,
    )


def erase_unobserved(columns: Columns, nodes: Nodes, course: Course) -> Columns:
    """Blank whatever follows censoring or an event in one way, so that every package reads it alike."""
    columns = dict(columns)
    event = competing = np.zeros(len(course.outcome))
    for index, visit in enumerate(nodes.visits):
        at_risk, stays, settled = course.at_risk[index], course.stays[index], course.settled[index]
        for names, kept in ((visit.covariates, course.reached[index]), (visit.treatments, at_risk)):
            if index or nodes.deterministic:
                columns |= {name: np.where(kept, columns[name], np.nan) for name in names}
        if visit.observed:
            columns[visit.observed] = (stays | settled).astype(float)
        if visit.outcome:
            carried = course.outcome if visit is nodes.visits[-1] else event
            event = np.where(stays, columns[visit.outcome], np.where(settled, carried, np.nan))
        if visit.competing:
            # Files often leave one kind of event empty once the other has happened.
            competing = np.where(stays, columns[visit.competing] == 1, np.where(settled, competing, np.nan))
            columns[visit.competing] = competing
            event = np.where(competing == 1, 0.0, event)
        if visit.outcome:
            columns[visit.outcome] = event
    return columns
