"""Everything that one environment gives on the audit's samples."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from samefold.core.console import progress_bar
from samefold.core.errors import SetupError
from samefold.core.fit import Fit
from samefold.core.method import Method
from samefold.execution.refitting import FitKey, Samples, refit
from samefold.execution.workers import Workers
from samefold.r.environment import REnvironment
from samefold.r.messages import Request
from samefold.r.receipts import TRANSPORT, needed_by
from samefold.study.declaration import RSetup
from samefold.study.scenarios import Scenario

Functions = dict[str, dict[str, str]]  # each one's arguments in order, with their defaults


@dataclass(frozen=True)
class Observation:
    results: pd.DataFrame
    fits: dict[FitKey, Fit]
    loaded: dict[str, str]  # the version of each package that a fit loaded
    interfaces: dict[str, Functions]  # of each audited package that the environment has
    presets: Mapping[str, str]
    private: list[str]  # the texts that are withheld from `results`


def read(
    label: str,
    setup: RSetup,
    scenarios: Sequence[Scenario],
    samples: Samples,
    audited: Collection[str],
    first: Observation | None = None,
) -> Observation:
    """Fit every R method afresh. Given the `first` observation, reuse its Python fits and its presets."""
    by_name = {scenario.name: scenario for scenario in scenarios}
    known = {
        key: fit
        for key, fit in (first.fits if first else {}).items()
        if key.scenario in by_name and not by_name[key.scenario].narrowed([key.method]).in_r
    }
    presets = first.presets if first else None
    with Workers(setup, presets=presets) as workers:
        with progress_bar(label, sum(name in by_name for name, _ in samples)) as advance:
            results, fits, private = refit(
                workers, scenarios, samples, known=known, stages=True, withhold=True, advance=advance
            )
        installed = [name for name in audited if name in workers.environment.packages]
        reply = workers.r_engine().call(Request("interface", {"packages": installed}))
    if reply.error:
        raise SetupError(f"R could not read the audited packages' arguments. {reply.error}")
    interfaces = {
        package: {name: dict(arguments) for name, arguments in dict(functions).items()}
        for package, functions in dict(json.loads(reply.text[0])).items()
    }
    loaded = {name: workers.environment.releases[name] for name in TRANSPORT}
    for fit in fits.values():
        loaded |= fit.loaded.packages if fit.loaded and fit.loaded.language == "R" else {}
    return Observation(results, fits, loaded, interfaces, workers.releases, private)


def affected(
    scenarios: Sequence[Scenario], packages: Collection[str], *among: REnvironment
) -> list[Scenario]:
    """The scenarios that may load one of `packages`, by what the installed packages say that they need."""

    def may_load(method: Method) -> bool:
        if not method.in_r or method.owner:
            return method.in_r  # one with a process of its own can load anything
        own = [*method.r_packages, *TRANSPORT]
        return any(not needed_by(own, environment).isdisjoint(packages) for environment in among)

    return [scenario for scenario in scenarios if any(map(may_load, scenario.methods.values()))]
