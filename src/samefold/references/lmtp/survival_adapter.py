"""The Python half of the adapter for `lmtp_survival`."""

import math

from samefold.causal.inference.estimands import estimands
from samefold.causal.options.horizons import CurveOptions, curve_suffix, horizons
from samefold.causal.wide.cohort import Cohort
from samefold.core.errors import InputError
from samefold.core.fit import Fit
from samefold.core.method import Releases
from samefold.r.messages import Reply
from samefold.r.r_method import Call
from samefold.references.calls import read_estimates
from samefold.references.lmtp import adapter

SETTABLE = adapter.SETTABLE - {"outcome_range", "own_folds"} | {"estimator"}


class SurvivalOptions(CurveOptions, adapter.TmleOptions):
    pass


def resolve_options(options: SurvivalOptions, sample: Cohort, releases: Releases) -> SurvivalOptions:
    if len(horizons(sample)) < len(sample.nodes.visits):
        raise InputError("lmtp_survival needs an outcome column at every visit. Add the missing ones.")
    return adapter.resolve_options(options, sample, releases, SETTABLE)


def call(sample: Cohort, options: SurvivalOptions) -> Call:
    made = adapter.call(sample, options)
    made.adapter = "lmtp_survival"
    return made


def read(reply: Reply, sample: Cohort, options: SurvivalOptions, detail: bool) -> Fit:
    fit = Fit(read_estimates(reply, math.inf))
    suffixes = [curve_suffix(visit, monotone) for monotone in (False, True) for visit in horizons(sample)]
    named = (e for suffix in suffixes for e in estimands(list(sample.modifies), sample.contrasts, suffix))
    for estimate, estimand in zip(fit.estimates, named, strict=True):
        estimate.estimand = estimand.name
    if detail:
        adapter.read_stages(fit, reply, sample, options)
    return fit
