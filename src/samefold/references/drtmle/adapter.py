"""The Python half of the drtmle adapter: options into arguments."""

from typing import Any

from samefold.causal.options.node_models import node_formula
from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort
from samefold.core.errors import InputError
from samefold.core.method import Releases
from samefold.r.r_method import Call
from samefold.references.drtmle.preset import PRESET
from samefold.references.point_treatment import PointNames, point_call, point_models, point_options

SETTABLE = {"cross_fit", "dr_rounds", "formulas", "learners", "probability_bounds", "stratify"}
_SUFFIXES = {"outcome": "Q", "treatment": "g"}


def resolve_options(options: Options, sample: Cohort, releases: Releases) -> Options:
    resolved, nodes = point_options(options, sample, releases, PRESET, SETTABLE), sample.nodes
    roles = {"weights": nodes.weights, "cluster": nodes.cluster, "observed": nodes.observed_columns}
    for role in filter(roles.get, roles):
        raise InputError(f"r:drtmle takes no `{role}`. Remove it from the data, or compare with r:tmle.")
    if len(sample.modifies) < 2:
        raise InputError(
            "r:drtmle needs both plans, the one that treats everyone and the one that treats nobody."
        )
    low, high = resolved.probability_bounds or (0, 0)
    if resolved.stratify is True or high < 1 or not 0 < low < 0.5:
        raise InputError(
            'drtmle takes `stratify = "outcome"` or `false`, and `probability_bounds = [lower, 1]` with lower '
            "above 0 and below 0.5."
        )
    if resolved.stratify and nodes.treatments[0] in node_formula(nodes, resolved, "outcome", 0).names:
        raise InputError(
            "A stratified regression of drtmle cannot see the treatment. Remove it from `formulas`."
        )
    return resolved


def call(sample: Cohort, options: Options) -> Call:
    names = PointNames(sample)
    made = point_call("drtmle", sample, options, names)
    terms, libraries = point_models("drtmle", sample, options, names)
    if any(len(entries) > 1 or entries[0]["screens"] for entries in libraries.values()):
        raise InputError(
            "r:drtmle takes one learner for each model, without screens: drtmle combines several by a method of its "
            "own, on folds that cannot be shared."
        )
    arguments: dict[str, Any] = {
        "glm_Qr": "gn",
        "glm_gr": "Qn",
        **{f"glm_{_SUFFIXES[kind]}": text for kind, text in terms.items()},
    }
    optional = {
        "probability_bounds": ("tolg", min(options.probability_bounds or ())),
        "dr_rounds": ("maxIter", options.dr_rounds),
        "stratify": ("stratify", bool(options.stratify)),
    }
    # What the user did not set is left to drtmle's own default, so that an audit sees a default change.
    arguments |= dict(entry for name, entry in optional.items() if name in options.given())
    made.options |= {
        "arguments": arguments,
        "known": sample.nodes.known.get(sample.nodes.treatments[0]),
        "libraries": {f"SL_{_SUFFIXES[kind]}": entries for kind, entries in libraries.items()},
    }
    return made
