"""The parts of a run's report that come from outside the verdicts."""

from collections.abc import Iterator, Mapping

import pandas as pd

from samefold.catalogue import CONVENTIONS
from samefold.execution.preflight import Overview
from samefold.explain import Explanation
from samefold.report.page import Section

_BENCHMARK = {
    "standing": (
        "Standing against the rivals",
        "The subject's coverage, its median width over 3.92 RMSE, and its interval score over the better rival's.",
    ),
    "scores": ("Interval scores", "An interval's width plus 40 times any miss; lower is better."),
    "gate": (
        "Correctness gate",
        "Each method against its own large-sample limit, averaged over the scenarios of a group.",
    ),
    "phantom_bias": (
        "Phantom bias",
        "The gap to the marginal reference. A method that passes the gate is not wrong by this much: it "
        "estimates something else.",
    ),
    "winners": (
        "Rankings",
        "Scenarios won, for each choice of target, by absolute bias and by root mean squared error.",
    ),
    "variance_ratios": (
        "Variance ratios",
        "Each method's sampling variance over that of the declared denominator.",
    ),
    "coverage": ("Coverage by kind of standard error", "Of 95% intervals, for each method's own limit."),
    "sensitivity": (
        "Model sensitivity",
        "A misspecified method against the limit of its correct counterpart.",
    ),
    "gap": ("Gap between two estimands", "The mean difference of the declared pair, by scenario."),
}


def input_section(overview: Overview) -> Section:
    return Section("The data, as read", overview.notes, overview.tables)


def fault_readings(results: pd.DataFrame) -> list[str]:
    """One sentence for each known fault, with the methods that showed it and how often."""
    fits = results.drop_duplicates(["scenario", "replicate", "method"])
    faulty = fits[fits["faults"] != ""]
    readings = []
    for code, fault in CONVENTIONS.faults.items():
        counts = faulty.loc[faulty["faults"].str.contains(code, regex=False), "method"].value_counts(
            sort=False
        )
        if len(counts):
            where = " and ".join(
                f"{method} ({count:,} fits)" if count > 1 else str(method) for method, count in counts.items()
            )
            readings.append(f"In {where}: {fault.reading}")
    return readings


def fault_section(results: pd.DataFrame) -> Iterator[Section]:
    if readings := fault_readings(results):
        lead = (
            "These are known faults of an R package, or of a preset that follows it. Two sides that share one can "
            "match and both be wrong; one that only one side has can be why they differ."
        )
        yield Section("Known faults", [lead, *readings])


def explanation_section(explanation: Explanation, show_rows: bool) -> Section:
    tables = [
        explanation.stage_table,
        *([explanation.worst_rows] if show_rows and len(explanation.worst_rows) else []),
    ]
    return Section("Where the two sides part", explanation.paragraphs, tables, explanation.lines or None)


def benchmark_sections(tables: Mapping[str, pd.DataFrame]) -> Iterator[Section]:
    for name, (title, reading) in _BENCHMARK.items():
        if name in tables:
            yield Section(title, [reading], [tables[name]])
