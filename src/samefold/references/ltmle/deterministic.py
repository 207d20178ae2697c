"""ltmle's deterministic functions, as conditions.

ltmle asks such a function about the data as observed, and again with the treatments set to each plan.
A condition stands for it only if it picks the same rows every time.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from samefold.causal.wide.nodes import Nodes
from samefold.core.arrays import Floats, Mask
from samefold.references.translation import CapturedCall, Refusal, Translation

_MOST_VALUES = 5


def set_deterministic(
    made: Translation, record: CapturedCall, nodes: Nodes, formulas: dict[str, list[str]]
) -> dict[str, list[str]]:
    """Returns the formulas, written out if a condition needs a column that no model may see."""
    rules: list[dict[str, Any]] = []
    flags: list[str] = []
    present = np.ones(len(made.columns[nodes.final_outcome]), bool)
    since = 0  # the columns from here on were measured since the function for outcomes was last asked
    for position, node in enumerate(nodes.ordered):
        if node in (record["certain_outcomes"] or ()):
            said = np.array(record["certain_outcomes"][node], float)
            recent = [name for name in nodes.ordered[since:position] if name in nodes.predictors]
            for value, rows in _by_value(said, present, "deterministic.Q.function"):
                when = _condition(made, recent, rows, present)
                if when is None:
                    raise Refusal(
                        "deterministic.Q.function",
                        f"settles rows at {node} that no joint test of the latest columns picks out. "
                        "Add a column that marks them.",
                    )
                rules.append(
                    {"node": nodes.final_outcome, "when": when, "value": _unscaled(made, nodes, value)}
                )
            present, since = present & np.isnan(said[0]), position
        if node in (record["certain_nodes"] or ()):
            said = np.array(record["certain_nodes"][node], float)
            for value, rows in _by_value(said, present, "deterministic.g.function"):
                when = _condition(made, nodes.before(node), rows, present)
                if when is None:
                    flags.append(_flag(made, record, node, rows & present))
                rules.append({"node": node, "when": when or f"`{flags[-1]}` == 1", "value": value})
        if node in nodes.observed_columns:
            present = present & [value in (1, "uncensored") for value in made.columns[node]]
        elif nodes.survival and node in nodes.outcome:
            present = present & [value != 1 for value in made.columns[node]]
    made.draft.set_role(
        "deterministic", rules, "These pick the same rows as the script's function does here."
    )
    if not flags:
        return formulas
    made.draft.set(
        "data", "baseline", [*nodes.baseline, *flags], "No formula uses the columns that mark rows."
    )
    return _default_formulas(nodes, record["arguments"]["stratify"][0]) | formulas


def _by_value(said: Floats, present: Mask, argument: str) -> Iterator[tuple[float, Mask]]:
    """Each value that the function gives, and to which rows: as observed, then under each plan."""
    values = np.unique(said[:, present])
    values = values[~np.isnan(values)]
    if len(values) > _MOST_VALUES:
        raise Refusal(argument, f"gives {len(values):,} different values at one node; a condition gives one.")
    return ((float(value), said == value) for value in values)


def _condition(made: Translation, names: Sequence[str], rows: Mask, present: Mask) -> str | None:
    """Tests of columns that together pick exactly `rows`: the tightest that hold, less any not needed."""
    wanted = rows[:, present].ravel()
    tests: dict[str, Mask] = {}
    for name in names:
        worlds = [made.columns[name], *(plan.get(name, made.columns[name]) for plan in made.plans)]
        values = np.array(worlds, object)[:, present].ravel()
        if None in values:
            continue
        low, high = min(values[wanted]), max(values[wanted])
        if low == high:
            tests[f"`{name}` == {low!r}"] = values == low
        elif not isinstance(low, str):
            tests |= {f"`{name}` >= {low!r}": values >= low, f"`{name}` <= {high!r}": values <= high}

    def exact(kept: Sequence[str]) -> bool:
        return bool(kept) and np.array_equal(np.all([tests[test] for test in kept], axis=0), wanted)

    kept = list(tests)
    if not exact(kept):
        return None
    for test in sorted(tests, key=lambda test: -tests[test].sum()):
        if exact(fewer := [other for other in kept if other != test]):
            kept = fewer
    return " and ".join(kept)


def _flag(made: Translation, record: CapturedCall, node: str, rows: Mask) -> str:
    if (rows != rows[0]).any():
        raise Refusal(
            "deterministic.g.function",
            f"picks rows at {node} by earlier treatments, in a way that no joint test of columns repeats. "
            "Remove it, and write the condition under `deterministic` in the study.",
        )
    if record["targeted_variance"][0]:
        raise Refusal(
            "deterministic.g.function",
            f"picks rows at {node} that need a column to mark them, and ltmle's targeted variance would "
            'regress on that column. Set `variance.method = "ic"`.',
        )
    return made.add_column(f"certain_{node}", rows[0].astype(float).tolist())


def _unscaled(made: Translation, nodes: Nodes, value: float) -> float:
    """Back on the outcome's own scale, from the 0 to 1 scale that ltmle's function uses."""
    outcomes = [y for y in made.columns[nodes.final_outcome] if y is not None]
    own = (0, 1) if min(outcomes) >= 0 and max(outcomes) <= 1 else (min(outcomes), max(outcomes))
    low, high = made.draft.tables["methods.r"].get("outcome_range", own)
    return float(low + value * (high - low))


def _default_formulas(nodes: Nodes, stratify: bool) -> dict[str, list[str]]:
    def main_terms(node: str) -> str:
        names = [name for name in nodes.before(node) if not (stratify and name in nodes.treatments)]
        return " + ".join(f"`{name}`" for name in names) or "1"

    visits, formulas = nodes.visits, {}
    formulas["treatment"] = [main_terms(visit.treatments[0]) if visit.treatments else "" for visit in visits]
    formulas["observed"] = [visit.observed and main_terms(visit.observed) for visit in visits]
    formulas["outcome"] = [
        main_terms(visit.outcome or visits[index + 1].columns[0]) for index, visit in enumerate(visits)
    ]
    return formulas
