"""From a frame and its roles to a checked sample, with plans evaluated and folds assigned."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from samefold.causal.wide.checks import type_problems, value_problems
from samefold.causal.wide.cohort import Cohort, Contrast
from samefold.causal.wide.course import erase_unobserved, follow
from samefold.causal.wide.folds import DEFAULT_FOLDS, RANK, deal_folds, given_folds, unit_ranks
from samefold.causal.wide.nodes import Nodes
from samefold.causal.wide.plans import Plan, PlanTable, evaluate_plan, followers
from samefold.causal.wide.recoding import recode
from samefold.core import limits
from samefold.core.arrays import Columns, Levels
from samefold.core.errors import FitError, InputError, raise_problems, suggest
from samefold.core.method import FoldCount
from samefold.core.sample import FOLD, GENERATED, fold_column
from samefold.core.settings import Settings
from samefold.io.columns import from_arrow, used_levels
from samefold.io.reading import as_table, match_columns
from samefold.io.reading.storage import Unreadable


class Question(Settings):
    """What is asked of a table: the mean outcome under each plan, and each later plan against the first."""

    plans: Annotated[dict[Annotated[str, Field(min_length=1)], Plan], Field(min_length=1)]
    contrasts: list[Contrast] = ["difference"]
    folds: FoldCount | str | None = None

    def columns(self) -> dict[str, str]:
        """The columns that the plans and folds name, with their roles."""
        named = {self.folds: "folds"} if isinstance(self.folds, str) else {}
        for name, plan in self.plans.items():
            if isinstance(plan, PlanTable):
                named |= {column: f"plan {name!r}" for column in plan.columns or () if column}
        return named


class UnfollowedPlanError(InputError, FitError):
    """Bad input in a user's file; in one draw from a law, a failed replicate."""


def prepare(
    frame: Any,
    nodes: Nodes,
    question: Question,
    *,
    seed: int = 0,
    method_folds: Iterable[int] = (),
    keep_all: bool = False,
    source: str = "The data",
) -> Cohort:
    columns, levels = select_columns(
        frame, {**question.columns(), **nodes.roles}, keep_all=keep_all, source=source
    )
    nodes = recode(columns, levels, nodes, question.plans, source)
    raise_problems(list(type_problems(levels, nodes)), source)
    course = follow(columns, levels, nodes)
    problems = list(value_problems(columns, levels, nodes, course))
    try:
        columns |= _fold_columns(columns, nodes, question.folds, method_folds, seed)
    except InputError as error:
        problems.append(str(error))
    columns = erase_unobserved(columns, nodes, course)
    for name in levels:
        columns[name], levels[name] = used_levels(columns[name], levels[name])
    _refuse_wide_designs(columns, levels, nodes)
    modifies = {}
    for name, plan in question.plans.items():
        try:
            evaluated = evaluate_plan(name, plan, columns, levels, nodes, course, seed)
        except InputError as error:
            # A plan is undefined wherever a column that it reads is missing, which is reported already.
            if not (problems and "gives no finite value" in str(error)):
                problems.append(str(error))
            continue
        columns |= evaluated.columns
        levels |= evaluated.levels
        modifies[name] = evaluated.modifies
    raise_problems(problems, source)
    contrasts = tuple(dict.fromkeys(question.contrasts))
    sample = Cohort(columns, levels, nodes, modifies, contrasts, question.folds is not None, seed=seed)
    vars(sample)["course"] = course  # spares the cached property a second walk
    _refuse_full_censoring(sample, source)
    for name in (name for name, reads_natural in modifies.items() if reads_natural is False):
        require_followers(sample, name, source)
    return sample


def select_columns(
    frame: Any, roles: Mapping[str, str], *, keep_all: bool, source: str
) -> tuple[Columns, Levels]:
    """The columns in `roles`, under the names that the study gives them."""
    if _is_plain(frame) and roles.keys() <= frame.keys():
        _check_row_count(len(frame[next(iter(roles))]), source)
        return dict(frame) if keep_all else {name: frame[name] for name in roles}, {}
    table = as_table(frame)
    _check_row_count(table.num_rows, source)
    found = match_columns(roles, table.column_names)
    raise_problems(
        [
            f"there is no column {name!r} ({role}). {suggest(name, table.column_names)}"
            for name, role in roles.items()
            if name not in found
        ],
        source,
    )
    if keep_all:
        taken = set(found.values())
        readable = [field.name for field in table.schema if not isinstance(field.type, Unreadable)]
        found |= {name: name for name in readable if name not in taken and not name.startswith(GENERATED)}
    return from_arrow(table.select(list(found.values())).rename_columns(list(found)))


def _is_plain(frame: Any) -> bool:
    """Whether the columns are arrays of doubles already, as a law's are, and need no conversion."""
    return (
        isinstance(frame, dict)
        and all(type(v) is np.ndarray and v.dtype == float and v.ndim == 1 for v in frame.values())
        and all(v.flags.c_contiguous and v.flags.writeable for v in frame.values())
        and len({len(v) for v in frame.values()}) == 1
    )


def _check_row_count(rows: int, source: str) -> None:
    limits.refuse_rows(rows)
    if rows < 2:
        raise InputError(f"{source} has {rows} rows of data. An estimate needs at least two.")


def _refuse_wide_designs(columns: Columns, levels: Levels, nodes: Nodes) -> None:
    widths = {
        name: len(np.unique(columns[name]))
        for name in nodes.predictors
        if name in (*levels, *nodes.categorical)
    }
    remedy = "Use fewer covariates."
    if widths:
        widest = max(widths, key=widths.__getitem__)
        remedy += f" The categorical column {widest!r} alone has {widths[widest]:,} levels."
    limits.refuse_design(
        len(columns[nodes.final_outcome]), len(nodes.predictors) + sum(widths.values()), remedy
    )


def _fold_columns(
    columns: Columns, nodes: Nodes, folds: int | str | None, method_folds: Iterable[int], seed: int
) -> Columns:
    if nodes.cluster:
        unit, units = "cluster", np.unique(columns[nodes.cluster], return_inverse=True)[1]
    else:
        unit, units = "row", np.arange(len(columns[nodes.final_outcome]))
    ranks = unit_ranks(units, seed)
    made = {RANK: ranks.astype(float)}
    if isinstance(folds, str):
        made[FOLD] = given_folds(columns[folds], folds, units, nodes.cluster)
    else:
        made[FOLD] = deal_folds(ranks, folds or min(DEFAULT_FOLDS, ranks.max() + 1), unit)
    return made | {fold_column(count): deal_folds(ranks, count, unit) for count in method_folds}


def _refuse_full_censoring(sample: Cohort, source: str) -> None:
    counted = sample.weights > 0
    for number, (at_risk, stays) in enumerate(
        zip(sample.course.at_risk, sample.course.stays, strict=True), 1
    ):
        if at_risk.any() and not (stays & counted).any():
            raise UnfollowedPlanError(
                f"{source}: nobody is still observed after visit {number}. "
                "An `observed` column holds 1 for observed and 0 for censored."
            )


def require_followers(sample: Cohort, plan: str, source: str = "The data") -> None:
    """Without followers, a rule's mean would be pure extrapolation, with a standard error that hides it."""
    nodes, course = sample.nodes, sample.course
    before = counted = sample.weights > 0
    for index, following in enumerate(followers(plan, sample.columns, nodes, course)):
        eligible, before = before & course.at_risk[index], following & counted
        if not before.any() and eligible.any():
            treatments = ", ".join(nodes.visits[index].treatments)
            fails = f"has the planned {treatments} and stays" if treatments else "stays"
            raise UnfollowedPlanError(
                f"{source}: nobody follows plan {plan!r} through visit {index + 1}: of the {eligible.sum():,} rows "
                f"that did until then, none {fails} observed. "
                "Choose a plan that occurs in the data; if this one is a shift, set `mtp = true`."
            )
