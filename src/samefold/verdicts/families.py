"""What each property family asks of a positive cell and of a control."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from samefold.core.errors import InputError
from samefold.verdicts.cells import Cell
from samefold.verdicts.clauses import Clause, Route, above, below
from samefold.verdicts.design import Part, Property, Transform
from samefold.verdicts.equivalence import on_pairs, paired_difference
from samefold.verdicts.montecarlo import MonteCarlo, Statistic
from samefold.verdicts.performance import Performance

_SPREADS: dict[str, Part] = {"sd": "estimate", "mean_se": "se"}


def positive_route(declared: Property, p: Performance) -> Route:
    margins, unbiased = p.margins, p.inside(p.bias)
    match declared.family:
        case "double_robustness":
            return [unbiased, _point_se_ratio(p, margins.plausible_se_ratio)]
        case "interval_calibration":
            empirical, reported = _efficiency(p)
            return [
                Clause("se_ratio", "se", p.se_ratio, *margins.calibrated_se_ratio),
                Clause("coverage", "interval", p.coverage, *margins.calibrated_coverage),
                Clause("empirical_efficiency", "estimate", empirical, *margins.efficiency),
                Clause("reported_efficiency", "se", reported, *margins.efficiency),
            ]
        case "root_n_and_efficiency":
            return [unbiased, p.covers, p.narrow, _point_se_ratio(p, margins.se_ratio)]
        case "type_i_error":
            return [Clause("rejection", "se", p.rejection, ceiling=margins.type_i_error), p.covers, p.narrow]
        case "power":
            return [Clause("rejection", "se", p.rejection, margins.power)]
        case "few_cluster_reference":
            return [unbiased, p.covers, p.narrow]
        case _:
            return [unbiased]


def control_routes(declared: Property, p: Performance) -> list[Route]:
    """The clauses by which a control passes: it must show the fault that it was built to have."""
    margins = p.margins
    match declared.family:
        case "double_robustness":
            return [[p.outside, _point_se_ratio(p, margins.plausible_se_ratio)]]
        case "interval_calibration" if declared.transform == "noise":
            empirical, _ = _efficiency(p)
            return [[Clause("empirical_efficiency", "estimate", empirical, above(margins.efficiency[1]))]]
        case "interval_calibration":
            return [[Clause("se_ratio", "se", p.se_ratio, ceiling=below(margins.calibrated_se_ratio[0]))]]
        case "root_n_and_efficiency":
            return [
                [Clause("coverage", "interval", p.coverage, ceiling=below(margins.nominal_coverage))],
                [p.covers],
            ]
        case "few_cluster_reference":
            return [[Clause("se_ratio", "se", p.se_ratio, ceiling=below(margins.se_ratio[0]))]]
        case "targeting_necessity":
            return [[p.outside]]
        case _:
            _need(p.cell, "selected_truth")
            return [[p.outside, p.inside(p.bias_from(p.cell.extra["selected_truth"]), "selected_bias")]]


def transformed(cell: Cell, transform: Transform, monte_carlo: MonteCarlo) -> Cell:
    """A control or another reference distribution, made from a cell without a new fit."""
    se, df = cell.se, cell.df
    match transform:
        case "shrunken_se":
            se = se * monte_carlo.margins.shrinkage
        case "noise":
            _need(cell, "efficiency_bound", "n")
            noise = monte_carlo.stream("noise", *cell.key).standard_normal(cell.attempted)
            spread = cell.extra["efficiency_bound"] / np.sqrt(cell.extra["n"])
            cell = replace(cell, estimate=cell.estimate + spread * noise)
        case "row_se":
            _need(cell, "se_rows")
            se = cell.extra["se_rows"]
        case "normal":
            df = np.full_like(df, np.inf)
        case "t_j_minus_2":
            _need(cell, "clusters")
            df = cell.extra["clusters"] - 2
    return cell.with_interval(se, df, monte_carlo.margins.nominal_coverage)


def displacement(control: Performance, positive: Performance) -> Clause:
    """How far the control's mean lies from the positive arm's, in the positive arm's SDs."""
    control, positive = on_pairs(control, positive)
    moved = paired_difference(control, positive).magnitude(positive.sd)
    return Clause("displacement", "estimate", moved, positive.margins.displacement, on_point=True)


def slope_routes(sizes: Sequence[Performance]) -> dict[str, Route]:
    """Least-squares slopes of log SD and of log mean SE on log n, with each size resampled on its own."""
    for size in sizes:
        _need(size.cell, "n")
    log_n = np.log([size.average(size.cell.extra["n"]) for size in sizes])
    if len(sizes) < 2 or np.ptp(log_n) == 0:
        raise InputError(
            f"root_n_rate needs at least two sample sizes, but has only that of {sizes[0].cell.key}. "
            "Let `scenarios` cover every size."
        )
    weights = (log_n - log_n.mean()) / np.sum((log_n - log_n.mean()) ** 2)
    margins, survivors = sizes[0].margins, min(size.survivors for size in sizes)
    routes: dict[str, Route] = {}
    for name, part in _SPREADS.items():
        terms = [w * np.log(getattr(size.draws, name)) for w, size in zip(weights, sizes, strict=True)]
        # The slope is a sum over sizes, so its extreme fills take each size's extreme term.
        draws = np.sum([term[[0, term[:, 0].argmin(), term[:, 0].argmax()]] for term in terms], axis=0)
        slope = sizes[0].monte_carlo.percentile(draws, survivors)
        routes[name] = [
            Clause("slope", part, slope, *margins.slope),
            Clause("slope", part, slope, ceiling=below(margins.excluded_slope)),
        ]
    return routes


def _point_se_ratio(p: Performance, band: tuple[float, float]) -> Clause:
    return Clause("se_ratio", "se", p.se_ratio, *band, on_point=True)


def _efficiency(p: Performance) -> tuple[Statistic, Statistic]:
    _need(p.cell, "efficiency_bound", "n")
    return p.efficiency()


def _need(cell: Cell, *columns: str) -> None:
    for column in columns:
        if not np.isfinite(cell.extra[column][cell.kept]).all():
            raise InputError(
                f"A declared property needs the results column `{column}`, which {cell.key} lacks. "
                "Use a law and method that supply it, or leave the cell out of [[properties]]."
            )
