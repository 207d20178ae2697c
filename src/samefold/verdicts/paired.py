"""Finds the pairs of cells that a comparison declares, and judges each at both strengths."""

from collections.abc import Iterable, Mapping

import numpy as np

from samefold.errors import listing, raise_problems
from samefold.verdicts.cells import Cell, Key
from samefold.verdicts.design import PARTS, Comparison, restricted
from samefold.verdicts.equivalence import Equivalence
from samefold.verdicts.matching import Match
from samefold.verdicts.performance import Performance
from samefold.verdicts.results import SOURCE
from samefold.verdicts.spelling import check_spellings


def find_pairs(comparison: Comparison, cells: Mapping[Key, Cell]) -> tuple[list[tuple[Key, Key]], list[str]]:
    """The subject's and reference's cells that estimate the same thing, and notes on the others."""
    sides = (comparison.subject, comparison.reference)
    chosen = [key for key in cells if comparison.covers(key.scenario, key.method)]
    pairs, alone, notes = [], [], []
    for key in chosen:
        partner = key._replace(method=sides[key.method == comparison.subject])
        if partner not in cells:
            alone.append(key)
        elif key.method == comparison.subject:
            if obstacle := _obstacle(cells[key], cells[partner]):
                notes.append(f"{sides[0]} and {sides[1]} were not compared where {obstacle}.")
            else:
                pairs.append((key, partner))
    if alone and not pairs and not notes:
        notes.append(f"{sides[0]} and {sides[1]} have no estimand in common, so they were not compared.")
    if alone:
        notes.append(f"Not compared, because only one side has it: {listing(alone, most=3)}.")
    check_spellings(comparison, cells, alone)
    check_paired([(cells[subject], cells[reference]) for subject, reference in pairs])
    return pairs, notes


def gaps(comparison: Comparison, cells: Iterable[Key], pairs: list[tuple[Key, Key]]) -> list[str]:
    """What keeps a comparison from being met, however well its pairs agree."""
    sides = (comparison.subject, comparison.reference)
    estimands: dict[str, dict[str, set[str]]] = {}
    for key in cells:
        if comparison.covers(key.scenario, key.method):
            estimands.setdefault(key.scenario, {side: set() for side in sides})[key.method].add(key.estimand)
    paired = {subject.scenario for subject, _ in pairs}
    unpaired, found = [], []
    for scenario, by_method in estimands.items():
        ours, theirs = (by_method[side] for side in sides)
        if ours and theirs and scenario not in paired:
            unpaired.append(scenario)
        # A leftover on each side may be one estimand under two names, which must not escape.
        elif ours - theirs and theirs - ours:
            found.append(
                f"Only {sides[0]} gives {listing(sorted(ours - theirs))}, and only {sides[1]} gives "
                f"{listing(sorted(theirs - ours))}. Name them alike, or leave them out on one side."
            )
    if unpaired:
        found.append(
            f"{sides[0]} and {sides[1]} were not compared in {listing(unpaired)}, "
            "where they do not estimate the same things."
        )
    return list(dict.fromkeys(found))


def _obstacle(subject: Cell, reference: Cell) -> str:
    if subject.target and reference.target and subject.target != reference.target:
        return f"they estimate different things: {subject.target}, and {reference.target}"
    return ""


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
    match = Match(cell, reference.cell, comparison.tolerance)
    equivalence = Equivalence(subject, reference, parts)
    ruling = equivalence.ruling(comparison.require)
    # One real data set supports only a match; a simulation cut to one replicate is merely short.
    repeated = cell.attempted > 1 or (scaled_down and cell.has_truth)
    monte_carlo = restricted(equivalence.conclusion, parts) if repeated else ""

    matches = match.holds(parts)
    if match.holds(PARTS):
        conclusion = "matches"
    elif matches:
        conclusion = restricted("matches", parts)
    elif match.pairs == 0:
        conclusion = " and ".join(breakdown.what for breakdown in match.breakdowns)
    else:
        conclusion = monte_carlo or ("differs" if match.differing(parts) else "incomplete")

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
        **match.columns(parts),
        **equivalence.columns(),
        "conclusion": conclusion,
        "monte_carlo": monte_carlo,
        "reading": match.reading(parts),
        "required": True,
        "met": ruling.passed if by_rules else matches,
        "decided": ruling.decided if by_rules else True,
        "replicates_needed": ruling.replicates_needed if by_rules else np.nan,
    } | ({} if repeated else {"legs": [], "failed_legs": "", "unjudged_legs": ""})
