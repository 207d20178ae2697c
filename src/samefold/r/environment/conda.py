"""conda-forge: solving for exact builds, and installing them into a prefix."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from samefold.core.errors import RegistryError, SetupError
from samefold.r.environment import cache
from samefold.r.environment.locks import Build, builds_digest, this_platform
from samefold.r.environment.progress import progress

# r-base depends on these only to compile packages. Leaving them out saves about 1 GB.
COMPILERS = (
    "gcc_*", "gxx_*", "gfortran_*", "binutils_*", "ld_impl_*", "sysroot_*", "kernel-headers_*",
    "*-devel_linux-*", "libsanitizer",
)  # fmt: skip
_UNREACHABLE = re.compile(
    r"error sending request|HTTP status|request failed|error decoding response|could not find subdir"
    r"|failed to fetch.*No such file",
    re.IGNORECASE | re.DOTALL,
)


class NoBuildError(RegistryError):
    """conda-forge answered, and does not have the release."""


class ConflictError(SetupError):
    """conda-forge has the release, but not for the locked builds."""


def channel_address() -> str:
    return str(_ask_rattler("find conda-forge", action="address"))


def solve(specs: Sequence[str], platform: str, keep: Iterable[Build] = ()) -> list[Build]:
    """The builds, compilers aside, that satisfy `specs` without changing any of `keep`."""
    constraints = [f"{build['name']} =={build['version']} {build['build']}" for build in keep]
    with progress("Asking conda-forge for builds"):
        builds = _ask_rattler(
            f"find {', '.join(specs)}",
            action="solve",
            platform=platform,
            specs=specs,
            constraints=constraints,
        )
    return sorted((b for b in builds if not any(fnmatch(b["name"], c) for c in COMPILERS)), key=_name)


def with_packages(locked: Sequence[Build], versions: Mapping[str, str | None]) -> list[Build]:
    """The locked builds, with these R packages added or replaced and nothing else changed."""
    specs = {conda_name(name): version for name, version in versions.items()}
    kept = [build for build in locked if build["name"] not in specs]
    # conda-forge writes R's 4.1-8 as 4.1_8, and takes that to equal 4.1.8.
    wanted = [f"{name} =={v.replace('-', '_')}" if v else name for name, v in specs.items()]
    solved = solve(wanted, this_platform(), keep=kept)
    return sorted({build["name"]: build for build in [*solved, *kept]}.values(), key=_name)


def conda_name(r_name: str) -> str:
    return f"r-{r_name.lower()}"


def install(builds: Sequence[Build], label: str, survey: Callable[[Path], Any]) -> tuple[Path, Any]:
    """A prefix that holds exactly `builds`, and what `survey` found in it when it was new."""
    prefix = cache.entry("conda", builds_digest(builds)[:16])

    def build() -> Any:
        megabytes = sum(build["size"] for build in builds) / 1e6
        with progress(f"Installing {label} (up to {megabytes:.0f} MB to download)", len(builds)) as advance:
            _ask_rattler(f"install {label}", advance, action="install", prefix=str(prefix), builds=builds)
        return survey(prefix)

    return prefix, cache.build_once(prefix, build)


def _name(build: Build) -> str:
    return build["name"]


def _ask_rattler(goal: str, advance: Callable[[], None] = lambda: None, **job: Any) -> Any:
    job["channel"] = os.environ.get("SAMEFOLD_CONDA_CHANNEL") or "conda-forge"
    job["cache"] = str(cache.entry("conda", "downloads"))
    command = [sys.executable, "-P", str(Path(__file__).with_name("rattler_child.py"))]
    # In its own session, so that Ctrl-C reaches this process alone. The child ends when its stdin closes.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as child:
        assert child.stdin and child.stdout
        try:
            print(json.dumps(job), file=child.stdin, flush=True)
            for message in map(json.loads, child.stdout):
                if "result" in message:
                    return message["result"]
                if "error" in message:
                    raise _failure(goal, message["error"])
                advance()
        finally:
            child.kill()
            child.wait()
    raise SetupError(f"Cannot {goal}: the installer stopped with status {child.returncode}. Try again.")


def _failure(goal: str, reason: str) -> SetupError:
    lines = list(dict.fromkeys(filter(str.strip, reason.splitlines())))  # the solver repeats itself
    told = f"Cannot {goal}:\n" + "".join(f"  {line}\n" for line in lines[:10])
    if "mismatch" in reason:
        return SetupError(
            f"{told}That file does not have the locked sha256, so it was not used. "
            "Try again, or set SAMEFOLD_CONDA_CHANNEL to another mirror of conda-forge."
        )
    if _UNREACHABLE.search(reason):
        return RegistryError(
            f"{told}Check the network, or set SAMEFOLD_CONDA_CHANNEL to a mirror of conda-forge."
        )
    if "No candidates were found" in reason:
        return NoBuildError(
            f"{told}conda-forge has no such build. Check the name, or choose another release."
        )
    if "Cannot solve" in reason:
        return ConflictError(f"{told}No build fits the pinned R and its packages. Choose another release.")
    return SetupError(f"{told}Check that {cache.home()} can be written and has 1 GB free.")
