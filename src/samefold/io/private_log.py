"""The one file of an output folder that may quote rows: what libraries and plug-ins said about real data."""

import os
from collections.abc import Sequence
from pathlib import Path

PRIVATE_LOG = "private.log"
_HEADING = "PRIVATE: these messages may quote rows of your data. Do not hand this file over with the report."
_MOST_SHOWN, _LONGEST = 6, 400


class PrivateLog:
    """The log of text that may quote rows. It only grows; with no folder, nothing is written."""

    def __init__(self, folder: Path | None) -> None:
        self.lines: list[str] = []  # those of this run
        self._path = folder and folder / PRIVATE_LOG
        self._seen: set[str] = set()
        earlier = self._path.read_text("utf-8", "replace") if self._path and self._path.exists() else ""
        self._written = set(earlier.splitlines())

    def add(self, lines: Sequence[str]) -> None:
        self.lines += [line for line in dict.fromkeys(lines) if line not in self._seen]
        self._seen.update(lines)
        new = [line for line in dict.fromkeys([_HEADING, *lines]) if line not in self._written]
        if lines and new and self._path:
            self._written.update(new)
            owner_only = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            with os.fdopen(owner_only, "a", encoding="utf-8", errors="replace") as log:
                print(*new, sep="\n", file=log)


def brief(lines: Sequence[str]) -> list[str]:
    """The first few lines, shortened, for a screen."""
    rest = [f"and {len(lines) - _MOST_SHOWN:,} more."] * (len(lines) > _MOST_SHOWN)
    return [line[:_LONGEST] + " …" * (len(line) > _LONGEST) for line in lines[:_MOST_SHOWN]] + rest
