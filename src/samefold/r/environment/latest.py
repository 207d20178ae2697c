"""What CRAN would install today, as requests."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from samefold.r.environment import conda
from samefold.r.environment.assembly import ensure
from samefold.r.environment.cran import Cran
from samefold.r.environment.locks import Build, builds_for
from samefold.r.environment.package_requests import planned_versions
from samefold.r.environment.releases import Description, version_key

# These print, plot, check arguments or pass work along, and so stay pinned unless an upgrade needs them.
# The list is of exceptions so that a new dependency is followed. `future` is not one: it seeds the learners.
NOT_COMPUTING = frozenset({
    "R6", "backports", "checkmate", "cli", "codetools", "digest", "foreach", "generics", "globals", "glue",
    "gplots", "iterators", "lattice", "lifecycle", "listenv", "parallelly", "progressr", "rlang",
})  # fmt: skip


@dataclass(frozen=True)
class Latest:
    requests: list[str]  # for `ensure`: every release that differs from its pin
    held_back: dict[str, str]  # why a package is not at CRAN's release
    current: dict[str, str]  # the versions that are pinned at CRAN's release already


def latest(packages: Iterable[str]) -> Latest:
    """Today's releases of `packages`, and of the packages that they compute with."""
    named, environment = list(packages), ensure([])
    pinned = planned_versions(named)
    on_cran = Cran(environment).current(named)
    part_of_r = {
        name for name, p in environment.packages.items() if p.sha256 == environment.packages["base"].sha256
    }
    followed = [name for name in _followed(named, on_cran, pinned) if name not in {"R", *part_of_r}]

    upgrades, held_back, current = dict[str, Description](), {}, {}
    for name in followed:
        release = on_cran.get(name)
        if release is None:
            held_back[name] = f"CRAN has no current release for R {environment.r_version}"
        elif name in pinned and version_key(release.version) == version_key(pinned[name]):
            current[name] = pinned[name]
        elif release.compiled and not _is_built(release, upgrades.values(), builds_for(named)):
            held_back[name] = f"{release} has compiled code, and conda-forge has no build of it for this R"
        else:
            upgrades[name] = release
    while blocked := _blocked(upgrades, pinned):
        held_back |= blocked
        upgrades = {name: release for name, release in upgrades.items() if name not in blocked}
    return Latest([f"{name}=={release.version}" for name, release in upgrades.items()], held_back, current)


def _followed(named: list[str], on_cran: Mapping[str, Description], pinned: Mapping[str, str]) -> list[str]:
    names = list(dict.fromkeys(named))
    for name in names:  # grows while it is read
        for dependency in on_cran[name].dependencies if name in on_cran else ():
            outgrown = dependency.name in pinned and not dependency.accepts(pinned[dependency.name])
            if dependency.name not in names and (outgrown or dependency.name not in NOT_COMPUTING):
                names.append(dependency.name)
    return names


def _is_built(release: Description, upgrades: Iterable[Description], locked: list[Build]) -> bool:
    versions = {other.name: other.version for other in [*upgrades, release] if other.compiled}
    try:
        conda.with_packages(locked, versions)
    except (conda.NoBuildError, conda.ConflictError):
        return False
    return True


def _blocked(upgrades: Mapping[str, Description], pinned: Mapping[str, str]) -> dict[str, str]:
    versions = {**pinned, **{name: release.version for name, release in upgrades.items()}}
    return {
        name: f"{release} needs {dependency}, which could not be upgraded"
        for name, release in upgrades.items()
        for dependency in release.dependencies
        if dependency.name in versions and not dependency.accepts(versions[dependency.name])
    }
