"""Verdicts and a report from any results table, whatever software made it."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import pyarrow as pa

from samefold.causal.long.times import is_dated
from samefold.core.column_names import usual_names
from samefold.core.errors import InputError, raise_problems, suggest
from samefold.core.files import file_digest
from samefold.core.fit import BUILT_INTERVAL
from samefold.io import folder
from samefold.io.reading import as_table, match_columns, read_without_study
from samefold.io.reading.storage import Unreadable
from samefold.report import render, table_files
from samefold.verdicts import Comparison, Design, Verdicts, judgement
from samefold.verdicts.results import LABELS, NUMBERS, REQUIRED, STANDARD, prepare
from samefold.verdicts.usual_columns import with_own_names


def judge(
    results: Any,
    subject: str,
    reference: str,
    *,
    columns: Mapping[str, str] | None = None,
    read: Mapping[str, Any] | None = None,
    require: Literal["matches", "equivalent", "noninferior"] = "matches",
    tolerance: float | None = None,
    parts: Sequence[Literal["estimate", "se", "interval"]] | None = None,
    leave_out: Sequence[str] = (),
    seed: int = 1,
) -> Verdicts:
    """Judge one method against another in any results table. It writes nothing.

    Parameters
    ----------
    results : table or path
        With replicate, method, estimand, estimate and se. A column of truths unlocks more verdicts.
    subject, reference : str
        The method to judge, and the one to judge it against.
    columns : dict, optional
        The table's own names, as in `{"se": "std_error"}`.
    read : dict, optional
        For a file, the keys of `[data.read]`.
    require, tolerance, parts, leave_out
        The keys of `[[compare]]`.
    seed : int, default 1
        Of the bootstrap.

    Returns
    -------
    Verdicts
        With `passed`, `headline`, and the tables `paired` and `truth`.
    """
    stated = {"subject": subject, "reference": reference, "require": require, "tolerance": tolerance}
    design = one_comparison(stated, parts, leave_out, seed)
    return judgement.judge(_read(results, columns or {}, read or {}), design)


def one_comparison(
    stated: dict[str, Any], parts: Sequence[str] | None, leave_out: Sequence[str], seed: int
) -> Design:
    narrowed = {"leave_out": leave_out} | ({"parts": parts} if parts else {})
    return Design.parse(
        {"seed": seed, "comparisons": [Comparison.parse(stated | narrowed, "The options")]}, "The options"
    )


def judge_file(
    path: Path,
    design: Design,
    out: Path,
    *,
    columns: Mapping[str, str],
    read: Mapping[str, Any],
    command: str,
) -> tuple[Verdicts, pd.DataFrame]:
    """Judge the table at `path` and fill `out`; also gives it as read. `columns` maps our names to its own."""
    given = _read(path, columns, read)
    verdicts = judgement.judge(given, design)
    results = _standardised(given, design)
    replicates = int(results["replicate"].nunique())
    provenance = {"samefold": version("samefold"), "results": path.name, "results sha256": file_digest(path)}
    with folder.claim(out, "judgement") as earlier:
        if earlier.get("seed", design.seed) != design.seed or earlier.get("replicates", 0) > replicates:
            raise InputError(
                f"{out} holds a judgement of {earlier['replicates']:,} replicates with seed "
                f"{earlier['seed']}; this one has {replicates:,} with seed {design.seed}. "
                "Choose another folder with --out."
            )
        page = render(
            title=f"Judgement of {path.name}",
            verdicts=verdicts,
            results=results,
            provenance=provenance,
            command=command,
        )
        files = {"results.parquet": results.to_parquet(index=False), "report.html": page}
        manifest = {
            "seed": design.seed,
            "replicates": replicates,
            "command": command,
            "provenance": provenance,
            "columns": dict(columns),
            "read": dict(read),
            "design": design.model_dump(mode="json"),
            "margins_digest": design.margins.digest,
            "headline": verdicts.headline,
            "passed": verdicts.passed,
        }
        folder.publish(out, files | table_files(verdicts.tables()), manifest)
    return verdicts, results


def _read(results: Any, columns: Mapping[str, str], read: Mapping[str, Any]) -> pd.DataFrame:
    is_file, expected = isinstance(results, str | Path), [columns.get(name, name) for name in REQUIRED]
    table = _labels_as_text(
        read_without_study(Path(results), read, expected) if is_file else as_table(results)
    )
    present, known = list(table.columns), list(dict.fromkeys([*STANDARD, *LABELS, *NUMBERS]))
    sources = {name: name for name in STANDARD} | dict(columns)
    found = match_columns(sources.values(), present)
    problems = [
        f"--column {name}={columns[name]} sets no column that samefold reads. {suggest(name, known)}"
        for name in columns
        if name not in known
    ]
    problems += [
        f"no column {source!r}. {suggest(source, present)} Name it with --column {name}=YOUR_COLUMN."
        for name, source in sources.items()
        if source not in found and (name in REQUIRED or name in columns)
    ]
    raise_problems(problems, str(results) if is_file else "The results")
    chosen = {name: found[source] for name, source in sources.items() if source in found}
    # A column that the user named settles which of several it is.
    passed_over = [
        n for quantity, names in usual_names(present).items() if quantity in columns for n in names
    ]
    others = table.drop(columns=[*chosen.values(), *passed_over])
    return with_own_names(others.assign(**{name: table[source] for name, source in chosen.items()}))


def _labels_as_text(table: pa.Table) -> pd.DataFrame:
    """A factor or a date here names a method or a scenario."""
    readable = [field for field in table.schema if not isinstance(field.type, Unreadable)]
    labels = [f.name for f in readable if pa.types.is_dictionary(f.type) or is_dated(f)]
    columns = {f.name: table[f.name].cast(pa.string() if f.name in labels else f.type) for f in readable}
    return pa.table(columns).to_pandas()


def _standardised(given: pd.DataFrame, design: Design) -> pd.DataFrame:
    """The standard columns as they were judged, then whatever else the table had."""
    completed, _ = prepare(given, design.margins.nominal_coverage)
    others = [name for name in given if name not in STANDARD] + [BUILT_INTERVAL] * ("lower" not in given)
    return completed.reindex(columns=STANDARD + list(dict.fromkeys(others)))
