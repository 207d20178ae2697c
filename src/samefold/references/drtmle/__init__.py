"""drtmle (Benkeser and Hejazi, 2023)."""

from samefold.causal.options.switches import Options
from samefold.references.drtmle import adapter
from samefold.references.drtmle.faults import FAULTS
from samefold.references.drtmle.preset import PRESET
from samefold.references.point_treatment import read_point_fit
from samefold.references.reference import Reference, RFunction

_FUNCTIONS = {"drtmle": RFunction(Options, adapter.resolve_options, adapter.call, read_point_fit, "dr_tmle")}
REFERENCE = Reference("drtmle", "drtmle", _FUNCTIONS, PRESET, FAULTS)
