"""A call to ltmle or ltmleMSM, as a study."""

import keyword
import re
from typing import Any

import numpy as np

from samefold.causal.options.node_models import regression_steps
from samefold.causal.options.switches import Options
from samefold.causal.options.working_model import WorkingModel
from samefold.causal.wide.formulas import parse_formula
from samefold.causal.wide.nodes import Nodes
from samefold.causal.wide.ordering import in_visits
from samefold.core.errors import InputError
from samefold.references.ltmle.deterministic import set_deterministic
from samefold.references.ltmle.preset import PRESET
from samefold.references.translation import (
    Answer,
    CapturedCall,
    Refusal,
    Translation,
    learners,
    refuse_unknown,
)

_ARGUMENTS = {
    *("data", "Anodes", "Cnodes", "Lnodes", "Ynodes", "survivalOutcome", "Qform", "gform", "abar", "rule"),
    *("gbounds", "Yrange", "deterministic.g.function", "deterministic.Q.function", "stratify", "SL.library"),
    *("SL.cvControl", "gcomp", "iptw.only", "variance.method", "observation.weights", "id"),
    *("regimes", "working.msm", "summary.measures", "final.Ynodes", "msm.weights"),
    "estimate.time",  # decides only what ltmle prints
}
_CONTRASTS = {"ATE": "difference", "RR": "ratio", "OR": "odds_ratio"}
_TOKEN = re.compile(r"""`[^`]*`|"[^"]*"|[A-Za-z.][\w.]*\(?|!=|[&|!]""")
# R's own min and max take a whole column, so they get a name that no study knows.
_SPELLING = {"pmin(": "min(", "pmax(": "max(", "min(": "least(", "max(": "most(", "as.numeric(": "I("}
_SPELLING |= {"&": "and", "|": "or", "!": " not ", "TRUE": "1", "FALSE": "0"}


def translate(record: CapturedCall) -> Translation:
    refuse_unknown(record, _ARGUMENTS)
    made = Translation(
        record["name"][0], record["data"], [plan or {} for plan in record["plans"]], dict(record["levels"])
    )
    made.numbered_plans, made.shifts = made.function == "ltmleMSM", False
    if made.function == "ltmle":
        made.alone = 'The script fits each plan alone. With ["difference"], ltmle fits them in pairs.'
    arguments = record["arguments"]
    estimator = "ipw" if arguments["iptw.only"][0] else "gcomp" if arguments["gcomp"][0] else "tmle"
    made.draft.set_methods("msm" if record["msm"] else estimator, made.function, "ltmle")
    if estimator != "tmle":
        if record["msm"]:
            raise Refusal(
                "gcomp" if estimator == "gcomp" else "iptw.only", "has no option for a working model."
            )
        made.draft.set("methods.r", "estimator", estimator)
    nodes = _set_roles(made, record)
    _set_known(made, record, nodes)
    if estimator == "ipw" and nodes.survival and nodes.observed_columns:
        made.doubts.append(
            "ltmle's IPTW drops a row marked censored after its event; a study counts the event."
        )
    _set_options(made, record)
    formulas = _formulas(record, nodes)
    made.draft.set_option("formulas", set_deterministic(made, record, nodes, formulas), "One for each visit.")
    if record["msm"]:
        _set_working_model(made, record, nodes)
    else:
        _set_answers(made, record["answers"])
    return made


def _set_roles(made: Translation, record: CapturedCall) -> Nodes:
    kinds, arguments = record["nodes"], record["arguments"]
    survival = record["survival"][0] and len(kinds["Y"]) > 1
    role = dict.fromkeys(kinds["A"], "treatment") | dict.fromkeys(kinds["C"], "observed")
    role |= dict.fromkeys(kinds["Y"] if survival else kinds["Y"][-1:], "outcome")
    later = [(name, role.get(name, "covariates")) for name in made.columns if name not in kinds["baseline"]]
    roles = {"baseline": kinds["baseline"]} | in_visits(later, survival)
    for key, names in roles.items():
        if key == "treatment":
            made.draft.set("data", key, names)
        else:
            made.draft.set_role(key, names)
    made.add_role("weights", "weight", arguments["observation.weights"], "The call's `observation.weights`.")
    made.add_role("cluster", "cluster", arguments["id"], "The call's `id`.")
    return Nodes.parse(made.draft.tables["data"], "The call")


def _set_known(made: Translation, record: CapturedCall, nodes: Nodes) -> None:
    """Turn ltmle's known probabilities, given by plan, into each row's under the plan it has followed."""
    if not record["known"]:
        return
    names = {}
    for node in record["known"][0]:
        values = np.array(record["known"][0][node], float)
        for known, plan in zip(record["known"], made.plans, strict=True):
            following = np.ones(len(values), bool)
            for treatment in plan.keys() & nodes.before(node):
                following &= np.array(plan[treatment], float) == np.array(made.columns[treatment], float)
            values = np.where(following, np.array(known[node], float), values)
        names[node] = made.add_column(f"p_{node}", np.where(np.isnan(values), None, values).tolist())  # type: ignore[call-overload]
    made.draft.set_role("treatment_probability", [names[n] for n in nodes.treatments], "The call's `gform`.")
    made.draft.set_role("observed_probability", [names[n] for n in nodes.observed_columns])
    if record["targeted_variance"][0] and any(known != record["known"][0] for known in record["known"]):
        made.doubts.append(
            "`gform` differs between the plans. The study has one probability for each row, which keeps the "
            'estimates but not the standard errors of `variance.method = "tmle"`.'
        )


def _set_options(made: Translation, record: CapturedCall) -> None:
    arguments, draft = record["arguments"], made.draft
    if arguments["variance.method"] not in (["tmle"], ["ic"]):
        raise Refusal("variance.method", 'has no such option in samefold. Use "tmle" or "ic".')
    control = arguments["SL.cvControl"] or {}
    if others := [name for name in control if name != "V"]:
        raise Refusal("SL.cvControl", f"sets {others[0]}, which has no option in samefold. Keep only V.")
    span = arguments["Yrange"]
    if span is None and len(record["nodes"]["Y"]) > 1:
        # ltmle scales by the range of every Y node, and the earlier ones are covariates here.
        values = [value for name in record["nodes"]["Y"] for value in made.columns[name] if value is not None]
        span = [min(values), max(values)] if min(values) < 0 or max(values) > 1 else None
    draft.set_option("outcome_range", span)
    draft.set_option("variance", "ic" if arguments["variance.method"] == ["ic"] else None)
    draft.set_option("stratify", arguments["stratify"][0] or None)
    if tuple(arguments["gbounds"]) != PRESET.switches["probability_bounds"]:
        draft.set_option("probability_bounds", arguments["gbounds"], "The call's `gbounds`.")
    if control and control["V"] != [Options().inner_folds]:
        draft.set_option("inner_folds", control["V"][0])
    mechanism, regressions = (learners(record["libraries"][kind], "SL.library") for kind in "gQ")
    made.set_learners(mechanism, regressions, "glm")


def _formulas(record: CapturedCall, nodes: Nodes) -> dict[str, list[str]]:
    formulas = {}
    if record["gform"]:
        intervened = [node for visit in nodes.visits for node in visit.intervened]
        texts = {node: _formula(f, "gform") for node, f in zip(intervened, record["gform"], strict=True)}
        formulas["treatment"] = [texts[v.treatments[0]] if v.treatments else "" for v in nodes.visits]
        formulas["observed"] = [texts.get(visit.observed, "") for visit in nodes.visits]
    if record["Qform"]:
        steps = zip(regression_steps(nodes, merge=True), record["Qform"], strict=True)
        by_visit = {last: _formula(formula, "Qform") for (_, last), formula in steps}
        formulas["outcome"] = [by_visit.get(index, "") for index in range(len(nodes.visits))]
    return {kind: texts for kind, texts in formulas.items() if any(texts)}


def _formula(formula: CapturedCall, argument: str) -> str:
    def respell(token: re.Match[str]) -> str:
        return f"`{token[0]}`" if keyword.iskeyword(token[0]) else _SPELLING.get(token[0], token[0])

    terms = [_TOKEN.sub(respell, term) for term in formula["terms"]]
    for written, term in zip(formula["terms"], terms, strict=True):
        try:
            parse_formula(term)
        except InputError:
            raise Refusal(
                argument, f"has the term {written}, which a study cannot express. Compute it as columns."
            ) from None
    return " + ".join(terms if formula["intercept"][0] else ["0", *terms]) or "1"


def _set_answers(made: Translation, answers: dict[str, Any]) -> None:
    if "control" not in answers:
        made.answers = [Answer(answers["treatment"])]
        return
    made.plans.reverse()  # a study compares with its first plan, and ltmle with its second
    made.answers = [Answer(answers["control"]), Answer(answers["treatment"], plan=1)]
    made.answers += [Answer(answers[key], kind, 1) for key, kind in _CONTRASTS.items() if key in answers]
    made.draft.set("", "contrasts", [answer.kind for answer in made.answers[2:]])


def _set_working_model(made: Translation, record: CapturedCall, nodes: Nodes) -> None:
    msm, draft = record["msm"], made.draft
    if msm["weights"] == ["own"]:
        raise Refusal("msm.weights", 'has no option in samefold but "empirical" and NULL. Use one of those.')
    model, outcomes = _formula(msm["model"], "working.msm"), [visit.outcome for visit in nodes.visits]
    if not set(msm["horizons"]) <= set(outcomes):
        raise Refusal("final.Ynodes", "can name earlier outcomes only for survival. Keep the last one.")
    draft.set("", "contrasts", [])
    draft.set_option("model", model)
    draft.set_option("horizons", [outcomes.index(name) + 1 for name in msm["horizons"]])
    draft.set_option("plan_weights", msm["weights"][0])
    summaries = {
        name: {f"plan_{number}": plan[name] for number, plan in enumerate(msm["summaries"], 1)}
        for name in msm["summaries"][0]
    }
    draft.set_option("summaries", summaries, "For each plan, a value at each horizon.")
    names = WorkingModel(parse_formula(model), [], {}).estimands
    made.answers = [
        Answer(row, "coefficient", 0, name) for name, row in zip(names, record["answers"], strict=True)
    ]
