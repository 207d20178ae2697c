"""Tables from files and frames. `storage.py` lists the types that their columns can have."""

from samefold.data.reading.formats import read_table, read_without_study
from samefold.data.reading.frames import as_table
from samefold.data.reading.names import match_columns
from samefold.data.reading.options import ReadOptions

__all__ = ["ReadOptions", "as_table", "match_columns", "read_table", "read_without_study"]
