"""A call to lmtp_tmle, lmtp_sdr or lmtp_survival, as a study."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from samefold.causal.options.horizons import curve_suffix
from samefold.references.lmtp.preset import PRESET
from samefold.references.translation import (
    Answer,
    CapturedCall,
    Refusal,
    Translation,
    learners,
    refuse_unknown,
)

_ARGUMENTS = {
    *("data", "trt", "outcome", "outcomes", "baseline", "time_vary", "cens", "compete", "shift", "shifted"),
    *("k", "mtp", "outcome_type", "id", "bounds", "learners_outcome", "learners_trt", "folds", "weights"),
    *("control", "estimator"),
}
_INNER_FOLDS = (".learners_trt_folds", ".learners_outcome_folds")
# The last two decide only what lmtp prints and returns.
_CONTROLS = {".trim", *_INNER_FOLDS, ".return_full_fits", ".info"}


def translate(record: CapturedCall) -> Translation:
    refuse_unknown(record, _ARGUMENTS)
    made = Translation(record["name"][0], record["data"], record["plans"], dict(record["levels"]))
    arguments, draft = record["arguments"], made.draft
    if made.function == "lmtp_survival":
        draft.set_methods("survival_curve", made.function, "lmtp")
        draft.set_option("estimator", arguments["estimator"][0].removeprefix("lmtp_"))
    else:
        draft.set_methods(made.function.removeprefix("lmtp_"), made.function, "lmtp")
    _set_roles(made, arguments, record["outcome_type"][0])
    made.add_role("weights", "weight", arguments["weights"], "The call's `weights`.")
    _set_folds(made, record["folds"][-1], arguments["id"])
    draft.set_option("history", arguments["k"][0], "The call's `k`.")
    draft.set_option("mtp", None if arguments["mtp"][0] else False)
    _set_learners(made, record)
    _set_answers(made, record)
    return made


def _set_roles(made: Translation, arguments: CapturedCall, outcome_type: str) -> None:
    outcomes, survival = arguments["outcome"] or arguments["outcomes"], outcome_type == "survival"
    if outcome_type == "continuous" and made.is_binary(outcomes[-1]):
        raise Refusal("outcome_type", 'is "continuous" for an outcome of 0s and 1s. Make it "binomial".')
    if outcome_type == "continuous":
        made.draft.set_option("outcome_range", arguments["bounds"], "The call's `bounds`.")
    elif arguments["bounds"] not in (None, [0, 1]):
        raise Refusal("bounds", "is taken for a continuous outcome only. Remove it.")
    if arguments["compete"] and not survival:
        raise Refusal("compete", 'needs `outcome_type = "survival"`. Set that, or remove it.')
    treatments = [
        group[0] if isinstance(group, list) and not group[1:] else group for group in arguments["trt"]
    ]
    bare = len(treatments) == 1 and isinstance(treatments[0], str)
    seen = set(arguments["baseline"] or ())
    covariates = []
    for names in arguments["time_vary"] or ():
        if arguments["k"] != [None] and not seen.isdisjoint(names or ()):
            raise Refusal("time_vary", "repeats a column while `k` is finite. Give each visit its own copy.")
        covariates.append([name for name in names or () if name not in seen])
        seen.update(names or ())
    roles = {
        "baseline": arguments["baseline"],
        "covariates": covariates,
        "treatment": treatments[0] if bare else treatments + [""] * (len(outcomes) - len(treatments)),
        "observed": arguments["cens"],
        "competing": arguments["compete"],
        "outcome": outcomes if survival else outcomes[0],
        "cluster": arguments["id"] and arguments["id"][0],
    }
    for earlier, later in pairwise(arguments["cens"] or ()):
        if (0, 1) in zip(made.columns[earlier], made.columns[later], strict=True):
            made.doubts.append(
                f"lmtp believes {later} = 1 after {earlier} = 0; in a study, censoring is final."
            )
            break
    for role, names in roles.items():
        made.draft.set_role(role, names)


def _set_folds(made: Translation, folds: list[int], cluster: list[str] | None) -> None:
    units = made.columns[cluster[0]] if cluster else range(len(folds))
    if max(folds) == 1:
        made.draft.set("data", "folds", 1, "No cross-fitting.")
    elif len(set(zip(units, folds, strict=True))) > len(set(units)):
        made.draft.set("data", "folds", max(folds), "Drawn anew, since the script's folds split clusters.")
        made.doubts.append("lmtp's folds split the clusters of `id`. The study's keep each cluster whole.")
    else:
        made.add_role("folds", "fold", folds, "The folds that lmtp drew when the script ran.")


def _set_learners(made: Translation, record: CapturedCall) -> None:
    control = record["arguments"]["control"]
    for name, value in control.items():
        if name not in _CONTROLS and value != record["default_control"].get(name):
            raise Refusal("control", f"sets {name}, which has no option in samefold. Remove it.")
    libraries = [learners(library, argument) for argument, library in record["libraries"].items()]
    made.set_learners(libraries[0], libraries[1], "SL.glm")
    counts = [control[name][0] for name in _INNER_FOLDS]
    # A lone learner's weight is 1 whatever its inner folds are.
    deciding = {count for count, library in zip(counts, libraries, strict=True) if library[1:]} or {
        max(counts)
    }
    if len(deciding) > 1:
        raise Refusal("control", f"has unequal {' and '.join(_INNER_FOLDS)}. Make them equal.")
    if deciding != set(record["default_control"][_INNER_FOLDS[0]]):
        made.draft.set_option("inner_folds", deciding.pop())
    if control[".trim"][0] != PRESET.switches["trim"]:
        made.draft.set_option("trim", control[".trim"][0])


def _set_answers(made: Translation, record: CapturedCall) -> None:
    answers = record["answers"]
    if record["outcome_type"] != ["survival"]:
        made.answers = [Answer(answers[0])]
        return
    made.remarks.append("lmtp prints the probability of no event. samefold reports the risk: one minus that.")
    if made.function != "lmtp_survival":
        made.answers = [Answer(_complement(answers[0]))]
        return
    # At the first horizon lmtp fits a binary outcome, and so the risk itself.
    risks = {
        False: [answers[0], *map(_complement, answers[1:])],
        True: list(map(_complement, record["monotone"])),
    }
    made.answers = [
        Answer(values, suffix=curve_suffix(horizon, monotone))
        for monotone, curve in risks.items()
        for horizon, values in enumerate(curve, 1)
    ]
    if any(folds != record["folds"][-1] for folds in record["folds"]):
        made.answers = [made.answers[len(answers) - 1]]
        made.remarks.append(
            "lmtp_survival drew new folds for each horizon. The study uses the last horizon's for all, so only "
            "that horizon, before the curve is made monotone, is compared with the script."
        )


def _complement(values: Sequence[Any]) -> list[float | None]:
    estimate, se, lower, upper = values
    return list(values) if None in values else [1 - estimate, se, 1 - upper, 1 - lower]
