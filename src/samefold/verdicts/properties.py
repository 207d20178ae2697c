"""Expands declared properties into judged cells, and sums them up by family."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from samefold.core.errors import InputError
from samefold.verdicts import families
from samefold.verdicts.cells import Key
from samefold.verdicts.clauses import Clause, Route, Ruling, within
from samefold.verdicts.design import Property, restricted, selects
from samefold.verdicts.paired import check_paired
from samefold.verdicts.performance import Performance


@dataclass(frozen=True)
class JudgedCell:
    declared: Property
    ruling: Ruling
    columns: Mapping[str, object]
    # A necessity control's distance from its positive arm. It counts for the family, not for the cell.
    displacement: Clause | None = None

    @property
    def required(self) -> bool:
        return self.declared.role != "reported"

    def row(self) -> dict[str, object]:
        declared, ruling = self.declared, self.ruling
        clauses = [clause for route in ruling.routes for clause in route]
        shown = clauses + ([self.displacement] if self.displacement else [])
        figures = {k: v for c in shown for k, v in c.statistic.columns(c.name.replace(" ", "_")).items()}
        return {
            "family": declared.family,
            "cell": declared.name,
            "role": declared.role,
            **self.columns,
            **figures,
            "rule": ", or ".join(" and ".join(map(str, route)) for route in ruling.routes),
            "passed": ruling.passed,
            "verdict": restricted(ruling.verdict, declared.parts) if self.required else "reported",
            "required": self.required,
            "met": ruling.passed,
            **ruling.columns(),
            "legs": [clause.row() for clause in shown],
        }


def judge_property(declared: Property, performances: Mapping[Key, Performance]) -> Iterator[JudgedCell]:
    chosen = [
        _as_declared(declared, performance)
        for key, performance in performances.items()
        if all(map(selects, (declared.scenarios, declared.methods, declared.estimands), key))
    ]
    if declared.family == "root_n_rate":
        yield from _rate_cells(declared, chosen)
        return
    for performance in chosen:
        key = performance.cell.key
        if not performance.cell.has_truth and performance.survivors:
            raise InputError(f"{declared.family} needs a `truth`, which {key} lacks. Use a law that has one.")
        routes = (
            families.control_routes(declared, performance)
            if declared.role == "control"
            else [families.positive_route(declared, performance)]
        )
        yield JudgedCell(
            declared,
            performance.ruling(*_restrict(declared, routes)),
            {**key._asdict(), **performance.columns()},
            _displacement(declared, performance, performances),
        )


def _as_declared(declared: Property, performance: Performance) -> Performance:
    if declared.transform is None:
        return performance
    cell = families.transformed(performance.cell, declared.transform, performance.monte_carlo)
    return Performance(cell, performance.monte_carlo)


def _restrict(declared: Property, routes: Sequence[Route]) -> list[Route]:
    kept = [clauses for route in routes if (clauses := within(route, declared.parts))]
    if not kept:
        raise InputError(f"`parts` leaves nothing of the {declared.family} rule to judge. Remove it.")
    return kept


def _displacement(
    declared: Property, control: Performance, performances: Mapping[Key, Performance]
) -> Clause | None:
    if declared.against is None:
        return None
    arm = control.cell.key._replace(method=declared.against)
    if arm not in performances:
        raise InputError(f"{declared.family} needs both arms on the same samples, but there is no {arm}.")
    check_paired([(control.cell, performances[arm].cell)])
    return families.displacement(control, performances[arm])


def _rate_cells(declared: Property, chosen: Sequence[Performance]) -> Iterator[JudgedCell]:
    series = defaultdict(list)
    for performance in chosen:
        series[performance.cell.key._replace(scenario=", ".join(declared.scenarios))].append(performance)
    for key, sizes in series.items():
        worst = max(sizes, key=lambda size: size.losses.statistic.point)
        counts = {"attempted": worst.cell.attempted, "failed": worst.cell.lost}
        routes = families.slope_routes(sizes)
        for route in _restrict(declared, list(routes.values())):
            spread = next(name for name in routes if routes[name] == route)
            name = f"{declared.cell} {spread} slope".strip()
            yield JudgedCell(declared, worst.ruling(route), {"cell": name, **key._asdict(), **counts})


def family_rows(cells: Sequence[JudgedCell]) -> list[dict[str, object]]:
    by_family = defaultdict(list)
    for cell in cells:
        if cell.required:
            by_family[cell.declared.family].append(cell)
    return [_family_row(family, members) for family, members in by_family.items()]


def _family_row(family: str, cells: Sequence[JudgedCell]) -> dict[str, object]:
    moved = [cell.displacement for cell in cells if cell.displacement]
    passes = sum(cell.ruling.passed for cell in cells)
    passed = passes == len(cells) and all(clause.survives for clause in moved)
    failed = any(c.ruling.decided and not c.ruling.passed for c in cells) or any(c.refuted for c in moved)
    smallest = min(moved, key=lambda clause: clause.statistic.point, default=None)
    return {
        "family": family,
        "cells": len(cells),
        "cells_passed": passes,
        **(smallest.statistic.columns("displacement") if smallest else {}),
        "passed": passed,
        "verdict": "passes" if passed else "fails" if failed else "undecided",
        "required": True,
        "met": passed,
        "decided": passed or failed,
    }
