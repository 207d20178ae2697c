"""An installed R environment, and how to start a process in it."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeAlias

from samefold.r.environment.releases import tree_digest

PackageOrigin: TypeAlias = Literal["conda-forge", "CRAN", "local"]


@dataclass(frozen=True)
class RPackage:
    name: str
    version: str  # as its DESCRIPTION spells it
    path: Path
    sha256: str  # of the conda package, the CRAN tarball or the local folder's files
    source: PackageOrigin
    installed_digest: str = field(default="", repr=False)  # of the files under `path`, when installed


@dataclass(frozen=True)
class REnvironment:
    rscript: Path
    libraries: tuple[Path, ...]  # in search order
    packages: Mapping[str, RPackage] = field(hash=False, repr=False)  # what R must load under each name
    r_version: str
    digest: str  # the same on every machine that has the same builds and sources

    @property
    def prefix(self) -> Path:
        return self.rscript.resolve().parents[1]

    @property
    def releases(self) -> dict[str, str]:
        """R's version, and that of each package that is not part of R. A source folder is known by its files."""
        return {"R": self.r_version} | {
            name: package.version + f" sha256:{package.sha256[:12]}" * (package.source == "local")
            for name, package in self.packages.items()
            if (package.version, package.sha256) != (self.r_version, self.packages["base"].sha256)
        }

    def variables(self, tmp: Path) -> dict[str, str]:
        """The whole process environment. With `--vanilla`, nothing of the user's reaches R."""
        return {
            "PATH": f"{self.rscript.parent}:/usr/bin:/bin",
            "HOME": str(tmp),
            "TMPDIR": str(tmp),
            "LANG": "C.UTF-8",
            "LC_COLLATE": "C",  # decides the order of factor levels
            "TZ": "UTC",
            "R_LIBS": os.pathsep.join(map(str, self.libraries)),
            "R_LIBS_USER": "NULL",  # a user's library shadows the pins even under --vanilla
            "R_LIBS_SITE": "NULL",
            "OPENBLAS_NUM_THREADS": "1",  # the thread count changes the last bits of a fit
            "OMP_NUM_THREADS": "1",
        }

    def describe(self) -> dict[str, Any]:
        """For manifests: no paths and no hosts."""
        return {
            "r_version": self.r_version,
            "digest": self.digest,
            "packages": {
                name: {"version": package.version, "source": package.source, "sha256": package.sha256}
                for name, package in sorted(self.packages.items())
            },
        }

    def altered(self) -> list[RPackage]:
        """The packages whose files have changed since they were installed. Takes about a second."""
        return [p for p in self.packages.values() if tree_digest(p.path) != p.installed_digest]

    def execute(
        self, program: str, arguments: Sequence[str | Path], variables: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Run `R` or `Rscript` to its end in an empty folder, and capture both its streams apart."""
        with TemporaryDirectory(prefix="samefold-") as tmp:
            return subprocess.run(
                [self.rscript.with_name(program), "--vanilla", *arguments],
                env={**self.variables(Path(tmp)), **(variables or {})},
                cwd=tmp,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                check=False,
            )


def last_words(finished: subprocess.CompletedProcess[str]) -> str:
    """The end of what R wrote, without the installer's list of steps, indented for a message."""
    lines = f"{finished.stdout}\n{finished.stderr}".splitlines()
    return "\n".join([f"  {line}" for line in lines if line.strip() and not line.startswith("*")][-12:])
