"""What an audit found: in words, as tables, and as a folder."""

import shlex
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from samefold.audit.observations import Observation
from samefold.core.errors import listing
from samefold.core.versions import python_digest, python_versions
from samefold.execution.refitting import Samples
from samefold.fixtures.frozen_samples import REPLICATES, values_digest
from samefold.fixtures.moves import FIT
from samefold.fixtures.origins import configuration
from samefold.io import folder
from samefold.io.private_log import PrivateLog, brief
from samefold.r.environment import REnvironment
from samefold.r.revisions import adapter_revisions
from samefold.report import Section, render, table_files
from samefold.study.declaration import Declaration

_SIDES = ("before", "after")
_QUANTITIES = {
    "estimate": "estimate",
    "se": "SE",
    "lower": "interval",
    "upper": "interval",
    "p_value": "p-value",
    "df": "degrees of freedom",
    "diag_split_clusters": "clusters split by folds",
}


@dataclass(frozen=True, repr=False, eq=False)
class Audit:
    declaration: Declaration
    audited: list[str]  # the packages
    environments: tuple[REnvironment, REnvironment]
    observations: tuple[Observation, Observation]
    samples: Samples
    drift: pd.DataFrame
    notes: list[str]
    unanswered: list[str]  # the R methods that have no answer in a scenario before the change
    releases: list[str] = field(default_factory=list)  # as they were asked for
    held_back: dict[str, str] = field(default_factory=dict)  # why `latest` could not upgrade a package

    @property
    def drifted(self) -> bool:
        return bool(self.drift["changed"].any())

    @property
    def exit_status(self) -> int:
        return int(self.drifted or bool(self.unanswered))

    @property
    def private(self) -> list[str]:
        """What R said about real data, which may quote its rows."""
        return [
            f"{side}: {line}" for side, r in zip(_SIDES, self.observations, strict=True) for line in r.private
        ]

    @property
    def results(self) -> pd.DataFrame:
        """Both observations, told apart by `environment`."""
        sides = zip(_SIDES, self.observations, strict=True)
        return pd.concat([r.results.assign(environment=side) for side, r in sides], ignore_index=True)

    @property
    def packages(self) -> pd.DataFrame:
        """Each audited package as the receipts of R's replies gave it."""
        rows = [
            {"package": name}
            | {
                side: r.loaded.get(name, "not loaded")
                for side, r in zip(_SIDES, self.observations, strict=True)
            }
            | {"source": installed.source, "sha256": installed.sha256[:16]}
            for name in self.audited
            for installed in [self.environments[1].packages[name]]
        ]
        return pd.DataFrame(rows)

    @property
    def headline(self) -> str:
        numbers = self.drift[self.drift["kind"] == "number"]
        extent = f"{len(numbers):,} numbers from {len(numbers.drop_duplicates(FIT)):,} R fits"
        unseen = f"Not audited, for want of an answer before the change: {listing(self.unanswered)}. "
        unseen *= bool(self.unanswered)
        if not self.drifted:
            verdicts, functions = (self.drift["kind"] == "verdict").sum(), sum(self._functions.values())
            return (
                f"{unseen}No drift in {extent}, in their messages, in {verdicts:,} verdicts, or in the arguments "
                f"of {functions:,} functions."
            )
        counts = [len(self._changed(kind)) for kind in ("number", "verdict", "interface", "message")]
        causes = self.drift.loc[self.drift["changed"], "package"].unique().tolist()
        return (
            f"{unseen}Drift, from {listing(causes)}. Moved: {counts[0]:,} of {extent}. "
            f"Verdicts flipped: {counts[1]:,}. Arguments changed: {counts[2]:,}. Messages changed: {counts[3]:,}."
        )

    @property
    def sections(self) -> list[Section]:
        lost = [f"{name}: {reason}." for name, reason in self.held_back.items()]
        grouped = self._changed("message").groupby(["detail", "package"], sort=False)
        messages = [
            (text, listing(list(rows["scenario"].unique())), cause) for (text, cause), rows in grouped
        ]
        flips = self._changed("verdict")[["scenario", "method", "estimand", "detail", "package"]]
        arguments = self._changed("interface")[["method", "quantity", "detail"]]
        findings = {
            "Releases that R loaded": self.packages,
            "Numbers that moved": self._moved_numbers(),
            "Verdicts that flipped": flips.rename(columns={"method": "comparison"}),
            "Changed arguments and defaults": arguments.set_axis(["function", "argument", "change"], axis=1),
            "Errors and warnings that came or went": pd.DataFrame(
                messages, columns=["message", "scenarios", "package"]
            ),
        }
        read = ", ".join(f"{package} ({count:,} functions)" for package, count in self._functions.items())
        nothing = {
            "Changed arguments and defaults": f"None in {read}."
            if read
            else "No package's arguments were compared.",
            "Verdicts that flipped": "None."
            if (self.drift["kind"] == "verdict").any()
            else "No match is declared.",
        }
        return [
            *(
                Section(title, [] if len(t) else [nothing.get(title, "None.")], [t] if len(t) else [])
                for title, t in findings.items()
            ),
            *([Section("Could not be upgraded", lost)] if lost else []),
            *([Section("About this audit", self.notes)] if self.notes else []),
        ]

    def __repr__(self) -> str:
        parts = [
            "\n".join(
                [f"{s.title}:", *s.paragraphs, *(t.to_string(index=False, max_rows=40) for t in s.tables)]
            )
            for s in self.sections
        ]
        private = ["\n".join(["Private, since it may quote rows:", *brief(self.private)])] * bool(
            self.private
        )
        return "\n\n".join([*parts, *private, self.headline])

    @property
    def _functions(self) -> dict[str, int]:
        """How many of each package's were compared."""
        before, after = (reading.interfaces for reading in self.observations)
        return {package: len(before[package] | after[package]) for package in before if package in after}

    def _changed(self, kind: str) -> pd.DataFrame:
        return self.drift[self.drift["changed"] & (self.drift["kind"] == kind)]

    def _moved_numbers(self) -> pd.DataFrame:
        """One row for each method in each scenario."""
        rows = []
        for (scenario, method), moved in self._changed("number").groupby(["scenario", "method"], sort=False):
            worst = moved.loc[moved["difference"].abs().fillna(float("inf")).idxmax()]
            quantities = dict.fromkeys(v for k, v in _QUANTITIES.items() if k in set(moved["quantity"]))
            rows.append(
                {
                    "scenario": scenario,
                    "method": method,
                    "moved": ", ".join(quantities),
                    "first stage": worst["first_stage"],
                    "furthest": f"{worst['quantity']} of {worst['estimand']}",
                    "before": worst["before"],
                    "after": worst["after"],
                    "package": listing(moved["package"].unique().tolist()),
                }
            )
        return pd.DataFrame(rows)


def publish(audit: Audit, out: Path, study: str | None, replicates: int) -> None:
    """`study` is as the command line would name it: empty for the suite, and None if it has no file."""
    words = ["samefold", "audit", *audit.releases, "--out", str(out), *(["--study", study] if study else [])]
    words += ["--replicates", str(replicates)] * (replicates != REPLICATES)
    command = "" if study is None else shlex.join(words)
    declared = audit.declaration.study
    described = {
        side: environment.describe() | {"loaded": dict(sorted(reading.loaded.items()))}
        for side, environment, reading in zip(_SIDES, audit.environments, audit.observations, strict=True)
    }
    moved = audit.drift[audit.drift["changed"] & (audit.drift["kind"] == "number")]
    every_move = Section(
        "Each number that moved", tables=[moved.drop(columns=["kind", "changed", "threshold"])]
    )
    page = render(
        title=f"Audit of {', '.join(audit.releases)}",
        headline=audit.headline,
        verdicts=None,
        results=None,
        sections=[*audit.sections, *([every_move] if len(moved) else [])],
        provenance={"samefold": version("samefold"), "study": declared.title or declared.name}
        | {f"R environment {side}": environment["digest"] for side, environment in described.items()},
        command=command,
    )
    manifest = {
        "command": command,
        "releases": audit.releases,
        "headline": audit.headline,
        "drifted": audit.drifted,
        "unanswered": audit.unanswered,
        "held_back": audit.held_back,
        "notes": audit.notes,
        "study": configuration(declared),
        "samples": {f"{name}/{number}": values_digest(s) for (name, number), s in audit.samples.items()},
        "provenance": {
            "samefold": version("samefold"),
            "python": python_versions(),
            "sources": {"python": python_digest(), "r": adapter_revisions()},
        },
        "environments": described,
    }
    files = {
        "drift.csv": table_files({"drift": audit.drift})["drift.csv"],
        "report.html": page,
        "results.parquet": audit.results.to_parquet(index=False),
    }
    PrivateLog(out).add(audit.private)
    folder.publish(out, files, manifest)
