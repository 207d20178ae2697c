"""From a data file to a study that proposes its roles, plans and methods."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from samefold.catalogue import declare
from samefold.causal.long.long_roles import LongLayout
from samefold.causal.long.widening import widen
from samefold.core import limits
from samefold.core.errors import InputError
from samefold.execution.preflight import preflight
from samefold.execution.workers import Workers
from samefold.init.asking import Doubt, Given, Unsure, one_named_by
from samefold.init.clues import Column, describe
from samefold.init.long_proposal import guess_long
from samefold.init.roles import choose_roles
from samefold.init.shape import Subjects, repeated_subjects
from samefold.init.starting_rule import starting_rule
from samefold.init.wide_proposal import guess_wide
from samefold.init.writing import refuse_to_replace, write_drafts
from samefold.io.reading import read_without_study
from samefold.references.draft import Draft

_FOLDS = 5
_FEWEST_TO_CROSS_FIT = 300  # with fewer, a GLM that is fitted without one fold often diverges
_ROWS_PER_COLUMN = 10
_NOTHING = Given()


@dataclass(frozen=True)
class Proposal:
    draft: Draft
    problems: str  # what the checks of `samefold run` say must be mended; empty if nothing
    unsure: bool = False  # `problems` are then questions, and the draft has blanks


def from_data(
    file: Path,
    out: Path,
    *,
    r: Sequence[str] = (),
    read: Mapping[str, Any] | None = None,
    given: Given = _NOTHING,
    ask: Callable[[Doubt], str] | None = None,
) -> Proposal:
    """With no `ask`, a role that the data leave in doubt is left blank, and `problems` gives its candidates."""
    refuse_to_replace(out)
    table = _read(file, read or {})
    while True:
        draft = _first_lines(file, out, read or {})
        try:
            treatments = _guess_data(describe(table, draft), given, draft)
            break
        except Unsure as unsure:
            if ask is None:
                return _left_blank(_first_lines(file, out, read or {}), unsure, out)
            given = replace(given, **{doubt.role: ask(doubt) for doubt in unsure.doubts})
    roles, rows, rule = draft.tables["data"], table.num_rows, None
    with suppress(InputError):  # the checks below say what is wrong
        if draft.tables["data.long"]:
            layout = LongLayout.parse(draft.tables["data.long"], "data.long")
            widened = widen(table, layout)
            roles, rows = widened.roles, widened.table.num_rows
            rule = starting_rule(widened, layout) if treatments[0].binary else None
    _set_plans_and_methods(draft, treatments, roles, rows, rule)
    _limit_history(draft, roles, rows)
    draft.set_role("packages", list(r), table="r")
    write_drafts({out: draft})
    return Proposal(draft, _problems(out))


def _first_lines(file: Path, out: Path, read: Mapping[str, Any]) -> Draft:
    draft = Draft(
        [f"A first study of {file.name}. Confirm each GUESS: only you know what was measured when."]
    )
    draft.set("", "seed", 1)
    draft.set(
        "", "contrasts", ["difference"], 'Each later plan against the first; also "ratio", "odds_ratio".'
    )
    draft.set("data", "file", os.path.relpath(file, out.parent))
    for key, value in read.items():
        draft.set("data.read", key, value)
    return draft


def _guess_data(columns: list[Column], given: Given, draft: Draft) -> list[Column]:
    """Fill in `[data]`, and return the treatments."""
    subjects = repeated_subjects(columns, given)
    identifier = one_named_by("id", given.id, columns) if given.id and not subjects else None
    rows = len(columns[0].values)
    cluster = identifier if identifier and len(identifier.distinct) < rows else None
    columns = [column for column in columns if column is not identifier]
    roles = choose_roles(columns, subjects, given)
    if subjects or roles.ended:
        guess_long(columns, subjects or Subjects(np.arange(rows)), roles, cluster, draft)
    else:
        guess_wide(columns, roles, cluster, draft)
    return roles.treatment


def _left_blank(draft: Draft, unsure: Unsure, out: Path) -> Proposal:
    for doubt in unsure.doubts:
        draft.set("data.long" if doubt.role == "time" else "data", doubt.role, "", str(doubt))
    draft.set_methods("tmle", "ltmle", "ltmle")
    write_drafts({out: draft})
    return Proposal(draft, str(unsure), unsure=True)


def _read(file: Path, settings: Mapping[str, Any]) -> pa.Table:
    table = read_without_study(file, settings)
    limits.refuse_beyond(
        table.num_columns, limits.COLUMNS, "columns", "Export only those that the study needs."
    )
    return table


def _set_plans_and_methods(
    draft: Draft, treatments: list[Column], roles: Mapping[str, Any], rows: int, rule: str | None
) -> None:
    if all(column.binary for column in treatments):
        draft.set(
            "plans", "never", 0, 'GUESS. A plan can also list a value or rule for each visit: [1, "L2 > 0"].'
        )
        if rule:
            draft.set(
                "plans", "start", rule, "GUESS: of those who are always treated, too few have the event."
            )
        else:
            draft.set("plans", "always", 1)
        draft.set_methods("tmle", "ltmle", "ltmle")
        return
    first, named = treatments[0], roles.get("treatment", treatments[0].name)
    names = [named] if isinstance(named, str) else [name for name in named if name]
    if first.levels or len(first.distinct) == 2 or (first.looks_coded and len(names) == 1):
        values, counts = np.unique(first.values[~first.missing], return_counts=True)
        for value in map(first.spelled, np.sort(values[np.argsort(-counts, kind="stable")[:2]])):
            comment = "GUESS: everyone gets one of the two commonest treatments." * (
                not draft.tables["plans"]
            )
            draft.set("plans", f"all_{value}", repr(value) if first.levels else value, comment)
        if not first.levels:
            comment = draft.comments.get(("data", "categorical"), "GUESS: these codes are categories.")
            draft.set("data", "categorical", [*roles.get("categorical", ()), *names], comment)
    else:
        step = float(f"{np.nanstd(first.values) / 4:.1g}")
        step, least = max(round(step), 1) if first.whole else step, first.spelled(first.distinct[0])
        draft.set("plans", "as_is", "natural", "GUESS: the treatment as it was, against a little less of it.")
        lowered = [f"`{name}` - {step:g} if `{name}` - {step:g} >= {least} else `{name}`" for name in names]
        draft.set("plans", "lowered", lowered)
    if "folds" not in draft.tables["data"]:
        folds = _FOLDS if rows >= _FEWEST_TO_CROSS_FIT else 1
        draft.set(
            "data",
            "folds",
            folds,
            "For cross-fitting; both sides get the same ones. With 1, none is held out.",
        )
    draft.set_methods("tmle", "lmtp_tmle", "lmtp")


def _limit_history(draft: Draft, roles: Mapping[str, Any], rows: int) -> None:
    by_visit = [len(names) for names in roles.get("covariates", ())]
    if sum(by_visit) > max(by_visit, default=0) and sum(by_visit) * _ROWS_PER_COLUMN > rows:
        comment = (
            f"GUESS: {rows:,} subjects are too few for every past covariate, so a model sees its own visit's."
        )
        draft.set_option("history", 0, comment)


def _problems(study: Path) -> str:
    try:
        declaration = declare(study)
        with Workers(declaration.setup) as workers:
            preflight(declaration.scenarios, workers)
    except InputError as error:
        return str(error)
    return ""
