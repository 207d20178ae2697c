"""Whether a method's learners can run code that is neither samefold's nor that of its own libraries."""

import io
from collections.abc import Iterator, Mapping
from types import BuiltinFunctionType, FunctionType
from typing import Any

import cloudpickle

from samefold.causal.options.learner_names import SHARED_LEARNERS
from samefold.core.errors import InputError

_KNOWN = {
    "builtins",
    "collections",
    "copyreg",
    "functools",
    "numpy",
    "pandas",
    "scipy",
    "sklearn",
    "statsmodels",
}


def in_python(learners: Any) -> bool:
    named = {name.partition(".")[0] for name in _names(learners) if "." in name} - {"SL"}
    return bool((named | _pickled_from(learners)) - _KNOWN)


def in_r(learners: Any) -> bool:
    """Whether any learner may load an R package of its own, as all but the shared ones may."""
    return any(name not in {*SHARED_LEARNERS, *SHARED_LEARNERS.values()} for name in _names(learners))


def libraries(learners: Any) -> set[str]:
    """The top-level packages that Python's learners come from."""
    return {name.partition(".")[0] for name in _names(learners)} | _pickled_from(learners)


def _names(learners: Any, is_name: bool = True) -> Iterator[str]:
    """Of every learner, however deep it lies in another's settings."""
    if isinstance(learners, str) and is_name:
        yield learners
    elif isinstance(learners, Mapping):
        for key, value in learners.items():
            yield from _names(value, key == "use" or (is_name and "use" not in learners))
    elif isinstance(learners, list | tuple):
        for value in learners:
            yield from _names(value, is_name)


def _pickled_from(learners: Any) -> set[str]:
    """The packages of every class and function in them, such as a pipeline's steps."""
    found = set()

    class Noting(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: object) -> Any:
            if isinstance(value, type | FunctionType | BuiltinFunctionType):
                found.add(str(value.__module__).partition(".")[0])
            return super().reducer_override(value)

    try:
        Noting(io.BytesIO()).dump(learners)
    except Exception as error:
        raise InputError(
            f"The learners cannot be sent to another process ({error}). Name their class as text, with its settings."
        ) from None
    return found
