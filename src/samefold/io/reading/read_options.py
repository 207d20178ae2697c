"""The settings that decide what a file leaves ambiguous."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from samefold.core.errors import InputError, SetupError
from samefold.core.settings import Settings


class ReadOptions(Settings):
    """The study's `[data.read]` table. What is left out is taken from the file."""

    separator: str | None = Field(None, pattern=r'^[^"\r\n]$')
    decimal: Literal[".", ","] | None = None
    thousands: Literal[",", ".", " ", "'"] | None = None
    header: int | None = Field(None, ge=1)  # the row of the column names, as an editor counts it
    sheet: str | None = None
    object: str | None = None  # the data frame, in an .RData file
    encoding: str | None = None
    dates: str | None = None  # their format, as strptime takes it
    missing: tuple[str | int | float, ...] = ()  # beside those of missing.py
    text: tuple[str, ...] = ()  # columns that stay text though they look like numbers

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f'{encoding!r} is not an encoding. Try "utf-8", "cp1252" or "utf-16".') from None
        return encoding

    @field_validator("dates")
    @classmethod
    def _is_a_format(cls, form: str | None) -> str | None:
        day = datetime(2001, 2, 3)
        with suppress(ValueError, re.error):
            if form is None or datetime.strptime(day.strftime(form), form) == day:
                return form
        raise ValueError(f'{form!r} does not give a day, month and year. Try "%d/%m/%Y" or "%m/%d/%Y".')

    @model_validator(mode="after")
    def _marks_differ(self) -> Self:
        if self.decimal and self.decimal == self.thousands:
            raise ValueError("`decimal` and `thousands` are the same mark. Change one.")
        return self


@dataclass(frozen=True)
class Reading:
    """One file or frame being read."""

    path: Path | None
    options: ReadOptions
    expected: Sequence[str]  # the columns that the study mentions
    covariates: Sequence[str] = ()

    @property
    def source(self) -> str:
        return str(self.path or "The frame")

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.source}: {problem}")

    def library(self, module: str) -> Any:
        try:
            return import_module(module)
        except ImportError as error:
            raise SetupError(
                f"Reading {self.source} needs the package {module}. Run `pip install 'samefold[formats]'`."
            ) from error
