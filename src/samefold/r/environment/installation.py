"""Installing R from conda builds, and laying source packages over it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from samefold.core.errors import SetupError
from samefold.core.files import json_digest, shipped
from samefold.r.environment import cache, conda
from samefold.r.environment.cran import PackageSource
from samefold.r.environment.installed import REnvironment, RPackage, last_words
from samefold.r.environment.locks import Build, builds_digest
from samefold.r.environment.progress import progress
from samefold.r.environment.releases import Description, tree_digest

_LIBRARY = Path("lib/R/library")


def install_r(builds: Sequence[Build]) -> REnvironment:
    prefix, found = conda.install(builds, "R", _survey)
    hashes = {build["name"]: build["sha256"] for build in builds}
    packages = {
        name: RPackage(
            name,
            version,
            prefix / _LIBRARY / name,
            hashes.get(conda.conda_name(name), hashes["r-base"]),
            "conda-forge",
            installed_digest,
        )
        for name, (version, installed_digest) in found.items()
    }
    return REnvironment(
        prefix / "bin/Rscript",
        (prefix / _LIBRARY,),
        packages,
        packages["base"].version,
        builds_digest(builds),
    )


def _survey(prefix: Path) -> dict[str, tuple[str, str]]:
    folders = sorted(meta.parents[1] for meta in (prefix / _LIBRARY).glob("*/Meta/package.rds"))
    return {folder.name: (Description.read(folder).version, tree_digest(folder)) for folder in folders}


def lay_over(below: REnvironment, source: PackageSource, build_key: str) -> REnvironment:
    """`below` with one more library in front. `build_key` stands for all that the build depends on."""
    name = source.description.name
    library = cache.entry("libraries", f"{name}-{build_key[:16]}")
    installed_digest = cache.build_once(library, lambda: _install_source(below, source, library))
    package = RPackage(
        name, source.description.version, library / name, source.sha256, source.origin, installed_digest
    )
    return replace(
        below,
        libraries=(library, *below.libraries),
        packages={**below.packages, name: package},
        digest=json_digest([below.digest, name, source.sha256]),
    )


def _install_source(below: REnvironment, source: PackageSource, library: Path) -> str:
    name = source.description.name
    # R writes to a folder of its own, so one that outlives a killed parent cannot touch the next attempt.
    with progress(f"Installing {source.description}"), TemporaryDirectory(dir=library) as staging:
        finished = below.execute("R", ["CMD", "INSTALL", "--no-docs", f"--library={staging}", source.folder])
        if finished.returncode or not Path(staging, name).is_dir():
            raise SetupError(
                f"{source.description} cannot be installed under R {below.r_version}:\n"
                f"{last_words(finished)}\nMend the source, or choose another release."
            )
        Path(staging, name).rename(library / name)
    return tree_digest(library / name)


def check_loading(environment: REnvironment, names: Iterable[str]) -> None:
    """Prove that R loads each package, from the folder that it should."""
    paths = [environment.packages[name].path for name in names]
    finished = environment.execute("Rscript", [shipped("r_runner") / "env_load.R", *paths])
    if finished.returncode:
        raise SetupError(
            f"R cannot load the requested packages together:\n{last_words(finished)}\n"
            "Choose releases that work with each other."
        )
