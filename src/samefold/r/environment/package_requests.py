"""What a user asks for beside the pins: `NAME`, `NAME==VERSION`, `NAME==FOLDER` or `FOLDER`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from samefold.core.errors import SetupError
from samefold.r.environment.locks import locked_versions, on_demand_pins, pinned_sources
from samefold.r.environment.releases import NAME, VERSION, Description, tree_digest, version_key


@dataclass(frozen=True)
class PackageRequest:
    name: str
    version: str | None = None
    folder: Path | None = None
    sha256: str | None = None  # what the source must hash to, where that is known beforehand

    def identity(self) -> tuple[str, tuple[int, ...], str]:
        return self.name, version_key(self.version or ""), self.sha256 or ""

    def is_met_by(self, version: str) -> bool:
        """Whether the published release of that version is what was asked for."""
        return not self.folder and (not self.version or version_key(self.version) == version_key(version))

    def __str__(self) -> str:
        return f"{self.name} {self.version}" if self.version else self.name


def pinned_requests() -> dict[str, PackageRequest]:
    return {
        name: PackageRequest(name, pin["version"], sha256=pin["sha256"])
        for name, pin in {**pinned_sources(), **on_demand_pins()}.items()
    }


def parse_requests(texts: Iterable[str]) -> dict[str, PackageRequest]:
    """By package name. A later request for the same package wins, and a pinned release keeps its hash."""
    pinned = pinned_requests()
    spellings = {name.casefold(): name for name in [*locked_versions(), *pinned]}
    requests = {}
    for text in texts:
        name, version, folder = _split(text)
        name = spellings.get(name.casefold(), name)
        request = _local(name, folder) if folder else PackageRequest(name, version)
        pin = pinned.get(request.name)
        requests[request.name] = pin if pin and request.is_met_by(pin.version or "") else request
    return requests


def planned_versions(requests: Iterable[str] = ()) -> dict[str, str]:
    """The version that `ensure` gives each package when it is needed. Installs and downloads nothing.

    No package changes version unless a request names it, so the locks and the requests are enough.
    Packages that neither gives a version are left out.
    """
    versions, wanted = locked_versions(), parse_requests(requests)
    for name, pin in on_demand_pins().items():
        versions |= pin["versions"] if name in wanted else {}
    for name, request in (pinned_requests() | wanted).items():
        if request.version and not (name in versions and request.is_met_by(versions[name])):
            versions[name] = request.version
    return versions


def with_on_demand(needs: Iterable[str], requests: Iterable[str]) -> list[str]:
    """For an environment that is made with every other pin: `requests`, and those of `needs` that it would lack."""
    return [*(name for name in needs if name in on_demand_pins()), *requests]


def anchored(request: str, base: Path) -> str:
    """The same request, with a relative source folder taken from `base`."""
    name, _, folder = _split(request)
    if folder is None:
        return request
    return f"{name}=={base / folder}" if name else str(base / folder)


def _split(text: str) -> tuple[str, str | None, Path | None]:
    text = text.strip()
    if release := re.fullmatch(rf"({NAME})(?:\s*==\s*({VERSION}))?", text):
        return release[1], release[2], None
    if local := re.fullmatch(rf"(?:({NAME})\s*==\s*)?(\.\.?|.*[/\\].*)", text):
        return local[1] or "", None, Path(local[2]).expanduser()
    raise SetupError(
        f"{text!r} does not name an R package. Write NAME, NAME==VERSION (such as ranger==0.17.0), "
        "or the path of a source folder (such as ./mypackage)."
    )


def _local(name: str, folder: Path) -> PackageRequest:
    description = Description.read(folder)
    if name and name != description.name:
        raise SetupError(
            f"{folder} holds the package {description.name}, not {name}. Correct the name or path."
        )
    return PackageRequest(description.name, description.version, folder.resolve(), tree_digest(folder))
