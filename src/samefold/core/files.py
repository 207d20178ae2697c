"""Where shipped files are, and how files are hashed and replaced."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from uuid import uuid4

PACKAGE = Path(__file__).parents[1]


def shipped(folder: str) -> Path:
    """`r_runner` or `containers`: inside the package in a wheel, at the top of a checkout."""
    inside = PACKAGE / "_shipped" / folder
    return inside if inside.is_dir() else PACKAGE.parents[1] / folder


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest_if_present(path: Path) -> str | None:
    return file_digest(path) if path.is_file() else None


def json_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def source_digest(paths: Iterable[Path]) -> str:
    """One digest for several source files, wherever they are installed."""
    return json_digest(sorted((path.name, file_digest(path)) for path in paths))


def write_atomically(path: Path, content: bytes | str) -> None:
    """Leave the old file or the whole new one, whenever the process or the disk gives out."""
    partial = path.with_name(f".{path.name}.{uuid4().hex}.partial")
    try:
        with partial.open("wb") as stream:
            stream.write(content.encode() if isinstance(content, str) else content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = str(path)  # a failed write does not say which disk is full
        raise
    finally:
        partial.unlink(missing_ok=True)
