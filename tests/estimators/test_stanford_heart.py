"""The aligned analysis of R's `heart` data, and its immortal-time negative control."""

import numpy as np
import pytest
from survival_in_r import run_r

from samefold.api import trials
from samefold.causal.visits.person_visits import VisitRoles
from samefold.core.errors import FitError

pytestmark = pytest.mark.r

ALIGNED, BACKDATED = {"width": 30}, {"width": 180, "backdate": True}
PERCENTILES = {"variance": "bootstrap", "bootstrap": 400, "interval": "percentile"}


@pytest.fixture(scope="module")
def heart(tmp_path_factory):
    return run_r(tmp_path_factory.mktemp("heart"), "survival::heart")


def roles(bins):
    columns = {"subject": "id", "start": "start", "stop": "stop", "event": "event", "treatment": "transplant"}
    return VisitRoles(**columns, baseline=["age", "surgery"], bins=bins)


@pytest.mark.parametrize(
    ("method", "options", "published"),
    [
        (trials.per_protocol, {"weight_controls": False}, [1.00, 0.24]),
        (trials.per_protocol, {"weight_controls": False, "covariates": ["age"]}, [0.92, 0.22]),
        (
            trials.sequential_stratification,
            {"covariates": ["age"], "quantiles": "cohort", "controls": "all", "classes": 5, "censor": True},
            [0.70, 0.17],
        ),
        (trials.risk_set_matching, {"order": "subject", "caliper": "none", "censor": True}, [0.81, 0.18]),
        (trials.risk_set_matching, {"order": "subject"}, [0.84, 0.21]),
    ],
)
def test_only_backdating_shows_a_benefit(heart, method, options, published):
    fits = [method(heart, roles(bins), **options, **PERCENTILES) for bins in (ALIGNED, BACKDATED)]
    aligned, backdated = (fit.estimates[0] for fit in fits)
    assert np.exp([aligned.estimate, backdated.estimate]) == pytest.approx(published, abs=0.005)
    assert aligned.lower < 0 < aligned.upper
    assert backdated.upper < 0
    assert "10 of 69 recipients count as untreated" in fits[0].notes[0]
    assert "to time zero for 67 of 69 recipients" in fits[1].notes[0]


def test_standardised_years_of_life(heart):
    fits = [
        trials.rmst_standardised(heart, roles(bins), weight_controls=False, horizon="longest")
        for bins in (ALIGNED, BACKDATED)
    ]
    assert [fit.estimates[0].estimate / 365.25 for fit in fits] == pytest.approx([-0.44, 0.99], abs=0.005)


def test_the_other_two_readings_of_the_papers_years_of_life(heart):
    pooled = trials.rmst_standardised(
        heart, roles(BACKDATED), weight_controls=False, horizon="longest", outcome_model="pooled"
    )
    weighted = trials.rmst_ipw(heart, roles(BACKDATED), horizon="longest")
    assert [fit.estimates[0].estimate / 365.25 for fit in (pooled, weighted)] == pytest.approx(
        [1.40, 1.36], abs=0.005
    )


def test_constructions_with_no_answer(heart):
    with pytest.raises(FitError, match="everyone is untreated at the first visit"):
        trials.rmst_ipw(heart, roles(ALIGNED))
    with pytest.raises(FitError, match="diverges"):
        trials.risk_set_matching(heart, roles({"width": 180}), order="subject")
