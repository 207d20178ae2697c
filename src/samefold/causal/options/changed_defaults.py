"""Every default that a release has changed, and the option that restores the numbers of the release before."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from samefold.causal.options.switches import SWITCHES

_MEANS = ("tmle", "sdr", "ipw", "gcomp", "survival_curve", "point_tmle", "cv_tmle", "fold_cv_tmle", "dr_tmle")
_SEQUENTIAL = (*_MEANS, "msm")
_RMST = ("rmst_standardised", "rmst_ipw")
_TRIALS = (
    *("time_updated_cox", "stacked_itt", "per_protocol", "sequential_stratification", "risk_set_matching"),
    *_RMST,
)


class ChangedDefault(NamedTuple):
    release: str  # the first with the new default
    uses: tuple[str, ...]
    option: str
    former: Any


CHANGED_DEFAULTS = tuple(
    ChangedDefault("0.2.0", *change)
    for change in (
        (_SEQUENTIAL, "probability_bounds", (1e-8, 1.0)),
        (("tmle", "point_tmle", "cv_tmle", "msm"), "variance", "adaptive"),
        (("sdr", "ipw", "survival_curve", "fold_cv_tmle", "dr_tmle"), "variance", "ic"),
        (_SEQUENTIAL, "quantile", "t_below_40"),
        (_MEANS, "risk_interval", "wald"),
        ((*_MEANS, *_RMST), "clip_interval", False),
        (_MEANS, "clip_estimate", False),
        (_SEQUENTIAL, "multinomial", False),
        (_SEQUENTIAL, "calibrate", False),
        (_SEQUENTIAL, "find_absorbing", False),
        (_SEQUENTIAL, "dose_splines", False),
        (_SEQUENTIAL, "mtp", "guess"),
        (("dr_tmle",), "clip_reduced", False),
        (("sequential_stratification",), "classes", 5),
        (("sequential_stratification",), "by_propensity", False),
        (("sequential_stratification",), "censor", True),
        (_RMST, "horizon", "longest"),
        (_TRIALS, "min_events", 0),
    )
)


def former_defaults(use: str, release: str, given: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The options under which the Python method `use` gives the numbers that `release` gave by default.

    Pass what the user set as `given`, and those options are left out. So is any that their preset sets,
    since a preset never changes and an option would override it.
    """
    given = given or {}
    # The earliest change after `release` comes last, and holds the value that it had.
    changes = sorted(CHANGED_DEFAULTS, key=lambda change: _numbers(change.release), reverse=True)
    return {
        change.option: change.former
        for change in changes
        if use in change.uses
        and _numbers(release) < _numbers(change.release)
        and change.option not in given
        and not (given.get("conventions") and change.option in SWITCHES)
    }


def _numbers(release: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", release)[:3]]
