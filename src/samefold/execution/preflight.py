"""Before any fit: check every scenario's first sample against its methods, and describe the data."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from samefold.core.errors import FitError, InputError, raise_problems
from samefold.core.method import Method
from samefold.core.sample import Sample
from samefold.execution.workers import Workers
from samefold.study.scenarios import Scenario


@dataclass(frozen=True)
class Overview:
    """A data file as it was understood. It holds counts only, never a row's values."""

    source: str
    digest: str
    notes: list[str]
    tables: list[pd.DataFrame]


def preflight(scenarios: Sequence[Scenario], workers: Workers) -> list[Overview]:
    problems: list[str] = []
    overviews: dict[str, Overview] = {}
    for scenario in scenarios:
        drawn, remarks = bool(scenario.origin.law), []
        try:
            sample = workers.sampler(scenario).sample(0)
        except FitError:
            if not drawn:
                raise
            continue  # one unlucky draw is a failed replicate
        for method in scenario.methods.values():
            try:
                remarks += _checked(method, method.view(sample), workers, drawn)
            except InputError as error:
                problems.append(str(error))
        if not drawn and (digest := sample.digest(sample.columns)) not in overviews:
            source, (notes, tables) = (
                scenario.origin.file or "the data frame",
                scenario.layout.describe(sample),
            )
            read = f"{source}: {' '.join(sample.notes) or f'{len(sample):,} rows.'}"
            overviews[digest] = Overview(source, digest, [read, *notes, *dict.fromkeys(remarks)], tables)
    raise_problems(list(dict.fromkeys(problems)), "The study")
    return list(overviews.values())


def _checked(method: Method, sample: Sample, workers: Workers, drawn: bool) -> list[str]:
    try:
        return method.check(sample, workers.releases_for(method))
    except (FitError, InputError) as error:
        # What is both fails one replicate of a law, and is a mistake in a file.
        if isinstance(error, InputError) and not (drawn and isinstance(error, FitError)):
            raise InputError(f"methods.{method.name}: {error}") from None
    return []
