"""What R is asked, and what it replies."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from samefold.core.arrays import Floats
from samefold.core.files import json_digest
from samefold.core.loaded import Loaded
from samefold.core.quotes import Quote


@dataclass(frozen=True)
class ArrowColumns:
    """Some columns of one record batch in an Arrow file, with the digests that Python has for them."""

    digests: Mapping[str, str]
    # Text columns that take their levels from another.
    levels_from: Mapping[str, str] = field(default_factory=dict)
    # Columns that the file has under another name.
    stored_as: Mapping[str, str] = field(default_factory=dict)
    path: Path = Path()
    batch: int = 0

    def describe(self) -> dict[str, Any]:
        return {
            "path": str(self.path),
            "batch": self.batch,
            "columns": list(self.digests),
            "stored_as": [self.stored_as.get(name, name) for name in self.digests],
            "levels_from": dict(self.levels_from),
        }


@dataclass(frozen=True)
class Request:
    adapter: str
    options: Mapping[str, Any]
    packages: Sequence[str] = ()
    sample: ArrowColumns | None = None
    tables: Mapping[str, ArrowColumns] = field(default_factory=dict)
    seed: int = 0
    detail: bool = False
    # What stands for the options in `digest`, where they hold more than the question.
    asked: Mapping[str, Any] | None = None

    def encode(self) -> bytes:
        body = {
            "adapter": self.adapter,
            "options": self.options,
            "packages": self.packages,
            "sample": self.sample and self.sample.describe(),
            "tables": {name: source.describe() for name, source in self.tables.items()},
            "seed": self.seed % 2**31,
            "detail": self.detail,
        }
        return json.dumps(body, ensure_ascii=False).encode()

    def digest(self) -> str:
        """A digest of what R is asked: the same wherever the files are, with or without the stages.

        Users' fixtures hold these. An option that is empty counts as absent, so that adding one changes none.
        """
        options = self.options if self.asked is None else self.asked
        # As text, since the order within an option is part of the question.
        given = {name: json.dumps(value) for name, value in options.items() if value not in (None, [], {})}
        tables = {name: source.digests for name, source in self.tables.items()}
        values = self.sample and self.sample.digests
        return json_digest([self.adapter, given, values, tables, self.seed % 2**31])


@dataclass(frozen=True)
class Reply:
    estimands: list[str]
    vectors: dict[str, Floats]
    error: Quote | None
    quotes: list[Quote]  # its warnings, and the first error that a package caught
    faults: list[str]
    text: list[str]
    loaded: Loaded

    @property
    def columns(self) -> dict[str, Floats]:
        """The numeric columns of the adapter's table of estimates."""
        return {
            name.removeprefix("column/"): v for name, v in self.vectors.items() if name.startswith("column/")
        }

    def withheld(self) -> Self:
        return replace(self, quotes=[quote.withheld() for quote in self.quotes])

    def to_bytes(self) -> bytes:
        """A reply with no error, for the store: a line of JSON, and then the doubles."""
        lengths = {name: len(values) for name, values in self.vectors.items()}
        header = json.dumps([self.estimands, lengths, self.quotes, self.faults])
        return b"".join([header.encode(), b"\n", *(v.astype("<f8").tobytes() for v in self.vectors.values())])

    @classmethod
    def from_bytes(cls, content: bytes, loaded: Loaded) -> Self:
        header, _, numbers = content.partition(b"\n")
        estimands, lengths, quotes, faults = json.loads(header)
        vectors = split_vectors(numbers, list(lengths), list(lengths.values()))
        return cls(estimands, vectors, None, [Quote(*quote) for quote in quotes], faults, [], loaded)


def split_vectors(numbers: bytes, names: Sequence[str], lengths: Sequence[int]) -> dict[str, Floats]:
    doubles = np.frombuffer(numbers, "<f8")
    # R's NA is a signalling NaN, on which numpy's arithmetic would warn.
    values = np.split(np.where(np.isnan(doubles), np.nan, doubles), np.cumsum(lengths)[:-1])
    return dict(zip(names, values, strict=True))
