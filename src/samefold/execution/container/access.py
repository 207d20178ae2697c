"""Who the container runs as, and which of the caller's files it sees."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from samefold.core.errors import InputError
from samefold.io.folder import read_manifest

NOBODY = 65534
SCRATCH = Path("/run/samefold")  # not /tmp, where the caller's own files may be
CACHE = Path("/opt/samefold/cache")


def container_user() -> tuple[int, int]:
    """The user to run as: the caller, so that results are theirs, but never root."""
    return (os.getuid(), os.getgid()) if os.getuid() else (NOBODY, NOBODY)


def mounts(inputs: Iterable[Path], out: Path, cache: Path) -> list[dict[str, Any]]:
    """Inputs and `out` at their own paths, so that arguments and study files mean the same inside."""
    writable = dict.fromkeys((spelling for path in inputs for spelling in _spellings(path)), False)
    for path in writable:
        _check_readable(path)
    writable |= dict.fromkeys(_spellings(out), True)
    for path in writable:
        if any(own.is_relative_to(path) for own in (SCRATCH, CACHE, Path("/usr/bin"))):
            raise InputError(f"{path} would hide the container's own files. Use a folder of the study's own.")
    # A link inside a mounted folder is followed there, and its target is mounted too.
    targets = [p for p in writable if p == p.resolve() or not any(up in writable for up in p.parents)]
    return [*(_bind(p.resolve(), p, writable[p]) for p in targets), _bind(cache, CACHE, True)]


def check_out(out: Path) -> None:
    """Refuse an --out that holds other things, which would be mounted writable with it."""
    has_files = out.is_file() or any(not path.name.startswith(".") for path in out.glob("*"))
    if has_files and read_manifest(out) is None:
        raise InputError(f"samefold did not write what is at {out}. Choose another folder with --out.")


@contextmanager
def lent(folder: Path) -> Iterator[None]:
    """Let the container's user write to root's folder, and give root all of it back."""
    borrower = container_user()
    if borrower[0] == os.getuid():
        yield
        return
    try:
        _hand_over(folder, 0, borrower[0])
        yield
    finally:
        _hand_over(folder, borrower[0], 0, os.getgid())


def _hand_over(folder: Path, owner: int, new_owner: int, new_group: int = -1) -> None:
    for path in [folder.resolve(), *folder.rglob("*")]:
        status = path.lstat()
        if status.st_uid == owner:
            os.lchown(path, new_owner, new_group if status.st_gid == NOBODY else -1)


def _spellings(path: Path) -> list[Path]:
    return [Path(os.path.normpath(path.absolute())), path.resolve()]


def _bind(source: Path, target: Path, writable: bool) -> dict[str, Any]:
    return {"Type": "bind", "Source": str(source), "Target": str(target), "ReadOnly": not writable}


def _check_readable(path: Path) -> None:
    if not path.exists():
        raise InputError(f"There is no file or folder at {path}. Check the path.")
    needed = stat.S_IXOTH if path.is_dir() else stat.S_IROTH
    if os.getuid() == 0 and not path.stat().st_mode & needed:
        raise InputError(
            f"The container does not run as root, so it cannot read {path}. "
            "Run samefold as the file's ordinary owner, or allow it with `chmod o+rX`."
        )
