"""Writing the lock files from containers/pins.toml."""

import json
import re
import tomllib
from collections.abc import Mapping
from importlib.metadata import requires
from pathlib import Path
from typing import Any

from samefold.core.errors import SetupError
from samefold.core.files import shipped, write_atomically
from samefold.r.environment import conda
from samefold.r.environment.cran import Cran
from samefold.r.environment.installation import install_r
from samefold.r.environment.locks import REFERENCE_PLATFORM, Build, lock_file, this_platform
from samefold.r.environment.package_requests import PackageRequest, pinned_requests


def write_locks() -> list[Path]:
    """Lock R for this platform and CRAN's sources; on the container's platform, its Python too."""
    platform = this_platform()
    if not platform.startswith(("linux-", "osx-")):
        raise SetupError(f"The pinned R runs on Linux and macOS, not on {platform}. Run with --container.")
    wanted = tomllib.loads((shipped("containers") / "pins.toml").read_text("utf-8"))
    builds = conda.solve(wanted["r"]["conda"], platform)
    r = install_r(builds)  # only the installed packages tell R's names and versions
    locks: dict[str, Any] = {
        f"r-{platform}": {"versions": {name: p.version for name, p in r.packages.items()}, "builds": builds},
        "cran": {
            name: _source_pin(Cran(r), PackageRequest(name, v)) for name, v in wanted["r"]["cran"].items()
        },
        f"on-demand-{platform}": _on_demand_lock(wanted["r"]["on_demand"], builds),
    }
    if platform == REFERENCE_PLATFORM:
        container = wanted["container"]
        installer = conda.solve([container["installer"]], platform)
        locks[f"python-{platform}"] = {
            "installer": installer,
            "builds": conda.solve(container["conda"] + python_specs(container["conda_names"]), platform),
        }
    try:
        for name, lock in locks.items():
            write_atomically(lock_file(name), _one_build_a_line(lock))
    except OSError as error:
        raise SetupError(f"Cannot write the locks: {error}. Install samefold where you can write.") from error
    return [lock_file(name) for name in locks]


def python_specs(conda_names: Mapping[str, str]) -> list[str]:
    """samefold's own requirements, with the file formats, under conda's names."""
    pattern = re.compile(r"""([\w.-]+)([^;]*)(; *extra *== *['"]formats['"])?""")
    matches = filter(None, map(pattern.fullmatch, requires("samefold") or []))
    return [f"{conda_names.get(match[1], match[1])} {match[2]}" for match in matches]


def _on_demand_lock(wanted: Mapping[str, Any], locked: list[Build]) -> dict[str, Any]:
    """Each package is solved beside those before it, so that one study can use them all."""
    r, platform, kept, lock = install_r(locked), this_platform(), list(locked), {}
    names = {build["name"] for build in locked}
    for name, pin in wanted.items():
        added = [build for build in conda.solve(pin["conda"], platform, kept) if build["name"] not in names]
        kept += added
        packages = install_r([*locked, *added]).packages
        lock[name] = _source_pin(Cran(r), PackageRequest(name, pin["version"])) | {
            "versions": {other: p.version for other, p in packages.items() if other not in r.packages},
            "builds": added,
        }
    return lock


def _source_pin(cran: Cran, request: PackageRequest) -> dict[str, Any]:
    """A release that was pinned before must still have the same hash."""
    before = pinned_requests().get(request.name)
    source = cran.source(before if before and request.is_met_by(before.version or "") else request)
    return {"version": source.description.version, "sha256": source.sha256}


def _one_build_a_line(lock: Mapping[str, Any]) -> str:
    text = json.dumps(lock, indent=1)
    return re.sub(r'\{\s+"name"[^}]+\}', lambda build: json.dumps(json.loads(build[0])), text) + "\n"
