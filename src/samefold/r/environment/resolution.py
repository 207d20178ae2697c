"""Deciding where each requested package and its dependencies come from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from samefold.core.errors import RegistryError, SetupError
from samefold.r.environment.cran import Cran, MissingReleaseError, PackageSource
from samefold.r.environment.package_requests import PackageRequest, pinned_requests
from samefold.r.environment.releases import Description


@dataclass
class Resolution:
    """Plain R comes from source. Compiled code comes from conda-forge, as the environment has no compiler."""

    cran: Cran
    requests: Mapping[str, PackageRequest]
    sources: dict[str, PackageSource] = field(default_factory=dict)  # dependencies first
    binaries: dict[str, str | None] = field(default_factory=dict)  # name to version; None takes any
    not_on_cran: list[str] = field(default_factory=list)  # why some of the binaries are not sources
    _seen: set[str] = field(default_factory=set)
    _current: dict[str, Description] = field(default_factory=dict)

    def add(self, name: str) -> None:
        if name in self._seen or name == "R":
            return
        self._seen.add(name)
        request = self.requests.get(name) or pinned_requests().get(name) or PackageRequest(name)
        locked = self.cran.r.packages.get(name)
        if locked and request.is_met_by(locked.version):
            return
        source = self._find_source(request)
        if source is None:
            self.binaries[name] = request.version
            return
        for dependency in source.description.dependencies:
            self.add(dependency.name)
        self.sources[name] = source

    def _find_source(self, request: PackageRequest) -> PackageSource | None:
        if request.folder:
            if (request.folder / "src").is_dir():
                raise SetupError(
                    f"{request.folder} has compiled code, and the pinned environment has no compiler. "
                    f"Ask for a release that conda-forge has built, as {request.name}==VERSION."
                )
            return PackageSource(
                Description.read(request.folder), request.folder, request.sha256 or "", "local"
            )
        if request.version is None:
            current = self._current_release(request.name)
            if current.compiled:
                return None
            request = PackageRequest(request.name, current.version)
        try:
            source = self.cran.source(request)
        except RegistryError as error:
            if isinstance(error, MissingReleaseError) and not request.sha256:
                self.not_on_cran.append(str(error))  # conda-forge may have built that same release
                return None
            raise RegistryError(f"{error}{self._locked_alternative(request.name)}") from error
        return None if source.description.compiled else source

    def _current_release(self, name: str) -> Description:
        if name not in self._current:
            self._current |= self.cran.current([name])
        if name not in self._current:
            raise RegistryError(
                f"CRAN has no current release of {name} for R {self.cran.r.r_version}. Check its spelling "
                f"and letter case, or ask for an archived release as {name}==VERSION."
            )
        return self._current[name]

    def _locked_alternative(self, name: str) -> str:
        locked = self.cran.r.packages.get(name)
        return f" Or run with `--r {name}=={locked.version}`, which needs no CRAN." if locked else ""


def check_dependencies(description: Description, versions: Mapping[str, str]) -> None:
    """Refuse a release whose dependencies are too old. Upgrading them would change numbers unseen."""
    for dependency in description.dependencies:
        version = versions["base"] if dependency.name == "R" else versions.get(dependency.name)
        if version and not dependency.accepts(version):
            alternative = "" if dependency.name == "R" else f", or add `--r {dependency.name}==VERSION`"
            raise SetupError(
                f"{description} needs {dependency}, and the environment has {version}. "
                f"Choose another release of {description.name}{alternative}."
            )
