"""A whole audit: resolve the releases, fit in both environments, and name the package behind each drift."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from samefold.audit.drift import ITEM, drift_table
from samefold.audit.findings import Audit, publish
from samefold.audit.observations import Observation, affected, read
from samefold.audit.suite import suite
from samefold.catalogue import declare
from samefold.causal.layouts import Study
from samefold.core.errors import InputError, SetupError, listing
from samefold.execution.preflight import preflight
from samefold.execution.refitting import Samples
from samefold.execution.workers import Workers
from samefold.fixtures.frozen_samples import REPLICATES, chosen_scenarios, draw
from samefold.io import folder
from samefold.r.environment import REnvironment, anchored, ensure, latest
from samefold.r.environment.package_requests import parse_requests
from samefold.r.environment.releases import NAME
from samefold.study.declaration import Declaration, RSetup
from samefold.study.scenarios import Scenario

LATEST = "latest"
_TOGETHER = "several together"


def audit(
    releases: str | Sequence[str],
    out: str | Path | None = None,
    *,
    study: str | Path | Study | None = None,
    replicates: int = REPLICATES,
) -> Audit:
    """Compare the study's environment with one that also has `releases`. Nothing stored is ever reused.

    A release is `PACKAGE==VERSION`, a source folder, or `latest`. Without `out`, nothing is written.
    """
    releases = [releases] if isinstance(releases, str) else list(releases)
    if not releases or replicates < 1:
        raise InputError(
            "An audit needs a release, such as lmtp==1.5.3 or latest, and at least one replicate."
        )
    named = _by_package([anchored(text, Path.cwd()) for text in releases if text != LATEST])
    declaration = declare(suite(named) if study is None else study)
    scenarios = chosen_scenarios(declaration)
    with ExitStack() as stack:
        if out is not None:
            stack.enter_context(folder.claim(Path(out), "audit"))
            folder.begin(Path(out), {"releases": releases})
        requests, held_back = _latest(declaration.setup) if LATEST in releases else ({}, {})
        held_back = {name: reason for name, reason in held_back.items() if name not in named}
        found = _Auditor(declaration, requests | named, replicates).run(scenarios, list(named))
        found = replace(found, releases=releases, held_back=held_back)
        if out is not None:
            publish(found, Path(out), None if isinstance(study, Study) else str(study or ""), replicates)
    return found


def _by_package(requests: Sequence[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in requests:
        (name,) = parse_requests([text])
        if re.fullmatch(NAME, text.strip()):  # it would mean the pinned release
            raise InputError(
                f"Say which release of {name} to audit: {name}==VERSION, a source folder, or latest."
            )
        if found.setdefault(name, text) != text:
            raise InputError(
                f"{name} is named twice, and one environment holds one release. Audit each in turn."
            )
    return found


def _latest(setup: RSetup) -> tuple[dict[str, str], dict[str, str]]:
    own = parse_requests(setup.requests)
    today = latest([*setup.needs, *own])
    # A study may hold a package at an old release although the pinned one is current.
    restored = [f"{name}=={release}" for name, release in today.current.items() if name in own]
    return _by_package([*today.requests, *restored]), today.held_back


@dataclass
class _Auditor:
    declaration: Declaration
    requests: dict[str, str]  # by package
    replicates: int

    def run(self, scenarios: list[Scenario], named: list[str]) -> Audit:
        setups = self._setup([]), self._setup(list(self.requests))
        before, after = map(_environment, setups)
        changed = [name for name in self.requests if _source(before, name) != _source(after, name)]
        scenarios = affected(scenarios, self.requests, before, after) or ([] if named else scenarios)
        if not scenarios:
            raise self._never_loaded(named)
        with Workers(setups[0]) as workers:
            preflight(scenarios, workers)
            samples = draw(scenarios, workers, self.replicates)
        first = read("Samples, as pinned", setups[0], scenarios, samples, self.requests)
        silent, notes = _unanswered(first, scenarios), []
        second = read("Samples, as audited", setups[1], scenarios, samples, self.requests, first)
        idle = [name for name in self.requests if name not in first.loaded | second.loaded]
        if unloaded := [name for name in idle if name in named]:
            raise self._never_loaded(unloaded)
        drift = drift_table(first, second, scenarios, samples, self.declaration.study.compare)
        suspects = [name for name in changed if name in first.loaded | second.loaded]
        if len(suspects) > 1:
            alone = {name: affected(scenarios, [name], before, after) for name in suspects}
            notes += self._attribute(drift, alone, first, samples)
        else:
            drift.loc[drift["changed"], "package"] = (
                suspects[0] if suspects else "none: the fit is not repeatable"
            )
        interface = drift["kind"] == "interface"
        drift.loc[interface, "package"] = [name.partition("::")[0] for name in drift.loc[interface, "method"]]
        unmatched = drift.loc[(drift["kind"] == "verdict") & (drift["before"] == 0), "scenario"].unique()
        if len(unmatched):
            notes.append(f"A declared match fails even before the change, in {listing(list(unmatched))}.")
        if idle:
            notes.append(
                f"No fit loaded {listing(idle, 20)}, so the audit says nothing of that release's numbers."
            )
        if new := [name for name in self.requests if name not in first.interfaces]:
            notes.append(
                f"There was no {listing(new, 20)} before the change, so no arguments to compare with."
            )
        if self.requests and not changed:
            notes.append("Both environments hold the same releases.")
        return Audit(
            self.declaration,
            list(self.requests),
            (before, after),
            (first, second),
            samples,
            drift,
            notes,
            silent,
        )

    def _setup(self, packages: list[str]) -> RSetup:
        setup = self.declaration.setup
        return replace(setup, requests=(*setup.requests, *(self.requests[name] for name in packages)))

    def _never_loaded(self, packages: list[str]) -> InputError:
        return InputError(
            f"No fit of the study {self.declaration.study.name!r} loads {listing(packages)}, so an "
            "audit would show nothing of it. Give a study that uses it with --study."
        )

    def _attribute(
        self, drift: pd.DataFrame, alone: dict[str, list[Scenario]], first: Observation, samples: Samples
    ) -> list[str]:
        """Fill in `package` by changing one package at a time, in the scenarios that drifted. Returns notes."""
        moved, notes = drift[drift["changed"] & (drift["kind"] != "interface")], []
        causes: dict[int, list[str]] = {row: [] for row in moved.index}
        for package, reachable in alone.items():
            scenarios = [s for s in reachable if s.name in set(moved["scenario"])]
            if not scenarios:
                continue
            try:
                reading = read(
                    f"Samples, with {package} alone", self._setup([package]), scenarios, samples, (), first
                )
            except SetupError as error:
                notes.append(f"{package} could not be changed alone. {error}")
                continue
            own = drift_table(first, reading, scenarios, samples, self.declaration.study.compare)
            also = set(_items(own[own["changed"]]))
            for row, item in zip(moved.index, _items(moved), strict=True):
                causes[row] += [package] * (item in also)
        for row, packages in causes.items():
            drift.loc[row, "package"] = " and ".join(packages) or _TOGETHER
        return notes


def _items(drift: pd.DataFrame) -> list[tuple[str, ...]]:
    texts = drift["detail"].where(drift["kind"] == "message", "")
    return [tuple(map(str, row)) for row in drift[ITEM].assign(text=texts).itertuples(index=False)]


def _environment(setup: RSetup) -> REnvironment:
    return ensure(setup.needs, setup.requests)


def _source(environment: REnvironment, name: str) -> str | None:
    return environment.packages[name].sha256 if name in environment.packages else None


def _unanswered(first: Observation, scenarios: Sequence[Scenario]) -> list[str]:
    """The R methods that give nothing to compare with. They show no drift, which must not be read as agreement."""
    in_r = {(s.name, name) for s in scenarios for name in s.in_r}
    silent = {
        f"{method} in {scenario}": rows["message"].iloc[0]
        for (scenario, method), rows in first.results.groupby(["scenario", "method"], sort=False)
        if (scenario, method) in in_r and rows["estimate"].isna().all()
    }
    if len(silent) == len(in_r):
        said = " ".join([next(iter(silent.values())), *first.private[:1]])
        raise InputError(f"No R method has an answer before the change, so nothing can be audited. {said}")
    return list(silent)
