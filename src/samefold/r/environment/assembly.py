"""From the locks and a study's requests to an installed environment."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from samefold.core.errors import SetupError
from samefold.core.files import json_digest
from samefold.r.environment import cache, conda
from samefold.r.environment.cran import Cran
from samefold.r.environment.installation import check_loading, install_r, lay_over
from samefold.r.environment.installed import REnvironment, RPackage
from samefold.r.environment.locks import Build, builds_digest, builds_for
from samefold.r.environment.package_requests import PackageRequest, parse_requests, pinned_requests
from samefold.r.environment.resolution import Resolution, check_dependencies


def ensure(needs: Iterable[str], requests: Iterable[str] = ()) -> REnvironment:
    """The environment that has the packages in `needs`, at their pins unless `requests` say otherwise.

    Whatever is missing is installed. Otherwise this only reads a few small files.
    """
    needs = sorted(needs)
    wanted = {name: pin for name, pin in pinned_requests().items() if name in needs} | parse_requests(
        requests
    )
    locked = builds_for(wanted)
    key = json_digest([builds_digest(locked), sorted(r.identity() for r in wanted.values())])
    folder = cache.entry("environments", key[:16])
    environment = _restore(cache.build_once(folder, lambda: _record(_assemble(locked, wanted))))
    if not all(package.path.is_dir() for package in environment.packages.values()):
        raise SetupError(
            f"Part of the R environment in {cache.home()} was deleted or moved. "
            "Delete that folder; it is installed again on the next run."
        )
    for name in needs:
        if name not in environment.packages:
            raise SetupError(f"The R package {name} is not pinned. Add {name!r} to `packages` under [r].")
    return environment


def _assemble(locked: list[Build], wanted: Mapping[str, PackageRequest]) -> REnvironment:
    environment = install_r(locked)
    resolution = Resolution(Cran(environment), wanted)
    for name in sorted(wanted):
        resolution.add(name)
    if resolution.binaries:
        try:
            builds = conda.with_packages(locked, resolution.binaries)
        except SetupError as error:
            raise type(error)("\n".join([*resolution.not_on_cran, str(error)])) from error
        environment = install_r(builds)
        _check_binaries(environment, resolution.binaries)

    versions = {name: package.version for name, package in environment.packages.items()}
    versions |= {name: source.description.version for name, source in resolution.sources.items()}
    for source in resolution.sources.values():
        check_dependencies(source.description, versions)
    # R keeps objects from a package's dependencies in its build, so they are part of the build's key.
    base, keys = environment.digest, dict[str, str]()
    for name, source in resolution.sources.items():
        beneath = [keys.get(dependency.name) for dependency in source.description.dependencies]
        keys[name] = json_digest([base, source.sha256, beneath])
        environment = lay_over(environment, source, keys[name])
    check_loading(environment, ["base", *wanted])
    return environment


def _check_binaries(environment: REnvironment, binaries: Mapping[str, str | None]) -> None:
    """Confirm the installed names and versions as R spells them, which is not as conda does."""
    for name, version in binaries.items():
        request, package = PackageRequest(name, version), environment.packages.get(name)
        if package is None or not request.is_met_by(package.version):
            raise SetupError(
                f"conda-forge's {conda.conda_name(name)} does not hold {request}. "
                "Check the name's letter case and the version."
            )


def _record(environment: REnvironment) -> dict[str, Any]:
    return {
        "rscript": str(environment.rscript),
        "libraries": [str(library) for library in environment.libraries],
        "packages": [
            asdict(package) | {"path": str(package.path)} for package in environment.packages.values()
        ],
        "digest": environment.digest,
    }


def _restore(record: dict[str, Any]) -> REnvironment:
    packages = {p["name"]: RPackage(**p | {"path": Path(p["path"])}) for p in record["packages"]}
    libraries = tuple(map(Path, record["libraries"]))
    return REnvironment(
        Path(record["rscript"]), libraries, packages, packages["base"].version, record["digest"]
    )
