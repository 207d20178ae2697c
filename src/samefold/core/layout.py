"""How a table's columns are arranged and what is asked of them, as the harness knows it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import pandas as pd

from samefold.core.sample import Sample
from samefold.core.settings import Settings

Truths = dict[str, dict[str, float]]  # by column of the results, then by estimand


class BuiltInLaw(Protocol):
    """A built-in law."""

    @property
    def draw(self) -> Callable[..., Any]: ...

    @property
    def parameters(self) -> type[Settings] | None: ...


class WantedColumns(NamedTuple):
    named: Sequence[str]
    numeric: Sequence[str]  # stray text among their numbers is refused
    covariates: Sequence[str]  # whose type is for the reader to work out


class SampleDescription(NamedTuple):
    """What a report says of a sample. It holds counts only, never a row's values."""

    notes: list[str]
    tables: list[pd.DataFrame]


class Layout(Protocol):
    def columns(self) -> WantedColumns: ...

    def prepare(self, table: Any, *, seed: int, folds: Sequence[int], keep_all: bool, source: str) -> Sample:
        """The checked sample. `folds` are the methods' own counts, and `keep_all` keeps columns with no role."""

    def describe(self, sample: Any) -> SampleDescription: ...

    def estimands(self) -> list[str]:
        """Those that a method is expected to give, where that is known."""

    def truths(
        self, law: Any, parameters: Mapping[str, Any], stated: Mapping[str, float], names: set[str]
    ) -> Truths:
        """What a built-in `law` or the study says is true of the estimands in `names`."""

    def identity(self) -> dict[str, Any]:
        """What the study file set: further `data` keys, the `roles`, and the `question`. Fixtures keep its digest."""
