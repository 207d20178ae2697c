"""Writing a draft without losing anyone's work.

A study's last line is the digest of the rest, so an edit shows. It also holds the digest of its rows.
"""

import hashlib
from pathlib import Path

import pyarrow as pa

from samefold.catalogue.schema import TITLE, schema_text
from samefold.core.errors import InputError
from samefold.core.files import file_digest, write_atomically
from samefold.io.reading.formats import ROWS_SUFFIX
from samefold.references.draft import Draft

_SCHEMA = "samefold.schema.json"
_SEAL = "\n# `samefold init` replaces this file only while it is unedited: "
_REMEDY = "Move it away, or choose another name with --out."


def rows_path(study: Path) -> Path:
    return study.with_name(study.stem + ROWS_SUFFIX)


def refuse_to_replace(study: Path, new_rows: bytes | None = None) -> None:
    old = study.read_bytes().decode(errors="replace") if study.is_file() else ""
    body, sealed, digest = old.rpartition(_SEAL)
    if study.exists() and digest.strip() != _digest(body.encode()):
        fact = "has been edited" if sealed else "was not written by `samefold init`"
        raise InputError(f"{study} {fact}, so it is not replaced. {_REMEDY}")
    rows = rows_path(study)
    if new_rows is not None and rows.exists():
        found = file_digest(rows) if rows.is_file() else "a folder"
        if found != _digest(new_rows) and found not in body:
            raise InputError(f"{rows} is not what `samefold init` wrote, so it is not replaced. {_REMEDY}")


def write_drafts(drafts: dict[Path, Draft]) -> None:
    """Write every study and its rows, or none if any file is in the way."""
    rows = {study: _parquet(draft.rows) for study, draft in drafts.items() if draft.rows is not None}
    for study in drafts:
        refuse_to_replace(study, rows.get(study))
    for study, draft in drafts.items():
        study.parent.mkdir(parents=True, exist_ok=True)
        if study in rows:
            draft.tables["data"] = {"file": rows_path(study).name} | draft.tables["data"]
            draft.comments["data", "file"] = (
                "This file holds your data, row by row. Keep it as safe as the original."
            )
            write_atomically(rows_path(study), rows[study])
        body = _point_to_schema(study.with_name(_SCHEMA)) + draft.text()
        body += f"\n# The rows as written: {_digest(rows[study])}" if study in rows else ""
        write_atomically(study, f"{body}{_SEAL}{_digest(body.encode())}\n")


def _point_to_schema(path: Path) -> str:
    """The line by which TOML editors find it. Someone else's file of that name is left alone."""
    if path.exists() and not (path.is_file() and f'"title": "{TITLE}"'.encode() in path.read_bytes()):
        return ""
    write_atomically(path, schema_text())
    return f"#:schema ./{path.name}\n"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _parquet(table: pa.Table) -> bytes:
    from pyarrow.parquet import write_table

    # Stored as categories, levels such as "1" and "NA" are read back as the text that they are.
    # `read_table` knows this file by its name, and sorts the levels that have no order of their own.
    columns = [c.dictionary_encode() if pa.types.is_string(c.type) else c for c in table.columns]
    sink = pa.BufferOutputStream()
    write_table(pa.table(columns, table.column_names), sink)
    return bytes(sink.getvalue())
