"""Finds the pairs of cells that a comparison declares, and judges each at both strengths."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from samefold.core.errors import listing, raise_problems
from samefold.verdicts.cells import Cell, Key
from samefold.verdicts.design import Comparison, restricted
from samefold.verdicts.equivalence import Equivalence
from samefold.verdicts.matching import Match
from samefold.verdicts.performance import Performance
from samefold.verdicts.results import SOURCE
from samefold.verdicts.spelling import check_spellings

_SAME_TRUTH = 1e-6


@dataclass(frozen=True)
class Pairing:
    """What became of the cells that a comparison covers."""

    comparison: Comparison
    pairs: list[tuple[Key, Key]]  # the subject's and the reference's, where they estimate the same thing
    lacking: list[Key]  # the reference's others; the comparison is not met while there is one
    spare: list[Key]  # the subject's others
    left_out: list[Key]  # as the study asks
    notes: list[str]

    @property
    def shortfall(self) -> str:
        """What keeps the comparison from being met, however well its pairs agree."""
        if not self.lacking:
            return ""
        answered = {subject.scenario for subject, _ in self.pairs} | {key.scenario for key in self.spare}
        names = [
            key.estimand if key.scenario in answered else f"the scenario {key.scenario}"
            for key in self.lacking
        ]
        spare = list(dict.fromkeys(key.estimand for key in self.spare))
        remedy = f"It alone gives {listing(spare, 3)}; name them alike, or" if spare else "If that is meant,"
        return (
            f"{self.comparison.subject} has no counterpart of {listing(list(dict.fromkeys(names)), 3)}, which "
            f"{self.comparison.reference} gives. {remedy} say so with `leave_out`."
        )


def find_pairs(comparison: Comparison, cells: Mapping[Key, Cell]) -> Pairing:
    sides = subject, reference = comparison.subject, comparison.reference
    covered = [key for key in cells if comparison.covers(key.scenario, key.method)]
    left_out = [key for key in covered if comparison.leaves_out(key.scenario, key.estimand)]
    chosen = [key for key in covered if not comparison.leaves_out(key.scenario, key.estimand)]
    pairs, notes = [], []
    for key in chosen:
        if key.method == subject and (partner := key._replace(method=reference)) in cells:
            targets = cells[key].target, cells[partner].target
            if all(targets) and targets[0] != targets[1]:
                notes.append(
                    f"{subject} and {reference} were not compared where they estimate different things: "
                    f"{targets[0]}, and {targets[1]}."
                )
            else:
                pairs.append((key, partner))
    paired = {key for pair in pairs for key in pair}
    spare, lacking = ([key for key in chosen if key.method == side and key not in paired] for side in sides)
    check_spellings(comparison, cells, spare + lacking)
    check_paired([(cells[one], cells[other]) for one, other in pairs])
    return Pairing(comparison, pairs, lacking, spare, left_out, notes)


def check_truths(pairs: list[tuple[Cell, Cell]]) -> None:
    """Refuse two sides with different truths, against which any bias could pass."""
    unequal = [
        str(one.key)
        for one, other in pairs
        if (np.abs(one.truth - other.truth) > _SAME_TRUTH * np.fmax(np.abs(other.truth), other.se)).any()
    ]
    remedy = "Give both sides one truth for each estimand and replicate."
    problem = f"the `truth` of {listing(unequal, most=3)} is not that of the reference. {remedy}"
    raise_problems([problem] if unequal else [], SOURCE)


def check_paired(pairs: list[tuple[Cell, Cell]]) -> None:
    absent = [
        f"{cell.key} lacks replicate {listing(list(np.setdiff1d(other.replicate, cell.replicate)))}"
        for pair in pairs
        if not np.array_equal(pair[0].replicate, pair[1].replicate)
        for cell, other in (pair, pair[::-1])
        if not np.isin(other.replicate, cell.replicate).all()
    ]
    remedy = (
        "Check those rows' names, and add a row with the status `failed` for each fit that gave no answer."
    )
    raise_problems([f"unpaired rows: {listing(absent, most=3)}. {remedy}"] if absent else [], SOURCE)


def paired_row(
    comparison: Comparison, subject: Performance, reference: Performance, *, scaled_down: bool
) -> dict[str, object]:
    cell, parts = subject.cell, comparison.parts
    match = Match(cell, reference.cell, comparison, subject.monte_carlo.allowance(cell.attempted))
    equivalence = Equivalence(subject, reference, parts)
    ruling = equivalence.ruling(comparison.require)
    # One real data set supports only a match; a simulation cut to one replicate is merely short.
    repeated = cell.attempted > 1 or (scaled_down and cell.has_truth)
    monte_carlo = restricted(equivalence.conclusion, parts) if repeated else ""

    matches = match.holds(match.compared)
    if matches:
        conclusion = restricted("matches", match.parts)
    elif comparison.require != "matches" and monte_carlo and match.pairs:
        conclusion = monte_carlo
    elif match.differing:
        conclusion = "differs"
    else:
        conclusion = " and ".join(breakdown.what for breakdown in match.breakdowns) or "incomplete"

    by_rules = repeated and comparison.require != "matches" and not matches
    return {
        "scenario": cell.key.scenario,
        "estimand": cell.key.estimand,
        "subject": comparison.subject,
        "reference": comparison.reference,
        "require": comparison.require,
        "parts": ", ".join(parts),
        "scale": cell.scale,
        "attempted": cell.attempted,
        **match.columns(),
        **equivalence.columns(),
        "conclusion": conclusion,
        "monte_carlo": monte_carlo,
        "reading": match.reading(),
        "required": True,
        "met": ruling.passed if by_rules else matches,
        "decided": ruling.decided if by_rules else True,
        "replicates_needed": ruling.replicates_needed if by_rules else np.nan,
    } | ({} if repeated else {"legs": [], "failed_legs": "", "unjudged_legs": ""})
