"""An output folder: one writer at a time, and nothing replaced that samefold did not write."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from samefold.core.errors import InputError, listing
from samefold.core.files import file_digest, write_atomically

FORMAT = 2
MANIFEST = "manifest.json"
_LOCK = ".samefold.lock"
_PARTIAL = re.compile(r"\..+\.[0-9a-f]{32}\.partial")  # as `write_atomically` names them
_OF_A_FINISHED_OUTPUT = ("command", "drifted", "headline", "passed", "provenance", "settings")
_ELSEWHERE = "Choose another folder with --out"


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """The folder's manifest, or None if it has none that samefold wrote."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not isinstance(manifest, dict) or not {"format", "kind", "files"} <= manifest.keys():
        return None
    if manifest["format"] not in range(1, FORMAT + 1):
        raise InputError(
            f"{folder / MANIFEST} has format {manifest['format']}, and this samefold reads up to format {FORMAT}. "
            "Upgrade samefold."
        )
    return manifest


@contextmanager
def claim(out: Path, kind: str) -> Iterator[dict[str, Any]]:
    """Hold `out` for a `kind` of output, and yield its manifest so far."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. {_ELSEWHERE}.")
    _refuse_other_contents(out, kind)
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another samefold is writing to {out}. {_ELSEWHERE}, or wait for it.") from None
    try:
        _refuse_other_contents(out, kind)  # another command may have come and gone since the first look
        remove_partial_files(out)
        manifest = read_manifest(out)
        if manifest is None:
            manifest = {"format": FORMAT, "kind": kind, "files": {}}
            _write_manifest(out, manifest)
        yield manifest
    finally:
        lock.release()


def publish(out: Path, files: Mapping[str, bytes | str], manifest: Mapping[str, Any]) -> None:
    """Replace the files of a claimed folder with `files`, and account for them in its manifest."""
    earlier = read_manifest(out)
    assert earlier is not None, "publish needs a claimed folder"
    ours = {*earlier["files"], *earlier.get("writing", ())}
    in_the_way = [name for name in files if name not in ours and (out / name).exists()]
    if in_the_way:
        raise InputError(f"samefold did not write {listing(in_the_way)} in {out}. Move it, and run again.")
    # Named before they exist, so that an interruption leaves no file that looks like someone else's.
    _write_manifest(out, {**_unfinished(earlier), "writing": sorted({*ours, *files})})
    for name, content in files.items():
        write_atomically(out / name, content)
    for name in ours - files.keys():
        if Path(name).name == name:
            (out / name).unlink(missing_ok=True)
    digests = {name: file_digest(out / name) for name in sorted(files)}
    _write_manifest(out, {**manifest, "format": FORMAT, "kind": earlier["kind"], "files": digests})


def begin(out: Path, entries: Mapping[str, Any]) -> None:
    """Record what is under way in a claimed folder, whose files are still those of any earlier output."""
    _write_manifest(out, {**_unfinished(read_manifest(out) or {}), **entries, "format": FORMAT})


def _unfinished(manifest: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in manifest.items() if name not in _OF_A_FINISHED_OUTPUT}


def remove_partial_files(folder: Path) -> None:
    """Clear what a killed writer left in a claimed folder."""
    for path in folder.glob("*.partial"):
        if _PARTIAL.fullmatch(path.name):
            path.unlink()


def _refuse_other_contents(out: Path, kind: str) -> None:
    manifest = read_manifest(out)
    if manifest is None:
        names = sorted(p.name for p in out.glob("*") if p.name != _LOCK and not _PARTIAL.fullmatch(p.name))
        if names:
            raise InputError(
                f"{out} holds files that samefold did not write: {listing(names)}. {_ELSEWHERE}."
            )
    elif manifest["kind"] != kind:
        raise InputError(f"{out} holds a samefold {manifest['kind']}, not a {kind}. {_ELSEWHERE}.")


def _write_manifest(out: Path, manifest: Mapping[str, Any]) -> None:
    write_atomically(out / MANIFEST, json.dumps(manifest, indent=2, ensure_ascii=False) + "\n")
