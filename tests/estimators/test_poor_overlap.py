"""The default variance follows the overlap; conformance/poor-overlap.toml is the full-size evidence."""

import numpy as np
import pytest
from cohorts import SURVIVAL, cohort, numbers

import samefold as sf

PLANS = {"never": 0, "always": 1}


def test_the_default_covers_where_the_influence_curve_does_not():
    data = {
        "law": "survival-three-visit",
        "n": 500,
        "replicates": 100,
        "parameters": {"overlap": "poor"},
        **SURVIVAL,
    }
    methods = {"default": {"use": "tmle"}, "ic": {"use": "tmle", "variance": "ic"}}
    coverage = (
        sf.run(sf.Study(data=data, plans=PLANS, methods=methods), jobs=1).truth.groupby("method").coverage
    )
    assert coverage.min()["default"] > 0.93 and coverage.max()["ic"] < 0.88


def test_good_overlap_keeps_the_influence_curve():
    frame, nodes = cohort(2000, law="survival-three-visit"), sf.Nodes(**SURVIVAL)
    assert sf.tmle(frame, nodes, PLANS).table.equals(sf.tmle(frame, nodes, PLANS, variance="ic").table)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("options", [{}, {"stratify": "outcome"}, {"folds": 3}])
def test_it_follows_the_outcomes_units(noise, options):
    frame = cohort(3000, law="survival-three-visit", overlap="poor").dropna()
    frame = frame.assign(Y=frame.Y3 + noise * np.random.default_rng(0).normal(size=len(frame)))
    nodes = sf.Nodes(**SURVIVAL | {"outcome": "Y", "observed": []})
    fit, moved = (
        sf.tmle(given, nodes, PLANS, **options) for given in (frame, frame.assign(Y=100 + 7 * frame.Y))
    )
    assert "Overlap is poor" in fit.notes[-1]
    assert moved.table.se.tolist() == pytest.approx((7 * fit.table.se).tolist())
    assert (fit.table.se >= numbers(sf.tmle(frame, nodes, PLANS, variance="ic", **options))[:, 1]).all()


def test_a_shift_beyond_the_observed_doses_gets_a_note():
    frame, nodes = cohort().dropna(), sf.Nodes(baseline=["W1"], treatment="L2", outcome="Y")
    assert "moves L2 beyond its observed range" in " ".join(sf.tmle(frame, nodes, {"far": "L2 + 10"}).notes)
    assert sf.tmle(frame, nodes, {"near": "L2 + 0.1"}).notes == []


@pytest.mark.parametrize("estimator", [sf.sdr, sf.ipw, sf.fold_cv_tmle, sf.dr_tmle])
def test_estimators_without_a_targeted_variance_say_that_overlap_is_poor(estimator):
    frame, nodes = cohort().dropna(), sf.Nodes(baseline=["W1"], treatment="A1", outcome="Y")
    assert "Overlap is poor" in " ".join(estimator(frame.assign(W1=frame.A1), nodes, PLANS).notes)
    assert estimator(frame, nodes, PLANS).notes == []


@pytest.mark.parametrize("estimator", [sf.point_tmle, sf.cv_tmle])
def test_the_one_visit_estimators_switch_too(estimator):
    frame, nodes = cohort().dropna(), sf.Nodes(baseline=["W1"], treatment="A1", outcome="Y")
    poor = frame.assign(W1=frame.W1 + 4 * frame.A1)
    default, targeted, ic = (estimator(poor, nodes, PLANS, variance=v).table for v in (None, "tmle", "ic"))
    assert default.equals(targeted) and not default.equals(ic)
    assert estimator(frame, nodes, PLANS).table.equals(estimator(frame, nodes, PLANS, variance="ic").table)


@pytest.mark.parametrize(
    ("overlap", "model", "like"),
    [("poor", "on + visit", "tmle"), ("good", "on + visit", "ic"), ("poor", "on + W", "ic")],
)
def test_so_does_a_working_model_without_covariates(overlap, model, like):
    frame = cohort(2000, law="survival-three-visit", overlap=overlap)
    given = {"model": model, "summaries": {"on": PLANS}, "horizons": [1, 2, 3]}
    fit = sf.msm(frame, sf.Nodes(**SURVIVAL), PLANS, **given)
    assert fit.table.equals(sf.msm(frame, sf.Nodes(**SURVIVAL), PLANS, variance=like, **given).table)
    assert ("Overlap is poor" in " ".join(fit.notes)) == (overlap == "poor")


def test_a_survival_curve_says_that_overlap_is_poor():
    frame = cohort(2000, law="survival-three-visit", overlap="poor")
    assert "Overlap is poor" in " ".join(sf.survival_curve(frame, sf.Nodes(**SURVIVAL), PLANS).notes)
