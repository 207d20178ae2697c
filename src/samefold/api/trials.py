"""The trial methods, for a frame of one's own."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from samefold.api import keywords
from samefold.api.signatures import documented, split_keywords
from samefold.causal.trials import TRIAL_METHODS
from samefold.causal.visits.person_visits import VisitRoles, person_visits
from samefold.causal.visits.visit_checks import read_columns
from samefold.core.errors import InputError
from samefold.core.fit import Fit
from samefold.io.reading import as_table


@documented
def time_updated_cox(frame: Any, roles: VisitRoles, **options: Unpack[keywords.Cox]) -> Fit:
    """The log hazard ratio of current treatment, given current covariates."""
    return _fit("time_updated_cox", frame, roles, dict(options))


@documented
def stacked_itt(frame: Any, roles: VisitRoles, **options: Unpack[keywords.Cox]) -> Fit:
    """The log hazard ratio of starting now against not now, from one trial per visit."""
    return _fit("stacked_itt", frame, roles, dict(options))


@documented
def per_protocol(frame: Any, roles: VisitRoles, **options: Unpack[keywords.PerProtocol]) -> Fit:
    """The log hazard ratio of starting now against never, with controls censored and weighted."""
    return _fit("per_protocol", frame, roles, dict(options))


@documented
def rmst_standardised(frame: Any, roles: VisitRoles, **options: Unpack[keywords.RmstStandardised]) -> Fit:
    """The gain in restricted mean survival from always treating, by Cox models of the per-protocol trials."""
    return _fit("rmst_standardised", frame, roles, dict(options))


@documented
def rmst_ipw(frame: Any, roles: VisitRoles, **options: Unpack[keywords.RmstIpw]) -> Fit:
    """The gain in restricted mean survival from always treating, by weighted Kaplan-Meier curves."""
    return _fit("rmst_ipw", frame, roles, dict(options))


@documented
def sequential_stratification(
    frame: Any, roles: VisitRoles, **options: Unpack[keywords.Stratification]
) -> Fit:
    """The log hazard ratio within sets of an initiator and controls from its covariate class."""
    return _fit("sequential_stratification", frame, roles, dict(options))


@documented
def risk_set_matching(frame: Any, roles: VisitRoles, **options: Unpack[keywords.RiskSetMatching]) -> Fit:
    """The log hazard ratio within pairs matched, at each visit, on the propensity to start treatment."""
    return _fit("risk_set_matching", frame, roles, dict(options))


def _fit(name: str, frame: Any, roles: VisitRoles, given: dict[str, Any]) -> Fit:
    method = TRIAL_METHODS[name]
    call, settings = split_keywords(name, roles, VisitRoles, given, ["seed", *method.options.model_fields])
    visits = person_visits(
        *read_columns(
            as_table(frame, expected=[name for name in roles.columns if name not in roles.categorical]),
            roles.columns,
            (*roles.baseline, *roles.covariates),
        ),
        roles,
    )
    return method.fit(visits, settings, np.random.default_rng(call.seed), keep_tables=True)


def visits_from_times(
    frame: Any,
    *,
    subject: str,
    stop: str,
    event: str,
    treatment_time: str,
    width: float,
    backdate: bool = False,
) -> pd.DataFrame:
    """One row per subject and visit, from one row per subject. Times stay in the frame's own unit.

    The result has the columns `start`, `stop`, `event` and `treatment`, and repeats the frame's others.
    Treatment counts from the first visit at or after `treatment_time`, unless `backdate` is set.
    """
    table = as_table(frame)
    named = {"subject": subject, "stop": stop, "event": event, "treatment_time": treatment_time}
    roles = VisitRoles.parse(named | {"bins": {"width": width, "backdate": backdate}}, "visits_from_times")
    columns, levels = read_columns(table, roles.columns)
    visits = person_visits(columns, levels, roles)
    source = np.argsort(columns[subject])[visits.subject]
    made = {
        "start": visits.visit * width,
        "stop": np.where(
            visits.last_row == np.arange(source.size), columns[stop][source], visits.stop * width
        ),
        "event": visits.event.astype(int),
        "treatment": visits.treated.astype(int),
    }
    kept = table.drop_columns([stop, event])
    for name in made:
        if name in kept.column_names:
            raise InputError(
                f"The result needs the name {name!r}, which a column already has. Rename that column."
            )
    return kept.take(source).to_pandas().assign(**made)
