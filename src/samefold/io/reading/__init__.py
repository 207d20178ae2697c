"""Tables from files and frames. `storage.py` lists the types that their columns can have."""

from samefold.io.reading.formats import read_table, read_without_study
from samefold.io.reading.frames import as_table
from samefold.io.reading.names import match_columns
from samefold.io.reading.read_options import ReadOptions

__all__ = ["ReadOptions", "as_table", "match_columns", "read_table", "read_without_study"]
