"""The difference in restricted mean survival time between always and never treating.

The sandwich is the delta method on each subject's influence, with the weights taken as known.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from samefold.causal.solvers.cox import fit_cox
from samefold.causal.solvers.cox_risk_sets import RiskSets
from samefold.causal.trials import stacks
from samefold.causal.trials.stacks import Stack
from samefold.causal.trials.trial_method import Analysis, aliased_notes
from samefold.causal.trials.trial_options import IpwRmstOptions, RmstOptions, StandardisedRmstOptions
from samefold.causal.visits.person_visits import PersonVisits
from samefold.core.arrays import Floats, Ints
from samefold.core.errors import FitError, InputError

_WIDEST_LOG_HAZARDS = 60.0


class _Arm(NamedTuple):
    mean: float
    # How much each subject moves the mean.
    influence: Callable[[], Floats]
    notes: list[str]


def standardised(
    visits: PersonVisits, options: StandardisedRmstOptions, rng: np.random.Generator, copies: Ints | None
) -> Analysis:
    """A Cox model in each arm of the per-protocol trials, or one for both, averaged over everyone's first visit."""
    share = np.full(visits.subjects, 1 / visits.subjects) if copies is None else copies / copies.sum()
    first_visits, trials = np.flatnonzero(visits.visit == 0), stacks.per_protocol(visits, options, copies)
    pooled = options.outcome_model == "pooled"
    names = ["treatment"] * pooled + list(visits.terms(options.covariates))

    def arm(stack: Stack, horizon: float) -> _Arm:
        given = [np.full(first_visits.size, visits.treated[stack.entry[0]])] * pooled
        everyone = stacks.gather(visits, options.covariates, first_visits, *given)
        stack = trials if pooled else stack
        sets = RiskSets.build(stack.start, stack.stop, stack.event, np.zeros_like(stack.entry), options.ties)
        design = stacks.gather(
            visits, options.covariates, stack.entry, *[visits.treated[stack.entry]] * pooled
        )
        fit = fit_cox(sets, design, stack.weight, names)
        if pooled and not fit.kept[0]:
            raise FitError("Treatment has no effect to estimate: no risk set holds both arms.")
        sets = sets.breslow()
        totals = sets.over_rows(fit.risk)
        hazard, lengths = stack.weight[sets.events] / totals, _lengths(sets, horizon)
        centred = everyone - fit.centre[:, None]
        interpolation = _Interpolation(np.dot(fit.coefficients, centred))
        relative, cumulative = np.exp(interpolation.points), np.cumsum(hazard)
        curves = np.exp(np.outer(-relative, cumulative))
        means = min(sets.times[0], horizon) + interpolation.apply(curves @ lengths)
        mean = float(share @ means)

        def influence() -> Floats:
            on_hazard = -_tail_sums((interpolation.transposed(share) * relative) @ curves * lengths)
            own, through_risk = _hazard_influence(sets, fit.risk, totals, on_hazard * hazard)
            slopes = interpolation.apply(-relative * (curves @ (cumulative * lengths)))
            on_coefficients = centred @ (share * slopes) + (design - fit.centre[:, None]) @ through_risk
            by_row = own + through_risk + np.dot(on_coefficients, fit.influence)
            return np.asarray(_by_subject(visits, stack, by_row) + share * (means - mean))

        return _Arm(
            mean,
            influence,
            aliased_notes(names, fit.kept, "the Cox model" if pooled else "one arm's Cox model"),
        )

    end = _horizon(visits, stacks.all_trials(visits, censor=True), options)
    return _difference(visits, trials, arm, end, options, "when eligible")


def inverse_weighted(
    visits: PersonVisits, options: IpwRmstOptions, rng: np.random.Generator, copies: Ints | None
) -> Analysis:
    """Kaplan-Meier curves in the first trial, weighted by the inverse chance of the treatment history."""
    first = visits.shared("first trial", lambda: stacks.split(visits, np.flatnonzero(visits.visit == 0)))
    logits = stacks.initiation_logits(visits, options.initiation, copies)[
        first.entry + first.start.astype(int)
    ]
    weight = stacks.accumulate(first, stacks.surprise(np.where(visits.treated[first.entry], -logits, logits)))

    def arm(stack: Stack, horizon: float) -> _Arm:
        sets = RiskSets.build(stack.start, stack.stop, stack.event, stack.stratum, "breslow")
        totals = sets.over_rows(stack.weight)
        hazard = stack.weight[sets.events] / totals
        surviving = np.maximum(1 - np.bincount(sets.tie, hazard), 0)
        areas = np.cumprod(surviving)[sets.tie] * _lengths(sets, horizon)

        def influence() -> Floats:
            # Once everyone at risk has died the curve is zero, and no weight can move it.
            on_hazard = -_tail_sums(areas) / np.where(surviving > 1e-12, surviving, np.inf)[sets.tie]
            own, through_risk = _hazard_influence(sets, stack.weight, totals, on_hazard * hazard)
            return _by_subject(visits, stack, own + through_risk)

        return _Arm(float(min(sets.times[0], horizon) + areas.sum()), influence, [])

    stack = first._replace(weight=weight).resampled(visits, copies)
    return _difference(visits, stack, arm, _horizon(visits, first, options), options, "at the first visit")


def _horizon(visits: PersonVisits, trials: Stack, options: RmstOptions) -> float:
    """In visits. It comes from the sample's own `trials`, so that every resample estimates the same thing."""
    longest = float(visits.stop.max())
    if options.horizon is None:
        treated = visits.treated[trials.entry]
        return min(float(trials.stop[members].max(initial=0.0)) for members in (treated, ~treated))
    if options.horizon == "longest":
        return longest
    if options.horizon / visits.width > longest * (1 + 1e-12):
        raise InputError(
            f"The horizon {options.horizon:g} is past all follow-up. Unset it to stop where the shorter arm's ends."
        )
    return options.horizon / visits.width


def _difference(
    visits: PersonVisits,
    stack: Stack,
    arm: Callable[[Stack, float], _Arm],
    end: float,
    options: RmstOptions,
    where: str,
) -> Analysis:
    treated = visits.treated[stack.entry]
    stacks.require_both_arms(treated, where)
    arms, notes = [], []
    for name, members in (("treated", treated), ("untreated", ~treated)):
        rows = stack.take(np.flatnonzero(members))
        if not rows.event.any():
            raise FitError(f"There are no events in the {name} arm, so its hazard cannot be estimated.")
        arms.append(arm(rows, end))
        notes += arms[-1].notes
        if rows.stop.max() < end * (1 - 1e-12):
            notes.append(
                f"The {name} arm's follow-up ends before the horizon, and its curve is held level from there. "
                "Unset `horizon` to stop at that point."
            )
    if options.horizon is None and end < visits.stop.max():
        notes.append("The horizon is the end of the shorter arm's follow-up, which comes before the other's.")
    always, never = arms
    return Analysis(
        visits.width * (always.mean - never.mean),
        stack,
        lambda: {"subject": visits.width * float(np.linalg.norm(always.influence() - never.influence()))},
        extras={"largest_weight": float(stack.weight.max()), "horizon": end * visits.width},
        notes=list(dict.fromkeys(notes)),
        largest=end * visits.width if options.clip_interval else np.inf,
    )


def _lengths(sets: RiskSets, horizon: float) -> Floats:
    """How long the survival curve stays at its value after each step."""
    return np.diff(np.append(np.minimum(sets.times, horizon), horizon))


def _tail_sums(values: Floats) -> Floats:
    return np.cumsum(values[::-1])[::-1]


def _hazard_influence(sets: RiskSets, risk: Floats, totals: Floats, slope: Floats) -> tuple[Floats, Floats]:
    """How each row's event, and its risk, move a quantity with this slope on the log of each jump."""
    own = np.zeros(risk.size)
    own[sets.events] = slope
    return own, -risk * sets.over_steps(slope / totals)


def _by_subject(visits: PersonVisits, stack: Stack, values: Floats) -> Floats:
    return np.asarray(np.bincount(visits.subject[stack.entry], values, visits.subjects), dtype=np.float64)


class _Interpolation:
    """A smooth function at every subject's log hazard, from its values at a few Chebyshev points.

    One curve per subject would cost subjects × events. The error here is below 1e-10.
    """

    def __init__(self, log_hazards: Floats) -> None:
        low, high = float(log_hazards.min()), float(log_hazards.max())
        if high - low > _WIDEST_LOG_HAZARDS:
            raise FitError(
                "Predicted hazards span too many orders of magnitude. Look for an outlying covariate."
            )
        middle, half, count = (low + high) / 2, max((high - low) / 2, 1e-3), 12 + int(7 * (high - low))
        angles = np.pi * (np.arange(count) + 0.5) / count
        self.points = middle + half * np.cos(angles)
        self._to_series = np.cos(np.outer(np.arange(count), angles)) * 2 / count
        self._to_series[0] /= 2
        self._basis = chebyshev.chebvander((log_hazards - middle) / half, count - 1)

    def apply(self, at_points: Floats) -> Floats:
        return np.asarray(self._basis @ (self._to_series @ at_points))

    def transposed(self, by_subject: Floats) -> Floats:
        """Weights on the points that give the same sum as these weights on the subjects."""
        return np.asarray(by_subject @ self._basis @ self._to_series)
