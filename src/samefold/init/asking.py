"""The roles that the user has given, and the questions that are put to them instead of a weak guess."""

from collections.abc import Sequence
from dataclasses import dataclass

from samefold.core.errors import InputError, listing, suggest
from samefold.init.clues import Column, Series, series
from samefold.io.reading import match_columns

NONE = "none"  # as the answer for `time`: no column is one


@dataclass(frozen=True)
class Given:
    """The flags of `samefold init`."""

    treatment: str | None = None
    outcome: str | None = None
    id: str | None = None
    time: str | None = None


@dataclass(frozen=True)
class Doubt:
    role: str  # a field of `Given`
    question: str
    candidates: Sequence[str]

    def __str__(self) -> str:
        return f"{self.question} The candidates are {listing([repr(name) for name in self.candidates], most=40)}."


class Unsure(InputError):
    def __init__(self, *doubts: Doubt) -> None:
        super().__init__("\n".join(f"{doubt} Name it with --{doubt.role}." for doubt in doubts))
        self.doubts = doubts


def named_by(flag: str, text: str, columns: Sequence[Column]) -> Series:
    """One column, several with commas between them, or every numbered column of a stem such as A."""
    by_name = {column.name: column for column in columns}
    if found := match_columns([text], list(by_name)):
        return [by_name[found[text]]]
    if "," in text:
        return [column for part in text.split(",") for column in named_by(flag, part.strip(), columns)]
    for group in series(columns):
        if group[0].number is not None and group[0].stem == text.casefold().rstrip("_."):
            return group
    raise InputError(f"--{flag}: there is no column {text!r} that could be it. {suggest(text, by_name)}")


def one_named_by(flag: str, text: str, columns: Sequence[Column]) -> Column:
    first, *others = named_by(flag, text, columns)
    if others:
        raise InputError(f"--{flag} takes one column here, such as {first.name!r}.")
    return first


def plainly_named(groups: Sequence[Series], kind: str) -> Series:
    """The only series whose name says `kind` most plainly; empty if there is none, or a rival."""
    best = max((group[0].named(kind) for group in groups), default=0)
    found = [group for group in groups if group[0].named(kind) == best]
    return found[0] if best > 1 and len(found) == 1 else []


def spelled(group: Series) -> str:
    """As a flag would name it."""
    return ",".join(column.name for column in group)
