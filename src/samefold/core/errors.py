"""What is wrong, where, and what to do about it."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class SamefoldError(Exception):
    """A problem that the user can fix. The message gives the cause and the remedy; the CLI exits 2."""


class InputError(SamefoldError):
    """A study file, data file or argument cannot be used."""


class SetupError(SamefoldError):
    """The R environment, container engine or scheduler cannot be used."""


class RegistryError(SetupError):
    """A package registry cannot be reached, or does not have the release."""


class ReceiptError(SamefoldError):
    """R did not use the values, folds or packages that it was given."""


class FitError(SamefoldError):
    """One fit has no answer on its sample. A study records it and goes on."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else lists the valid ones."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from: {listing(list(by_folded.values()), most=30)}."


def listing(items: Sequence[object], most: int = 5) -> str:
    """The first few items, and a count of the rest."""
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def raise_problems(problems: Sequence[str], source: str) -> None:
    """Report every problem in one message, so that one edit can fix them all."""
    if len(problems) == 1:
        raise InputError(f"{source}: {problems[0]}")
    if problems:
        raise InputError(f"{source} has {len(problems)} problems:\n" + "\n".join(f"- {p}" for p in problems))
