"""Each hard law's exact mean, against what its own draws give."""

import numpy as np
import pytest
from cohorts import cohort

import samefold as sf
from samefold.laws import LAWS


def natural(name):
    return lambda visit, x: x[name.format(visit + 1)]


@pytest.mark.parametrize(
    ("law", "parameters"),
    [
        ("drifting", {"visits": 3, "outcome": "survival", "never_stops": True, "curvature": 1, "level": -2}),
        ("drifting", {"visits": 2, "outcome": "lognormal", "interaction": 0.3}),
        ("drifting", {"visits": 12, "outcome": "normal", "uptake": 0.5}),
        ("drifting", {"confounding": 2}),
        ("dose", {"response": "quadratic"}),
        ("dose", {"doses": "lognormal", "response": "saturating", "outcome": "binary"}),
        ("arms", {"arms": 5, "curvature": 0.5}),
    ],
)
def test_the_natural_mean_is_the_mean_of_the_draws(law, parameters):
    visits = parameters.get("visits", 1)
    suffix, more = ("{}", {"horizon": visits}) if law == "drifting" else ("", {})
    outcome = cohort(200_000, law=law, **parameters)[f"Y{suffix}".format(visits)]
    truth = LAWS[law].mean(natural(f"A{suffix}"), **more, **parameters)
    assert outcome.mean() == pytest.approx(truth, abs=3.5 * outcome.sem())


def test_a_rule_under_censoring_has_the_mean_that_weighting_finds():
    parameters = {"visits": 2, "outcome": "survival", "censoring": 0.1, "interaction": 0.8, "level": -1}
    nodes = sf.Nodes(
        baseline=["W"],
        covariates=[["L1"], ["L2"]],
        treatment=["A1", "A2"],
        observed=["C1", "C2"],
        outcome=["Y1", "Y2"],
    )
    frame = cohort(200_000, law="drifting", **parameters)
    (found,) = sf.ipw(frame, nodes, {"rule": ["L1 > 0", "L2 > 0"]}, variance="ic").estimates
    truth = LAWS["drifting"].mean(lambda visit, x: x[f"L{visit + 1}"] > 0, horizon=2, **parameters)
    assert found.estimate == pytest.approx(truth, abs=3.5 * found.se)


def test_closed_forms():
    assert LAWS["dose"].mean(lambda _, x: x["A"] + 1) == pytest.approx(0.5 * 3.2 - 0.2, abs=1e-8)
    assert LAWS["arms"].mean(lambda *_: 1, curvature=2) == pytest.approx(0.8 - 0.15, abs=1e-9)
    assert LAWS["treated-clusters"].mean(lambda *_: 0) == pytest.approx(-0.5, abs=1e-9)
    assert LAWS["treated-clusters"].mean(lambda *_: 1, outcome="binary") == pytest.approx(0.5, abs=1e-9)


def test_clusters_are_treated_whole():
    frame = cohort(4000, law="treated-clusters", outcome="binary", uptake=-30)
    assert frame.Y.mean() == pytest.approx(
        LAWS["treated-clusters"].mean(lambda *_: 0, outcome="binary"), abs=0.012
    )
    assert (cohort(50, law="treated-clusters").groupby("id").A.nunique() == 1).all()


@pytest.mark.parametrize(
    ("law", "policy", "given"),
    [
        ("drifting", lambda _, x: x["L1"] > 0.123, {"horizon": 1}),
        ("drifting", lambda _, x: x["L1"] > 0, {"horizon": 2, "visits": 2}),
        ("drifting", lambda *_: 1, {"horizon": 1, "visits": 2}),
        ("drifting", lambda *_: 2, {"horizon": 1}),
        ("dose", lambda _, x: np.minimum(x["A"], 2.1), {}),
        ("arms", lambda *_: 3, {}),
        ("treated-clusters", lambda _, x: x["W"] > 0, {}),
    ],
)
def test_there_is_no_truth_where_it_would_not_be_exact(law, policy, given):
    assert LAWS[law].mean(policy, **given) is None
