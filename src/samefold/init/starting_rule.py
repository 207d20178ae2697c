"""A plan for a treatment that is begun in time, where too few take it from the start to say what `always` would do."""

import numpy as np

from samefold.causal.long.long_roles import LongLayout
from samefold.causal.long.widening import Widened
from samefold.io.columns import from_arrow

_FEWEST_EVENTS = 3


def starting_rule(widened: Widened, layout: LongLayout) -> str | None:
    """Start once the covariate that best tells who starts passes its median among them. None if `always` will do."""
    if not (layout.treatment and layout.status):
        return None
    columns, levels = from_arrow(widened.table)
    treated = np.array([columns[name] for name in widened.roles["treatment"]])
    always = ~(treated == 0).any(axis=0)
    stops = (np.diff(treated, axis=0) < 0).any()
    if stops or (always & (columns[widened.roles["outcome"][-1]] == 1)).sum() >= _FEWEST_EVENTS:
        return None
    could_start = np.vstack([np.zeros(treated.shape[1]), treated[:-1]]) == 0
    rules: list[tuple[float, str]] = []
    for name in layout.covariates:
        values = np.array([columns[f"{name}_{visit + 1}"] for visit in range(len(treated))])
        starters, others = (values[could_start & (treated == choice)] for choice in (1, 0))
        if (
            f"{name}_1" not in (*levels, *widened.roles["categorical"])
            and len(np.unique(starters)) > 2
            and others.size
        ):
            gap = (starters.mean() - others.mean()) / np.nanstd(values)
            rules.append(
                (abs(gap), f"`{name}` {'<' if gap < 0 else '>'} {float(f'{np.median(starters):.2g}'):g}")
            )
    return f"{max(rules)[1]} or previous(`{layout.treatment}`) == 1" if rules else None
