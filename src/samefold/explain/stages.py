"""Two fits compared stage by stage, in the order in which they are computed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from samefold.causal.wide.cohort import Cohort
from samefold.core.arrays import Floats
from samefold.core.fit import Fit, Stage
from samefold.explain.gaps import Tolerances
from samefold.verdicts.matching import SHARE_OF_RANGE

_WORST_ROWS = 5
_FINAL_STAGES = {
    "estimate": "estimate",
    "se": "variance",
    "interval": "interval",
    "p_value": "p-value",
    "df": "interval",
}


@dataclass(frozen=True)
class Check:
    stage: str
    state: Literal["agrees", "differs", "not exposed"]
    node: str = ""
    size: float = 0.0
    remark: str = ""
    # The rows that are furthest apart: number from 1, the subject's value, the reference's.
    worst: list[tuple[int, float, float]] = field(default_factory=list)


@dataclass(frozen=True)
class Shown:
    """One side: the sample as it saw it, and its fit."""

    name: str
    sample: Any  # of any layout
    fit: Fit


def compare_stages(subject: Shown, reference: Shown, tolerances: Tolerances) -> list[Check]:
    checks = [_data(subject, reference)]
    if isinstance(subject.sample, Cohort):
        checks += _per_row(subject, reference)
    for part, gap in tolerances.gaps(subject.fit, reference.fit).items():
        where = f"the degrees of freedom of {gap.estimand}" if part == "df" else gap.estimand
        checks.append(Check(_FINAL_STAGES[part], "agrees" if gap.excess <= 1 else "differs", where, gap.size))
    return checks


def _data(subject: Shown, reference: Shown) -> Check:
    one, other = subject.sample.roles, reference.sample.roles
    differing = [role for role in type(one).model_fields if getattr(one, role) != getattr(other, role)]
    if differing:
        return Check("data", "differs", ", ".join(differing), np.nan, "only one side is given this")
    return Check("data", "agrees")


def _per_row(subject: Shown, reference: Shown) -> Iterator[Check]:
    visits = range(1, len(subject.sample.nodes.visits) + 1)
    order = [
        ("folds", 0),
        *(("mechanism", visit) for visit in visits),
        *((name, visit) for visit in reversed(visits) for name in ("regression", "targeting")),
        ("influence", 0),
    ]
    sides = (subject, reference)
    for name in dict.fromkeys(name for name, _ in order):
        hidden = [side.name for side in sides if not any(stage.name == name for stage in side.fit.stages)]
        if hidden:
            first = next(position for position, (stage, _) in enumerate(order) if stage == name)
            order = [entry for position, entry in enumerate(order) if entry[0] != name or position == first]
    for name, visit in order:
        stages = [Stage(name, plan, visit) for plan in ([""] if name == "folds" else subject.sample.modifies)]
        shared = [stage for stage in stages if all(stage in side.fit.stages for side in sides)]
        if shared:
            yield max(
                (_compare(stage, subject, reference) for stage in shared),
                key=lambda c: (c.state == "differs", c.state == "not exposed", c.size),
            )
            continue
        hidden = [side.name for side in sides if not any(stage in side.fit.stages for stage in stages)]
        elsewhere = all(any(stage.name == name for stage in side.fit.stages) for side in sides)
        if len(hidden) < 2 or not elsewhere:
            yield Check(
                name,
                "not exposed",
                _node(name, visit, subject.sample) if elsewhere else "",
                remark=f"by {' or '.join(hidden)}",
            )


def _compare(stage: Stage, subject: Shown, reference: Shown) -> Check:
    one, other = subject.fit.stages[stage], reference.fit.stages[stage]
    low, high = subject.sample.outcome_span
    unit = high - low if stage.name in ("regression", "targeting", "influence") else 1.0
    gaps = np.nan_to_num(np.abs(one - other), posinf=np.inf)
    apart = gaps > SHARE_OF_RANGE * _magnitude(stage, other, unit)
    node = _node(stage.name, stage.step, subject.sample) + (f", plan {stage.group}" if stage.group else "")
    if not (~np.isnan(one) & ~np.isnan(other)).any():
        return Check(stage.name, "not exposed", node.strip(", "), remark="in any row by both")
    if not apart.any():
        return Check(stage.name, "agrees", node.strip(", "), float(gaps.max()))
    rows = np.argsort(-gaps * apart, kind="stable")[: min(_WORST_ROWS, apart.sum())]
    worst = [(int(row) + 1, float(one[row]), float(other[row])) for row in rows]
    return Check(
        stage.name,
        "differs",
        node.strip(", "),
        float(gaps.max()),
        f"in {apart.sum():,} of {len(gaps):,} rows",
        worst,
    )


def _magnitude(stage: Stage, values: Floats, unit: float) -> Floats | float:
    """Weights and influence values are unbounded, so large ones are compared relatively."""
    return np.fmax(np.abs(values), unit) if stage.name in ("mechanism", "influence") else unit


def _node(name: str, number: int, sample: Cohort) -> str:
    if not number:
        return ""
    visits = sample.nodes.visits
    visit = visits[number - 1]
    following = [visit.outcome] if visit.outcome else visits[number].covariates
    columns = visit.intervened if name == "mechanism" else following
    return f"visit {number}" + (f" ({', '.join(columns[:3])})" if columns else "")
