"""A cohort as it was understood, in counts."""

import numpy as np
import pandas as pd

from samefold.causal.wide.checks import is_binary
from samefold.causal.wide.cohort import Cohort
from samefold.core.layout import SampleDescription


def describe(sample: Cohort) -> SampleDescription:
    nodes, course = sample.nodes, sample.course
    what = (
        f"risk of {nodes.final_outcome} by the end of visit {len(nodes.visits)}"
        if nodes.survival
        else f"mean of {nodes.final_outcome}"
    )
    observed = " and stayed observed" * bool(nodes.observed_columns)
    note = f"A plan's mean is the {what} had everyone followed it{observed}."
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
    counts += [("events", sample.events(course.stays))] if nodes.survival else []
    for plan, modifies in sample.modifies.items():
        counts.append(
            (f"unchanged by {plan}" if modifies else f"following {plan}", sample.following(plan).sum(axis=1))
        )
    return SampleDescription([note], [pd.DataFrame(dict(counts)), columns])


def _kind(sample: Cohort, name: str) -> str:
    values = sample.columns[name]
    distinct = np.unique(values[~np.isnan(values)])
    if name == sample.nodes.cluster:
        return f"{len(distinct):,} clusters"
    if sample.is_categorical(name):
        return f"categorical, {len(distinct):,} levels"
    if is_binary(values):
        return "binary"
    whole = len(distinct) <= 10 and (distinct % 1 == 0).all()
    return f"number, {len(distinct)} whole values" if whole else "number"
