"""The few-cluster estimators, against their formulas written out with statsmodels."""

import math

import numpy as np
import pytest
import statsmodels.api as sm
from clustered_cohort import NODES, PLANS, clustered
from scipy import stats
from scipy.special import expit, logit

import samefold as sf

WALD = {"variance": "ic", "risk_interval": "wald", "quantile": "t_below_40"}


def by_hand(frame, cross_fit, weights=1.0):
    """Each row's plug-in difference and residual term."""
    designs = [
        np.column_stack([np.ones(len(frame)), a + 0 * frame.A, frame.W1, frame.W2]) for a in (0, 1, frame.A)
    ]
    initial = np.empty((3, len(frame)))
    for fold in range(5):
        held_out = (frame.fold == fold).to_numpy()
        training = ~held_out if cross_fit else slice(None)
        fitted = sm.GLM(frame.Y[training], designs[2][training], sm.families.Binomial()).fit(tol=1e-12)
        initial[:, held_out] = [fitted.predict(design[held_out]) for design in designs]
    offsets = logit(initial)
    covariates = np.column_stack([(1 - frame.A) / (1 - frame.pA), frame.A / frame.pA])
    epsilon = sm.GLM(
        frame.Y, covariates, sm.families.Binomial(), offset=offsets[2], var_weights=weights + 0 * frame.A
    ).fit(tol=1e-12)
    untreated, treated = expit(
        offsets[:2] + epsilon.params.to_numpy()[:, None] / np.array([1 - frame.pA, frame.pA])
    )
    return treated - untreated, covariates[:, 1] * (frame.Y - treated) - covariates[:, 0] * (
        frame.Y - untreated
    )


@pytest.mark.parametrize(("estimator", "cross_fit"), [(sf.point_tmle, False), (sf.cv_tmle, True)])
def test_one_fluctuation_and_cluster_sums(estimator, cross_fit):
    frame = clustered()
    plug_in, residual = by_hand(frame, cross_fit)
    curve = residual + plug_in - plug_in.mean()
    se = math.sqrt(20 * curve.groupby(frame.id).sum().var()) / len(frame)
    found = estimator(frame, NODES, PLANS, folds="fold", **WALD).estimates[2]
    assert [found.estimate, found.se, found.extras["se_rows"]] == pytest.approx(
        [plug_in.mean(), se, curve.sem()], abs=1e-7
    )
    assert found.upper == pytest.approx(found.estimate + stats.t.ppf(0.975, 18) * found.se)


def test_fold_evaluation_averages_folds_and_varies_within_them():
    frame = clustered()
    sizes = frame.groupby("fold").Y.transform("size")
    plug_in, residual = by_hand(frame, True, len(frame) / (5 * sizes))
    by_fold = frame.assign(value=plug_in).groupby("fold").value
    sums = ((residual + plug_in - by_fold.transform("mean")) / sizes).groupby([frame.fold, frame.id]).sum()
    variance = (sums.groupby("fold").var() * sums.groupby("fold").size()).sum() / 25
    found = sf.fold_cv_tmle(frame, NODES, PLANS, folds="fold", **WALD).estimates[2]
    assert [found.estimate, found.se, found.df] == pytest.approx(
        [by_fold.mean().mean(), math.sqrt(variance), 15], abs=1e-7
    )


def test_the_jackknife_needs_no_refit():
    frame = clustered(10)
    plug_in, residual = by_hand(frame, False)
    clusters = (residual + plug_in - plug_in.mean()).groupby(frame.id)
    moves = clusters.sum() / (len(frame) - clusters.size())
    found = sf.point_tmle(frame, NODES, PLANS, variance="jackknife").estimates[2]
    assert [found.estimate, found.se] == pytest.approx(
        [plug_in.mean() + 9 * moves.mean(), math.sqrt(9 * moves.var(ddof=0))], abs=1e-7
    )


@pytest.mark.parametrize(
    ("estimator", "count", "df"),
    [
        (sf.tmle, 19, math.nan),
        (sf.tmle, 20, 18),
        (sf.tmle, 39, 37),
        (sf.tmle, 40, math.inf),
        (sf.cv_tmle, 9, math.nan),
        (sf.dr_tmle, 10, 8),
        (sf.fold_cv_tmle, 10, 5),
    ],
)
def test_the_reference_distribution_and_its_floor(estimator, count, df):
    fit = estimator(clustered(count), NODES, PLANS, folds=5, **WALD)
    assert fit.estimates[2].df == pytest.approx(df, nan_ok=True)
    assert (
        math.isnan(fit.estimates[2].lower)
        == math.isnan(df)
        == any("No interval" in note for note in fit.notes)
    )


def test_the_refitting_jackknife_leaves_out_each_cluster():
    frame = clustered()
    left_out = [by_hand(frame[frame.id != cluster], False)[0].mean() for cluster in frame.id.unique()]
    fit = sf.point_tmle(frame, NODES, PLANS)
    assert [fit.estimates[2].estimate, fit.estimates[2].se] == pytest.approx(
        [by_hand(frame, False)[0].mean(), math.sqrt(19 * np.var(left_out))], abs=1e-7
    )
    assert "a jackknife that refits" in " ".join(fit.notes)


def test_groups_of_rows_come_near_leaving_out_each_row():
    frame, nodes = clustered(12), NODES.changed(cluster=None)
    alone = [
        sf.point_tmle(frame.drop(row), nodes, PLANS, variance="none").estimates[2].estimate
        for row in frame.index
    ]
    grouped = [
        sf.point_tmle(frame, nodes, PLANS, variance="refit", seed=seed).estimates[2].se for seed in range(5)
    ]
    # Twenty groups alone would give a standard error that is off by 13% of itself, on average.
    assert np.abs(np.log(grouped / np.sqrt((len(frame) - 1) * np.var(alone)))).mean() < 0.04


def test_few_treated_clusters_leave_few_degrees_of_freedom():
    frame = clustered(60).assign(A=lambda f: 1.0 * (f.id <= 4))
    fit = sf.tmle(frame, NODES, PLANS, known=False)
    assert fit.table.df[:2].tolist() == pytest.approx([55, 3]) and 3 < fit.table.df[2] < 10


def test_clusters_without_weight_give_no_degrees_of_freedom():
    frame = clustered(30)
    assert (
        sf.tmle(frame.assign(w=frame.id > frame.id.min() + 4), NODES.changed(weights="w"), PLANS)
        .estimates[0]
        .df
        == 23
    )


def test_one_cluster_that_outweighs_the_rest_leaves_no_interval():
    frame = clustered(100).assign(id=lambda f: f.id.clip(upper=30))
    fit = sf.tmle(frame, NODES, PLANS)
    assert fit.table.lower.isna().all() and "No interval: one cluster is" in " ".join(fit.notes)
    assert sf.tmle(frame, NODES, PLANS, min_clusters=0).table.lower.notna().all()
    assert sf.tmle(frame, NODES, PLANS, conventions="ltmle").table.lower.notna().all()


@pytest.mark.parametrize("estimator", [sf.point_tmle, sf.cv_tmle, sf.fold_cv_tmle, sf.dr_tmle])
def test_a_rare_outcome_is_not_raised_to_a_bound(estimator):
    frame = clustered(10_000)
    frame["Y"] = 1.0 * (frame.index % 5000 == 0)
    means = estimator(frame, NODES, PLANS, folds=5).table.iloc[:2]
    assert ((means.lower < 2e-4) & (means.upper > 2e-4) & (means.estimate < 4e-4)).all()


def test_what_these_estimators_cannot_do_is_refused():
    with pytest.raises(sf.InputError, match="two clusters or more in each"):
        sf.fold_cv_tmle(clustered(12), NODES, PLANS, folds=10)
    with pytest.raises(sf.InputError, match="set it to 0 and to 1"):
        sf.dr_tmle(clustered(), NODES, {"treated": 1})
