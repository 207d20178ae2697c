"""The Python half of the adapter for a user's R function."""

from typing import Any

from samefold.r.messages import Reply
from samefold.references.calls import Call
from samefold.causal.wide.folds import FOLD
from samefold.causal.wide.plans import plan_column
from samefold.causal.wide.cohort import GENERATED, Cohort
from samefold.core.fit import Fit
from samefold.core.returned import completed
from samefold.core.settings import Settings


class PluginOptions(Settings):
    file: str
    name: str
    arguments: dict[str, Any] = {}


def plugin_columns(sample: Cohort) -> tuple[list[str], dict[str, dict[str, str]], str | None]:
    """Those of a plug-in's frame, of each plan's treatments, and of its folds, in either language."""
    frame = [name for name in sample.columns if not name.startswith(GENERATED)]
    plans = {plan: {t: plan_column(plan, t) for t in sample.nodes.treatments} for plan in sample.modifies}
    return frame, plans, FOLD if FOLD in sample.columns else None


def call(sample: Cohort, options: PluginOptions) -> Call:
    frame, plans, folds = plugin_columns(sample)
    described = {
        **options.model_dump(),
        "frame": frame,
        "nodes": sample.roles.model_dump(),
        "plans": {plan: {"columns": columns} for plan, columns in plans.items()},
        "folds": folds,
    }
    planned = [name for columns in plans.values() for name in columns.values()]
    return Call("plugin", described, [*frame, *filter(None, [folds]), *planned])


def asked(made: Call, sample: Cohort) -> dict[str, Any]:
    """The file counts by its contents, and a role that a later release adds is one that no study has set."""
    return made.options | {"file": None, "nodes": sample.roles.model_dump(exclude_defaults=True)}


def read(reply: Reply, sample: Cohort, options: PluginOptions, detail: bool) -> Fit:
    plans = {str(number): plan for number, plan in enumerate(sample.modifies, 1)}
    stages = {
        (name, plans.get(plan, ""), int(visit)): values
        for key, values in reply.vectors.items()
        if key.startswith("stage/")
        for name, plan, visit in [key.removeprefix("stage/").rsplit("/", 2)]
    }
    return completed({"estimand": reply.estimands, **reply.columns}, stages, len(sample))  # type: ignore[dict-item]
