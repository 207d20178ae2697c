"""lmtp (Williams and Díaz, 2023)."""

from typing import Any

from samefold.core.method import MethodUse
from samefold.references.lmtp import adapter, survival_adapter
from samefold.references.lmtp.faults import FAULTS
from samefold.references.lmtp.preset import PRESET
from samefold.references.reference import Reference, RFunction


def _always_cross_fits(usage: MethodUse) -> dict[str, Any]:
    return {} if usage.folds is None else {"cross_fit": True}


_MEANS = (adapter.resolve_options, adapter.call, adapter.read, None, _always_cross_fits)
_CURVE = (survival_adapter.resolve_options, survival_adapter.call, survival_adapter.read)
_FUNCTIONS = {
    "lmtp_tmle": RFunction(adapter.TmleOptions, *_MEANS),
    "lmtp_sdr": RFunction(adapter.SdrOptions, *_MEANS),
    "lmtp_survival": RFunction(
        survival_adapter.SurvivalOptions, *_CURVE, "survival_curve", _always_cross_fits
    ),
}
REFERENCE = Reference("lmtp", "lmtp", _FUNCTIONS, PRESET, FAULTS, for_plugins=True)
