"""The Python half of the adapter for `ltmleMSM`."""

from dataclasses import replace

import numpy as np

from samefold.causal.options.working_model import MsmOptions, working_model
from samefold.causal.wide.cohort import Cohort
from samefold.core.fit import Fit
from samefold.core.method import Releases
from samefold.r.messages import Reply
from samefold.r.r_method import Call
from samefold.references.calls import package_options, read_estimates
from samefold.references.ltmle import adapter
from samefold.references.ltmle.preset import PRESET
from samefold.references.naming import RNames

SETTABLE = adapter.SETTABLE - {"estimator"} | {"horizons", "model", "plan_weights", "summaries"}


def resolve_options(options: MsmOptions, sample: Cohort, releases: Releases) -> MsmOptions:
    resolved = package_options(options, replace(sample, contrasts=()), releases, PRESET, SETTABLE)
    adapter.refuse_unsupported(sample, resolved)
    return resolved


def call(sample: Cohort, options: MsmOptions) -> Call:
    model, names = working_model(sample, options), RNames(sample)
    made = adapter.shared_call("ltmle_msm", replace(sample, contrasts=()), options)
    summaries = {name: f"samefold_summary_{position}" for position, name in enumerate(model.summaries, 1)}
    made.options["arguments"]["final.Ynodes"] = [
        names[sample.nodes.visits[visit - 1].outcome] for visit in model.horizons
    ]
    names.names |= summaries
    made.options["arguments"]["working.msm"] = names.formula("Y", model.formula)
    made.options |= {
        "summary_names": list(summaries.values()),
        # R fills an array of plans by summaries by horizons from its first index.
        "summaries": np.array(list(model.summaries.values())).T.swapaxes(-1, -2).ravel().tolist()
        if summaries
        else [],
        "equal_weights": options.plan_weights == "equal",
        "coefficients": model.estimands,
    }
    return made


def read(reply: Reply, sample: Cohort, options: MsmOptions, detail: bool) -> Fit:
    fit = Fit(read_estimates(reply, adapter.degrees_of_freedom(sample)))
    if detail:
        last = working_model(sample, options).horizons[-1]
        adapter.read_stages(
            fit, reply, sample.through(last) if sample.nodes.survival else sample, options, "tmle"
        )
    return fit
