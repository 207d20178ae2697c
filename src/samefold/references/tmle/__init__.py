"""tmle (Gruber and van der Laan, 2012)."""

from samefold.causal.options.switches import Options
from samefold.references.point_treatment import read_point_fit
from samefold.references.reference import Reference, RFunction
from samefold.references.tmle import adapter
from samefold.references.tmle.faults import FAULTS
from samefold.references.tmle.preset import PRESET

_FUNCTIONS = {"tmle": RFunction(Options, adapter.resolve_options, adapter.call, read_point_fit, "cv_tmle")}
REFERENCE = Reference("tmle", "tmle", _FUNCTIONS, PRESET, FAULTS)
