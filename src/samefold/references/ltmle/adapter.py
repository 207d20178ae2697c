"""The Python half of the ltmle adapter: options into arguments, and the reply into a fit."""

import math
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from samefold.causal.options.learner_names import library
from samefold.causal.options.node_models import node_formula, regression_steps, step_stages
from samefold.causal.options.predictions import PREDICTIONS, ratio_column, regression_column
from samefold.causal.options.scale import OutcomeScale
from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort
from samefold.causal.wide.expressions import parse_expression
from samefold.core.arrays import Floats
from samefold.core.errors import InputError
from samefold.core.fit import Fit, Stage
from samefold.core.method import Releases
from samefold.r.messages import Reply
from samefold.r.r_method import Call
from samefold.references.calls import (
    LIBRARY_KINDS,
    common_call,
    package_options,
    r_libraries,
    read_estimates,
)
from samefold.references.ltmle.preset import PRESET
from samefold.references.naming import RNames

SETTABLE = {
    *("estimator", "formulas", "history", "inner_folds", "learners", "outcome_range", "probability_bounds"),
    *("stratify", "variance"),
}


class LtmleOptions(Options):
    estimator: Literal["tmle", "gcomp", "ipw"] = "tmle"


def resolve_options(options: LtmleOptions, sample: Cohort, releases: Releases) -> LtmleOptions:
    resolved = package_options(options, sample, releases, PRESET, SETTABLE)
    refuse_unsupported(sample, resolved)
    return resolved


def refuse_unsupported(sample: Cohort, options: Options) -> None:
    nodes = sample.nodes
    for name, choices in sample.choices.items():
        if choices != (0.0, 1.0) or name in sample.levels:
            raise InputError(
                f"ltmle needs the treatment {name!r} coded 0 or 1. Recode it, or compare with r:lmtp_tmle."
            )
    for plan, modifies in sample.modifies.items():
        if modifies:
            raise InputError(
                f"Plan {plan!r} reads the natural treatment, which ltmle cannot do. Compare with r:lmtp_tmle."
            )
    if nodes.known and len(nodes.known) < len(nodes.treatments) + len(nodes.observed_columns):
        raise InputError(
            "ltmle takes known probabilities for every treatment and observed node, or for none."
        )
    if options.variance == "tmle" and nodes.known:
        _refuse_gaps_after_censoring(sample, options)
    if options.stratify == "outcome" or options.variance not in ("ic", "tmle"):
        raise InputError('ltmle takes `stratify = true` or `false`, and `variance = "ic"` or `"tmle"`.')


def _refuse_gaps_after_censoring(sample: Cohort, options: Options) -> None:
    nodes = sample.nodes
    if (
        options.stratify
        or nodes.cluster
        or not sample.binary_outcome
        or getattr(options, "estimator", "tmle") != "tmle"
    ):
        return  # ltmle does not compute that variance then
    for visit, settled in zip(nodes.visits, sample.course.settled, strict=True):
        planned = [
            sample.planned(plan, treatment) for plan in sample.modifies for treatment in visit.treatments
        ]
        if any(
            np.isnan(values[~settled]).any()
            for values in (*planned, *(sample.columns[nodes.known[node]] for node in visit.intervened))
        ):
            raise InputError(
                "ltmle's default variance needs the known probabilities and the plans in every row, even after "
                'censoring. Fill them in, or set `variance = "ic"` on both sides.'
            )


def call(sample: Cohort, options: LtmleOptions) -> Call:
    made = shared_call("ltmle", sample, options)
    made.options |= {
        "estimator": "iptw" if options.estimator == "ipw" else options.estimator,
        "contrasted": len(sample.modifies) > 1 and bool(sample.contrasts),
    }
    made.options["arguments"]["gcomp"] = options.estimator == "gcomp"
    if options.estimator == "ipw":
        made.options["arguments"]["variance.method"] = "ic"  # the other is for TMLE, and slow
    return made


def shared_call(adapter: str, sample: Cohort, options: Options) -> Call:
    """The arguments that ltmle and ltmleMSM have in common."""
    nodes, names = sample.nodes, RNames(sample)
    made = common_call(adapter, "ltmle", sample, options, names)
    later_measurements = {
        *(name for visit in nodes.visits[1:] for name in visit.covariates),
        *nodes.competing,
    }
    arguments: dict[str, Any] = {
        "Anodes": names.each(nodes.treatments),
        "Cnodes": names.each(nodes.observed_columns),
        "Lnodes": names.each([name for name in nodes.ordered if name in later_measurements]),
        "Ynodes": names.each([visit.outcome for visit in nodes.visits]),
        "survivalOutcome": nodes.survival,
    }
    optional = {
        "Yrange": "outcome_range",
        "gbounds": "probability_bounds",
        "stratify": "stratify",
        "variance.method": "variance",
    }
    # What equals the preset is left to ltmle's own default, so that an audit sees a default change.
    defaults = package_options(Options(), sample, {}, PRESET, ())
    arguments |= {
        key: getattr(options, name)
        for key, name in optional.items()
        if getattr(options, name) != getattr(defaults, name)
    }
    if options.formulas is not None or options.history is not None:
        arguments |= _formulas(sample, options, names)
    made.options |= {"arguments": arguments, **_deterministic_rules(sample, options, names)}
    made.options["known"] = [nodes.known[node] for node in nodes.ordered if node in nodes.known]
    libraries = r_libraries(options)
    plain = [key for key, kind in LIBRARY_KINDS.items() if library(options.learners, kind) == ["glm"]]
    if len(plain) < len(libraries):
        made.options["libraries"] = libraries | dict.fromkeys(plain, "glm")
        made.packages.append("SuperLearner")
    return made


def _formulas(sample: Cohort, options: Options, names: RNames) -> dict[str, Any]:
    nodes = sample.nodes
    regressions = {}
    for _, last in regression_steps(nodes, merge=True):
        visit = nodes.visits[last]
        following = visit.competing or visit.outcome or nodes.visits[last + 1].covariates[0]
        regressions[names[following]] = names.formula(
            "Q.kplus1", node_formula(nodes, options, "outcome", last)
        )
    mechanisms = [
        names.formula(
            names[node],
            node_formula(nodes, options, "observed" if node == visit.observed else "treatment", index, node),
        )
        for index, visit in enumerate(nodes.visits)
        for node in visit.intervened
    ]
    return {"Qform": regressions, "gform": mechanisms}


def _deterministic_rules(sample: Cohort, options: Options, names: RNames) -> dict[str, Any]:
    nodes, scale = sample.nodes, OutcomeScale.of(sample, options)
    certain_nodes = []
    outcomes = [{"when": f"{name} == 1", "after": name, "value": 0.0} for name in names.each(nodes.competing)]
    for rule in nodes.deterministic:
        condition = parse_expression(rule.when)
        when = names.expression(condition)
        if rule.node == nodes.final_outcome:
            after = max(condition.names, key=nodes.ordered.index, default=nodes.ordered[0])
            outcomes.append(
                {"when": when, "after": names[after], "value": scale.modelled(np.array([rule.value]))[0]}
            )
        else:
            certain_nodes.append({"when": when, "node": names[rule.node], "value": rule.value})
    return {"certain_nodes": certain_nodes, "certain_outcomes": outcomes}


def degrees_of_freedom(sample: Cohort) -> float:
    units = len(sample) if sample.clusters is None else int(sample.clusters.max()) + 1
    return units - 1 if units < 100 else math.inf


def read(reply: Reply, sample: Cohort, options: LtmleOptions, detail: bool) -> Fit:
    fit = Fit(read_estimates(reply, degrees_of_freedom(sample)))
    if OutcomeScale.of(sample, options).span[0] != 0:
        # ltmle tests a mean on its 0 to 1 scale, which is against the outcome's least value and not against 0.
        for estimate in fit.estimates[: len(sample.modifies)]:
            estimate.extras["p_value"] = math.nan
    if detail:
        read_stages(fit, reply, sample, options, options.estimator)
        _read_curves(fit, reply, sample, options)
    return fit


def read_stages(fit: Fit, reply: Reply, sample: Cohort, options: Options, estimator: str) -> None:
    scale, rows = OutcomeScale.of(sample, options), len(sample)
    steps = regression_steps(sample.nodes, merge=True)
    fit.stages[Stage("folds", "")] = np.ones(rows)
    predictions: dict[str, Floats] = {}
    for number, plan in enumerate(sample.modifies, 1):
        predictions |= {ratio_column(plan, index): np.ones(rows) for index in range(len(sample.nodes.visits))}
        earlier = np.ones(rows)
        for position, (first, last) in enumerate(steps):
            vector = {
                kind: reply.vectors[f"{kind}/{number}/{len(steps) - position}"]
                for kind in ("weight", "initial", "targeted")
            }
            fit.stages[Stage("mechanism", plan, last + 1)] = weight = vector["weight"]
            predictions[ratio_column(plan, last)] = np.divide(
                weight, earlier, out=np.zeros(rows), where=earlier > 0
            )
            predictions |= {
                regression_column(plan, last, 0, planned): vector["initial"] for planned in (False, True)
            }
            earlier = weight
            shown = {"tmle": ("initial", "targeted"), "gcomp": ("initial",), "ipw": ()}[estimator]
            for stage, kind in zip(("regression", "targeting"), shown, strict=False):
                fit.stages |= step_stages(
                    stage, plan, (first, last), scale.natural(vector[kind]), sample.course
                )
    fit.tables[PREDICTIONS] = pa.table(predictions)


def _read_curves(fit: Fit, reply: Reply, sample: Cohort, options: Options) -> None:
    low, high = OutcomeScale.of(sample, options).span
    for number, plan in enumerate(sample.modifies, 1):
        curve = reply.vectors.get(f"curve/{number}")
        if curve is None:
            curve = reply.vectors[f"scaled_curve/{number}"] * (high - low)
        # ltmle multiplies a cluster's total by the number of clusters over the number of rows.
        totals = curve * len(sample) / len(curve)
        fit.stages[Stage("influence", plan)] = totals if sample.clusters is None else totals[sample.clusters]
