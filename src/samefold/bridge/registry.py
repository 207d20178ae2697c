"""The R methods by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from samefold.bridge import lmtp, lmtp_survival, ltmle, ltmle_msm, plugin
from samefold.bridge.environment import pinned_sources
from samefold.bridge.messages import Reply
from samefold.bridge.packages import Call, read_estimates
from samefold.data.sample import Sample
from samefold.errors import InputError
from samefold.methods.conventions import Releases
from samefold.methods.fit import Fit
from samefold.methods.working_model import MsmOptions
from samefold.settings import Settings


@dataclass(frozen=True)
class RMethod:
    adapter: str  # its file in r_runner/adapters
    options: type[Settings]
    packages: tuple[str, ...]
    resolve: Callable[[Any, Sample, Releases], Any]
    call: Callable[[Sample, Any], Call]
    read: Callable[[Reply, Sample, Any, bool], Fit]
    # The Python method that computes the same thing; None where the option `estimator` names it.
    counterpart: str | None = None
    # What the adapter's options ask, without anything that depends on this machine or release.
    asked: Callable[[Call, Sample], dict[str, Any]] = lambda made, sample: made.options


class CoxOptions(Settings):
    ties: Literal["efron", "breslow"] = "efron"


def _cox_call(sample: Sample, options: CoxOptions) -> Call:
    if "cox" not in sample.tables:
        raise InputError(
            'r:coxph fits the rows that a Cox-based Python method stacks. Name it with `takes = "..."`.'
        )
    return Call("coxph", {"ties": options.ties}, [], ["survival"])


def _as_given(options: Settings, sample: Sample, releases: Releases) -> Settings:
    return options


R_METHODS = {
    "r:ltmle": RMethod(
        "ltmle", ltmle.LtmleOptions, ("ltmle",), ltmle.resolve_options, ltmle.call, ltmle.read
    ),
    "r:lmtp_tmle": RMethod("lmtp", lmtp.TmleOptions, ("lmtp",), lmtp.resolve_options, lmtp.call, lmtp.read),
    "r:lmtp_sdr": RMethod("lmtp", lmtp.SdrOptions, ("lmtp",), lmtp.resolve_options, lmtp.call, lmtp.read),
    "r:lmtp_survival": RMethod(
        "lmtp",
        lmtp_survival.SurvivalOptions,
        ("lmtp",),
        lmtp_survival.resolve_options,
        lmtp_survival.call,
        lmtp_survival.read,
        "survival_curve",
    ),
    "r:ltmleMSM": RMethod(
        "ltmle", MsmOptions, ("ltmle",), ltmle_msm.resolve_options, ltmle_msm.call, ltmle_msm.read, "msm"
    ),
    "r:coxph": RMethod(
        "coxph",
        CoxOptions,
        ("survival",),
        _as_given,
        _cox_call,
        lambda reply, *_: Fit(read_estimates(reply, np.inf)),
    ),
}
# A user's function may call any pinned package.
R_PLUGIN = RMethod(
    "plugin",
    plugin.PluginOptions,
    (*pinned_sources(), "survival"),
    _as_given,
    plugin.call,
    plugin.read,
    asked=plugin.asked,
)
