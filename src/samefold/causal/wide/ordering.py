"""From columns in any time order to visits, which take covariates, treatment, observed, competing, outcome."""

from collections.abc import Iterable
from typing import Any

ROLES = ("covariates", "treatment", "observed", "competing", "outcome")


def in_visits(columns: Iterable[tuple[str, str]], survival: bool) -> dict[str, Any]:
    """The `[data]` roles of (name, role) pairs, earliest first. A role that comes too early starts a visit."""
    visits: list[dict[str, Any]] = []
    reached = len(ROLES)
    for name, role in columns:
        place = ROLES.index(role)
        if place < reached or place == reached != 0:
            visits.append(dict.fromkeys(ROLES, "") | {"covariates": []})
        visits[-1][role] = name if place else [*visits[-1][role], name]
        reached = place
    roles: dict[str, Any] = {role: [visit[role] for visit in visits] for role in ROLES}
    if roles["treatment"][0] and not any(roles["treatment"][1:]):
        roles["treatment"] = roles["treatment"][0]
    return roles if survival else roles | {"outcome": roles["outcome"][-1]}


def unused_name(wanted: str, taken: Iterable[str]) -> str:
    """A name for a new column."""
    used = {name.casefold() for name in taken}
    while wanted.casefold() in used:
        wanted += "_"
    return wanted
