"""Seeing what a Python process imports and opens."""

from __future__ import annotations

import hashlib
import os
import pkgutil
import platform
import sys
import sysconfig
import tempfile
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from samefold.core.loaded import Loaded, OpenedFiles, content_digest

_STANDARD = Path(sysconfig.get_path("stdlib"))
# Caches and installers' records, which change while the code that they describe does not.
_DERIVED = (".pyc", ".nbi", ".nbc", ".dist-info", ".egg-info")


def is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def is_standard(path: Path) -> bool:
    return path.is_relative_to(_STANDARD) and not is_installed(path)


class Watch:
    """Records the modules and files that this process loads, but not what compiled code opens by itself."""

    def __init__(self, folder: Path) -> None:
        self._opened = OpenedFiles(folder, [Path(tempfile.gettempdir())])
        self._events: dict[bool, set[str]] = {False: set(), True: set()}  # by whether it was for writing
        self._seen: set[str] = set()
        self._modules: dict[str, dict[str, str]] = {}  # each top-level name's files, with their digests
        self._versions: dict[str, str] = {}
        sys.addaudithook(self._hear)

    def news(self) -> Loaded | None:
        """All that is loaded, or None if that is what it was at the last call."""
        imported = self._note_modules()
        read, written = (self._events[writing].copy() for writing in (False, True))
        opened = self._opened.note(filter(_is_content, read), written)
        for events in self._events.values():
            events.clear()  # hashing them has opened them again
        if not (imported or opened):
            return None
        files = {path: digest for own in self._modules.values() for path, digest in own.items()}
        packages = {"Python": platform.python_version(), **self._versions}
        read_only = sorted(self._opened.digests.keys() - files.keys())
        return Loaded(
            "Python",
            packages,
            {**self._opened.digests, **files},
            read_only,
            [_offer(str(e)) for e in sys.path],
        )

    def _hear(self, event: str, details: tuple[Any, ...]) -> None:
        if event in ("open", "ctypes.dlopen", "sqlite3.connect") and isinstance(
            details[0], (str, bytes, os.PathLike)
        ):
            writing = event == "open" and bool(details[2] & (os.O_WRONLY | os.O_RDWR))
            self._events[writing].add(os.path.abspath(os.fsdecode(details[0])))  # noqa: PTH100

    def _note_modules(self) -> bool:
        grown = set()
        for name in sys.modules.keys() - self._seen:
            self._seen.add(name)
            file = _attributes(name).get("__file__")
            if isinstance(file, str) and not is_standard(path := Path(file).absolute()) and path.is_file():
                top = name.partition(".")[0]
                self._modules.setdefault(top, {})[str(path)] = content_digest(path)
                grown.add(top)
        for top in grown - {"samefold", "__main__", "__mp_main__"}:
            if version := _version(top, self._modules[top]):
                self._versions[top] = version
        return bool(grown)


@cache
def _offer(entry: str) -> str:
    """An entry of the search path, and a digest of its modules' names, since a new one may shadow another."""
    names = sorted(module.name for module in pkgutil.iter_modules([entry]))
    return f"{entry} {hashlib.sha256(repr(names).encode()).hexdigest()[:12]}"


def _attributes(module: str) -> dict[str, Any]:
    """Without `getattr`, which would make a lazy module load."""
    try:
        return dict(object.__getattribute__(sys.modules.get(module), "__dict__"))
    except AttributeError:
        return {}


def _is_content(name: str) -> bool:
    path = Path(name)
    return not is_standard(path) and not any(part.endswith(_DERIVED) for part in path.parts)


def _version(name: str, files: dict[str, str]) -> str:
    """Empty for an installed module that has none, which is then a part of some other package."""
    stated = _attributes(name).get("__version__")
    version, path = stated if isinstance(stated, str) else "", Path(min(files))
    if not is_installed(path):
        digest = hashlib.sha256("".join(sorted(files.values())).encode()).hexdigest()
        return f"{version} sha256:{digest[:12]}".strip()
    if name.startswith("_"):
        return ""
    root = [str(folder) for folder in path.parents if is_installed(folder)][-1]
    return version or next((found.version for found in metadata.distributions(name=name, path=[root])), "")
