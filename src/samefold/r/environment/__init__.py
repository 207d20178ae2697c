"""The pinned R environment: conda-forge builds from a lock, with source releases laid over them."""

from samefold.r.environment.assembly import ensure
from samefold.r.environment.installed import REnvironment, RPackage
from samefold.r.environment.latest import Latest, latest
from samefold.r.environment.locks import on_demand_pins, pinned_sources, pins
from samefold.r.environment.package_requests import anchored, planned_versions, with_on_demand
from samefold.r.environment.releases import version_key

__all__ = [
    "Latest",
    "REnvironment",
    "RPackage",
    "anchored",
    "ensure",
    "latest",
    "on_demand_pins",
    "pinned_sources",
    "pins",
    "planned_versions",
    "version_key",
    "with_on_demand",
]
