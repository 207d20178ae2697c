"""Before any fit: check every scenario's first sample against its methods, and describe the data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from samefold.core.arrays import Ints, Mask
from samefold.core import limits
from samefold.causal.wide.checks import is_binary
from samefold.causal.wide.formulas import Formula
from samefold.causal.wide.nodes import Nodes
from samefold.causal.wide.plans import followers
from samefold.causal.wide.cohort import Cohort
from samefold.core.errors import FitError, InputError, listing, raise_problems
from samefold.causal.learners.library import learner_for, refuse_all_pairs
from samefold.causal.options.learner_names import KINDS, Kind, learner_name, library
from samefold.causal.options.node_models import node_formula
from samefold.causal.options.switches import Options
from samefold.causal.options.scale import OutcomeScale
from samefold.execution.workers import Workers
from samefold.study.method_tables import Method
from samefold.study.scenarios import Scenario


@dataclass(frozen=True)
class Overview:
    """A data file as it was understood. It holds counts only, never a row's values."""

    source: str
    digest: str
    notes: list[str]
    tables: list[pd.DataFrame]


def preflight(scenarios: Sequence[Scenario], workers: Workers) -> list[Overview]:
    problems: list[str] = []
    overviews: dict[str, Overview] = {}
    for scenario in scenarios:
        sampler = workers.sampler(scenario)
        try:
            sample = sampler.sample(0)
        except FitError:
            if not scenario.origin.law:
                raise
            continue  # one unlucky draw is a failed replicate
        for method in scenario.methods.values():
            try:
                _check_method(method, method.view(sample), workers, drawn=bool(scenario.origin.law))
            except InputError as error:
                problems.append(str(error))
        if not scenario.origin.law:
            digest = sample.digest(sample.columns)
            with_ltmle = any(m.r and m.usage.use == "r:ltmle" for m in scenario.methods.values())
            overviews.setdefault(
                digest,
                _overview(
                    scenario.origin.file or "the data frame", digest, sample, sampler.notes, with_ltmle
                ),
            )
    raise_problems(list(dict.fromkeys(problems)), "The study")
    return list(overviews.values())


def _check_method(method: Method, sample: Cohort, workers: Workers, *, drawn: bool) -> None:
    options = workers.resolved(method, sample)
    if not isinstance(options, Options):
        return
    try:
        OutcomeScale.of(sample, options)
        for kind in KINDS:
            for index, visit in enumerate(sample.nodes.visits):
                for node in {
                    "treatment": visit.treatments,
                    "observed": filter(None, [visit.observed]),
                    "outcome": [""],
                }[kind]:
                    _check_size(node_formula(sample.nodes, options, kind, index, node), sample, options, kind)
            if not method.r and not method.loads_user_code and not method.usage.takes:
                learner_for(options.learners, kind)
        if method.r:
            method.r.call(sample, options)
    except (FitError, InputError) as error:
        # What is both fails one replicate of a law, and is a mistake in a file.
        if isinstance(error, InputError) and not (drawn and isinstance(error, FitError)):
            raise InputError(f"methods.{method.name}: {error}") from None


def _check_size(formula: Formula, sample: Cohort, options: Options, kind: Kind) -> None:
    """Count the design that either language would build."""
    counts = {
        name: len(np.unique(sample.columns[name])) - 1
        for name in formula.names
        if sample.is_categorical(name)
    }
    width = limits.formula_width(formula, counts)
    limits.refuse_design(len(sample), width, "Use fewer terms in `formulas`.")
    if {"glm_interaction", "SL.glm.interaction"} & set(map(learner_name, library(options.learners, kind))):
        refuse_all_pairs(len(sample), width)


def _overview(source: str, digest: str, sample: Cohort, notes: list[str], with_ltmle: bool) -> Overview:
    notes = [f"{source}: {' '.join(notes) or f'{len(sample):,} rows.'}"]
    if not isinstance(sample.roles, Nodes):
        return Overview(source, digest, notes, [])
    nodes, course = sample.nodes, sample.course
    what = (
        f"risk of {nodes.final_outcome} by the end of visit {len(nodes.visits)}"
        if nodes.survival
        else f"mean of {nodes.final_outcome}"
    )
    notes.append(
        f"A plan's mean is the {what} had everyone followed it{' and stayed observed' * bool(nodes.observed_columns)}."
    )
    alike: dict[tuple[str, str], list[str]] = {}
    for name in dict.fromkeys([*nodes.ordered, *nodes.roles]):
        alike.setdefault((nodes.roles[name], _kind(sample, name)), []).append(name)
    columns = pd.DataFrame(
        [(*key, ", ".join(names)) for key, names in alike.items()], columns=["role", "type", "columns"]
    )
    counts = [
        ("visit", np.arange(1, len(nodes.visits) + 1)),
        ("at risk", course.at_risk.sum(axis=1)),
        ("still observed", course.stays.sum(axis=1)),
    ]
    counts += [("events", _events(sample, course.stays))] if nodes.survival else []
    for plan, modifies in sample.modifies.items():
        following = np.array(list(followers(plan, sample.columns, nodes, course)))
        counts.append((f"unchanged by {plan}" if modifies else f"following {plan}", following.sum(axis=1)))
        if nodes.survival and not modifies and with_ltmle:
            notes += _eventless(
                plan, (_events(sample, following) == 0) & [bool(v.outcome) for v in nodes.visits]
            )
    return Overview(source, digest, notes, [pd.DataFrame(dict(counts)), columns])


def _events(sample: Cohort, rows: Mask) -> Ints:
    """At each visit, how many of its `rows` have the event."""
    outcomes = [visit.outcome for visit in sample.nodes.visits]
    return np.array(
        [
            (sample.columns[name][among] == 1).sum() if name else 0
            for name, among in zip(outcomes, rows, strict=True)
        ]
    )


def _eventless(plan: str, visits: Mask) -> list[str]:
    if not visits.any():
        return []
    return [
        f"Nobody who follows {plan!r} has the event at visit {listing((np.flatnonzero(visits) + 1).tolist())}. ltmle "
        "then solves its fluctuation only roughly, and may not match. Fewer `visits`, further apart, avoid that."
    ]


def _kind(sample: Cohort, name: str) -> str:
    values = sample.columns[name]
    distinct = np.unique(values[~np.isnan(values)])
    if name == sample.nodes.cluster:
        return f"{len(distinct):,} clusters"
    if sample.is_categorical(name):
        return f"categorical, {len(distinct):,} levels"
    if is_binary(values):
        return "binary"
    return (
        f"number, {len(distinct)} whole values"
        if len(distinct) <= 10 and (distinct % 1 == 0).all()
        else "number"
    )
