"""Sets of one initiator and its controls, all eligible at the same visit."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from samefold.causal.solvers.nearest_neighbours import draw_distinct, match_nearest
from samefold.causal.trials.stacks import initiation_logits, repeated, require_both_arms
from samefold.causal.trials.trial_options import RiskSetOptions, StratificationOptions
from samefold.causal.visits.person_visits import PersonVisits
from samefold.causal.visits.visit_bins import runs
from samefold.core.arrays import Floats, Ints


class Sets(NamedTuple):
    """Person-visit rows. Set k holds `cases[k]`, and the `controls` whose `owner` is k."""

    cases: Ints
    controls: Ints
    owner: Ints
    unmatched: int


def _candidates(visits: PersonVisits, copies: Ints | None) -> Ints:
    """The eligible rows. Each copy of a resampled subject is a candidate of its own."""
    rows = visits.eligible[repeated(visits, visits.eligible, copies)]
    require_both_arms(visits.treated[rows], "when eligible")
    return rows


def _trials(visits: PersonVisits, rows: Ints) -> Iterator[Ints]:
    """For each visit at which someone starts treatment, its positions in `rows`."""
    visit = visits.visit[rows]
    for trial in np.flatnonzero(np.bincount(visit[visits.treated[rows]])):
        yield np.flatnonzero(visit == trial)


def stratify(
    visits: PersonVisits, options: StratificationOptions, rng: np.random.Generator, copies: Ints | None
) -> Sets:
    """Give each initiator random controls from its class. A control may serve in several sets."""
    rows = _candidates(visits, copies)
    label = visits.visit[rows]
    for classes in _classes(visits, rows, options, copies):
        label = label * (classes.max() + 1) + classes
        if label.max() > rows.size:  # Renumbering keeps the labels of many covariates from overflowing.
            label = np.unique(label, return_inverse=True)[1]
    treated = visits.treated[rows]
    pool = rows[~treated][np.argsort(label[~treated], kind="stable")]
    sizes = np.bincount(label[~treated], minlength=label.max() + 1)
    matched = treated & (sizes[label] > 0)
    available, high = sizes[label[matched]], np.cumsum(sizes)[label[matched]]
    wanted = (
        available if options.controls == "all" else np.minimum(available, min(options.controls, pool.size))
    )
    owner, _ = runs(wanted, "Use fewer controls or more classes.")
    drawn = draw_distinct(high - available, high, wanted, rng.random(owner.size)) if owner.size else owner
    return Sets(rows[matched], pool[drawn], owner, int(np.count_nonzero(treated & ~matched)))


def _classes(
    visits: PersonVisits, rows: Ints, options: StratificationOptions, copies: Ints | None
) -> Iterator[Ints]:
    """Each row's class on each covariate. Fine classes of several at once would leave nearly everyone alone."""
    names = visits.chosen(options.covariates)
    distinct = {
        name: visits.shared(("distinct", name), partial(np.unique, visits.covariates[name])) for name in names
    }
    cut = [name for name in names if name not in visits.levels and distinct[name].size > options.classes]
    as_one = options.by_propensity and len(cut) > 1
    if as_one:
        yield _quantile_classes(visits, initiation_logits(visits, names, copies)[rows], rows, options)
    for name in names:
        if name not in cut:
            yield np.searchsorted(distinct[name], visits.covariates[name][rows])
        elif not as_one:
            yield _quantile_classes(visits, visits.covariates[name][rows], rows, options)


def _quantile_classes(
    visits: PersonVisits, values: Floats, rows: Ints, options: StratificationOptions
) -> Ints:
    if options.quantiles == "cohort":
        return np.searchsorted(_cuts(values[visits.visit[rows] == 0], options.classes), values)
    classes = np.zeros_like(rows)
    for trial in _trials(visits, rows):
        classes[trial] = np.searchsorted(_cuts(values[trial], options.classes), values[trial])
    return classes


def _cuts(values: Floats, classes: int) -> Floats:
    """The inner quantiles, interpolated linearly. A value on a cut belongs to the class below."""
    positions = np.arange(1, classes) * (values.size - 1) / classes
    return np.asarray(np.interp(positions, np.arange(values.size), np.sort(values)))


def match_risk_sets(
    visits: PersonVisits, options: RiskSetOptions, rng: np.random.Generator, copies: Ints | None
) -> Sets:
    """Pair each initiator in turn with the nearest control on the logit of the propensity to start."""
    rows = _candidates(visits, copies)
    score = initiation_logits(visits, options.covariates, copies)
    caliper = np.inf if options.caliper == "none" else options.caliper * float(score[rows].std(ddof=1))
    at_random = options.order == "random"
    cases, controls, unmatched = [], [], 0
    for trial in _trials(visits, rows):
        members = rng.permutation(rows[trial]) if at_random else rows[trial]
        initiators, pool = members[visits.treated[members]], members[~visits.treated[members]]
        pool = pool[np.argsort(score[pool], kind="stable")]
        found = match_nearest(score[initiators], score[pool], caliper, options.replace)
        cases.append(initiators[found >= 0])
        unmatched += int(np.count_nonzero(found < 0))
        found = found[found >= 0]
        if options.replace and at_random:
            # Among controls with one score, the search would return the same one every time.
            tied = score[pool[found]]
            found = rng.integers(
                np.searchsorted(score[pool], tied), np.searchsorted(score[pool], tied, "right")
            )
        controls.append(pool[found])
    paired = np.concatenate(cases)
    return Sets(paired, np.concatenate(controls), np.arange(paired.size), unmatched)
