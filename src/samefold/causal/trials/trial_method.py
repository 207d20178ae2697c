"""What the trial methods share: standard errors, the bootstrap of subjects, and the result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from samefold.causal.trials.stacks import Stack
from samefold.causal.trials.trial_options import TrialOptions
from samefold.causal.visits.person_visits import PersonVisits
from samefold.core.arrays import Floats, Ints, Mask
from samefold.core.errors import FitError
from samefold.core.fit import Estimate, Fit

_TAIL = 0.025
_CRITICAL_VALUE = float(ndtri(1 - _TAIL))
# Failed resamples are the extreme ones, so an interval from the rest is too short once they are common.
_MOST_FAILED = 0.1
_FEWEST_EVENTS = 5  # in an arm, below which the interval is too narrow


@dataclass
class Analysis:
    """One estimate. A resample needs nothing more, so the rest is computed on request."""

    estimate: float
    stack: Stack  # the rows that were compared
    standard_errors: Callable[[], dict[str, float]]
    tables: Callable[[], dict[str, pa.Table]] = dict
    extras: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    largest: float = np.inf  # the size that no limit may exceed


@dataclass(frozen=True)
class TrialMethod:
    options: type[TrialOptions]
    estimand: str
    # What the estimand means for this method. Two methods estimate the same thing only if this is equal.
    target: str
    # analyse(visits, options, rng, copies), where `copies` is how often a resample holds each subject.
    analyse: Callable[[PersonVisits, Any, np.random.Generator, Ints | None], Analysis]

    def fit(
        self, visits: PersonVisits, options: TrialOptions, rng: np.random.Generator, keep_tables: bool = False
    ) -> Fit:
        analysis = self.analyse(visits, options, rng, None)
        extras = {f"se_{kind}": se for kind, se in analysis.standard_errors().items()} | analysis.extras
        fit = Fit([], notes=[*visits.notes, *analysis.notes], settings=options.model_dump())
        draws = self._bootstrap(visits, options, rng)
        if options.resamples:
            failed = options.resamples - draws.size
            extras |= {"se_bootstrap": float(draws.std(ddof=1)) if draws.size > 1 else np.nan}
            extras |= {"failed_resamples": failed}
            if failed:
                fit.notes.append(
                    f"{failed:,} of {options.resamples:,} resamples had no estimate and are left out."
                )
            if failed > _MOST_FAILED * options.resamples and options.variance == "bootstrap":
                fit.status = "numerical"
                fit.notes.insert(0, "Too many resamples failed for the interval to be trusted.")
        estimate = wald(self.estimand, analysis.estimate, extras[f"se_{options.variance}"], extras)
        if options.interval == "percentile" and draws.size:
            estimate.lower, estimate.upper = np.quantile(draws, [_TAIL, 1 - _TAIL]).tolist()
        estimate.lower, estimate.upper = np.clip(
            [estimate.lower, estimate.upper], -analysis.largest, analysis.largest
        ).tolist()
        fit.estimates.append(estimate)
        if options.variance != "model":
            _check_arms(fit, visits, analysis.stack, options.min_events)
        if keep_tables:
            fit.tables = analysis.tables()
        return fit

    def _bootstrap(self, visits: PersonVisits, options: TrialOptions, rng: np.random.Generator) -> Floats:
        draws = []
        for _ in range(options.resamples):
            copies = np.bincount(
                rng.integers(visits.subjects, size=visits.subjects), minlength=visits.subjects
            )
            try:
                draws.append(self.analyse(visits, options, rng, copies).estimate)
            except FitError:
                continue
        return np.array(draws)


def _check_arms(fit: Fit, visits: PersonVisits, stack: Stack, min_events: int) -> None:
    """Check that each arm has enough subjects and events for a sandwich or a bootstrap."""
    subjects, treated = visits.subject[stack.entry], visits.treated[stack.entry]
    for name, members in (("treated", treated), ("untreated", ~treated)):
        events = np.count_nonzero(np.bincount(subjects[members & stack.event]))
        if events >= max(min_events, _FEWEST_EVENTS):
            continue
        if not np.ptp(subjects[members]):
            fit.notes.append(
                f"The {name} arm is one subject, so there is no standard error. That takes two or more."
            )
        elif events < min_events:
            fit.notes.append(
                f"The {name} arm has only {events} event(s), so there is no standard error. Lower `min_events` to "
                "get one anyway."
            )
        else:
            fit.notes.append(f"The {name} arm has only {events} event(s), so the interval is too narrow.")
            continue
        fit.estimates[0].se = fit.estimates[0].lower = fit.estimates[0].upper = np.nan


def wald(estimand: str, estimate: float, se: float, extras: dict[str, float]) -> Estimate:
    margin = _CRITICAL_VALUE * se
    return Estimate(estimand, estimate, se, estimate - margin, estimate + margin, extras=extras)


def aliased_notes(names: list[str], kept: Mask, model: str) -> list[str]:
    return [
        f"{name!r} is left out of {model}: it is constant within risk sets, or follows from other covariates."
        for name, used in zip(names, kept, strict=True)
        if not used
    ]
