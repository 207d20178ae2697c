"""Which variance convention a method's standard error follows, and the paired verdict under each.

With weights w of mean one and uncentred influence values φ, Horvitz-Thompson is sd(w φ) / √n and
Hájek is sd(w (φ − ψ)) / √n. The method supplies both from its own influence curve.
"""

from collections.abc import Sequence

import numpy as np

from samefold.core.arrays import Floats
from samefold.verdicts.cells import Cell
from samefold.verdicts.design import Comparison
from samefold.verdicts.paired import paired_row
from samefold.verdicts.performance import Performance

EQUAL_WITHIN = 1e-12
CONVENTIONS = {"ht": "Horvitz-Thompson", "hajek": "Hájek"}


def convention_rows(
    comparison: Comparison, pairs: Sequence[tuple[Performance, Performance]], *, scaled_down: bool
) -> list[dict[str, object]]:
    """A row for each pair, in the scenarios where the two conventions part.

    The reference is examined, or the subject if only it has both. The other side stays as it reported.
    """
    examined = [
        (pair, side)
        for pair in pairs
        if (side := next((side for side in pair[::-1] if _has_both(side.cell)), None))
    ]
    parting = {
        side.cell.key.scenario
        for _, side in examined
        if not _equal(side.cell, side.cell.extra["se_ht"], side.cell.extra["se_hajek"])
    }
    return [
        _row(comparison, pair, side, scaled_down)
        for pair, side in examined
        if side.cell.key.scenario in parting
    ]


def _row(
    comparison: Comparison, pair: tuple[Performance, Performance], examined: Performance, scaled_down: bool
) -> dict[str, object]:
    cell = examined.cell
    ses = {short: cell.extra[f"se_{short}"] for short in CONVENTIONS}
    followed = [CONVENTIONS[short] for short, se in ses.items() if _equal(cell, cell.se, se)]
    row: dict[str, object] = {
        "scenario": cell.key.scenario,
        "estimand": cell.key.estimand,
        "subject": comparison.subject,
        "reference": comparison.reference,
        "method": cell.key.method,
        "native": followed[0] if len(followed) == 1 else "both" if followed else "neither",
        "native_gap": min(_gap(cell, cell.se, se) for se in ses.values()),
        "max_gap": _gap(cell, ses["ht"], ses["hajek"]),
    }
    for short, se in ses.items():
        rebuilt = cell.with_interval(se, cell.df, examined.margins.nominal_coverage)
        under = Performance(rebuilt, examined.monte_carlo)
        subject, reference = (under if side is examined else side for side in pair)
        verdict = paired_row(comparison, subject, reference, scaled_down=scaled_down)
        row |= {
            f"mean_se_{short}": under.average(se),
            f"se_ratio_{short}": under.se_ratio.point,
            f"coverage_{short}": under.coverage.point,
            f"conclusion_{short}": verdict["conclusion"],
            f"failed_legs_{short}": verdict["failed_legs"],
        }
    return row


def _has_both(cell: Cell) -> bool:
    given = np.isfinite(cell.se + cell.extra["se_ht"] + cell.extra["se_hajek"])[cell.kept]
    return cell.scale == "identity" and given.size > 0 and bool(given.all())


def _gap(cell: Cell, first: Floats, second: Floats) -> float:
    return float(np.abs(first - second)[cell.kept].max())


def _equal(cell: Cell, first: Floats, second: Floats) -> bool:
    # Relative above one, where an outcome in large units would otherwise ask for more than a double has.
    return _gap(cell, first, second) <= EQUAL_WITHIN * max(1.0, float(first[cell.kept].max()))
