"""The base of every table in a study file, and readable messages for its mistakes."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from samefold.core.errors import raise_problems, suggest


class Settings(BaseModel):
    """Frozen settings whose unknown keys are errors that suggest the nearest name."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and cls.model_config.get("extra") == "forbid":
            unknown = [key for key in given if key not in cls.model_fields]
            if unknown:
                raise ValueError(
                    " ".join(f"unknown key {key!r}. {suggest(str(key), cls.model_fields)}" for key in unknown)
                )
        return given

    @classmethod
    def parse(cls, given: Mapping[str, Any], source: str) -> Self:
        """Validate, and report every mistake in one `InputError` that names `source`."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            details = error.errors()
        # A value that one member of a union finds out of range need not also be the wrong type for the others.
        right_type = {_key(detail) for detail in details if not detail["type"].endswith("_type")}
        problems = [
            _describe(d) for d in details if not (d["type"].endswith("_type") and _key(d) in right_type)
        ]
        raise_problems(list(dict.fromkeys(problems)), source)
        raise AssertionError("a validation error has at least one detail")


def _key(detail: Any) -> str:
    # Pydantic adds the members of a union to the location; they mean nothing to a user.
    return ".".join(str(part) for part in detail["loc"] if not _is_type_label(part))


def _describe(detail: Any) -> str:
    message = detail["msg"].removeprefix("Value error, ")
    if detail["type"] == "missing":
        message = "this key is required; add it."
    elif detail["type"] != "value_error":
        message = f"{message}, not {detail['input']!r}."
    return f"{_key(detail)}: {message}" if _key(detail) else message


def _is_type_label(part: object) -> bool:
    return isinstance(part, str) and (
        "[" in part or part in {"str", "int", "float", "bool", "constrained-int"}
    )
