"""Treatment plans: how they are written, and their evaluation into columns that both languages read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PlainValidator, model_validator

from samefold.causal.wide.checks import is_binary, not_binary
from samefold.causal.wide.course import Course
from samefold.causal.wide.expressions import Expression, is_text, parse_expression
from samefold.causal.wide.nodes import Nodes
from samefold.causal.wide.visit_rules import at_visit
from samefold.core.arrays import Columns, Floats, Levels, Mask
from samefold.core.errors import InputError, listing, suggest
from samefold.core.seeds import stream
from samefold.core.settings import Settings
from samefold.io.columns import label_numbers, rows_text

NATURAL = "natural"
_MOST_DOSES = 10  # an integer treatment with more values than this counts as continuous

PlanStep = float | str


class PlanTable(Settings):
    """A plan whose values were computed elsewhere, or are drawn at random."""

    columns: list[str] | None = None
    # Risk-ratio incremental intervention: below 1 it scales P(A = 1); above 1 it divides P(A = 0).
    ipsi: Annotated[float, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.columns is None) == (self.ipsi is None):
            raise ValueError("give either `columns` or `ipsi`.")
        return self


def _plan(given: Any) -> Any:
    if isinstance(given, Mapping | PlanTable):
        return PlanTable.model_validate(given)
    if isinstance(given, list | tuple | np.ndarray):
        return [_step(step) for entry in given for step in (entry if isinstance(entry, list) else [entry])]
    return _step(given)


def _step(given: Any) -> Any:
    if not isinstance(given, str | int | float | np.number):
        raise ValueError(f"{given!r} is no plan. Give a number, an expression in quotes, or a list of those.")
    return given


Plan = Annotated[PlanStep | list[PlanStep] | PlanTable, PlainValidator(_plan)]


def plan_column(plan: str, treatment: str, natural: float | None = None) -> str:
    """Holds the planned treatment; with `natural`, what it would be had the treatment taken that value."""
    return f"samefold:plan:{plan}:{treatment}" + ("" if natural is None else f":if={natural:g}")


def discrete_values(name: str, columns: Columns, levels: Levels, nodes: Nodes) -> tuple[float, ...] | None:
    """The values that a treatment takes, or None if it is continuous."""
    values = columns[name]
    if name not in levels and is_binary(values):
        return (0.0, 1.0)
    found = np.unique(values[~np.isnan(values)])
    doses = len(found) <= _MOST_DOSES and (found == np.round(found)).all()
    return tuple(found.tolist()) if name in levels or name in nodes.categorical or doses else None


def rules(name: str, plan: Plan, nodes: Nodes, levels: Levels) -> dict[str, Expression]:
    """One expression per treatment column, for a plan that is written out."""
    treatments = nodes.treatments
    if isinstance(plan, PlanTable):
        steps: list[Any] = [f"`{column}`" for column in plan.columns or () if column]
    elif isinstance(plan, list):
        steps = [step for step in plan if step != ""]
    else:
        steps = [plan] * len(treatments)
    if nodes.single_treatment and len(steps) == len(nodes.visits) != len(treatments) and len(set(steps)) == 1:
        steps = steps[:1]
    if len(steps) != len(treatments):
        raise InputError(
            f"plan {name!r} has {len(steps)} entries. Give one for each treatment: {listing(treatments, 20)}."
        )
    expressions = {}
    for treatment, step in zip(treatments, steps, strict=True):
        index, visit = next(pair for pair in enumerate(nodes.visits) if treatment in pair[1].treatments)
        source = _source(name, step, treatment, nodes, levels)
        if isinstance(step, str) and not isinstance(plan, PlanTable):
            source = at_visit(source, nodes, index)
        expressions[treatment] = rule = parse_expression(source)
        available = (*nodes.before(treatment), *visit.treatments)
        for column in () if isinstance(plan, PlanTable) else rule.names:
            if column not in available:
                fact = "is measured later" if column in nodes.ordered else "is no covariate or treatment"
                raise InputError(
                    f"plan {name!r} sets {treatment} from {column!r}, which {fact}. A plan can only read what "
                    f"is known by that visit. {suggest(column, available)}"
                )
    return expressions


def _source(name: str, step: Any, treatment: str, nodes: Nodes, levels: Levels) -> str:
    if not isinstance(step, str):
        if not np.isfinite(step):
            raise InputError(
                f"plan {name!r} has the entry {step!r}. Give a number or an expression in quotes."
            )
        # A factor's level "2" is the arm that a plan means by 2.
        same = np.flatnonzero(label_numbers(levels.get(treatment, ())) == step)
        return repr(levels[treatment][same[0]] if len(same) == 1 else float(step))
    if step in levels.get(treatment, ()) and step not in nodes.roles:
        return repr(step)
    return f"`{treatment}`" if step == NATURAL else step


@dataclass(frozen=True)
class Evaluated:
    columns: Columns
    levels: Levels
    # Whether the plan reads the treatment that it replaces; None for values computed elsewhere.
    modifies: bool | None


def evaluate_plan(
    name: str, plan: Plan, columns: Columns, levels: Levels, nodes: Nodes, course: Course, seed: int
) -> Evaluated:
    if isinstance(plan, PlanTable) and plan.ipsi is not None:
        return _incremental(name, plan.ipsi, columns, levels, nodes, seed)
    made: Columns = {}
    modifies, given = False, isinstance(plan, PlanTable)
    expressions = rules(name, plan, nodes, levels)
    for visit, at_risk in zip(nodes.visits, course.at_risk, strict=True):
        for treatment in visit.treatments:
            rule = expressions[treatment]
            choices = discrete_values(treatment, columns, levels, nodes)
            made[plan_column(name, treatment)] = planned = _values(name, rule, treatment, columns, levels)
            reads_natural = not set(rule.names).isdisjoint(visit.treatments)
            modifies |= reads_natural or (given and choices is None)
            _refuse_unusable(
                name, treatment, planned, at_risk, choices, reads_natural or given, columns, levels, nodes
            )
            if reads_natural and choices and len(visit.treatments) == 1:
                for choice in choices:
                    supposed = {**columns, treatment: np.full(len(planned), choice)}
                    made[plan_column(name, treatment, choice)] = _values(
                        name, rule, treatment, supposed, levels
                    )
    text = {plan_column(name, t): levels[t] for t in nodes.treatments if t in levels}
    return Evaluated(made, text, None if given and not modifies else modifies)


def _values(name: str, rule: Expression, treatment: str, columns: Columns, levels: Levels) -> Floats:
    result = np.asarray(rule.evaluate(columns, levels))
    values = np.empty(len(columns[treatment]))
    missing = rule.missing(columns)
    if is_text(result) != (treatment in levels):
        wanted = (
            f"one of {listing([repr(x) for x in levels[treatment]])}" if treatment in levels else "a number"
        )
        raise InputError(f"plan {name!r} sets {treatment} to {rule.text}. It must be {wanted}.")
    if treatment in levels:
        known = np.array(levels[treatment])
        unknown = np.broadcast_to(result, values.shape)[
            ~np.isin(result, known) & ~np.broadcast_to(missing, values.shape)
        ]
        if unknown.size:
            level = str(unknown[0])
            raise InputError(
                f"plan {name!r} sets {treatment} to {level!r}, which nobody has. {suggest(level, known.tolist())}"
            )
        order = np.argsort(known)
        result = order[np.minimum(np.searchsorted(known, result, sorter=order), len(known) - 1)]
    values[:] = result
    if rule.names:
        values[missing] = np.nan
    return values


def _refuse_unusable(
    name: str,
    treatment: str,
    planned: Floats,
    at_risk: Mask,
    choices: tuple[float, ...] | None,
    may_shift: bool,
    columns: Columns,
    levels: Levels,
    nodes: Nodes,
) -> None:
    undefined = at_risk & ~np.isfinite(planned)
    if undefined.any():
        raise InputError(
            f"plan {name!r} gives no finite value for {treatment} in {rows_text(undefined)}. "
            "Define it for everyone still in the study."
        )
    binary = choices == (0.0, 1.0)
    declared = treatment in levels or treatment in nodes.categorical
    if binary or declared:
        unseen = at_risk & (not_binary(planned) if binary else ~np.isin(planned, choices or ()))
        if unseen.any():
            raise InputError(
                f"plan {name!r} sets {treatment} to {planned[unseen][0]:g} in {rows_text(unseen)}, a value that "
                f"nobody has. Keep the plan within the treatment's values."
            )
    elif not may_shift and (choices is None or is_binary(planned)):
        raise InputError(
            f"column {treatment!r} is neither 0 nor 1 in {rows_text(not_binary(columns[treatment]))}, but plan "
            f"{name!r} sets it to fixed values. Correct those rows, list it under `categorical`, or write a shift "
            f'such as "{treatment} - 1".'
        )


def _incremental(
    name: str, ratio: float, columns: Columns, levels: Levels, nodes: Nodes, seed: int
) -> Evaluated:
    """Keep the natural treatment with a fixed chance. The draws are made here, once, for both sides."""
    made: Columns = {}
    keep, otherwise = (ratio, 0.0) if ratio <= 1 else (1 / ratio, 1.0)
    for position, treatment in enumerate(nodes.treatments):
        natural = columns[treatment]
        if treatment in levels or not is_binary(natural):
            raise InputError(f"plan {name!r} is an ipsi, which needs {treatment} coded 0 or 1.")
        kept = stream(seed, "ipsi", name, position).random(len(natural)) < keep
        made[plan_column(name, treatment)] = np.where(kept | np.isnan(natural), natural, otherwise)
        made |= {
            plan_column(name, treatment, choice): np.where(kept, choice, otherwise) for choice in (0.0, 1.0)
        }
    return Evaluated(made, {}, modifies=True)


def followers(name: str, columns: Columns, nodes: Nodes, course: Course) -> Iterator[Mask]:
    """After each visit, the rows still observed whose treatment has always been the plan's."""
    following = np.ones(len(course.outcome), bool)
    for visit, stays in zip(nodes.visits, course.stays, strict=True):
        following = following & stays
        for treatment in visit.treatments:
            following &= columns[treatment] == columns[plan_column(name, treatment)]
        yield following
