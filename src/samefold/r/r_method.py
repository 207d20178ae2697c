"""The R methods by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from samefold.references.lmtp import adapter
from samefold.references.lmtp import survival_adapter
from samefold.references.ltmle import adapter
from samefold.references.ltmle import msm_adapter
from samefold.r import r_plugin
from samefold.r.environment import pinned_sources
from samefold.r.messages import Reply
from samefold.references.calls import Call, read_estimates
from samefold.causal.wide.cohort import Cohort
from samefold.core.errors import InputError
from samefold.causal.options.presets import Releases
from samefold.core.fit import Fit
from samefold.causal.options.working_model import MsmOptions
from samefold.core.settings import Settings


@dataclass(frozen=True)
class RMethod:
    adapter: str  # its file in r_runner/adapters
    options: type[Settings]
    packages: tuple[str, ...]
    resolve: Callable[[Any, Cohort, Releases], Any]
    call: Callable[[Cohort, Any], Call]
    read: Callable[[Reply, Cohort, Any, bool], Fit]
    # The Python method that computes the same thing; None where the option `estimator` names it.
    counterpart: str | None = None
    # What the adapter's options ask, without anything that depends on this machine or release.
    asked: Callable[[Call, Cohort], dict[str, Any]] = lambda made, sample: made.options


class CoxOptions(Settings):
    ties: Literal["efron", "breslow"] = "efron"


def _cox_call(sample: Cohort, options: CoxOptions) -> Call:
    if "cox" not in sample.tables:
        raise InputError(
            'r:coxph fits the rows that a Cox-based Python method stacks. Name it with `takes = "..."`.'
        )
    return Call("coxph", {"ties": options.ties}, [], ["survival"])


def _as_given(options: Settings, sample: Cohort, releases: Releases) -> Settings:
    return options


R_METHODS = {
    "r:ltmle": RMethod(
        "ltmle", adapter.LtmleOptions, ("ltmle",), adapter.resolve_options, adapter.call, adapter.read
    ),
    "r:lmtp_tmle": RMethod("lmtp", adapter.TmleOptions, ("lmtp",), adapter.resolve_options, adapter.call, adapter.read),
    "r:lmtp_sdr": RMethod("lmtp", adapter.SdrOptions, ("lmtp",), adapter.resolve_options, adapter.call, adapter.read),
    "r:lmtp_survival": RMethod(
        "lmtp",
        survival_adapter.SurvivalOptions,
        ("lmtp",),
        survival_adapter.resolve_options,
        survival_adapter.call,
        survival_adapter.read,
        "survival_curve",
    ),
    "r:ltmleMSM": RMethod(
        "ltmle", MsmOptions, ("ltmle",), msm_adapter.resolve_options, msm_adapter.call, msm_adapter.read, "msm"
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
    r_plugin.PluginOptions,
    (*pinned_sources(), "survival"),
    _as_given,
    r_plugin.call,
    r_plugin.read,
    asked=r_plugin.asked,
)
