"""R's own files. A column is a vector with attributes, which say what its numbers mean."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from samefold.core import limits
from samefold.io.reading.frames import stored_table
from samefold.io.reading.grid import holder_of_columns
from samefold.io.reading.missing import labelled_as_missing
from samefold.io.reading.read_options import Reading
from samefold.io.reading.storage import categories, from_seconds, unreadable

_OTHER_TYPES = {"VEC": "a list", "CPLX": "complex numbers", "RAW": "raw bytes"}


def read_r(job: Reading) -> pa.Table:
    """An .rds holds one object, and an .RData file several by name.

    The parser's tree is read column by column, since its conversion to pandas drops classes, such as integer64,
    and stops at the first column that it cannot convert.
    """
    job.library("rdata")
    from samefold.io.reading.r_parser import parse_r_file

    with warnings.catch_warnings(action="ignore"):  # of the parts of other objects that it skips
        parsed = parse_r_file(Path(job.source))
    saved = _RObject(parsed.object, job.options.encoding or parsed.extra.encoding or "utf-8", job)
    objects = saved.pairs() if saved.type == "LIST" else {"": saved}
    frames = {name: found for name, found in objects.items() if "data.frame" in found.texts("class")}
    if not frames:
        raise job.error("this R object is not a data frame. Save one with saveRDS(as.data.frame(x), file).")
    frame = frames[holder_of_columns({name: [f.texts("names")] for name, f in frames.items()}, "object", job)]
    limits.refuse_rows(frame.rows)
    return stored_table(list(frame.columns("")), job)


class _RObject:
    def __init__(self, node: Any, encoding: str, job: Reading) -> None:
        self._node, self._encoding, self._job = node.referenced_object or node, encoding, job
        self.type: str = self._node.info.type.name
        self._attributes = self._part(self._node.attributes).pairs() if self._node.attributes else {}

    def pairs(self) -> dict[str, "_RObject"]:
        """A pairlist's members by name."""
        found, node = {}, self._node
        while node.info.type.name == "LIST":
            symbol = node.tag and (node.tag.referenced_object or node.tag)
            found[self._decoded(symbol.value) or "" if symbol else ""] = self._part(node.value[0])
            node = node.value[1]
        return found

    def texts(self, attribute: str) -> list[Any]:
        found = self._attributes.get(attribute)
        return found._vector().to_pylist() if found and found.type == "STR" else []

    @property
    def rows(self) -> int:
        """Of a data frame. Row names that only count are stored as NA and minus their number."""
        names = self._attributes["row.names"]._vector()
        return abs(names[1].as_py()) if len(names) == 2 and names.null_count else len(names)

    def columns(self, prefix: str) -> Iterator[tuple[str, Any]]:
        """A data frame's columns. Those of a matrix or frame within it are named as `write.csv` names them."""
        rows = self.rows
        for name, node in zip(self.texts("names"), self._node.value, strict=True):
            column, name = self._part(node), prefix + (name or "")
            if "data.frame" in column.texts("class"):
                yield from column.columns(f"{name}.")
            elif column.type not in ("LGL", "INT", "REAL", "STR"):
                kind = next(iter(column.texts("class")), _OTHER_TYPES.get(column.type, "an R object"))
                yield name, unreadable(kind, rows)
            elif len(values := column._values()) == rows:
                yield name, values
            else:
                parts = [f"{name}.{label}" for label in column._column_labels(len(values) // rows)]
                yield name, unreadable(f"a matrix (name its columns, such as {parts[0]!r})", rows)
                yield from ((part, values[k * rows : (k + 1) * rows]) for k, part in enumerate(parts))

    def _column_labels(self, count: int) -> list[Any]:
        names = self._attributes.get("dimnames")
        labels = names and self._part(names._node.value[-1])
        given = labels._vector().to_pylist() if labels and labels.type == "STR" else []
        return given if len(given) == count else list(range(1, count + 1))

    def _values(self) -> Any:
        classes = self.texts("class")
        if "integer64" in classes:
            integers = np.ascontiguousarray(self._node.value, np.float64).view(np.int64)
            return pa.array(integers, mask=integers == np.iinfo(np.int64).min)
        values = self._vector()
        if "factor" in classes:
            codes = pc.subtract(values.cast(pa.int64()), 1)
            return categories(codes, self._attributes["levels"]._vector())
        if "Date" in classes and not (self._doubles() % 1 > 0).any():
            return from_seconds(self._doubles() * 86_400, pa.timestamp("us"))
        if "POSIXct" in classes:
            return from_seconds(self._doubles(), pa.timestamp("us", "UTC"))
        return pc.if_else(self._declared_missing(values), None, values)

    def _declared_missing(self, values: Any) -> Any:
        """Which rows hold a code that haven marks as missing, or whose label the study lists in `missing`."""
        labels, listed, span = (self._attributes.get(name) for name in ("labels", "na_values", "na_range"))
        codes = listed._vector().to_pylist() if listed else []
        if labels and labels.texts("names"):
            pairs = zip(labels._vector().to_pylist(), labels.texts("names"), strict=True)
            codes += labelled_as_missing(pairs, self._job.options)
        absent = pc.is_in(values, pa.array(codes, values.type)).to_numpy(zero_copy_only=False)
        if span:
            low, high = span._doubles()
            absent = absent | ((low <= self._doubles()) & (self._doubles() <= high))
        return absent

    def _doubles(self) -> Any:
        return self._vector().cast(pa.float64()).to_numpy(zero_copy_only=False)

    def _vector(self) -> Any:
        if self.type == "STR":
            return pa.array([self._decoded(text) for text in self._node.value], pa.string())
        return pa.array(self._node.value, from_pandas=True)

    def _decoded(self, text: Any) -> str | None:
        if text.value is None:
            return None
        flags = text.info.gp  # R marks a string as Latin-1 with 4, and as UTF-8 with 8
        encoding = "cp1252" if flags & 4 else "utf-8" if flags & 8 else self._encoding
        return str(text.value, encoding, "backslashreplace")

    def _part(self, node: Any) -> "_RObject":
        return _RObject(node, self._encoding, self._job)
