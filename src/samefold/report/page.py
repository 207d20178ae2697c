"""Assembles the report: one HTML file that needs no network and runs no script."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from samefold.report import replicates, verdict_blocks
from samefold.report.blocks import Block, TableBlock, TableCell
from samefold.report.wording import MARKS, show
from samefold.verdicts import Margins, Verdicts
from samefold.verdicts.cells import split_cells
from samefold.verdicts.results import prepare

_NOTHING: Mapping[str, Any] = MappingProxyType({})
# Enough digits to give a setting back as it was written.
_SETTING_DIGITS = 15


@dataclass
class Section:
    """A further part of the report. Everything in it is shown as text."""

    title: str
    paragraphs: list[str] = field(default_factory=list)
    tables: list[pd.DataFrame] = field(default_factory=list)
    code: str | None = None

    def block(self) -> Block:
        return Block(
            self.title, self.paragraphs, [TableBlock.of(table) for table in self.tables], code=self.code
        )


def render(
    *,
    title: str,
    headline: str | None = None,
    verdicts: Verdicts | None,
    results: pd.DataFrame | None,
    explanation: Section | None = None,
    sections: Sequence[Section] = (),
    settings: Mapping[str, Mapping[str, Any]] = _NOTHING,
    provenance: Mapping[str, Any] = _NOTHING,
    command: str = "",
) -> str:
    """The page. `headline` replaces that of `verdicts`; `settings` holds each method's resolved options."""
    margins = verdicts.design.margins if verdicts else Margins()
    fits = None if results is None else prepare(results, margins.nominal_coverage)[0]
    blocks = [
        *(replicates.side_by_side(fits) if fits is not None else ()),
        *(verdict_blocks.agreement(verdicts) if verdicts else ()),
        *([explanation.block()] if explanation else ()),
        *(_monte_carlo(verdicts, fits) if verdicts else ()),
        *(section.block() for section in sections),
        *(replicates.failures_and_warnings(fits) if fits is not None else ()),
    ]
    if verdicts and len(verdicts.diagnostics):
        blocks.append(Block("Diagnostics", tables=[TableBlock.of(verdicts.diagnostics, digits=3)]))
    if any(settings.values()):
        blocks.append(Block("Resolved settings", tables=[_settings(settings)]))
    blocks += _provenance(provenance, verdicts, command)

    environment = Environment(
        loader=PackageLoader("samefold.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        title=title,
        headline=headline or (verdicts.headline if verdicts else ""),
        verdicts=verdicts,
        blocks=blocks,
        marks=MARKS,
    )


def _monte_carlo(verdicts: Verdicts, fits: pd.DataFrame | None) -> Iterator[Block]:
    cells = None if fits is None else split_cells(fits)
    yield from verdict_blocks.equivalence(verdicts)
    yield from replicates.bland_altman(verdicts, cells) if cells else ()
    yield from verdict_blocks.truth(verdicts)
    yield from replicates.coverage(verdicts, cells) if cells else ()
    yield from verdict_blocks.conventions(verdicts)
    yield from verdict_blocks.properties(verdicts)


def _settings(settings: Mapping[str, Mapping[str, Any]]) -> TableBlock:
    rows = []
    for option in dict.fromkeys(option for resolved in settings.values() for option in resolved):
        values = [show(resolved.get(option), _SETTING_DIGITS) for resolved in settings.values()]
        differs = "differs" if len(set(values) - {""}) > 1 else ""
        rows.append([TableCell(option, differs), *(TableCell(value or "–") for value in values)])
    return TableBlock(["option", *settings], rows)


def _provenance(provenance: Mapping[str, Any], verdicts: Verdicts | None, command: str) -> list[Block]:
    facts = dict(provenance)
    if verdicts:
        design = verdicts.design
        changed = design.margins.model_dump(exclude_defaults=True) or "the defaults"
        judged_by = {"seed": design.seed, "policy": design.policy, "margins": changed}
        facts = judged_by | {"margins digest": design.margins.digest} | facts
    rows = [[TableCell(name), TableCell(show(value, _SETTING_DIGITS))] for name, value in facts.items()]
    if not rows and not command:
        return []
    paragraphs = ["This command reproduces the report:"] if command else []
    return [Block("Provenance", paragraphs, [TableBlock(["item", "value"], rows)], code=command)]
