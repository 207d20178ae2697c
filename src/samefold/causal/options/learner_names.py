"""How learners are named in a study file, for both languages."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, TypeVar

from samefold.core.errors import InputError, suggest

Kind = Literal["treatment", "observed", "outcome"]
KINDS: tuple[Kind, ...] = ("treatment", "observed", "outcome")

# Learners that both languages have, and SuperLearner's name for each.
SHARED_LEARNERS = {"glm": "SL.glm", "mean": "SL.mean", "glm_interaction": "SL.glm.interaction"}
# These converge at the parametric rate, so they are valid without cross-fitting.
PARAMETRIC = {*SHARED_LEARNERS, "linear", "cells", "statsmodels"}
# These follow a curve only if their design has one.
STRAIGHT = {*SHARED_LEARNERS, "linear", "statsmodels"}

Value = TypeVar("Value")


def per_kind(option: Any, kind: Kind, default: Value, name: str) -> Any | Value:
    """An option is given once for all nodes, or as a table by kind of node."""
    if option is None:
        return default
    if not isinstance(option, Mapping) or "use" in option:
        return option
    for key in option:
        if key not in KINDS:
            raise InputError(f"{name}: unknown kind of node {key!r}. {suggest(key, KINDS)}")
    # Censoring is part of the mechanism, so its learners follow the treatment's unless they are set.
    inherited = option.get("treatment", default) if (kind, name) == ("observed", "learners") else default
    return option.get(kind, inherited)


def library(learners: Any, kind: Kind) -> list[Any]:
    """The learners for one kind of node. More than one make a Super Learner."""
    chosen = per_kind(learners, kind, "glm", "learners")
    if isinstance(chosen, list | tuple):
        if not chosen:
            raise InputError(f'learners: the list for {kind} nodes is empty. Name a learner, such as "glm".')
        return list(chosen)
    return [chosen]


def learner_name(learner: Any) -> str:
    if isinstance(learner, Mapping):
        return str(learner.get("use", ""))
    if isinstance(learner, str):
        return learner
    return "statsmodels" if type(learner).__module__.startswith("statsmodels") else type(learner).__name__


def learner_settings(learner: Any) -> dict[str, Any]:
    if not isinstance(learner, Mapping):
        return {}
    return {key: value for key, value in learner.items() if key != "use"}


def only(learners: Any, kind: Kind, names: Collection[str]) -> bool:
    """Whether every learner for one kind of node is among `names`, in either language's spelling."""
    spellings = {*names, *(SHARED_LEARNERS[name] for name in names if name in SHARED_LEARNERS)}
    return all(learner_name(learner) in spellings for learner in library(learners, kind))


def all_parametric(learners: Any) -> bool:
    return learners is None or all(only(learners, kind, PARAMETRIC) for kind in KINDS)
