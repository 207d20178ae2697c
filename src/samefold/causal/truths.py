"""What is true in a scenario, by estimand: from its law, or as the study file states it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from samefold.causal.inference.estimands import Estimand, contrast, estimands
from samefold.causal.options.horizons import curve_suffix
from samefold.causal.wide.nodes import Nodes
from samefold.causal.wide.plans import Plan, PlanTable, rules
from samefold.causal.wide.prepare import Question
from samefold.core.arrays import Floats
from samefold.core.errors import FitError, InputError, suggest
from samefold.laws import Law, Policy

ByEstimand = dict[str, float]


def true_values(
    law: Law | None,
    parameters: Mapping[str, Any],
    stated: Mapping[str, float],
    names: set[str],
    question: Question | None = None,
    roles: Mapping[str, Any] | None = None,
) -> dict[str, ByEstimand]:
    """For each column of the results that describes the law, its value for the estimands in `names`."""
    columns: dict[str, ByEstimand] = {"truth": {}}
    if law and law.references:
        columns |= {
            f"reference_{name}": {name: value} for name, value in law.references(**parameters).items()
        }
    if question is not None:
        plans = list(question.plans)
        wanted = list(estimands(plans, question.contrasts))
        if law and law.mean:
            columns |= _from_law(law, parameters, question, Nodes.parse(roles or {}, "data"), names)
        columns["truth"] |= _from_means(wanted, stated.get)
        names = names | {estimand.name for estimand in wanted} | set(plans)
    for name in stated.keys() - names:
        raise InputError(f"data.truth: there is no plan or estimand {name!r}. {suggest(name, sorted(names))}")
    columns["truth"] |= stated
    return columns


def _from_law(
    law: Law, parameters: Mapping[str, Any], question: Question, nodes: Nodes, names: set[str]
) -> dict[str, ByEstimand]:
    assert law.mean is not None
    wanted = list(estimands(list(question.plans), question.contrasts))
    horizon = law.horizon_of(nodes.treatments, nodes.final_outcome)
    if horizon is None or any(len(visit.treatments) > 1 for visit in nodes.visits):
        return {}  # these roles ask something other than the law can answer
    policies = {name: _until(horizon, _policy(name, plan, nodes)) for name, plan in question.plans.items()}

    def means(compute: Callable[..., float | None], **more: int) -> Callable[[str], float | None]:
        return cache(
            lambda plan: None if (policy := policies[plan]) is None else compute(policy, **parameters, **more)
        )

    ends_early = {"horizon": horizon} if horizon < len(law.treatments) else {}
    columns = {"truth": _from_means(wanted, means(law.mean, **ends_early))}
    for visit in range(1, horizon + 1) if nodes.survival else ():
        for monotone in (False, True):
            at_visit = [e._replace(suffix=curve_suffix(visit, monotone)) for e in wanted]
            columns["truth"] |= _from_means(
                [e for e in at_visit if e.name in names], means(law.mean, horizon=visit)
            )
    if law.selected_mean:
        columns["selected_truth"] = _from_means(wanted, means(law.selected_mean))
    if law.efficiency_bound and all(policies.values()):
        bounds = {
            e.name: law.efficiency_bound(policies[e.plan], policies.get(e.against or ""), **parameters)
            for e in wanted
            if e.kind in ("mean", "difference")
        }
        columns["efficiency_bound"] = {name: bound for name, bound in bounds.items() if bound is not None}
    return columns


def _from_means(wanted: list[Estimand], mean_of: Callable[[str], float | None]) -> ByEstimand:
    truths = {}
    for estimand in wanted:
        first, second = mean_of(estimand.plan), mean_of(estimand.against or estimand.plan)
        if first is not None and second is not None:
            with suppress(FitError):
                truths[estimand.name] = (
                    first if estimand.against is None else contrast(estimand.kind, first, second)[0]
                )
    return truths


def _until(horizon: int, policy: Policy | None) -> Policy | None:
    """The policy up to `horizon`. A law may go on after the study ends, where treatment no longer matters."""
    if policy is None:
        return None
    return lambda visit, columns: policy(visit, columns) if visit < horizon else np.zeros(1)


def _policy(name: str, plan: Plan, nodes: Nodes) -> Policy | None:
    if isinstance(plan, PlanTable):
        ratio = plan.ipsi
        if ratio is None:
            return None
        return lambda visit, columns: (
            ratio * columns[nodes.treatments[visit]]
            if ratio <= 1
            else 1 - (1 - columns[nodes.treatments[visit]]) / ratio
        )
    expressions = list(rules(name, plan, nodes, {}).values())

    def policy(visit: int, columns: Mapping[str, Floats]) -> Floats:
        return np.asarray(expressions[visit].evaluate(columns, {}), dtype=float)

    return policy
