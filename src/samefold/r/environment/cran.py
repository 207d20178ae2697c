"""CRAN: which releases are current, and their sources."""

import os
import re
import shutil
import tarfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from samefold.core.errors import RegistryError, SetupError
from samefold.core.files import file_digest, shipped
from samefold.r.environment import cache
from samefold.r.environment.installed import PackageOrigin, REnvironment, last_words
from samefold.r.environment.package_requests import PackageRequest
from samefold.r.environment.progress import progress
from samefold.r.environment.releases import Description, version_key

_REMEDY = "Check the network, or set SAMEFOLD_CRAN_MIRROR to another mirror."
_NETWORK_VARIABLE = re.compile(r"(https?|no|all)_proxy|curl_ca_bundle|ssl_cert_(file|dir)", re.IGNORECASE)


class MissingReleaseError(RegistryError):
    """CRAN answered, and does not have the release."""


@dataclass(frozen=True)
class PackageSource:
    """An unpacked source package."""

    description: Description
    folder: Path
    sha256: str
    origin: PackageOrigin


@dataclass
class Cran:
    r: REnvironment

    @cached_property
    def mirror(self) -> str:
        """SAMEFOLD_CRAN_MIRROR, else the one in the user's R profile, else the first that R lists."""
        if given := os.environ.get("SAMEFOLD_CRAN_MIRROR"):
            return given.rstrip("/") if "://" in given else Path(given).resolve().as_uri()
        profile = Path(os.environ.get("R_PROFILE_USER") or "~/.Rprofile").expanduser().absolute()
        return self._ask_r("env_mirror.R", [str(profile)]).splitlines()[-1].rstrip("/")

    def current(self, names: Iterable[str]) -> dict[str, Description]:
        """What `install.packages` would take today for these packages and all that they depend on."""
        names = list(names)
        with progress(f"Asking CRAN about {', '.join(names)}"):
            records = self._ask_r("env_current.R", [self.mirror, *names]).split("\n\n")
        return {d.name: d for d in map(Description.parse, records) if d.name}

    def source(self, request: PackageRequest) -> PackageSource:
        """Download and unpack an exact release, once."""
        label = ".".join(map(str, version_key(request.version or "")))
        folder = cache.entry("sources", f"{request.name}-{label}-{(request.sha256 or 'any')[:16]}")
        sha256 = cache.build_once(folder, lambda: self._unpack(request, folder))
        return PackageSource(Description.read(folder / request.name), folder / request.name, sha256, "CRAN")

    def _unpack(self, request: PackageRequest, folder: Path) -> str:
        tarball = folder / "source.tar.gz"
        self._download(request, tarball)
        sha256 = file_digest(tarball)
        if request.sha256 not in {None, sha256}:
            raise SetupError(
                f"The download of {request} has sha256 {sha256}, not the pinned {request.sha256}, so it was "
                "not used. Try again, or set SAMEFOLD_CRAN_MIRROR to a mirror that serves CRAN's own files."
            )
        try:
            with tarfile.open(tarball) as archive:
                archive.extractall(folder, filter="data")
        except (tarfile.TarError, EOFError) as error:
            raise SetupError(f"The download of {request} is not a source package. {_REMEDY}") from error
        found = Description.read(folder / request.name)
        if found.name != request.name or not request.is_met_by(found.version):
            raise SetupError(f"The download of {request} holds {found}. {_REMEDY}")
        return sha256

    def _download(self, request: PackageRequest, tarball: Path) -> None:
        from http.client import HTTPException
        from urllib.error import HTTPError, URLError
        from urllib.request import urlopen

        with progress(f"Downloading {request}"):
            for place in _places(request):
                try:
                    with (
                        urlopen(f"{self.mirror}/{place}", timeout=60) as response,
                        tarball.open("wb") as file,
                    ):
                        shutil.copyfileobj(response, file)
                    return
                except (URLError, HTTPException, ConnectionError, TimeoutError) as error:
                    reason = getattr(error, "reason", error)
                    absent = error.code == 404 if isinstance(error, HTTPError) else False
                    if not (absent or isinstance(reason, FileNotFoundError)):
                        raise RegistryError(
                            f"Cannot download {request} from CRAN: {reason}. {_REMEDY}"
                        ) from error
        raise MissingReleaseError(
            f"The CRAN mirror has no {request}, either as the current release or in its archive. "
            "Check the version, or set SAMEFOLD_CRAN_MIRROR to a mirror that keeps the archive."
        )

    def _ask_r(self, script: str, arguments: list[str]) -> str:
        network = {name: value for name, value in os.environ.items() if _NETWORK_VARIABLE.fullmatch(name)}
        finished = self.r.execute("Rscript", [shipped("r_runner") / script, *arguments], network)
        if finished.returncode == 3:
            raise RegistryError(f"Cannot reach CRAN:\n{last_words(finished)}\n{_REMEDY}")
        if finished.returncode:
            raise SetupError(f"R could not look up CRAN:\n{last_words(finished)}\n{_REMEDY}")
        return finished.stdout


def _places(request: PackageRequest) -> list[str]:
    """Where a mirror keeps a release. File names spell one version as 1.3-0 and another as 1.5.4."""
    given = (request.version or "").replace("_", "-")
    dotted = given.replace("-", ".")
    dashed = re.sub(r"^(\d+\.\d+)\.", r"\1-", dotted)
    return [
        f"src/contrib/{folder}{request.name}_{version}.tar.gz"
        for version in dict.fromkeys([given, dotted, dashed])
        for folder in ("", f"Archive/{request.name}/")
    ]
