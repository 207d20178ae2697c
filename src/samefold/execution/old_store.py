"""The R packages' fits in a store of format 1, which kept rows of results in place of R's replies.

Their keys are made again as that format made them, so one is used only for the same options, values and R environment.
"""

import hashlib
import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import pyarrow as pa

from samefold.core.files import json_digest
from samefold.core.fit import ESTIMATE_COLUMNS, Estimate, Fit
from samefold.core.method import Method
from samefold.core.quotes import Quote
from samefold.core.sample import Sample
from samefold.execution.records import Record, fit_bytes
from samefold.r.r_method import table_digests
from samefold.study.scenarios import Scenario

LINEAGE = "format 1"
REVISION = "1"  # of every adapter then
_SOURCES = "22a367cb65772605db06167b94a0d8e7deb0249178f13e43c74310f6e450ccdc"  # samefold's, as keys held them
_OF_THE_FIT = [
    "key",
    "scenario",
    "replicate",
    "method",
    "status",
    "message",
    "faults",
    "seconds",
    "outcome_range",
    "sources",
    "settings",
]
_WARNED = "R warned: "


def records(rows: pa.Table) -> Iterator[Record]:
    for key, group in groupby(rows.to_pylist(), lambda row: row["key"]):
        own = list(group)
        first = own[0]
        if first["status"] != "failed" and not first["sources"]:
            place = (key, first["scenario"], first["replicate"], LINEAGE)
            yield Record(*place, "", "", False, first["seconds"], fit_bytes(_fit(own)))


def key(scenario: Scenario, method: Method, replicate: int, view: Sample, environment: str) -> str:
    usage = method.usage.model_dump(include={"use", "folds", "weighted", "known"})
    identity = json_digest([json.dumps([usage, method.given, "None"], default=repr), _SOURCES])
    said = scenario.layout.identity()
    if said["data"]:
        return ""  # those layouts' keys held defaults that are no longer known
    asked, contrasts, folds = said["question"].values()
    described = [
        scenario.name,
        method.name,
        identity,
        said["roles"],
        None,
        [list(asked), contrasts, folds is None],
    ]
    context = json_digest([repr(described), environment])
    parts = [
        context,
        replicate,
        False,
        view.digest(view.deciding_columns(every=False)),
        view.seed,
        view.question[0],
    ]
    if view.tables:
        parts.append(json_digest({name: table_digests(table) for name, table in view.tables.items()}))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _fit(rows: list[dict[str, Any]]) -> Fit:
    named, first = [*ESTIMATE_COLUMNS, "scale"], rows[0]
    estimates = [
        Estimate(
            **{name: row[name] for name in named},
            extras={k: v for k, v in row.items() if k not in (*named, *_OF_THE_FIT) and v is not None},
        )
        for row in rows
    ]
    notes, *warnings = first["message"].split(_WARNED)
    faults, settings = list(filter(None, first["faults"].split(","))), json.loads(first["settings"] or "{}")
    quotes = [Quote.of("R warned", text) for text in warnings]
    return Fit(estimates, first["status"], notes.splitlines(), faults, settings=settings, quotes=quotes)
