"""A sample: the values that every method sees, and what each column is for."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, Self

import pyarrow as pa

from samefold.core.arrays import Columns, Levels
from samefold.core.errors import InputError
from samefold.core.settings import Settings

GENERATED = "samefold:"  # begins the name of every column that samefold adds
FOLD = f"{GENERATED}fold"
Frames = dict[
    str, dict[str, str]
]  # by name: each of a frame's columns, with the sample's column that holds it


def fold_column(count: int | None) -> str:
    """The column of a method that has its own number of folds."""
    return FOLD if count is None else f"{FOLD}:{count}"


@dataclass(frozen=True, eq=False)
class Sample:
    """A plain table. Each layout's samples refine it."""

    columns: Columns
    levels: Levels
    roles: Settings
    _: KW_ONLY
    seed: int = 0
    tables: dict[str, pa.Table] = field(default_factory=dict)  # that another method made for this one
    notes: tuple[str, ...] = ()  # what reading did that an analyst should know

    NEEDS: ClassVar[str] = ""  # what a study must say to have samples of this type
    STAGES: ClassVar[tuple[str, ...]] = ()  # the per-row quantities that a fit may expose

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def own_columns(self) -> list[str]:
        return [name for name in self.columns if not name.startswith(GENERATED)]

    @property
    def outcome_range(self) -> float:
        """The outcome's largest value less its smallest, which scales the tolerance of a match."""
        return math.nan

    @property
    def question(self) -> tuple[Any, ...]:
        """Whatever decides a fit besides the values, the roles and the seed."""
        return ()

    @property
    def frames(self) -> dict[str, Frames]:
        """Further frames for a plug-in, by the attribute under which it finds them."""
        return {}

    @property
    def levels_from(self) -> dict[str, str]:
        """The text columns that have another's levels, whichever of those they use."""
        return {}

    def deciding_columns(self, every: bool) -> list[str]:
        """Those that can change a fit: with `every`, also those that have no role."""
        return list(self.columns)

    def seen_by(self, *, folds: int | None = None, weighted: bool = True, known: bool = True) -> Self:
        """The same rows for a method that has its own folds, or sets weights or known probabilities aside."""
        if (folds, weighted, known) != (None, True, True):
            raise InputError("`folds`, `weighted` and `known` have no meaning for these data. Remove them.")
        return self

    def with_values(self, columns: Columns, levels: Levels) -> Self:
        return replace(self, columns=columns, levels=levels)

    def digest(self, names: Iterable[str]) -> str:
        """Identifies the values of some columns."""
        digest = hashlib.sha256()
        for name in names:
            digest.update(repr((name, self.levels.get(name))).encode())
            digest.update(self.columns[name].data)
        return digest.hexdigest()
