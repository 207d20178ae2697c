"""Gives an estimator's function its full signature and docstring, from its typed keywords and its table of options."""

import inspect
from collections.abc import Callable, Collection
from textwrap import fill, indent
from typing import Any, TypeVar, get_args, get_type_hints

from pydantic import Field, NonNegativeInt, StrictBool

from samefold.causal.estimators.registry import PYTHON_METHODS
from samefold.causal.options.switches import meaning
from samefold.core.errors import InputError, listing
from samefold.core.settings import Settings

Function = TypeVar("Function", bound=Callable[..., Any])
_ARGUMENTS = {
    "frame": "A pandas, polars or Arrow table, or a dict of columns.",
    "nodes": "The roles of its columns, for one row per subject. A role given as a keyword replaces the one here.",
    "roles": "The roles of its columns, for one row per subject and visit.",
    "plans": 'By name, each treatment\'s value or expression, as in `{"never": 0, "rule": [1, "L2 > 0"]}`.',
}
_RETURNS = """
Returns
-------
Fit
    Its `table` has one row per estimand. Read its `notes` and `status` too.
"""


class CallSettings(Settings):
    """The keywords that are no option of the method."""

    folds: Any = Field(None, description="A number of folds, or the column that holds them.")
    contrasts: Any = Field(("difference",), description="Of each later plan against the first.")
    weighted: StrictBool = Field(True, description="Whether the observation weights are used.")
    known: StrictBool = Field(True, description="Whether known probabilities are used.")
    seed: NonNegativeInt = Field(0, description="It fixes folds, resamples and the choice of controls.")
    stages: StrictBool = Field(False, description="Keep the per-row predictions, in `fit.stages`.")


def documented(function: Function) -> Function:
    *positional, rest = inspect.signature(function).parameters.values()
    options, keywords = PYTHON_METHODS[function.__name__].options, []
    described = [(p.name, p.annotation, "", _ARGUMENTS[p.name]) for p in positional]
    for name, annotation in get_type_hints(get_args(rest.annotation)[0]).items():
        model = CallSettings if name in CallSettings.model_fields else options
        field = model.model_fields[name]
        default = inspect.Parameter.empty if field.is_required() else field.default
        keywords.append(inspect.Parameter(name, rest.KEYWORD_ONLY, default=default, annotation=annotation))
        described.append(
            (name, annotation, "" if field.is_required() else f", default {default!r}", meaning(model, name))
        )
    entries = [
        f"{name} : {inspect.formatannotation(annotation)}{default}\n{indent(fill(text, 100), '    ')}\n"
        for name, annotation, default, text in described
    ]
    function.__doc__ = f"{inspect.getdoc(function)}\n\nParameters\n----------\n{''.join(entries)}{_RETURNS}"
    vars(function)["__signature__"] = inspect.signature(function).replace(parameters=[*positional, *keywords])
    return function


def split_keywords(
    name: str, roles: object, model: type[Settings], given: dict[str, Any], used: Collection[str]
) -> tuple[CallSettings, Any]:
    """An option of the shared table that this estimator would ignore is refused."""
    options = PYTHON_METHODS[name].options
    if not isinstance(roles, model):
        raise InputError(f"{name}: the roles are a {type(roles).__name__}. Give sf.{model.__name__}(...).")
    if ignored := [key for key in given if key in options.model_fields and key not in used]:
        raise InputError(f"{name} does not use {listing(ignored)}. Remove it.")
    of_the_call = {key: given.pop(key) for key in CallSettings.model_fields if key in given and key in used}
    return CallSettings.parse(of_the_call, name), options.parse(given, name)
