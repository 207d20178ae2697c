"""The cache, where a folder is either complete or counts as absent."""

import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from samefold.core.errors import SetupError
from samefold.core.files import write_atomically

MARKER = ".complete.json"


def home() -> Path:
    return Path(os.environ.get("SAMEFOLD_HOME") or user_cache_path("samefold")).expanduser().resolve()


def entry(kind: str, name: str) -> Path:
    return (home() / kind).resolve() / name


def record_of(folder: Path) -> Any:
    """What `build_once` recorded, or None unless the folder is complete."""
    marker = folder / MARKER
    return json.loads(marker.read_bytes()) if marker.is_file() else None


def build_once(folder: Path, build: Callable[[], Any]) -> Any:
    """Have `build` fill `folder` unless that was done before, and return the JSON record that it gave.

    A conda prefix cannot be moved, so the work is done in place and a marker is written last.
    """
    record = record_of(folder)
    if record is not None:
        return record
    from filelock import FileLock  # it imports asyncio, which a warm start can do without

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            record = record_of(folder)
            return _build(folder, build) if record is None else record
    except OSError as error:
        raise SetupError(
            f"Cannot write to the cache at {folder.parent}: {error}. "
            "Free some space, or set SAMEFOLD_HOME to a folder that you can write to."
        ) from error


def _build(folder: Path, build: Callable[[], Any]) -> Any:
    shutil.rmtree(folder, ignore_errors=True)  # what a killed install left
    folder.mkdir()
    try:
        write_atomically(folder / MARKER, json.dumps(build()))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return record_of(folder)
