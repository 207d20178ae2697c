"""Data on which a plain estimator is wrong. The study hard-cases is the full-size evidence."""

import numpy as np
import pytest
import statsmodels.api as sm
from cohorts import NODES, SURVIVAL, cohort, numbers
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import samefold as sf
from samefold.causal.inference.score_intervals import Difference, Risk
from samefold.laws import LAWS

PLANS = {"never": 0, "always": 1}
POINT = sf.Nodes(baseline=["W1", "W2"], treatment="A", outcome="Y")
ONE_VISIT = sf.Nodes(baseline=["W", "L1"], treatment="A1", outcome="Y1")
Z = 1.959963984540054


def binomial(events, rows):
    return Risk(events / rows, np.sqrt(events * (rows - events) / rows**3))


@pytest.mark.parametrize(
    ("first", "second"), [((56, 70), (48, 80)), ((2, 500), (9, 300)), ((8, 10), (3, 10))]
)
def test_the_score_intervals_are_wilsons_and_newcombes(first, second):
    one, other = binomial(*first), binomial(*second)
    assert one.limits(Z) == pytest.approx(proportion_confint(*first, method="wilson"))
    difference = Difference(one, other, np.hypot(one.se, other.se))
    assert difference.limits(Z) == pytest.approx(
        confint_proportions_2indep(*first, *second, method="newcomb")
    )


risks = st.builds(Risk, st.floats(0, 1), st.floats(1e-4, 2))


@given(risks, risks, st.floats(-0.95, 0.95))
def test_the_p_value_agrees_with_the_interval(one, other, correlation):
    difference = Difference(
        one, other, np.sqrt(one.se**2 + other.se**2 - 2 * correlation * one.se * other.se)
    )
    lower, upper = difference.limits(Z)
    assert 0 <= one.limits(Z)[0] <= one.estimate + 1e-12 and one.estimate - 1e-12 <= one.limits(Z)[1] <= 1
    assert (lower > 0 or upper < 0) == (difference.statistic() > Z)


ESTIMATORS = [sf.tmle, sf.sdr, sf.ipw, sf.point_tmle, sf.cv_tmle, sf.fold_cv_tmle]


@given(st.sampled_from(ESTIMATORS), st.integers(0, 1000), st.floats(-5, 5), st.floats(0, 4))
def test_nothing_lies_outside_its_range(estimator, seed, level, confounding):
    fit = estimator(
        cohort(80, seed, "drifting", level=level, confounding=confounding), ONE_VISIT, PLANS, folds=2
    )
    values = fit.table[["lower", "estimate", "upper"]].to_numpy()
    assert (values[:2] >= 0).all() and (np.abs(values) <= 1).all() and (np.diff(values) >= -1e-12).all()


def test_sdr_is_moved_into_the_range():
    frames = [cohort(200, seed, "drifting").assign(Y1=lambda f: f.Y1 * (1 - f.A1)) for seed in range(8)]
    plain, moved = (
        [
            sf.sdr(f, ONE_VISIT, PLANS, learners={"outcome": "linear"}, clip_estimate=on).estimates[1]
            for f in frames
        ]
        for on in (False, True)
    )
    assert min(risk.estimate for risk in plain) < 0
    assert [risk.estimate for risk in moved] == [max(risk.estimate, 0) for risk in plain]
    assert all(risk.lower >= 0 and risk.upper > 0.02 for risk in moved)


@pytest.mark.parametrize("estimator", [sf.tmle, sf.sdr, sf.ipw, sf.cv_tmle])
@pytest.mark.parametrize("seed", range(3))
def test_a_flag_that_one_row_has_does_not_blow_up_the_error(estimator, seed):
    frame = cohort(80, seed, "drifting", outcome="normal").assign(flag=lambda f: 1.0 * (f.index == 0))
    flagged, plain = (
        estimator(frame, nodes, PLANS).table.se[2]
        for nodes in (ONE_VISIT.changed(baseline=["W", "L1", "flag"]), ONE_VISIT)
    )
    assert flagged == pytest.approx(plain, rel=0.5)


@pytest.mark.parametrize("estimator", ["tmle", "sdr"])
def test_one_event_is_no_significant_difference(estimator):
    frame = cohort(1000, law="survival-three-visit")
    frame = frame.drop(frame.query("Y1 == 1").index[1:])
    fit = sf.survival_curve(frame, sf.Nodes(**SURVIVAL), PLANS, estimator=estimator)
    *means, difference = fit.estimates[:3]
    assert difference.lower < 0 < difference.upper and difference.extras["p_value"] > 0.2
    # No events among some 400 allow a risk of nearly 1%.
    assert 0.007 < min(mean.upper for mean in means) < 0.015


def test_a_forests_weights_average_one():
    frame, options = (
        cohort(400, law="drifting"),
        {"learners": RandomForestRegressor(10), "folds": 2, "stages": True},
    )
    default, raw = (sf.sdr(frame, ONE_VISIT, PLANS, calibrate=on, **options) for on in (True, False))
    assert default.stages["mechanism", "always", 1].mean() == pytest.approx(1, abs=0.05)
    assert raw.stages["mechanism", "always", 1].mean() > 1.5 and raw.table.se[2] > 2 * default.table.se[2]


def test_a_forests_classified_ratios_are_calibrated_too():
    options = {"learners": RandomForestRegressor(10), "folds": 2, "stages": True}
    default, raw = (
        sf.tmle(cohort(law="dose"), POINT, {"up": "A + 0.3"}, calibrate=on, **options).stages[
            "mechanism", "up", 1
        ]
        for on in (True, False)
    )
    assert default.mean() == pytest.approx(1, abs=0.05) and raw.mean() > 1.5


@pytest.mark.parametrize("estimator", [sf.tmle, sf.sdr])
@pytest.mark.parametrize(
    ("plan", "policy", "parameters"),
    [
        ("A + 1 if A < 3 else A", lambda a: a + (a < 3), {"response": "quadratic"}),
        ("0.8 * A", lambda a: 0.8 * a, {"doses": "lognormal", "response": "saturating"}),
    ],
)
def test_a_bent_dose_takes_splines(estimator, plan, policy, parameters):
    frame = cohort(20_000, law="dose", **parameters)
    moved, natural = (
        LAWS["dose"].mean(lambda _, x, f=f: f(x["A"]), **parameters) for f in (policy, lambda a: a)
    )
    default, straight = (
        estimator(frame, POINT, {"natural": "natural", "moved": plan}, dose_splines=on).estimates[2]
        for on in (True, False)
    )
    assert abs(default.estimate - (moved - natural)) < 3 * default.se
    assert abs(straight.estimate - (moved - natural)) > 8 * straight.se


def test_a_formula_is_taken_as_written():
    frame, plans = cohort(law="dose"), {"less": "0.8 * A"}
    written = sf.tmle(frame, POINT, plans, formulas="W1 + W2 + A")
    assert numbers(written) == pytest.approx(numbers(sf.tmle(frame, POINT, plans, dose_splines=False)))


def test_splines_allow_for_a_dose_that_most_do_not_take():
    frame = cohort(3000, law="dose").assign(A=lambda f: np.maximum(f.A - 3, 0), Y=lambda f: np.sqrt(f.A + 1))
    bent, straight = (
        sf.gcomp(
            frame, POINT, {"half": "A / 2"}, variance="none", link="identity", dose_splines=on
        ).table.estimate[0]
        for on in (True, False)
    )
    assert abs(bent - np.sqrt(frame.A / 2 + 1).mean()) < 1e-5 < abs(straight - bent) / 10


def arm_weights(frame, **options):
    nodes = POINT.changed(categorical=["A"])
    fit = sf.ipw(
        frame, nodes, {"middle": 1}, probability_bounds=(1e-8, 1), variance="none", stages=True, **options
    )
    return fit.stages["mechanism", "middle", 1][frame.A == 1]


def test_several_arms_take_the_multinomial_logit():
    frame = cohort(5000, law="arms", arms=4).assign(W1=lambda f: 2000 + f.W1)
    design = sm.add_constant(frame[["W1", "W2"]] - 2000 * np.array([1, 0]))
    expected = 1 / sm.MNLogit(frame.A, design).fit(disp=False).predict()[frame.A == 1, 1]
    assert arm_weights(frame) == pytest.approx(expected, rel=1e-6)
    pairwise, apart = arm_weights(frame, learners=["glm", "mean"]), arm_weights(frame, multinomial=False)
    assert np.abs(np.log(pairwise / expected)).mean() < np.abs(np.log(apart / expected)).mean() / 2


def test_the_multinomial_logit_takes_weights_aliased_columns_and_separation():
    frame = cohort(300, law="arms").assign(w=lambda f: 1 + f.index % 2)
    repeated = frame.loc[frame.index.repeat(frame.w)]
    expected = arm_weights(repeated)[~repeated[repeated.A == 1].index.duplicated()]
    assert arm_weights(frame, weights="w") == pytest.approx(expected, rel=1e-6)
    assert arm_weights(frame.assign(W2=3 * frame.W1)) == pytest.approx(arm_weights(frame.assign(W2=0)))
    assert arm_weights(frame.assign(W2=1.0 * (frame.A == 1))) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(("flip", "words"), [(0, "never stops once begun"), (1, "never starts again")])
def test_a_treatment_that_never_stops_is_found_and_said(flip, words):
    frame = cohort(600, law="drifting", visits=3, never_stops=True, uptake=-1)
    names = ["A1", "A2", "A3"]
    frame[names] = abs(flip - frame[names])
    nodes = sf.Nodes(baseline=["W"], covariates=[["L1"], ["L2"], ["L3"]], treatment=names, outcome="Y3")
    rules = [{"node": f"A{t + 1}", "when": f"A{t} == {1 - flip}", "value": 1 - flip} for t in (1, 2)]
    found, told = (sf.tmle(frame, roles, PLANS) for roles in (nodes, nodes.changed(deterministic=rules)))
    assert numbers(found) == pytest.approx(numbers(told), abs=1e-12)
    assert words in " ".join(found.notes) and words not in " ".join(told.notes)
    frame.loc[frame.query(f"A2 == {1 - flip}").index[0], "A3"] = flip
    assert words not in " ".join(sf.tmle(frame, nodes, PLANS).notes)


def test_a_plan_given_as_columns_is_asked_about_unless_it_is_constant():
    frame = cohort().assign(one=1, rule=lambda f: 1.0 * (f.L2 > 0))
    for known in ({}, {"treatment_probability": ["pA1", "pA2"], "observed_probability": ["pC1", "pC2"]}):
        with pytest.raises(sf.InputError, match="Set `mtp = true` if they were"):
            sf.tmle(frame, NODES, {"given": {"columns": ["one", "rule"]}}, **known)
    for columns, plan, options in ((["one", "one"], 1, {}), (["one", "rule"], [1, "L2 > 0"], {"mtp": False})):
        given_as_columns = sf.tmle(frame, NODES, {"a": {"columns": columns}}, **options)
        assert numbers(given_as_columns)[0, 0] == pytest.approx(
            numbers(sf.tmle(frame, NODES, {"a": plan}))[0, 0]
        )


@pytest.mark.parametrize(
    ("plans", "options"),
    [
        (PLANS, {"formulas": "W1 + L2"}),
        ({"always": 1}, {"formulas": {"outcome": "W1"}}),
        ({"never": 0, "late": [0, 1]}, {"formulas": "W1 + A1"}),
        (PLANS, {"learners": "mean"}),
    ],
)
def test_gcomp_refuses_regressions_that_cannot_tell_the_plans_apart(plans, options):
    with pytest.raises(sf.InputError, match=r"regressions leave out (A1, )?A2"):
        sf.gcomp(cohort(), NODES, plans, **options)
    assert sf.gcomp(cohort(), NODES, plans, stratify="outcome", resamples=20, **options).table.se.min() > 0.01


def test_ipw_allows_for_having_estimated_its_weights():
    frame = cohort(2000, law="drifting", outcome="normal").assign(Y1=lambda f: f.Y1 + 2 * f.L1)
    default, as_known = (sf.ipw(frame, ONE_VISIT, PLANS, variance=v).table.se[2] for v in (None, "ic"))
    assert default < as_known / 2 and default == pytest.approx(
        sf.tmle(frame, ONE_VISIT, PLANS).table.se[2], rel=0.4
    )
