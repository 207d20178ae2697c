"""Judges a results table against a design."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape

import numpy as np
import pandas as pd

from samefold.core.errors import raise_problems, suggest
from samefold.verdicts.accounting import diagnostic_table, failure_table
from samefold.verdicts.cells import Key, split_cells
from samefold.verdicts.design import Design, selects
from samefold.verdicts.headline import headline
from samefold.verdicts.montecarlo import MonteCarlo
from samefold.verdicts.paired import check_truths, find_pairs, paired_row
from samefold.verdicts.performance import Performance, truth_row
from samefold.verdicts.properties import family_rows, judge_property
from samefold.verdicts.results import prepare
from samefold.verdicts.scope import limits
from samefold.verdicts.weighting import convention_rows

# The leading columns of each table, which it has even without rows.
_STANDING = "required met decided"
_COLUMNS = {
    "paired": "scenario estimand subject reference pairs estimate_matches se_matches interval_matches "
    "max_abs_difference mean_difference margin rmse_ratio_upper coverage_difference "
    f"coverage_difference_lower calibration_excess_upper conclusion failed_legs {_STANDING}",
    "truth": "scenario method estimand attempted failed bias sd se_ratio coverage "
    f"passed verdict {_STANDING}",
    "properties": f"family cell role scenario method estimand attempted failed passed verdict {_STANDING}",
    "families": f"family cells cells_passed displacement passed verdict {_STANDING}",
    "legs": "table row scenario estimand leg value value_lower value_upper floor ceiling state",
    "conventions": "scenario estimand subject reference method native",
}
_GLANCE = {
    "paired": ["scenario", "estimand", "subject", "reference", "max_abs_difference", "conclusion", "met"],
    "truth": ["scenario", "method", "estimand", "bias", "sd", "se_ratio", "coverage", "verdict"],
    "families": ["family", "cells", "cells_passed", "displacement", "verdict"],
}


@dataclass(frozen=True, repr=False, eq=False)
class Verdicts:
    design: Design
    headline: str
    notes: list[str]
    paired: pd.DataFrame
    truth: pd.DataFrame
    properties: pd.DataFrame
    families: pd.DataFrame
    # Each clause behind the rows of `paired`, `truth` and `properties`: its interval, band and state.
    legs: pd.DataFrame
    conventions: pd.DataFrame
    failures: pd.DataFrame
    diagnostics: pd.DataFrame
    # Declared comparisons that gave no row, or left a gap. Comparing nothing meets no requirement.
    uncompared: int
    # What was found beside the table that no policy excuses, such as a method with no usable fit.
    objections: tuple[str, ...] = ()
    # Requirements that were judged beside the table, and are not met.
    shortfalls: tuple[str, ...] = ()

    def despite(self, objections: Sequence[str], shortfalls: Sequence[str] = ()) -> "Verdicts":
        """The same rows, under a conclusion that starts with what else is wrong."""
        headline = " ".join([*objections, *shortfalls, self.headline])
        return replace(self, headline=headline, objections=tuple(objections), shortfalls=tuple(shortfalls))

    @property
    def truth_tests(self) -> pd.DataFrame:
        """The rows of `truth` that are worth reading as tests."""
        return _truth_tests(self.truth, self.properties)

    @property
    def required(self) -> bool:
        """Whether anything could fail."""
        stated = self.design.comparisons or self.design.truth_scenarios or len(self.families)
        return bool(stated or self._failed_outright)

    @property
    def passed(self) -> bool:
        """Whether every requirement is met."""
        return not self._failed_outright and not self._unmet()

    @property
    def failed(self) -> bool:
        """Whether a requirement has failed. In a full run, one that stays undecided has."""
        unmet = self._unmet()
        return self._failed_outright or (any(unmet) if self.design.scaled_down else bool(unmet))

    @property
    def exit_status(self) -> int:
        return int(bool(self.objections) or (self.failed and self.design.policy == "gated"))

    @property
    def outcome(self) -> str:
        """The standing of the requirements, in a few words."""
        if self.objections:
            return "This run does not pass"
        if self.failed:
            decided = self._failed_outright or any(self._unmet())
            words = "A requirement is not met" if decided else "A requirement is undecided, and so not met"
            return words + (" (reported, not gated)" if self.design.policy == "reporting" else "")
        if not self.passed:
            return "Too short to decide; no requirement has failed"
        return "Every requirement is met" if self.required else "No requirement was stated"

    def tables(self) -> dict[str, pd.DataFrame]:
        """`paired` and `truth`, and whichever other tables have rows."""
        others = ("properties", "families", "legs", "conventions", "failures", "diagnostics")
        filled = {name: table for name in others if len(table := getattr(self, name))}
        return {"paired": self.paired, "truth": self.truth, **filled}

    @property
    def _failed_outright(self) -> bool:
        return bool(self.uncompared or self.objections or self.shortfalls)

    def _unmet(self) -> list[bool]:
        """For each requirement that is not met, whether that is decided."""
        tables = (self.paired, self.truth, self.properties, self.families)
        return [bool(decided) for t in tables for decided in t.loc[t["required"] & ~t["met"], "decided"]]

    def __repr__(self) -> str:
        return "\n".join([self.headline, *self.notes])

    def _repr_html_(self) -> str:
        tables = [
            f"<h4>{name}</h4>{table[columns].to_html(index=False, na_rep='', max_rows=40)}"
            for name, columns in _GLANCE.items()
            if len(table := getattr(self, name))
        ]
        notes = [f"<p>{escape(note)}</p>" for note in self.notes]
        return "".join([f"<p><strong>{escape(self.headline)}</strong></p>", *tables, *notes])


# A statistic that cannot be computed is NaN, which meets no rule.
@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def judge(results: pd.DataFrame, design: Design) -> Verdicts:
    """Every verdict that `design` declares, and a truth test wherever the table has a truth."""
    table, notes = prepare(results, design.margins.nominal_coverage)
    cells = split_cells(table)
    _check_names(design, list(cells))
    monte_carlo = MonteCarlo(design.margins, design.seed)
    performances = {key: Performance(cell, monte_carlo) for key, cell in cells.items()}
    short = design.scaled_down

    pairings = [find_pairs(comparison, cells) for comparison in design.comparisons]
    by_comparison, conventions = [], []
    for pairing in pairings:
        pairs = [
            _alike(performances[one], performances[other], design, notes) for one, other in pairing.pairs
        ]
        check_truths([(subject.cell, reference.cell) for subject, reference in pairs])
        by_comparison.append([paired_row(pairing.comparison, *pair, scaled_down=short) for pair in pairs])
        conventions += convention_rows(pairing.comparison, pairs, scaled_down=short)
        notes += pairing.notes
        if not pairing.pairs:
            notes += filter(None, [pairing.shortfall])

    truths = []
    for key, performance in performances.items():
        required = selects(design.truth_scenarios, key.scenario)
        # A method that never gave an answer may not have recorded the truth either.
        if performance.cell.has_truth or (required and not performance.survivors):
            truths.append(truth_row(performance, required=required))
    truth = _frame("truth", truths)
    _check_truths(design, truth)

    judged = [cell for declared in design.properties for cell in judge_property(declared, performances)]
    properties = _frame("properties", (cell.row() for cell in judged))
    families = _frame("families", family_rows(judged))
    paired = _frame("paired", (row for rows in by_comparison for row in rows))
    compared = [(p, _frame("paired", rows)) for p, rows in zip(pairings, by_comparison, strict=True)]
    legs = _take_legs({"paired": paired, "truth": truth, "properties": properties})
    tests = _truth_tests(truth, properties)
    summary = headline(compared, tests, properties, families, scaled_down=short)
    return Verdicts(
        design=design,
        headline=" ".join([summary, *limits([p for p in pairings if p.pairs], cells)]),
        notes=list(dict.fromkeys(notes + _caveats(paired, truth, tests))),
        paired=paired,
        truth=truth,
        properties=properties,
        families=families,
        legs=legs,
        conventions=_frame("conventions", conventions),
        failures=failure_table(table),
        diagnostics=diagnostic_table(table),
        uncompared=sum(bool(pairing.lacking or not pairing.pairs) for pairing in pairings),
    )


def _alike(
    subject: Performance, reference: Performance, design: Design, notes: list[str]
) -> tuple[Performance, Performance]:
    """Both sides on one scale, and against the reference's truth where each has its own.

    Sides that use different scales are still compared: leaving the row out could make the rest read as a match.
    """
    one, other = subject.cell, reference.cell
    if one.scale != other.scale and all((cell.status == "ok").any() for cell in (one, other)):
        notes.append(f"Only one side gives the standard error of {one.key.estimand} on the log scale.")
        one, other = one.on_log_scale(), other.on_log_scale()
    if selects(design.own_limits, one.key.scenario) or one.scale != other.scale:
        one = replace(one, truth=other.truth)
    first, second = (
        side if cell is side.cell else Performance(cell, side.monte_carlo)
        for side, cell in ((subject, one), (reference, other))
    )
    return first, second


def _frame(name: str, rows: Iterable[Mapping[str, object]]) -> pd.DataFrame:
    table, leading = pd.DataFrame(list(rows)), _COLUMNS[name].split()
    table = table.reindex(columns=leading + [column for column in table if column not in leading])
    return table.astype({column: bool for column in _STANDING.split() if column in leading})


def _truth_tests(truth: pd.DataFrame, properties: pd.DataFrame) -> pd.DataFrame:
    """A truth test for each cell with a truth. Where a scenario has property cells, those judge it.

    One sample says nothing about bias or coverage.
    """
    telling = ~truth["scenario"].isin(properties["scenario"]) & (truth["attempted"] > 1)
    return truth[truth["required"] | telling]


def _take_legs(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    rows = [
        {"table": name, "row": row, "scenario": scenario, "estimand": estimand, **leg}
        for name, table in tables.items()
        if len(table)
        for row, scenario, estimand, legs in zip(
            table.index, table["scenario"], table["estimand"], table.pop("legs"), strict=True
        )
        for leg in legs
    ]
    return _frame("legs", rows)


def _check_names(design: Design, keys: Sequence[Key]) -> None:
    """Refuse a name or pattern that covers nothing, which would be a check that cannot fail."""
    problems = []

    def check(where: str, field: str, patterns: Iterable[str], among: Sequence[Key]) -> list[Key]:
        known = list(dict.fromkeys(getattr(key, field) for key in among))
        for pattern in patterns:
            if known and not any(selects([pattern], name) for name in known):
                problems.append(f"{where}: no {field} {pattern!r} in the results. {suggest(pattern, known)}")
        return [key for key in among if selects(patterns, getattr(key, field))]

    check("truth tests", "scenario", design.truth_scenarios, keys)
    for comparison in design.comparisons:
        chosen = check("compare", "scenario", comparison.scenarios, keys)
        check("compare", "method", (comparison.subject, comparison.reference), chosen)
    for declared in design.properties:
        where = f"{declared.family} ({declared.name})"
        chosen = check(where, "scenario", declared.scenarios, keys)
        chosen = check(where, "method", declared.methods, chosen)
        check(where, "estimand", declared.estimands, chosen)
    raise_problems(list(dict.fromkeys(problems)), "The design")


def _check_truths(design: Design, truth: pd.DataFrame) -> None:
    raise_problems(
        [
            f"truth tests are required in {pattern!r}, which has no `truth`. Use a law that has one."
            for pattern in design.truth_scenarios
            if not any(selects([pattern], scenario) for scenario in truth["scenario"])
        ],
        "The design",
    )


def _caveats(paired: pd.DataFrame, truth: pd.DataFrame, truth_tests: pd.DataFrame) -> list[str]:
    notes = []
    tables = [table for table in (paired, truth) if len(table)]
    if any((table["conditional"] & (table["attempted"] > 1)).any() for table in tables):
        notes.append(
            "Rows marked conditional summarise only the fits that succeeded. Their worst-case check assumes "
            "that a lost estimate lies within the range of the others, which is doubtful for a failed fit."
        )
    if len(paired):
        unjudged = paired.loc[(paired["require"] != "matches") & ~paired["met"], "unjudged_legs"]
        if legs := sorted({leg for row in unjudged for leg in row.split(", ")} - {""}):
            notes.append(
                f"These legs could not be judged: {', '.join(legs)}. Equivalence needs a truth, and a "
                "standard error and interval from both sides; `parts` declares a narrower comparison."
            )
    if (truth_tests["verdict"] == "incomplete").any():
        notes.append("A truth test is incomplete where a method gives no standard error or no interval.")
    return notes
