"""A plan without events has a risk of 0, and no ratio."""

import pytest
from cohorts import NODES, SURVIVAL, cohort

import samefold as sf

PLANS = {"never": 0, "always": 1}
NO_EVENTS = cohort().assign(Y=lambda f: f.Y * f.A1)


@pytest.mark.parametrize("estimator", [sf.tmle, sf.sdr, sf.ipw])
def test_a_plan_without_events_gets_a_note_and_no_ratio(estimator):
    assert "Nobody who follows plan 'never' has Y = 1" in " ".join(estimator(NO_EVENTS, NODES, PLANS).notes)
    with pytest.raises(sf.FitError, match=r"Nobody who follows plan 'never'.*ratio is undefined"):
        estimator(NO_EVENTS, NODES, PLANS, contrasts=["ratio"])
    assert "who follows" not in " ".join(estimator(cohort(), NODES, PLANS, contrasts=["ratio"]).notes)


def test_a_risk_of_one_has_a_ratio_but_no_odds_ratio():
    frame = NO_EVENTS.assign(Y=1 - NO_EVENTS.Y)
    assert sf.tmle(frame, NODES, PLANS, contrasts=["ratio"]).status == "ok"
    with pytest.raises(sf.FitError, match="Everybody who follows plan 'never'"):
        sf.tmle(frame, NODES, PLANS, contrasts=["odds_ratio"])


def test_a_preset_goes_on_as_its_package_does():
    fit = sf.tmle(NO_EVENTS, NODES, PLANS, contrasts=["ratio"], conventions="ltmle", variance="ic")
    assert len(fit.table) == 3 and "too narrow" in " ".join(fit.notes)


def test_a_curve_is_checked_at_every_visit():
    frame = cohort(1000, law="survival-three-visit").query("not (Y1 == 1 and A1 == 0)")
    nodes = sf.Nodes(**SURVIVAL)
    assert "plan 'never' has Y1 = 1" in " ".join(sf.survival_curve(frame, nodes, PLANS).notes)
    with pytest.raises(sf.FitError, match="Y1 = 1, so the ratio is undefined"):
        sf.survival_curve(frame, nodes, PLANS, contrasts=["ratio"])


@pytest.mark.parametrize("estimator", [sf.gcomp, sf.point_tmle, sf.cv_tmle, sf.fold_cv_tmle, sf.dr_tmle])
def test_the_other_estimators_refuse_that_ratio_too(estimator):
    nodes = sf.Nodes(baseline=["W1"], treatment="A1", outcome="Y")
    with pytest.raises(sf.FitError, match="Nobody who follows plan 'never'"):
        estimator(NO_EVENTS.dropna(), nodes, PLANS, contrasts=["ratio"])


def working_model(frame, model="dose", doses=(("never", 0), ("always", 1)), **options):
    plans = {name: (PLANS | {"once": [1, 0]})[name] for name, _ in doses}
    return sf.msm(frame, NODES, plans, model=model, summaries={"dose": dict(doses)}, **options)


@pytest.mark.parametrize("n", [200, 50_000])
@pytest.mark.parametrize("options", [{}, {"folds": 5}, {"stratify": True}])
@pytest.mark.parametrize("risk", [0, 1])
def test_a_working_model_with_an_infinite_coefficient_is_refused(n, options, risk):
    frame = cohort(n).assign(Y=lambda f: abs(risk - f.Y * f.A1))
    with pytest.raises(sf.FitError, match="a coefficient is infinite"):
        working_model(frame, **options)


def test_so_is_one_with_a_term_for_a_subgroup_without_events():
    frame = cohort(2000).assign(W1=lambda f: 1.0 * (f.W1 > 0), Y=lambda f: f.Y * f.W1)
    assert working_model(frame).status == "ok"
    with pytest.raises(sf.FitError, match="a coefficient is infinite"):
        working_model(frame, "dose + W1")


def test_one_event_or_a_trend_over_other_plans_keeps_it_finite():
    frame = cohort(50_000).assign(Y=lambda f: f.Y * f.A1)
    trend = working_model(frame, doses=(("never", 0), ("once", 1), ("always", 2)))
    frame.loc[frame.query("A1 == 0 and A2 == 0 and Y == 0").index[0], "Y"] = 1
    alone = working_model(frame)
    assert max(fit.table.estimate.abs().max() for fit in (trend, alone)) < 12
    assert trend.table.se.notna().all() and not trend.notes
    assert alone.table.se.isna().all() and "it rests on them alone" in " ".join(alone.notes)


@pytest.mark.parametrize("n", [200, 50_000])
def test_under_a_preset_that_working_model_gets_a_note(n):
    fit = working_model(cohort(n).assign(Y=lambda f: f.Y * f.A1), conventions="ltmle", variance="ic")
    assert "its interval means nothing" in " ".join(fit.notes)


ONE_VISIT = sf.Nodes(baseline=["W1", "W2"], treatment="A", outcome="Y", cluster="id")


def treated_in(count):
    return cohort(30, law="clustered").assign(A=lambda f: 1.0 * (f.id <= count), Y=lambda f: f.Y + f.W1)


@pytest.mark.parametrize("estimator", [sf.tmle, sf.sdr, sf.ipw, sf.gcomp, sf.point_tmle, sf.fold_cv_tmle])
def test_a_plan_that_one_cluster_follows_has_an_estimate_and_no_standard_error(estimator):
    fit = estimator(treated_in(1), ONE_VISIT, PLANS)
    assert fit.table.estimate.notna().all()
    assert fit.table.se.isna().tolist() == fit.table.lower.isna().tolist() == [False, True, True]
    assert "Only one cluster follows plan 'always'" in " ".join(fit.notes)


def test_so_has_a_plan_that_one_row_follows():
    frame = treated_in(0).assign(A=lambda f: 1.0 * (f.index == 0))
    fit = sf.ipw(frame, ONE_VISIT.changed(cluster=None), PLANS)
    assert fit.table.se.isna().tolist() == [False, True, True]
    assert "Only one row follows" in " ".join(fit.notes) and "this plan are too" not in " ".join(fit.notes)


@pytest.mark.parametrize(
    ("count", "options", "warned"),
    [(1, {"conventions": "ltmle"}, True), (4, {}, False), (4, {"quantile": "normal"}, True), (5, {}, False)],
)
def test_a_few_followers_or_a_preset_keep_the_interval(count, options, warned):
    fit = sf.tmle(treated_in(count), ONE_VISIT, PLANS, **options)
    assert fit.table.lower.notna().all() and ("are too narrow" in " ".join(fit.notes)) == warned


def test_a_curve_keeps_the_standard_errors_of_visits_with_more_followers():
    frame = cohort(1000, law="survival-three-visit").query("not (A1 == 1 and (Y1 == 1 or Y2 == 1))")
    last = frame.query("A1 == 1 and A2 == 1 and A3 == 1 and C3 == 1")
    table = sf.survival_curve(frame.drop(last.index[1:]), sf.Nodes(**SURVIVAL), PLANS).table
    assert table.se.isna().tolist() == table.estimand.str.contains("always.* at 3").tolist()
    assert table.se.isna().any()


def test_a_working_model_has_no_standard_errors_only_if_it_rests_on_a_lone_follower():
    frame = cohort(2000).assign(Y=lambda f: f.Y + f.W1)
    frame = frame.drop(frame.query("A1 == 1 and A2 == 1 and C2 == 1").index[1:])
    assert working_model(frame).table.se.isna().all()
    assert working_model(frame, doses=(("never", 0), ("once", 1), ("always", 2))).table.se.notna().all()


def test_followers_with_one_continuous_outcome_give_no_standard_error():
    frame = treated_in(15).assign(Y=lambda f: f.Y.where(f.A == 0, 2.5))
    fit = sf.ipw(frame, ONE_VISIT, PLANS)
    assert "Everybody who follows plan 'always' has the same Y" in " ".join(fit.notes)
    assert fit.table.se.isna().tolist() == [False, True, True] and "2.5" not in " ".join(fit.notes)
