"""Finding the columns that a study names, however the file spells them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from samefold.core.errors import InputError, listing


def plain_name(name: str) -> str:
    """Without case, accents, spaces, or the dots that R puts for spaces. L1.2 stays apart from L12."""
    letters = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name)).casefold()
    return re.sub(r"[\s.]", "", re.sub(r"(?<=\d)[\s.]+(?=\d)", "\0", letters))


def match_columns(wanted: Iterable[str], present: Sequence[str]) -> dict[str, str]:
    """Each name's column: the exact one, else the only one spelled like it. Absent names are left out."""
    names = list(dict.fromkeys(wanted))
    taken = set(names) & set(present)
    matches: dict[str, str] = {}
    for name in names:
        if name in taken:
            matches[name] = name
            continue
        alike = [
            column for column in present if column not in taken and plain_name(column) == plain_name(name)
        ]
        if len(alike) > 1:
            raise InputError(
                f"{name!r} could be any of the columns {listing([repr(c) for c in alike])}. "
                "Spell it exactly as the data do."
            )
        for other, column in matches.items():
            if column in alike:
                raise InputError(f"{other!r} and {name!r} both mean the column {column!r}. Spell them alike.")
        if alike:
            matches[name] = alike[0]
    return matches


def in_use(names: Sequence[str], expected: Sequence[str]) -> set[str]:
    """The columns whose faults matter: those expected, or all when nothing is."""
    plain = set(map(plain_name, expected))
    return {name for name in names if not expected or plain_name(name) in plain}


def distinct_names(names: Sequence[str], expected: Sequence[str]) -> list[str]:
    """Number the unnamed columns and the unused ones that share a name."""
    repeated = {name for name in names if name and names.count(name) > 1}
    if ambiguous := sorted(in_use(list(repeated), expected)):
        raise InputError(
            f"The data have more than one column named {listing([repr(n) for n in ambiguous])}. Rename them."
        )
    return [
        name if name and name not in repeated else f"{name} column {position}".lstrip()
        for position, name in enumerate(names, 1)
    ]
