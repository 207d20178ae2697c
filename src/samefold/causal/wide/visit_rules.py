"""A rule that is written once for all visits, as the rule of one visit."""

import re
from collections.abc import Iterable

from samefold.causal.wide.expressions import hide_names
from samefold.causal.wide.nodes import Nodes
from samefold.core.errors import InputError

_NAME_OR_PREVIOUS = re.compile(
    r"""'[^']*'|"[^"]*"|previous\s*\(\s*(?P<earlier>_\d+_)\s*(?:,(?P<start>[^()]+))?\)|(?P<name>\b_\d+_\b)"""
)


def at_visit(rule: str, nodes: Nodes, index: int) -> str:
    """`cd4` is the visit's own `cd4_3` or `cd43`, and `previous(cd4)` is the column of the visit before.

    Before the first visit a treatment was 0, and anything else was the `x` of `previous(cd4, x)`.
    """
    hidden, names = hide_names(rule)
    if "previous" not in hidden and all(name in nodes.roles for name in names.values()):
        return rule

    def replace(token: re.Match[str]) -> str:
        if token["name"]:
            name = names[token["name"]]
            return f"`{name if name in nodes.roles else _column(name, nodes, index) or name}`"
        if not token["earlier"]:
            return token[0]
        name = names[token["earlier"]]
        if earlier := _column(name, nodes, index - 1):
            return f"`{earlier}`"
        if token["start"] and _column(name, nodes, index):
            return f"({_NAME_OR_PREVIOUS.sub(replace, token['start'])})"
        if index == 0 and _column(name, nodes, 0) in nodes.treatments:
            return "0"
        raise InputError(
            f"{rule!r} reads previous({name}) at visit {index + 1}, and no earlier visit has {name!r}. If it is "
            f"measured at every visit, give the value to start from, as in previous({name}, 0)."
        )

    return _NAME_OR_PREVIOUS.sub(replace, hidden)


def _column(stem: str, nodes: Nodes, index: int) -> str | None:
    if index < 0:
        return None
    visit = nodes.visits[index]
    own = (*visit.covariates, *visit.treatments)
    if f"{stem}_{index + 1}" in own:
        return f"{stem}_{index + 1}"
    # Wide files often list the first visit's covariates as baseline.
    return _numbered(stem, own) or (_numbered(stem, nodes.baseline) if index == 0 else None)


def _numbered(stem: str, columns: Iterable[str]) -> str | None:
    found = [name for name in columns if re.fullmatch(rf"{re.escape(stem)}[_.]?\d+", name)]
    return found[0] if len(found) == 1 else None
