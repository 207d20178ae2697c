"""What a process had loaded when it made a fit, in either language."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

_SYSTEM = [
    Path("/", name)
    for name in ["bin", "dev", "etc", "lib", "proc", "sys", "usr/bin", "usr/lib", "usr/share", "var/cache"]
]


@dataclass(frozen=True)
class Loaded:
    language: str
    # Each one's version, the language's own included; with a digest where a version does not identify the code.
    packages: dict[str, str]
    files: dict[str, str] = field(
        default_factory=dict
    )  # the digest of each that was imported or read, by path
    opened: list[str] = field(default_factory=list)  # those that were read, and not imported
    search: list[str] = field(default_factory=list)  # where it looked for packages
    sought: list[str] = field(default_factory=list)  # paths that R tested for, and patterns that it listed

    @cached_property
    def text(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


class OpenedFiles:
    """The files that users' code reads and does not itself write. The system's own are left out."""

    def __init__(self, folder: Path, ignored: Iterable[Path]) -> None:
        self.digests: dict[str, str] = {}
        self._folder, self._ignored = folder, list(ignored)
        self._states: dict[str, tuple[int, ...]] = {}
        self._written: set[str] = set()

    def matters(self, name: str) -> bool:
        path = Path(name)
        foreign = [] if path.is_relative_to(self._folder) else _SYSTEM
        return name not in self._written and not any(map(path.is_relative_to, [*self._ignored, *foreign]))

    def note(self, read: Iterable[str], written: Iterable[str]) -> bool:
        """Take in what one call opened, and say whether that changed anything."""
        changed = False
        for name in written:
            self._written.add(name)
            changed |= self.digests.pop(name, None) is not None
        for name in filter(self.matters, read):
            try:
                status = Path(name).stat()
                state = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                if self._states.get(name) != state and Path(name).is_file():
                    self._states[name], self.digests[name], changed = state, content_digest(name), True
            except OSError:
                continue  # it was asked for, and is not to be had
        return changed


def content_digest(path: str | os.PathLike[str]) -> str:
    digest = hashlib.sha256()
    with Path(path).open("rb") as stream:
        while block := stream.read(2**20):
            digest.update(block)
    return digest.hexdigest()
