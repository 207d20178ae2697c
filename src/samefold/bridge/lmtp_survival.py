"""The Python half of the adapter for `lmtp_survival`."""

import math

from samefold.bridge import lmtp
from samefold.bridge.messages import Reply
from samefold.bridge.packages import Call, read_estimates
from samefold.data.sample import Sample
from samefold.errors import InputError
from samefold.methods.conventions import Releases
from samefold.methods.curves import CurveOptions, curve_suffix, horizons
from samefold.methods.estimands import estimands
from samefold.methods.fit import Fit

SETTABLE = lmtp.SETTABLE - {"outcome_range", "own_folds"} | {"estimator"}


class SurvivalOptions(CurveOptions, lmtp.TmleOptions):
    pass


def resolve_options(options: SurvivalOptions, sample: Sample, releases: Releases) -> SurvivalOptions:
    if len(horizons(sample)) < len(sample.nodes.visits):
        raise InputError("lmtp_survival needs an outcome column at every visit. Add the missing ones.")
    return lmtp.resolve_options(options, sample, releases, SETTABLE)


def call(sample: Sample, options: SurvivalOptions) -> Call:
    made = lmtp.call(sample, options)
    made.adapter = "lmtp_survival"
    return made


def read(reply: Reply, sample: Sample, options: SurvivalOptions, detail: bool) -> Fit:
    fit = Fit(read_estimates(reply, math.inf))
    suffixes = [curve_suffix(visit, monotone) for monotone in (False, True) for visit in horizons(sample)]
    named = (e for suffix in suffixes for e in estimands(list(sample.modifies), sample.contrasts, suffix))
    for estimate, estimand in zip(fit.estimates, named, strict=True):
        estimate.estimand = estimand.name
    if detail:
        lmtp.read_stages(fit, reply, sample, options)
    return fit
