"""Reshaping a frame of one's own."""

from typing import Any, NamedTuple

import pandas as pd

from samefold.causal.long import widening
from samefold.causal.wide.nodes import Nodes
from samefold.io.reading import as_table


class Wide(NamedTuple):
    frame: pd.DataFrame
    nodes: Nodes


def widen(frame: Any, **layout: Any) -> Wide:
    """One row per subject from a long frame, and its columns' roles: the first two arguments of an estimator.

    The keywords are the keys of `[data.long]`, in docs/input-files.md. `frame.attrs["report"]` of the result
    says how well the rows fitted the visits.
    """
    chosen = widening.LongLayout.parse(layout, "widen")
    widened = widening.widen(as_table(frame, expected=chosen.quantities), chosen)
    wide = widened.table.to_pandas()
    wide.attrs["report"] = str(widened.report)
    return Wide(wide, Nodes.parse(widened.roles, "widen"))
