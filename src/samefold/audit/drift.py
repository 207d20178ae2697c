"""Two observations compared: numbers, verdicts, interfaces and messages, as the rows of drift.csv."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from samefold.audit.observations import Observation
from samefold.core.fit import Fit
from samefold.execution.refitting import FitKey, Samples, declared_matches, judge_matches
from samefold.explain.gaps import Tolerances
from samefold.explain.stages import Shown, compare_stages
from samefold.fixtures.moves import BEYOND_ROUNDING, FIT, QUANTITIES, ROW, moves, status_changes
from samefold.study.scenarios import Scenario
from samefold.verdicts import Comparison

# What identifies a row, whichever environment was compared with the first.
ITEM = ["kind", *ROW, "quantity"]
COLUMNS = [*ITEM, "changed", "before", "after", "difference", "threshold", "first_stage", "detail", "package"]
_TEXT = ["scenario", "method", "estimand", "first_stage", "detail", "package"]
DriftRow = dict[str, Any]


def drift_table(
    first: Observation,
    second: Observation,
    scenarios: Sequence[Scenario],
    samples: Samples,
    comparisons: Sequence[Comparison],
) -> pd.DataFrame:
    """Every number and verdict, changed or not, and each difference in an interface or message."""
    by_name = {scenario.name: scenario for scenario in scenarios}
    before, after = (_of_r(reading.results, by_name) for reading in (first, second))
    numbers = moves(before, after, BEYOND_ROUNDING, (*QUANTITIES, "diag_split_clusters"))
    stages = {
        key: _first_stage(FitKey(*key), rows, first, second, by_name, samples)
        for key, rows in numbers.groupby(FIT)
        if rows["changed"].any()
    }
    rows = [
        row | {"kind": "number", "first_stage": stages[tuple(row[k] for k in FIT)] if row["changed"] else ""}
        for row in numbers.to_dict("records")
    ]
    rows += _verdicts(first, second, declared_matches(comparisons, scenarios))
    rows += [{"kind": "interface", "changed": True, **row} for row in _interfaces(first, second)]
    rows += [{"kind": "message", "changed": True, **row} for row in _messages(first, second, before, after)]
    table = pd.DataFrame(rows).reindex(columns=COLUMNS)
    table[_TEXT] = table[_TEXT].astype(object).where(table[_TEXT].notna(), "")
    return table.astype({"changed": bool, "replicate": "Int64"})


def _of_r(results: pd.DataFrame, scenarios: dict[str, Scenario]) -> pd.DataFrame:
    pairs = [(s.name, name) for s in scenarios.values() for name in s.in_r]
    return results[pd.MultiIndex.from_frame(results[["scenario", "method"]]).isin(pairs)]


def _first_stage(
    key: FitKey,
    numbers: pd.DataFrame,
    first: Observation,
    second: Observation,
    scenarios: dict[str, Scenario],
    samples: Samples,
) -> str:
    if not all(key in reading.fits and reading.fits[key].estimates for reading in (first, second)):
        return "no answer"
    sample = scenarios[key.scenario].methods[key.method].view(samples[key.scenario, key.replicate])
    # The widest threshold, so that the stage that is named belongs to a number that has changed.
    thresholds = (
        numbers[numbers["quantity"].isin(["estimate", "se", "lower", "upper"])]
        .groupby("estimand")["threshold"]
        .max()
    )
    sides = (Shown("the new release", sample, second.fits[key]), Shown("the pinned", sample, first.fits[key]))
    for check in compare_stages(*sides, Tolerances(thresholds.fillna(0.0).to_dict())):
        if check.state == "differs":
            return f"{check.stage}: {check.node}" if check.node else check.stage
    return str(numbers.loc[numbers["changed"], "quantity"].iloc[0])


def _verdicts(first: Observation, second: Observation, matches: Sequence[Comparison]) -> Iterator[DriftRow]:
    def standings(reading: Observation) -> dict[tuple[str, ...], tuple[bool, str]]:
        paired = judge_matches(reading.results, matches).paired
        return {
            (row.scenario, row.subject, row.reference, row.estimand, row.parts): (
                bool(row.met),
                "matches" if row.met else f"no match ({row.reading})",
            )
            for row in paired.itertuples()
        }

    if not matches:
        return
    before, after = standings(first), standings(second)
    for key in before | after:
        scenario, subject, reference, estimand, parts = key
        absent = (False, "not compared (a side lacks the estimand)")
        (was_met, was), (is_met, now) = before.get(key, absent), after.get(key, absent)
        yield {
            "kind": "verdict",
            "scenario": scenario,
            "method": f"{subject} against {reference}",
            "estimand": estimand,
            "quantity": parts,
            "changed": was_met != is_met,
            "before": float(was_met),
            "after": float(is_met),
            "detail": now if was == now else f"was: {was}; now: {now}",
        }


def _interfaces(first: Observation, second: Observation) -> Iterator[DriftRow]:
    both = [package for package in first.interfaces if package in second.interfaces]
    earlier, later = (
        {f"{package}::{name}": f for package in both for name, f in reading.interfaces[package].items()}
        for reading in (first, second)
    )
    for function in earlier | later:
        before, after = earlier.get(function), later.get(function)
        if before is None or after is None:
            detail = "newly exported" if before is None else "no longer exported"
            yield {"method": function, "quantity": "the function", "detail": detail}
            continue
        for argument in before | after:
            if detail := _argument_change(before.get(argument), after.get(argument)):
                yield {"method": function, "quantity": argument, "detail": detail}
        was, now = [name for name in before if name in after], [name for name in after if name in before]
        if was != now:
            detail = f"was {', '.join(was)}; now {', '.join(now)}"
            yield {"method": function, "quantity": "the order of arguments", "detail": detail}


def _argument_change(before: str | None, after: str | None) -> str:
    if before == after:
        return ""
    if after is None:
        return "removed"
    if before is None:
        return f"added, with the default {after}" if after else "added, with no default"
    return f"the default was {before or 'absent'}, and is now {after or 'absent'}"


def _messages(
    first: Observation, second: Observation, before: pd.DataFrame, after: pd.DataFrame
) -> Iterator[DriftRow]:
    """The messages that came or went. They are compared in full, and shown as the results show them."""

    def said(reading: Observation, results: pd.DataFrame) -> dict[tuple[FitKey, str], str]:
        found: dict[tuple[FitKey, str], str] = {}
        for *names, message in results.drop_duplicates(FIT)[[*FIT, "message"]].itertuples(index=False):
            fit = reading.fits.get(key := FitKey(*names), Fit([]))
            found |= {(key, note): note for note in fit.notes}
            # The place is left out: a function that was renamed has not warned of anything new.
            found |= {
                (key, q.text or q.lead): str(q if str(q) in message else q.withheld()) for q in fit.quotes
            }
        return found

    for row in status_changes(before, after).to_dict("records"):
        detail = f"The status was {row['status']}, and is now {row['status_after']}."
        yield {name: row[name] for name in FIT} | {"quantity": "status", "detail": detail}
    earlier, later = said(first, before), said(second, after)
    for lead, these, those in (("", later, earlier), ("No longer said: ", earlier, later)):
        for (key, text), shown in these.items():
            if (key, text) not in those:
                yield key._asdict() | {"quantity": "message", "detail": lead + shown}
