"""Samples in an uncompressed Arrow file, one record batch each. Both languages read this file."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from samefold.core.errors import InputError
from samefold.core.sample import Sample
from samefold.io.columns import from_arrow, to_arrow

AnySample = TypeVar("AnySample", bound=Sample)


def arrow_bytes(batches: Sequence[pa.RecordBatch]) -> bytes:
    """The batches as one Arrow file. A column that a batch lacks, such as a rare dose's, is null there."""
    schema = pa.unify_schemas([batch.schema for batch in batches])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, schema) as writer:
        for batch in batches:
            present = set(batch.schema.names)
            arrays = [batch[f.name] if f.name in present else pa.nulls(len(batch), f.type) for f in schema]
            writer.write_batch(pa.RecordBatch.from_arrays(arrays, schema=schema))
    return bytes(sink.getvalue())


def compressed_bytes(table: pa.Table) -> bytes:
    """A table as a compressed Arrow file, for storing. R is given uncompressed ones."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table.combine_chunks())
    return bytes(sink.getvalue())


def samples_bytes(samples: Sequence[Sample]) -> bytes:
    batches = [to_arrow(sample.columns, sample.levels) for sample in samples]
    ordered = {
        field.name for batch in batches for field in batch.schema if pa.types.is_dictionary(field.type)
    }
    for name in ordered if len(samples) > 1 else ():
        # A file has one dictionary for each column.
        levels = pa.array(_merged(name, [sample.levels.get(name, ()) for sample in samples]), pa.string())
        for index, batch in enumerate(batches):
            if name in batch.schema.names:
                codes = pc.index_in(batch[name].cast(pa.string()), levels)
                column = pa.DictionaryArray.from_arrays(codes, levels)
                batches[index] = batch.set_column(batch.schema.get_field_index(name), name, column)
    return arrow_bytes(batches)


def _merged(name: str, orders: Sequence[tuple[str, ...]]) -> list[str]:
    """One order of levels that agrees with each draw's, whichever levels a draw lacks."""
    sorter = TopologicalSorter[str]()
    for order in dict.fromkeys(orders):
        for position, level in enumerate(order):
            sorter.add(level, *order[max(position - 1, 0) : position])
    try:
        return list(sorter.static_order())
    except CycleError:
        raise InputError(
            f"The categories of {name!r} come in different orders in different draws. Give them one order."
        ) from None


def share(samples: Sequence[AnySample], path: Path) -> list[AnySample]:
    """Write the samples for R, and return them as read back from that file."""
    path.write_bytes(samples_bytes(samples))
    with pa.OSFile(str(path)) as source:
        reader = pa.ipc.open_file(source)
        return [
            restore(reader.get_batch(i).select(list(sample.columns)), sample)
            for i, sample in enumerate(samples)
        ]


def restore(batch: pa.RecordBatch, roles_from: AnySample) -> AnySample:
    """A sample with the values of `batch` and the roles of another."""
    return roles_from.with_values(*from_arrow(batch))
