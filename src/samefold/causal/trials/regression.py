"""Cox regression on a frame."""

from collections.abc import Sequence
from typing import Any, Never, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field, StrictBool, field_validator, model_validator

from samefold.causal.solvers.cox import fit_cox, sandwich_se
from samefold.causal.solvers.cox_risk_sets import RiskSets, Ties
from samefold.causal.trials.trial_method import aliased_notes, wald
from samefold.causal.visits.person_visits import model_columns
from samefold.causal.visits.visit_checks import LevelNames, RowChecks, read_columns
from samefold.core import limits
from samefold.core.arrays import Floats, Ints
from samefold.core.errors import InputError, listing
from samefold.core.fit import Fit
from samefold.core.settings import Settings
from samefold.io.reading import as_table


class _CoxModel(Settings):
    stop: str
    event: str
    covariates: tuple[str, ...] = Field(min_length=1)
    start: str | None
    strata: tuple[str, ...]
    weights: str | None
    frequency_weights: StrictBool
    cluster: str | None
    categorical: tuple[str, ...]
    ties: Ties

    @field_validator("covariates", "strata", "categorical", mode="before")
    @classmethod
    def _one_or_several(cls, names: Any) -> Any:
        return () if names is None else (names,) if isinstance(names, str) else names

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        terms = [name for name in (self.start, self.stop, self.event, *self.covariates) if name]
        if repeated := sorted({name for name in terms if terms.count(name) > 1}):
            raise ValueError(f"{listing(repeated)} is named more than once. Give each column one role.")
        if stray := [name for name in self.categorical if name not in (*self.covariates, *self.strata)]:
            raise ValueError(f"categorical names {listing(stray)}, which is not in covariates.")
        if self.frequency_weights and not self.weights:
            raise ValueError("frequency_weights needs `weights`, the column of counts.")
        return self

    @property
    def columns(self) -> list[str]:
        named = (
            self.start,
            self.stop,
            self.event,
            *self.covariates,
            *self.strata,
            self.weights,
            self.cluster,
        )
        return [name for name in dict.fromkeys(named) if name is not None]


def cox(
    frame: Any,
    *,
    stop: str,
    event: str,
    covariates: str | Sequence[str],
    start: str | None = None,
    strata: str | Sequence[str] | None = None,
    weights: str | None = None,
    frequency_weights: bool = False,
    cluster: str | None = None,
    categorical: str | Sequence[str] = (),
    ties: Ties = "efron",
    **unknown: Never,
) -> Fit:
    """Cox regression, with one `log_hazard_ratio[term]` per term and the table `baseline_hazard`.

    `se` is the sandwich if there is a cluster or there are weights, unless `frequency_weights` says that each
    weight counts identical subjects. A category's first level is its reference. The baseline holds where
    every term is at its mean, which is `settings["centre"]`.

    Parameters
    ----------
    frame : table
        A pandas, polars or Arrow table, with one row per subject or per interval.
    start, stop, event : str
        A row is at risk for start < t ≤ stop, and ends in the event where `event` is 1.
    covariates, categorical, strata : str or list of str
        The terms, those of them whose numbers are codes, and the columns that split the baseline hazard.
    weights, cluster : str, optional
        The columns of weights and of the independent unit.
    frequency_weights : bool, default False
        Whether each weight counts identical subjects.
    ties : {"efron", "breslow"}, default "efron"
        The approximation for tied event times.

    Returns
    -------
    Fit
    """
    times = {"start": start, "stop": stop, "event": event, "ties": ties}
    design = {
        "strata": strata,
        "weights": weights,
        "frequency_weights": frequency_weights,
        "cluster": cluster,
    }
    model = _CoxModel.parse(
        {"covariates": covariates, "categorical": categorical, **times, **design, **unknown}, "cox"
    )
    quantities = [name for name in (start, stop, event, weights, *model.covariates) if name]
    table = as_table(frame, expected=[name for name in quantities if name not in model.categorical])
    # As in R, the times may be durations, and not dates.
    clock = [name for name in (start, stop) if name and name in table.column_names]
    durations = clock if all(pa.types.is_duration(table[name].type) for name in clock) else []
    any_unit = (*model.covariates, *model.strata, *durations)
    checks = RowChecks(*read_columns(table, model.columns, any_unit), model.columns)
    starts, stops = checks.intervals(start, stop, origin=-np.inf)
    events = checks.flag(event, "event")
    values = {
        name: checks.covariate(name, "covariates", categorical=name in model.categorical)
        for name in model.covariates
    }
    weight = np.ones(stops.size) if weights is None else checks.number(weights, "weights")
    checks.refuse(weight <= 0, f"{weights!r} (weights) is not positive", "Remove those rows.")
    if frequency_weights:
        remedy = "Leave out frequency_weights if these are sampling weights."
        checks.refuse(weight % 1 > 0, f"{weights!r} (weights) is not a whole number", remedy)
    by_stratum = [checks.complete(name, "strata") for name in model.strata]
    groups = checks.order if cluster is None else checks.complete(cluster, "cluster")
    checks.finish()

    terms = _terms(values, checks.levels)
    stratum = np.zeros(stops.size, np.int64)
    for column in by_stratum:
        stratum = _codes(stratum * stops.size + _codes(column))
    sets = RiskSets.build(starts, stops, events, stratum, ties)
    fit = fit_cox(sets, np.array(list(terms.values())).reshape(-1, stops.size), weight, list(terms))
    if not fit.kept.any():
        raise InputError("No covariate varies within a risk set, so there is nothing to estimate.")
    clusters = _codes(groups)
    if cluster is not None and clusters.max() == 0:
        raise InputError(
            f"{cluster!r} (cluster) has one value, and a sandwich needs several. Check that column."
        )
    robust = cluster is not None or (weights is not None and not frequency_weights)
    estimates = []
    for j, name in enumerate(terms):
        if fit.kept[j]:
            errors = {
                "se_model": float(np.sqrt(fit.variance[j, j])),
                "se_robust": sandwich_se(fit.influence[j], clusters),
            }
            se = errors["se_robust" if robust else "se_model"]
            estimates.append(wald(f"log_hazard_ratio[{name}]", float(fit.coefficients[j]), se, errors))

    return Fit(
        estimates,
        notes=aliased_notes(list(terms), fit.kept, "the model"),
        tables={"baseline_hazard": _baseline_hazard(sets, fit.hazard, stratum, table.select(model.strata))},
        settings=model.model_dump()
        | {"robust": robust, "centre": dict(zip(terms, fit.centre.tolist(), strict=True))},
    )


def _codes(values: Floats | Ints) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def _terms(values: dict[str, Floats], levels: LevelNames) -> dict[str, Floats]:
    """The design, in which a level's term names the level that it is compared with."""
    width = sum(len(levels[name]) - 1 if name in levels else 1 for name in values)
    limits.refuse_design(len(next(iter(values.values()))), width, "Use fewer covariates.")
    return {
        f"{term} vs {levels[name][0]}" if name in levels else term: column
        for name in values
        for term, column in model_columns(values, levels, [name]).items()
    }


def _baseline_hazard(sets: RiskSets, hazard: Floats, stratum: Ints, strata: pa.Table) -> pa.Table:
    """One row per stratum and event time."""
    ends = np.cumsum(np.bincount(sets.tie)) - 1
    rows = sets.events[ends]
    cumulative = pd.Series(np.bincount(sets.tie, hazard)).groupby(stratum[rows]).cumsum().to_numpy()
    named = {
        "stratum" if strata.num_columns == 1 else f"stratum_{name}": strata[name].take(rows)
        for name in strata.column_names
    }
    return pa.table(named | {"time": sets.times[ends], "cumulative_hazard": cumulative})
