"""A sample as a plug-in is given it."""

from __future__ import annotations

from functools import cached_property
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa


class Packed(NamedTuple):
    """A sample on its way to another Python, whose libraries may be other releases."""

    rows: bytes  # an Arrow file, as are the tables
    frame: list[str]
    frames: dict[str, dict[str, dict[str, str]]]  # see `Sample.frames`
    folds: str | None
    roles: dict[str, Any]
    roles_model: str  # as `module:class`
    tables: dict[str, bytes]
    seed: int


class PluginSample:
    """What a plug-in is given: `frame`, `nodes`, `folds`, `tables`, `seed`, and its layout's further frames."""

    def __init__(self, packed: Packed) -> None:
        self._packed, self._rows = packed, _table(packed.rows)
        self.seed = packed.seed

    def __len__(self) -> int:
        return int(self._rows.num_rows)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The user's columns under the user's names, empty after censoring or an event."""
        return self._rows.select(self._packed.frame).to_pandas()

    @cached_property
    def nodes(self) -> Any:
        """The columns' roles."""
        try:
            model = resolve_name(self._packed.roles_model)
        except (ImportError, AttributeError, SyntaxError):  # an interpreter without samefold's libraries
            return SimpleNamespace(**self._packed.roles)
        return model.model_validate(self._packed.roles)

    def __getattr__(self, kind: str) -> dict[str, pd.DataFrame]:
        if kind.startswith("_") or kind not in self._packed.frames:
            raise AttributeError(f"The sample has no attribute {kind!r}")
        frames = vars(self)[kind] = {
            name: self._rows.select(list(columns.values())).rename_columns(list(columns)).to_pandas()
            for name, columns in self._packed.frames[kind].items()
        }
        return frames

    @cached_property
    def folds(self) -> Any:
        """Each row's fold, from 1."""
        return self._packed.folds and self._rows[self._packed.folds].to_numpy().astype("int64")

    @cached_property
    def tables(self) -> dict[str, pa.Table]:
        """The tables of the method that this one takes."""
        return {name: _table(content) for name, content in self._packed.tables.items()}


def _table(content: bytes) -> pa.Table:
    return pa.ipc.open_file(content).read_all()
