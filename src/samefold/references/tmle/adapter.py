"""The Python half of the tmle adapter: options into arguments."""

from typing import Any

from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort
from samefold.core.method import Releases
from samefold.r.r_method import Call
from samefold.references.point_treatment import PointNames, point_call, point_models, point_options
from samefold.references.tmle.preset import PRESET

SETTABLE = {
    "cross_fit",
    "fluctuation",
    "formulas",
    "initial_clip",
    "inner_folds",
    "learners",
    "probability_bounds",
}
_FORMULAS = {"outcome": ("Qform", "Y"), "treatment": ("gform", "A"), "observed": ("g.Deltaform", "Delta")}
_LIBRARIES = {"outcome": "Q.SL.library", "treatment": "g.SL.library", "observed": "g.Delta.SL.library"}


def resolve_options(options: Options, sample: Cohort, releases: Releases) -> Options:
    return point_options(options, sample, releases, PRESET, SETTABLE)


def call(sample: Cohort, options: Options) -> Call:
    nodes, names = sample.nodes, PointNames(sample)
    made = point_call("tmle", sample, options, names)
    terms, libraries = point_models("tmle", sample, options, names)
    arguments: dict[str, Any] = {
        "family": "binomial" if sample.binary_outcome else "gaussian",
        "prescreenW.g": False,  # a lasso on random folds, which Python cannot share
        **{_FORMULAS[kind][0]: f"{_FORMULAS[kind][1]} ~ {text}" for kind, text in terms.items()},
    }
    optional = {
        "probability_bounds": ("gbound", options.probability_bounds),
        "fluctuation": ("target.gwt", options.fluctuation == "weight"),
        "initial_clip": ("alpha", 1 - options.initial_clip),
    }
    # What the user did not set is left to tmle's own default, so that an audit sees a default change.
    arguments |= dict(entry for name, entry in optional.items() if options.given().get(name) is not None)
    if not options.cross_fit or sample.folds.max() == 1:
        arguments["cvQinit"] = False
    columns = {
        "obsWeights": nodes.weights,
        "id": nodes.cluster,
        "g1W": nodes.known.get(nodes.treatments[0]),
        "pDelta1": nodes.known.get(nodes.visits[0].observed or ""),
    }
    made.options |= {
        "arguments": arguments,
        "columns": {argument: name for argument, name in columns.items() if name},
        "libraries": {_LIBRARIES[kind]: entries for kind, entries in libraries.items()},
    }
    return made
