"""Reading the lock files. They name builds and hashes; addresses are found at run time."""

import json
import platform
import sys
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, TypedDict

from samefold.core.errors import SetupError
from samefold.core.files import json_digest, shipped

# The container's platform. Its lock also answers for machines that have none and install nothing.
REFERENCE_PLATFORM = "linux-64"


class Build(TypedDict):
    """One conda-forge package file."""

    name: str
    version: str
    build: str
    subdir: str
    file: str
    size: int
    sha256: str


class RLock(TypedDict):
    builds: list[Build]
    versions: dict[str, str]  # of the R packages in those builds, by R's names


class SourcePin(TypedDict):
    version: str
    sha256: str


class OnDemandPin(SourcePin, RLock):
    """A source release, with the builds that it needs beyond the lock of R."""


def this_platform() -> str:
    """conda's name for this machine's platform."""
    system = {"darwin": "osx", "win32": "win"}.get(sys.platform, sys.platform)
    machine = platform.machine().lower()
    return f"{system}-{'64' if machine in {'x86_64', 'amd64'} else machine}"


def lock_file(name: str) -> Path:
    return shipped("containers") / "locks" / f"{name}.json"


def read_lock(name: str) -> Any:
    return json.loads(lock_file(name).read_bytes())


def r_lock() -> RLock:
    name = f"r-{this_platform()}"
    if not lock_file(name).is_file():
        raise SetupError(
            f"There is no lock of R for this platform, {this_platform()}. Run with --container, "
            "or, on Linux or macOS, make a lock with `samefold env lock`."
        )
    lock: RLock = read_lock(name)
    return lock


def _nearest_lock(kind: str) -> Any:
    own = f"{kind}-{this_platform()}"
    return read_lock(own if lock_file(own).is_file() else f"{kind}-{REFERENCE_PLATFORM}")


def locked_versions() -> dict[str, str]:
    return dict(_nearest_lock("r")["versions"])


def on_demand_pins() -> dict[str, OnDemandPin]:
    """The releases that only a study which names them installs, so that no other environment holds their builds."""
    return dict(_nearest_lock("on-demand"))


def builds_for(packages: Collection[str]) -> list[Build]:
    """The locked builds, with those that `packages` add."""
    added = [build for name, pin in on_demand_pins().items() if name in packages for build in pin["builds"]]
    return list({build["name"]: build for build in [*r_lock()["builds"], *added]}.values())


def pinned_sources() -> dict[str, SourcePin]:
    """The releases that come from CRAN source when a study needs them."""
    return dict(read_lock("cran"))


def builds_digest(builds: Iterable[Build]) -> str:
    return json_digest(sorted(build["sha256"] for build in builds))


def pins() -> dict[str, Any]:
    """The pins as a manifest records them, the same on every platform."""
    lock = read_lock(f"r-{REFERENCE_PLATFORM}")
    return {
        "r_version": lock["versions"]["base"],
        "conda_lock": builds_digest(lock["builds"]),
        "conda": lock["versions"],
        "cran": pinned_sources(),
    }
