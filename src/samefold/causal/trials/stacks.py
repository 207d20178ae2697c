"""The emulated trials, one per visit, stacked into rows for an outcome model.

Everything that a bootstrap repeats takes `copies`: how often each subject was drawn, or None for the
sample itself. Trials are expanded once; a resample refits the weights and repeats the expanded rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from samefold.causal.solvers.glm import fit_logistic
from samefold.causal.trials.trial_options import PerProtocolOptions
from samefold.causal.visits.person_visits import PersonVisits
from samefold.causal.visits.visit_bins import runs
from samefold.core.arrays import Floats, Ints, Mask
from samefold.core.errors import FitError
from samefold.core.limits import ROWS, refuse_beyond

Names = Sequence[str] | None


class Stack(NamedTuple):
    # The person-visit row that gives this row its subject, arm and covariates.
    entry: Ints
    start: Floats
    stop: Floats
    event: Mask
    stratum: Ints
    weight: Floats

    def take(self, rows: Ints) -> "Stack":
        return Stack._make(column[rows] for column in self)

    def resampled(self, visits: PersonVisits, copies: Ints | None) -> "Stack":
        return self if copies is None else self.take(repeated(visits, self.entry, copies))


def repeated(visits: PersonVisits, rows: Ints, copies: Ints | None) -> Ints:
    """Positions in `rows`, each as often as its subject was drawn."""
    positions = np.arange(rows.size)
    return positions if copies is None else np.repeat(positions, copies[visits.subject[rows]])


def gather(visits: PersonVisits, names: Names, rows: Ints, *leading: Floats | Mask) -> Floats:
    """A design with one row per coefficient: `leading`, and then the covariates at these person-visits."""
    columns = [*leading, *(column[rows] for column in visits.terms(names).values())]
    return np.array(columns, dtype=np.float64).reshape(len(columns), rows.size)


def require_both_arms(treated: Mask, where: str) -> None:
    if treated.all() or not treated.any():
        arm = "treated" if treated.any() else "untreated"
        raise FitError(
            f"One arm is empty: everyone is {arm} {where}. Check the treatment column and the visits."
        )


def as_observed(visits: PersonVisits) -> Stack:
    """The person-visit rows themselves, in time since entry."""
    rows = np.arange(visits.visit.size)
    start = visits.visit.astype(np.float64)
    return Stack(rows, start, visits.stop, visits.event, np.zeros_like(rows), np.ones(rows.size))


def follow(visits: PersonVisits, entry: Ints, stratum: Ints, *, censor: bool) -> Stack:
    """One row per entry, in time since its trial began. With `censor`, controls leave when treated."""
    last = visits.last_row[entry]
    stop, event = visits.stop[last], visits.event[last]
    if censor:
        switches = visits.treated[last] & ~visits.treated[entry]
        stop, event = np.where(switches, visits.untreated_visits[entry], stop), event & ~switches
    return Stack(entry, np.zeros(entry.size), stop - visits.visit[entry], event, stratum, np.ones(entry.size))


def all_trials(visits: PersonVisits, *, censor: bool) -> Stack:
    entry = visits.eligible
    return visits.shared(
        ("trials", censor), lambda: follow(visits, entry, visits.visit[entry], censor=censor)
    )


def split(visits: PersonVisits, entry: Ints) -> Stack:
    """Censored trials, with each control's row split at the visits, where its weight changes."""
    whole = follow(visits, entry, visits.visit[entry], censor=True)
    pieces = np.where(visits.treated[entry], 1, np.ceil(whole.stop)).astype(np.int64)
    owner, piece = runs(pieces)
    rows, is_last = whole.take(owner), piece + 1 == pieces[owner]
    start = piece.astype(np.float64)
    return rows._replace(
        start=start, stop=np.where(is_last, rows.stop, start + 1), event=rows.event & is_last
    )


def initiation_logits(visits: PersonVisits, names: Names, copies: Ints | None) -> Floats:
    """For each row, the log odds of starting treatment: one model over all eligible person-visits."""

    def fit() -> Floats:
        rows = np.arange(visits.visit.size)
        design = gather(visits, names, rows, np.ones(rows.size))
        return _fit_initiation(visits, design.take(visits.eligible, axis=1), visits.eligible, copies) @ design

    return visits.shared(("initiation", visits.chosen(names)), fit) if copies is None else fit()


def _fit_initiation(visits: PersonVisits, design: Floats, rows: Ints, copies: Ints | None) -> Floats:
    weights = None if copies is None else copies[visits.subject[rows]].astype(np.float64)
    fit = fit_logistic(design, visits.treated[rows].astype(np.float64), weights)
    if not fit.converged:
        raise FitError("The model for starting treatment did not converge. Give it fewer covariates.")
    return fit.coefficients


def accumulate(stack: Stack, log_factors: Floats) -> Floats:
    """The product of each entry's factors up to each of its split rows."""
    total, opening = np.cumsum(log_factors), np.arange(log_factors.size) - stack.start.astype(np.int64)
    return np.asarray(np.exp(total - (total - log_factors)[opening]))


def surprise(logits: Floats) -> Floats:
    """Minus the log of the chance of not starting treatment."""
    return np.asarray(np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits))))


def per_protocol(visits: PersonVisits, options: PerProtocolOptions, copies: Ints | None) -> Stack:
    """Controls weighted by their chance of staying untreated given entry, over that given their history."""
    if not options.weight_controls:
        return all_trials(visits, censor=True).resampled(visits, copies)
    covariates, initiation = visits.chosen(options.covariates), visits.chosen(options.initiation)

    def weigh() -> Stack:
        stack = visits.shared("split trials", lambda: split(visits, visits.eligible))
        later = np.flatnonzero(stack.start > 0)
        log_factors = np.zeros(stack.entry.size)
        if later.size:
            entry, elapsed = stack.entry[later], stack.start[later].astype(np.int64)
            given_history = initiation_logits(visits, initiation, copies)[entry + elapsed]
            given_entry = _logits_given_entry(visits, covariates, entry, elapsed, copies)
            log_factors[later] = surprise(given_history) - surprise(given_entry)
        return stack._replace(weight=accumulate(stack, log_factors)).resampled(visits, copies)

    return visits.shared(("per-protocol", covariates, initiation), weigh) if copies is None else weigh()


def _logits_given_entry(
    visits: PersonVisits, names: Names, stayed: Ints, elapsed: Ints, copies: Ints | None
) -> Floats:
    """The stabilising model, for the controls who entered at `stayed` and were untreated `elapsed` later."""
    eligible = visits.eligible
    started = eligible[~visits.treated[eligible] & visits.treated[visits.last_row[eligible]]]
    entry = np.concatenate([stayed, started])
    elapsed = np.concatenate([elapsed, visits.untreated_visits[started] - visits.visit[started]])
    longest = int(elapsed.max())
    refuse_beyond(longest * entry.size, 30 * ROWS, "cells in the weights' model", "Use fewer, wider visits.")
    design = gather(visits, names, entry, *(elapsed == gap for gap in range(1, longest + 1)))
    return (_fit_initiation(visits, design, entry + elapsed, copies) @ design)[: stayed.size]
