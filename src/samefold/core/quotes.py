"""Text that samefold did not write. It may hold a row's values, so it is kept apart from samefold's own words."""

from __future__ import annotations

import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

WITHHELD = "[text withheld, since it may quote a row]"
MOST_WARNINGS = 20  # of one fit
_LONGEST = 2_000  # characters


class Quote(NamedTuple):
    lead: str  # samefold's words, with at most the type and the place
    text: str

    @classmethod
    def of(cls, lead: str, text: object) -> Quote:
        return cls(lead, " ".join(str(text).split())[:_LONGEST])

    def withheld(self) -> Quote:
        return self._replace(text=WITHHELD) if self.text else self

    def __str__(self) -> str:
        return f"{self.lead}: {self.text}" if self.text else f"{self.lead}."


def quote_error(error: BaseException, who: str, file: Path | None = None) -> Quote:
    """The place is the last line of `file` that was running, or else where the error was raised."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename == str(file)]
    if own:
        place = f" at line {own[-1].lineno}"
    else:
        place = f" at {_place(frames[-1].filename, frames[-1].lineno)}" if frames and not file else ""
    return Quote.of(f"{who} raised {type(error).__name__}{place}", error)


@contextmanager
def quoted_warnings() -> Iterator[list[Quote]]:
    """Collects the warnings that the filters in force let through. Filters that are set meanwhile stay set."""
    quotes: list[Quote] = []

    def keep(message: Any, category: type[Warning], filename: str, lineno: int, *_: Any, **__: Any) -> None:
        quote = Quote.of(f"Python warned with {category.__name__} at {_place(filename, lineno)}", message)
        if quote not in quotes and len(quotes) < MOST_WARNINGS:
            quotes.append(quote)

    with warnings.catch_warnings():
        pass  # Python shows a warning once for each place; this makes it forget the earlier fits' warnings
    shown, warnings.showwarning = warnings.showwarning, keep
    try:
        yield quotes
    finally:
        warnings.showwarning = shown


def _place(filename: str, line: int | None) -> str:
    return f"{Path(filename).name} line {line}"
