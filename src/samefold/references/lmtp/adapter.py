"""The Python half of the lmtp adapter: options into arguments, and the reply into a fit."""

import math
from collections.abc import Set
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from samefold.causal.inference.intervals import Mean, weighting_conventions
from samefold.causal.inference.units import Units
from samefold.causal.options.predictions import PREDICTIONS, ratio_column, regression_column
from samefold.causal.options.presets import Chosen
from samefold.causal.options.scale import OutcomeScale
from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort
from samefold.causal.wide.plans import plan_column
from samefold.core.errors import InputError
from samefold.core.fit import Fit, Stage
from samefold.core.method import Releases
from samefold.core.sample import FOLD
from samefold.r.messages import Reply
from samefold.r.r_method import Call
from samefold.references.calls import common_call, package_options, r_libraries, read_estimates
from samefold.references.lmtp.preset import PRESET
from samefold.references.lmtp.training import TrainingSets
from samefold.references.naming import SUBSET_WORDS, RNames

SETTABLE = {
    "history",
    "inner_folds",
    "learner_weights",
    "learners",
    "mtp",
    "outcome_range",
    "own_folds",
    "trim",
}


class TmleOptions(Options):
    estimator: Literal["tmle"] = "tmle"
    # Let lmtp draw its own folds. Nothing else can then match it; an audit uses this to see its fold builder.
    own_folds: bool = False


class SdrOptions(TmleOptions):
    estimator: Literal["sdr"] = "sdr"  # type: ignore[assignment]


def resolve_options(
    options: Chosen, sample: Cohort, releases: Releases, settable: Set[str] = SETTABLE
) -> Chosen:
    nodes = sample.nodes
    if nodes.deterministic:
        raise InputError("lmtp has no deterministic nodes. Remove `deterministic`, or compare with r:ltmle.")
    if nodes.known and len(nodes.known) < len(nodes.treatments) + len(nodes.observed_columns):
        raise InputError("lmtp takes known probabilities for every treatment and observed node, or for none.")
    if (
        nodes.known
        and any(sample.modifies.values())
        and any(len(visit.treatments) > 1 for visit in nodes.visits)
    ):
        raise InputError(
            "Known probabilities cannot serve a shift of several treatments. Set `known = false`."
        )
    if options.outcome_range and sample.binary_outcome:
        raise InputError("lmtp takes `outcome_range` for a continuous outcome only. Remove it.")
    resolved = package_options(options, sample, releases, PRESET, settable)
    OutcomeScale.of(sample, resolved)
    return resolved


def call(sample: Cohort, options: TmleOptions) -> Call:
    nodes, names = sample.nodes, RNames(sample, SUBSET_WORDS)
    made = common_call("lmtp", "lmtp", sample, options, names)
    made.packages += ["ife", "SuperLearner"]
    inner_folds = options.inner_folds
    if not options.own_folds:
        training = TrainingSets(sample)
        inner_folds = training.inner_folds(inner_folds)
        for name in training.sparse_covariates():
            names.spread(name)
        # `package_frame` makes a column of each name after the first.
        made.options["names"] = names.names | {
            name: [names[name], *rest] for name, rest in names.indicators.items()
        }
    arguments, stand_ins = _roles(sample, names)
    # What equals the preset is left to lmtp's own default, so that an audit sees a default change.
    defaults = package_options(Options(), sample, {}, PRESET, ())
    changed = {
        name: value for name, value in options.given().items() if value != getattr(defaults, name, None)
    }
    if inner_folds < options.inner_folds:
        changed["inner_folds"] = inner_folds
    arguments |= {
        key: changed[name]
        for key, name in (("k", "history"), ("mtp", "mtp"), ("bounds", "outcome_range"))
        if name in changed
    }
    controls = {
        ".trim": "trim",
        ".learners_outcome_folds": "inner_folds",
        ".learners_trt_folds": "inner_folds",
    }
    libraries = r_libraries(options)
    made.options |= {
        "estimator": f"lmtp_{options.estimator}",
        "regressions": f"cf_{options.estimator}",
        "arguments": arguments,
        "stand_ins": stand_ins,
        "control": {key: changed[name] for key, name in controls.items() if name in changed},
        "libraries": libraries if "learners" in changed else None,
        "learner_weights": options.learner_weights,
        "needs_rows": options.learner_weights or any(len(members) > 1 for members in libraries.values()),
        "folds": FOLD,
        "own_folds": options.own_folds,
    }
    made.columns.append(FOLD)
    made.folds = None if options.own_folds else sample.columns[FOLD]
    if nodes.known:
        _add_known_ratios(made, sample)
    return made


def _roles(sample: Cohort, names: RNames) -> tuple[dict[str, Any], dict[str, float | str]]:
    """lmtp's node arguments, and the stand-ins for nodes that a visit lacks."""
    nodes = sample.nodes
    survival = nodes.survival and len(nodes.visits) > 1
    stand_ins: dict[str, float | str] = {}

    def series(role: str, columns: list[str], absent: float, repeats: bool = False) -> list[str]:
        found: list[str] = []
        for index, column in enumerate(columns):
            found.append(names[column] if column else f"samefold_{role}_{index + 1}")
            if not column:
                stand_ins[found[-1]] = found[-2] if repeats and index else absent
        return found

    visits = nodes.visits[:1] if nodes.single_treatment and survival else nodes.visits
    firsts = series("treatment", [next(iter(visit.treatments), "") for visit in visits], 0.0)
    treatments = [
        [first, *names.each(visit.treatments[1:])] for first, visit in zip(firsts, visits, strict=True)
    ]
    arguments = {
        "trt": treatments if any(len(group) > 1 for group in treatments) else firsts,
        "outcome": series("outcome", [v.outcome for v in nodes.visits], 0.0, True)
        if survival
        else names[nodes.final_outcome],
        "outcome_type": "survival" if survival else "binomial" if sample.binary_outcome else "continuous",
        "baseline": names.each(nodes.baseline),
        "time_vary": [names.each(visit.covariates) for visit in nodes.visits],
        "cens": series("observed", [v.observed for v in nodes.visits], 1.0, True)
        if nodes.observed_columns
        else [],
        "compete": series("competing", [v.competing for v in nodes.visits], 0.0, True)
        if nodes.competing and survival
        else [],
    }
    return arguments, stand_ins


def _add_known_ratios(made: Call, sample: Cohort) -> None:
    nodes = sample.nodes
    made.options["known"] = [
        [
            {
                "column": node,
                "probability": nodes.known[node],
                "treatment": None if node == visit.observed else node,
            }
            for node in visit.intervened
        ]
        for visit in nodes.visits
    ]
    for plan, described in zip(sample.modifies, made.options["plans"], strict=True):
        # What the plan would give had the treatment been 0, and had it been 1.
        described["routes"] = {
            treatment: [
                route
                if (route := plan_column(plan, treatment, natural)) in sample.columns
                else plan_column(plan, treatment)
                for natural in (0.0, 1.0)
            ]
            for treatment in nodes.treatments
        }
        made.columns += [column for routes in described["routes"].values() for column in routes]


def read(reply: Reply, sample: Cohort, options: TmleOptions, detail: bool) -> Fit:
    fit = Fit(read_estimates(reply, math.inf))
    scale, units = OutcomeScale.of(sample, options), Units.of(sample)
    # Turning an event-free probability into a risk only negates its influence values.
    means = {
        plan: Mean(
            fit.estimates[number].estimate, reply.vectors[f"values/{number + 1}"] + scale.origin, scale.origin
        )
        for number, plan in enumerate(sample.modifies)
    }
    recomputed = weighting_conventions(means, sample, options.cluster_variance)
    for estimate in fit.estimates:
        estimate.extras |= recomputed.get(estimate.estimand, {})
        if options.own_folds and units.clusters is not None:
            pairs = np.unique(np.stack([units.clusters, reply.vectors["folds"]]), axis=1)
            estimate.extras["diag_split_clusters"] = float((np.bincount(pairs[0].astype(int)) > 1).sum())
    if detail:
        read_stages(fit, reply, sample, options)
        for plan, mean in means.items():
            fit.stages[Stage("influence", plan)] = units.spread_sums(
                units.weights * (mean.values - mean.estimate)
            )
    return fit


def read_stages(fit: Fit, reply: Reply, sample: Cohort, options: TmleOptions) -> None:
    scale = OutcomeScale.of(sample, options)
    fit.stages[Stage("folds", "")] = folds = reply.vectors["folds"]
    splits = range(int(folds.max()))
    predictions = {}
    for number, plan in enumerate(sample.modifies, 1):
        cumulative = np.ones(len(sample))
        for index, at_risk in enumerate(sample.course.at_risk):
            key = f"{number}/{index + 1}"
            predictions[ratio_column(plan, index)] = reply.vectors[f"ratio/{key}"]
            fit.stages[Stage("mechanism", plan, index + 1)] = cumulative = (
                cumulative * reply.vectors[f"ratio/{key}"]
            )
            held_out = np.full(len(sample), np.nan)
            for split in splits:
                for kind in ("natural", "planned"):
                    predictions[regression_column(plan, index, split, kind == "planned")] = reply.vectors[
                        f"{kind}/{key}/{split + 1}"
                    ]
                held_out = np.where(
                    at_risk & (folds == split + 1), reply.vectors[f"planned/{key}/{split + 1}"], held_out
                )
            if options.estimator == "tmle":
                held_out = np.clip(held_out, options.initial_clip, 1 - options.initial_clip)
                final = reply.vectors[f"final/{key}"]
                fit.stages[Stage("targeting", plan, index + 1)] = np.where(
                    at_risk, 1 - final if scale.flipped else final, np.nan
                )
            fit.stages[Stage("regression", plan, index + 1)] = scale.natural(held_out)
    fit.tables[PREDICTIONS] = pa.table(predictions)
