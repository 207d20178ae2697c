"""What was found about two fits of one sample, and how it is told."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Any

import pandas as pd

from samefold.causal.options.switches import SWITCHES
from samefold.core.toml_text import toml_key, toml_value
from samefold.explain.stages import Check


@dataclass(frozen=True, repr=False)
class Explanation:
    subject: str
    reference: str
    scenario: str
    replicate: int
    agree: bool
    checks: list[Check] = field(default_factory=list)
    # The fewest settings that close the gap, and the table of the study file that they go in.
    switches: dict[str, Any] = field(default_factory=dict)
    method: str = ""
    findings: list[str] = field(default_factory=list)

    @property
    def first(self) -> Check | None:
        """The first stage at which the sides part."""
        return (
            None if self.agree else next((check for check in self.checks if check.state == "differs"), None)
        )

    @property
    def paragraphs(self) -> list[str]:
        where = f"Replicate {self.replicate} of {self.scenario}: {self.subject} and {self.reference}"
        if self.agree:
            return [f"{where} match.", *self.findings]
        if self.first is None:
            return [f"{where} do not match.", *self.findings]
        first = self.first
        size = "" if pd.isna(first.size) else f", by up to {first.size:.3g}"
        details = "".join(
            [f" at {first.node}" if first.node else "", size, f", {first.remark}" if first.remark else ""]
        )
        hidden = dict.fromkeys(
            c.stage for c in self.checks[: self.checks.index(first)] if c.state == "not exposed"
        )
        caveat = (
            f" The cause may lie in an earlier stage that a side does not expose: {', '.join(hidden)}."
            if hidden
            else ""
        )
        return [f"{where} first part in the {first.stage} stage{details}.{caveat}", *self.findings]

    @property
    def lines(self) -> str:
        """What to put in the study file."""
        return "\n".join(self._lines()) if self.switches else ""

    @property
    def stage_table(self) -> pd.DataFrame:
        rows = [
            (
                c.stage,
                c.node,
                f"{c.state} {c.remark}".strip(),
                "" if c.state == "not exposed" or c.stage == "data" else f"{c.size:.2g}",
            )
            for c in self.checks
        ]
        return pd.DataFrame(rows, columns=["stage", "where", "state", "largest gap"])

    @property
    def worst_rows(self) -> pd.DataFrame:
        return pd.DataFrame(
            self.first.worst if self.first else [], columns=["row", self.subject, self.reference]
        )

    def __repr__(self) -> str:
        lead, *findings = (
            textwrap.fill(paragraph, 100, break_on_hyphens=False) for paragraph in self.paragraphs
        )
        blocks = [lead]
        if self.checks:
            table = self.stage_table
            widths = {name: max(len(name), *map(len, table[name])) for name in table}
            rows = [dict(zip(table, table, strict=True)), *table.to_dict("records")]
            blocks.append(
                "\n".join(
                    "  ".join(row[name].ljust(width) for name, width in widths.items()).rstrip()
                    for row in rows
                )
            )
        if len(self.worst_rows):
            blocks.append(
                "The worst rows there:\n"
                + self.worst_rows.to_string(index=False, float_format="{:.8g}".format)
            )
        return "\n\n".join([*blocks, *findings, self.lines]).rstrip()

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"

    def _lines(self) -> Iterator[str]:
        yield f"[methods.{toml_key(self.method)}]"
        for name, value in self.switches.items():
            line = f"# remove `{name}`" if value is None else f"{name} = {toml_value(value)}"
            yield f"{line}  # {SWITCHES[name].stage}" if name in SWITCHES and value is not None else line
