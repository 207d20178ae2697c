"""ltmle (Lendle, Schwab, Petersen and van der Laan, 2017)."""

from samefold.causal.options.working_model import MsmOptions
from samefold.references.ltmle import adapter, msm_adapter
from samefold.references.ltmle.faults import FAULTS, eventless_visits
from samefold.references.ltmle.preset import PRESET
from samefold.references.reference import Reference, RFunction

_FUNCTIONS = {
    "ltmle": RFunction(
        adapter.LtmleOptions, adapter.resolve_options, adapter.call, adapter.read, remarks=eventless_visits
    ),
    "ltmleMSM": RFunction(MsmOptions, msm_adapter.resolve_options, msm_adapter.call, msm_adapter.read, "msm"),
}
REFERENCE = Reference("ltmle", "ltmle", _FUNCTIONS, PRESET, FAULTS, for_plugins=True)
