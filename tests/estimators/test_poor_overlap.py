"""The default variance follows the overlap; the study hard-cases is the full-size evidence."""

import numpy as np
import pandas as pd
import pytest
from cohorts import SURVIVAL, cohort, numbers

import samefold as sf

PLANS = {"never": 0, "always": 1}


@pytest.mark.parametrize("use", ["tmle", "sdr"])
def test_the_default_covers_where_the_influence_curve_does_not(use):
    data = {
        "law": "survival-three-visit",
        "n": 500,
        "replicates": 100,
        "parameters": {"overlap": "poor"},
        **SURVIVAL,
    }
    methods = {"default": {"use": use}, "ic": {"use": use, "variance": "ic", "quantile": "normal"}}
    run = sf.run(sf.Study(data=data, plans=PLANS, methods=methods), jobs=1)
    default, ic = (run.truth[run.truth.method == method] for method in methods)
    assert default.coverage.min() > 0.9 and ic.coverage.min() < 0.88
    assert (default.mean_width < 1.5 * 3.92 * default.rmse).all()


def test_good_overlap_keeps_the_influence_curve():
    frame, nodes = cohort(2000, law="survival-three-visit"), sf.Nodes(**SURVIVAL)
    assert sf.tmle(frame, nodes, PLANS).table.equals(sf.tmle(frame, nodes, PLANS, variance="ic").table)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("variance", ["adaptive", "refit"])
@pytest.mark.parametrize("options", [{}, {"stratify": "outcome"}, {"folds": 3}])
def test_it_follows_the_outcomes_units(noise, variance, options):
    frame = cohort(3000, law="survival-three-visit", overlap="poor").dropna()
    frame = frame.assign(Y=frame.Y3 + noise * np.random.default_rng(0).normal(size=len(frame)))
    nodes = sf.Nodes(**SURVIVAL | {"outcome": "Y", "observed": []})
    fit, moved, plain = (
        sf.tmle(given, nodes, PLANS, variance=chosen, **options).table.se
        for given, chosen in ((frame, variance), (frame.assign(Y=100 + 7 * frame.Y), variance), (frame, "ic"))
    )
    assert moved.tolist() == pytest.approx((7 * fit).tolist(), rel=1e-5) and not fit.equals(plain)


def test_a_shift_beyond_the_observed_doses_has_no_standard_error():
    frame, nodes = cohort().dropna(), sf.Nodes(baseline=["W1"], treatment="L2", outcome="Y")
    far = sf.tmle(frame, nodes, {"far": "L2 + 10"})
    assert "moves L2 beyond its observed range" in " ".join(far.notes) and far.table.se.isna().all()
    assert sf.tmle(frame, nodes, {"far": "L2 + 10"}, variance="refit").table.se.notna().all()
    assert sf.tmle(frame, nodes, {"near": "L2 + 0.1"}).notes == []


@pytest.mark.parametrize("estimator", [sf.sdr, sf.ipw, sf.fold_cv_tmle, sf.dr_tmle])
def test_the_other_estimators_say_that_overlap_is_poor(estimator):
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
    [("poor", "on + visit", "tmle"), ("good", "on + visit", "ic"), ("poor", "on + W", "refit")],
)
def test_so_does_a_working_model_without_covariates(overlap, model, like):
    frame = cohort(2000, law="survival-three-visit", overlap=overlap)
    given = {"model": model, "summaries": {"on": PLANS}, "horizons": [1, 2, 3]}
    fit = sf.msm(frame, sf.Nodes(**SURVIVAL), PLANS, **given)
    assert fit.table.equals(sf.msm(frame, sf.Nodes(**SURVIVAL), PLANS, variance=like, **given).table)
    assert ("Overlap is poor" in " ".join(fit.notes)) == (overlap == "poor")


@pytest.mark.parametrize("estimator", ["tmle", "sdr"])
def test_a_survival_curve_ends_at_the_single_fit(estimator):
    frame, nodes = cohort(500, law="survival-three-visit", overlap="poor"), sf.Nodes(**SURVIVAL)
    curve = sf.survival_curve(frame, nodes, PLANS, estimator=estimator, contrasts=["ratio"])
    single = getattr(sf, estimator)(frame, nodes, PLANS, contrasts=["ratio"])
    assert numbers(curve)[6:9] == pytest.approx(numbers(single), rel=1e-6)
    assert "Overlap is poor" in " ".join(curve.notes)


def test_the_bound_is_the_published_one_for_equal_arms_and_spares_a_rare_plan():
    def largest_weight(treated):
        frame = pd.DataFrame({"W": np.linspace(0, 1, 1000), "Y": np.arange(1000) % 2, "A": 0})
        frame.loc[[0, *range(1001 - treated, 1000)], "A"] = 1  # the first against all odds
        fit = sf.ipw(frame, sf.Nodes(baseline=["W"], treatment="A", outcome="Y"), PLANS, variance="none")
        return fit.estimates[1].extras["diag_max_weight"]

    assert largest_weight(500) == pytest.approx(np.sqrt(1000) * np.log(1000) / 5)
    assert largest_weight(50) == pytest.approx(10 * np.sqrt(100) * np.log(100) / 5)
