"""A conversation with R: the files it is pointed to, its reply, and the check of its receipt."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from samefold.arrays import Floats
from samefold.bridge.environment import REnvironment, version_key
from samefold.bridge.process import Child
from samefold.errors import ReceiptError, SetupError, listing
from samefold.files import shipped

# R's own starting heap is so small that a quick fit spends a fifth of its time collecting garbage.
_HEAP = ("--min-vsize=128M", "--min-nsize=3M")


@dataclass(frozen=True)
class Source:
    """Some columns of one record batch in an Arrow file, with the digests that Python has for them."""

    path: Path
    batch: int
    digests: Mapping[str, str]
    # Text columns that take their levels from another.
    levels_from: Mapping[str, str] = field(default_factory=dict)
    # Columns that the file has under another name.
    stored_as: Mapping[str, str] = field(default_factory=dict)

    def describe(self) -> dict[str, Any]:
        return {
            "path": str(self.path),
            "batch": self.batch,
            "columns": list(self.digests),
            "stored_as": [self.stored_as.get(name, name) for name in self.digests],
            "levels_from": dict(self.levels_from),
        }


@dataclass(frozen=True)
class Request:
    adapter: str
    options: Mapping[str, Any]
    packages: Sequence[str] = ()
    sample: Source | None = None
    tables: Mapping[str, Source] = field(default_factory=dict)
    seed: int = 0
    detail: bool = False

    def encode(self) -> bytes:
        body = {
            "adapter": self.adapter,
            "options": self.options,
            "packages": self.packages,
            "sample": self.sample and self.sample.describe(),
            "tables": {name: source.describe() for name, source in self.tables.items()},
            "seed": self.seed % 2**31,
            "detail": self.detail,
        }
        return json.dumps(body, ensure_ascii=False).encode()


@dataclass(frozen=True)
class Reply:
    estimands: list[str]
    vectors: dict[str, Floats]
    error: str | None
    warnings: list[str]
    faults: list[str]
    sources: list[str]
    text: list[str]

    @property
    def columns(self) -> dict[str, Floats]:
        """The numeric columns of the adapter's table of estimates."""
        return {
            name.removeprefix("column/"): v for name, v in self.vectors.items() if name.startswith("column/")
        }


class Engine(Protocol):
    """Somewhere that R runs."""

    def call(self, request: Request, time_limit: float | None = None) -> Reply: ...


class RWorker:
    """A persistent, sealed R process, started on first use and replaced if it is lost."""

    def __init__(self, environment: REnvironment) -> None:
        self._environment = environment
        self._child: Child | None = None

    def call(self, request: Request, time_limit: float | None = None) -> Reply:
        if self._child is None or not self._child.alive:
            command: list[str | Path] = [
                self._environment.rscript,
                "--vanilla",
                *_HEAP,
                shipped("r_runner") / "worker.R",
            ]
            self._child = Child(command, self._environment.variables)
            # Starting R and its packages is no part of a fit's time.
            self._exchange(self._child, Request("nothing", {}, ["arrow", *request.packages]), None)
        return self._exchange(self._child, request, time_limit)

    def close(self) -> None:
        if self._child is not None:
            self._child.close()

    def _exchange(self, child: Child, request: Request, time_limit: float | None) -> Reply:
        child.send(request.encode())
        header, numbers = child.receive(time_limit), child.receive(time_limit)
        try:
            return checked_reply(request, header, numbers, self._environment)
        except (ReceiptError, SetupError):
            child.close()  # it reports each package once, and must not get a second chance
            raise


def checked_reply(
    request: Request, header: bytes | bytearray, numbers: bytes | bytearray, environment: REnvironment
) -> Reply:
    said = json.loads(header.decode(errors="replace"))
    error = said["error"][0] if said["error"] else None
    _check_packages(said["packages"], environment)
    if said["unsupported"][0] or (error and request.adapter == "nothing"):
        raise SetupError(f"R cannot run this method. {error} Choose another release with --r.")
    _check_values(request, said["digests"], error)
    doubles = np.frombuffer(numbers, "<f8")
    # R's NA is a signalling NaN, on which numpy's arithmetic would warn.
    values = np.split(np.where(np.isnan(doubles), np.nan, doubles), np.cumsum(said["lengths"])[:-1])
    vectors = dict(zip(said["vectors"], values, strict=True))
    return Reply(
        said["estimands"], vectors, error, said["warnings"], said["faults"], said["sources"], said["text"]
    )


def _check_values(request: Request, reported: list[str], error: str | None) -> None:
    sources = [*([request.sample] if request.sample else []), *request.tables.values()]
    sent = [(name, digest) for source in sources for name, digest in source.digests.items()]
    if len(reported) != len(sent):
        raise ReceiptError(f"R could not read the sample: {error}")
    changed = [repr(name) for (name, digest), theirs in zip(sent, reported, strict=True) if digest != theirs]
    if changed:
        raise ReceiptError(
            f"R read other values than Python in column {listing(changed)}, so no comparison would be valid. "
            "The shared Arrow file may be damaged; run again."
        )


def _check_packages(reported: list[str], environment: REnvironment) -> None:
    r_home = environment.rscript.resolve().parents[1]
    for name, version, folder in zip(reported[::3], reported[1::3], reported[2::3], strict=True):
        path, expected = Path(folder).resolve(), environment.packages.get(name)
        if expected is None and path.is_relative_to(r_home):
            continue  # part of R itself
        if (
            expected is None
            or path != expected.path.resolve()
            or version_key(version) != version_key(expected.version)
        ):
            pinned = f"{expected.version} at {expected.path}" if expected else "no such package"
            raise ReceiptError(
                f"R loaded {name} {version} from {path}, but the environment has {pinned}. Remove that copy, "
                "or ask for its release with --r."
            )
