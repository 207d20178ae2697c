"""What a run was made with, and what each of its methods loaded."""

import os
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import pyarrow as pa

from samefold.core.loaded import Loaded
from samefold.core.versions import python_digest, python_versions
from samefold.execution.preflight import Overview
from samefold.execution.workers import Workers
from samefold.study.scenarios import Scenario


def provenance(workers: Workers, overviews: Sequence[Overview]) -> dict[str, Any]:
    """What is installed, whether or not it is used."""
    return {
        "samefold": version("samefold"),
        "platform": f"{platform.system()} {platform.machine()}",
        "image": os.environ.get("SAMEFOLD_IMAGE_ID"),
        "python": python_versions(),
        "r": workers.environment.describe() if workers.setup.needs else None,
        "sources": {"python": python_digest(), "r": workers.revisions},
        "data": {overview.source: overview.digest for overview in overviews},
    }


def loaded_by_method(
    rows: pa.Table, scenarios: Sequence[Scenario], loaded: Mapping[str, Loaded], workers: Workers
) -> dict[str, dict[str, str]]:
    """Each method's packages and their versions, as its own processes reported them."""
    cited: dict[tuple[str, str], list[Loaded]] = {}
    for row in rows.group_by(["scenario", "method", "loaded"]).aggregate([]).to_pylist():
        cited.setdefault((row["scenario"], row["method"]), []).extend(
            filter(None, [loaded.get(row["loaded"])])
        )
    found: dict[str, dict[str, dict[str, None]]] = {}
    for scenario in scenarios:
        for name, method in scenario.methods.items():
            packages = method.libraries(workers.releases_for(method))
            # A process only gains packages, so a fuller list is the later word on those that both have.
            for own in sorted(cited[scenario.name, name], key=lambda own: (len(own.files), own.digest)):
                packages |= own.packages
            for package, release in packages.items():
                found.setdefault(name, {}).setdefault(package, {})[release] = None
    return {
        name: {package: " or ".join(packages[package]) for package in sorted(packages, key=_language_first)}
        for name, packages in found.items()
    }


def brief_provenance(provenance: dict[str, Any]) -> dict[str, Any]:
    """What a reader needs; the manifest also lists what was only installed."""
    brief = {key: provenance[key] for key in ("samefold", "platform", "image") if provenance[key]}
    for method, packages in provenance["loaded"].items():
        brief[f"loaded by {method}"] = ", ".join(f"{name} {release}" for name, release in packages.items())
    if provenance["r"]:
        brief["R environment digest"] = provenance["r"]["digest"]
    return brief | {f"values of {source}": digest for source, digest in provenance["data"].items()}


def _language_first(package: str) -> tuple[bool, str]:
    return package not in ("Python", "R"), package.lower()
