"""The arguments of an estimator's function that are no option of its method."""

from typing import Any

from pydantic import NonNegativeInt, StrictBool

from samefold.core.errors import InputError
from samefold.core.settings import Settings


class _CallSettings(Settings):
    seed: NonNegativeInt = 0
    weighted: StrictBool = True
    known: StrictBool = True
    stages: StrictBool = False


def check_call(function: str, roles: object, model: type[Settings], **arguments: Any) -> None:
    _CallSettings.parse(arguments, function)
    if not isinstance(roles, model):
        raise InputError(
            f"{function}: the roles are a {type(roles).__name__}. Give sf.{model.__name__}(...)."
        )
