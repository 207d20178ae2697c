"""The conclusion in plain words."""

from collections.abc import Sequence

import pandas as pd

from samefold.verdicts.design import PARTS, Comparison, restricted
from samefold.verdicts.matching import NOUNS, in_words
from samefold.verdicts.paired import Pairing

# Past this many comparisons, one count reads better than a sentence for each.
_MOST_TOLD = 3


def headline(
    compared: Sequence[tuple[Pairing, pd.DataFrame]],
    truth: pd.DataFrame,
    properties: pd.DataFrame,
    families: pd.DataFrame,
    *,
    scaled_down: bool,
) -> str:
    judged = properties[properties["required"].astype(bool)]
    if len(compared) <= _MOST_TOLD:
        sentences = [_comparison(pairing, rows) for pairing, rows in compared]
    else:
        every = pd.concat([rows for _, rows in compared if len(rows)] or [compared[0][1]])
        sentences = [_tally("Paired comparisons", every, "met")]
        sentences += [_comparison(p, rows) for p, rows in compared if rows.empty or p.lacking]
    required = truth["required"].astype(bool)
    sentences += [
        _tally("Truth tests", truth[required], "passed"),
        _tally("Truth tests (reported, not required)", truth[~required], "passed"),
        _tally("Property cells", judged, "passed"),
    ]
    if judged["met"].all() and not families["met"].all():
        names = ", ".join(families.loc[~families["met"], "family"])
        sentences.append(f"The controls of {names} are not far enough from their positive arms.")
    if scaled_down:
        tables = [*(rows for _, rows in compared), truth[required], judged]
        short = any(not table["decided"].all() for table in tables)
        opening = "This run was scaled down"
        sentences.insert(0, f"{opening} and is too short to decide everything." if short else f"{opening}.")
    return " ".join(filter(None, sentences)) or "No comparison, truth or property was there to judge."


def _comparison(pairing: Pairing, rows: pd.DataFrame) -> str:
    subject, reference = pairing.comparison.subject, pairing.comparison.reference
    if rows.empty:
        return f"{subject} and {reference} were not compared: they have no estimand in common."
    if not pairing.lacking:
        return _on_pairs(pairing.comparison, rows)
    shared = (
        "Their shared estimands meet the requirement" if rows["met"].all() else "Nor do all the rest meet it"
    )
    return f"The comparison of {subject} with {reference} is not met. {pairing.shortfall} {shared}."


def _agreeing(rows: pd.DataFrame, parts: tuple[str, ...]) -> str:
    """What agreed in every row, then what was compared in only some, and what in none."""
    counts = {q: sum(q in row.split(", ") for row in rows["compared"]) for q in NOUNS}
    every, some = (
        [q for q, n in counts.items() if n and (n == len(rows)) == whole] for whole in (True, False)
    )
    text = f"the {in_words(every or some)} agree{_extent(rows)}."
    if every and some:
        text += f" So do the {in_words(some)}, where both give them."
    if parts != PARTS:
        return f"{text} Nothing else was required to match."
    return text + " Neither gives intervals, so none were compared." * (not counts["interval"])


def _on_pairs(comparison: Comparison, rows: pd.DataFrame) -> str:
    subject, reference, parts = comparison.subject, comparison.reference, comparison.parts
    matching = rows["conclusion"].str.startswith("matches")
    if matching.all():
        return f"{subject} matches {reference}: {_agreeing(rows, parts)}"
    if comparison.require == "matches" or (rows["monte_carlo"] == "").all():
        return _mismatch(comparison, rows[~matching], len(rows))
    goal = restricted("equivalent to" if comparison.require == "equivalent" else "not inferior to", parts)
    if (rows["pairs"] == 0).all():
        return _mismatch(comparison, rows, len(rows))
    if not rows["decided"].any():
        return f"Whether {subject} is {goal} {reference} is undecided; {_needed(rows)}."
    met, undecided = rows["met"].sum(), (~rows["decided"]).sum()
    if met == len(rows):
        exactly = (
            f", and matches it in {matching.sum():,}" if matching.any() else ", without matching it exactly"
        )
        return f"{subject} is {goal} {reference} in {_share(met, met, 'all')}{exactly}."
    counts = {"not met": len(rows) - met - undecided, "undecided": undecided}
    rest = " and ".join(f"{count:,} {label}" for label, count in counts.items() if count)
    if not met:
        return f"{subject} is not shown to be {goal} {reference}. Comparisons: {rest}."
    return f"{subject} is {goal} {reference} in {_share(met, len(rows), 'all')}, with {rest}."


def _mismatch(comparison: Comparison, rows: pd.DataFrame, among: int) -> str:
    """Say that two methods disagree only where they do; a lost fit or a missing part is something else."""
    subject, reference = comparison.subject, comparison.reference
    differing = rows[rows["mismatched"] > 0]
    share = f" in {_share(len(rows), among, 'any of the')}" if among > 1 else ""
    example = (differing if len(differing) else rows).iloc[0]
    alike = rows["reading"].nunique() == 1
    reading = example["reading"] if alike else f"for {example['estimand']}, {example['reading']}"
    if len(differing):
        return f"{subject} does not match {reference}{share}: {reading}."
    return f"A match of {subject} with {reference} is not shown{share}: {reading}."


def _extent(rows: pd.DataFrame) -> str:
    estimands, scenarios = rows["estimand"].nunique(), rows["scenario"].nunique()
    text = (
        f" for {rows['estimand'].iloc[0]}"
        if estimands == 1
        else f" for {'both' if estimands == 2 else f'all {estimands:,}'} estimands"
    )
    text += f" in {scenarios:,} scenarios" if scenarios > 1 else ""
    if (rows["pairs"] < rows["attempted"]).any():
        lost = (rows["attempted"] - rows["pairs"]).groupby(rows["scenario"]).max().sum()
        return f"{text}, apart from {lost:,} of the replicates, on which neither has an answer"
    return f"{text}, on every replicate" if rows["attempted"].max() > 1 else text


def _share(count: int, among: int, every: str) -> str:
    if among == 1:
        return "the one comparison"
    return f"{every} {among:,} comparisons" if count == among else f"{count:,} of {among:,} comparisons"


def _tally(title: str, rows: pd.DataFrame, word: str) -> str:
    if rows.empty:
        return ""
    met, decided = rows["met"].astype(bool), rows["decided"].astype(bool)
    counts = {f"not {word}": (decided & ~met).sum(), "undecided": (~decided).sum()}
    if not decided.any():
        return f"{title}: {len(rows):,} undecided."
    others = "".join(f", {count:,} {label}" for label, count in counts.items() if count)
    return f"{title}: {met.sum():,} of {len(rows):,} {word}{others}."


def _needed(rows: pd.DataFrame) -> str:
    if rows["monte_carlo"].str.startswith(("unaccounted", "bound exceeded")).any():
        return "the lost fits could change the answer"
    needed = rows["replicates_needed"].dropna()
    if needed.empty:
        return "that usually takes several hundred replicates"
    return f"about {needed.quantile(interpolation='higher'):,.0f} replicates would settle a typical row"
