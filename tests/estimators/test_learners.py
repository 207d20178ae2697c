import numpy as np
import pytest
import sklearn
import statsmodels.api as sm
from cohorts import NODES, PLANS, ROLES, cohort, continuous, numbers
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestRegressor, StackingRegressor, VotingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import samefold as sf

WEIGHTED = sf.Nodes(**ROLES, weights="w")
UNPENALISED = {"C": 1e12, "tol": 1e-12, "max_iter": 1000}


@pytest.mark.parametrize(
    ("outside", "built_in"),
    [
        (LogisticRegression(**UNPENALISED), "glm"),
        (make_pipeline(StandardScaler(), LogisticRegression(**UNPENALISED)), "glm"),
        ({"use": "sklearn.linear_model.LogisticRegression", **UNPENALISED}, "glm"),
        (sm.families.Binomial(), "glm"),
        ({"use": "statsmodels", "family": "Binomial", "link": "Logit"}, "glm"),
        (LinearRegression(), "linear"),
    ],
)
def test_an_outside_learner_gives_what_its_built_in_twin_does(outside, built_in):
    fits = (
        sf.tmle(cohort(), WEIGHTED, PLANS, folds=2, learners={"outcome": learner})
        for learner in (outside, built_in)
    )
    assert np.allclose(*map(numbers, fits), rtol=0, atol=1e-6)


def test_a_flexible_learner_is_cross_fitted_and_seeded_unless_told_otherwise():
    forest = RandomForestRegressor(n_estimators=3, min_samples_leaf=30)
    first, again, other = (
        sf.tmle(cohort(), NODES, {"a": 1}, learners=forest, seed=seed) for seed in (0, 0, 1)
    )
    assert first.settings["cross_fit"] and not sf.tmle(cohort(), NODES, PLANS).settings["cross_fit"]
    assert first.table.equals(again.table) and not first.table.equals(other.table)


def test_a_super_learner_follows_its_better_member():
    frame = continuous(cohort(2000))
    stack, glm = (
        sf.gcomp(frame, NODES, PLANS, learners=learners, variance="none").estimates[2].estimate
        for learners in (["mean", "glm"], "glm")
    )
    assert 0 < abs(stack - glm) < 0.05 * abs(glm)


def test_formulas_give_the_design_that_their_columns_would():
    frame = cohort().assign(site=np.resize(["a", "b", "c"], 400))
    made = frame.assign(square=frame.W1**2, b=frame.site == "b", c=frame.site == "c")
    made = made.assign(bw=made.b * made.W2, cw=made.c * made.W2)
    by_formula = sf.tmle(
        frame,
        NODES.changed(baseline=["W1", "W2", "site"]),
        PLANS,
        formulas="Y ~ I(W1^2) + site * W2 + A1 + L2 + A2",
        variance="ic",
    )
    by_columns = sf.tmle(
        made, NODES.changed(baseline=["square", "W2", "b", "c", "bw", "cw"]), PLANS, variance="ic"
    )
    assert numbers(by_formula) == pytest.approx(numbers(by_columns), abs=1e-10)


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"learners": "gml"}, "Did you mean 'glm'"),
        ({"learners": "SL.ranger"}, "exists only in R"),
        ({"learners": {"outcomes": "glm"}}, "Did you mean 'outcome'"),
        ({"learners": "sklearn.ensemble.Forest"}, "cannot be made"),
        ({"learners": KNeighborsRegressor()}, "takes no sample weights"),
        ({"learners": {"use": "cells", "unseen": "skip"}}, "`unseen` is"),
        ({"folds": True}, "not true or false"),
        ({"weights": "A1"}, "Keep one role"),
        ({"formulas": "W3"}, "'W3', which is not a covariate"),
        ({"formulas": {"outcome": ["L2", ""]}}, "not measured before the outcome of visit 1"),
        ({"formulas": "log(W1)"}, "not finite in rows"),
        ({"formulas": "system('true')"}, "no meaning"),
        ({"outcome_range": [0, 0.5]}, "outside outcome_range"),
        ({"stratfy": True}, "Did you mean 'stratify'"),
    ],
)
def test_a_bad_option_is_refused(options, phrase):
    with pytest.raises(sf.InputError, match=phrase):
        sf.tmle(cohort(), WEIGHTED, PLANS, **options)


def test_g_computation_gets_a_bootstrap_standard_error():
    fits = [sf.gcomp(cohort(seed=seed), NODES, {"a": 1}, resamples=20).estimates[0] for seed in range(150)]
    assert np.mean([fit.se for fit in fits]) == pytest.approx(
        np.std([fit.estimate for fit in fits]), rel=0.15
    )


def logistic():
    return LogisticRegression(**UNPENALISED)


def scaled():
    return make_pipeline(StandardScaler(), logistic())


class ProbabilitiesLast(BaseEstimator, ClassifierMixin):
    """With its bases in this order, `is_classifier` says no."""

    def fit(self, X, y, sample_weight=None):
        self.model_ = logistic().fit(X, y, sample_weight=sample_weight)
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


def routed():
    with sklearn.config_context(enable_metadata_routing=True):
        steps = StandardScaler(), logistic()
        return make_pipeline(*(step.set_fit_request(sample_weight=True) for step in steps))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "wrapped",
    [
        ProbabilitiesLast(),
        routed(),
        GridSearchCV(scaled(), {"logisticregression__C": [1e12]}, cv=2, scoring="neg_log_loss"),
        VotingClassifier([("plain", logistic()), ("scaled", scaled()), ("none", "drop")], voting="soft"),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_weights_and_probabilities_pass_through_any_wrapper(wrapped, routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        fits = [
            sf.tmle(cohort(), WEIGHTED, {"a": 1}, folds=2, learners=x, calibrate=False)
            for x in (wrapped, "glm")
        ]
    assert np.allclose(*map(numbers, fits), rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    "labeller", [LinearSVC(), GridSearchCV(LinearSVC(), {}, cv=2), VotingClassifier([("a", logistic())])]
)
def test_labels_are_never_taken_for_probabilities(labeller):
    with pytest.raises(sf.InputError, match="labels, not probabilities"):
        sf.tmle(cohort(), NODES, PLANS, learners={"treatment": labeller})


def test_shuffling_within_a_learner_is_seeded_and_leaves_the_callers_generator_alone():
    members = [("scaled", make_pipeline(StandardScaler(), LinearRegression()))]
    stack = StackingRegressor(members, cv=KFold(2, shuffle=True))
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, again = (sf.tmle(cohort(), WEIGHTED, {"a": 1}, folds=2, learners=stack) for _ in range(2))
    assert first.table.equals(again.table)
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


class Stopping(LinearRegression):
    def fit(self, X, y, sample_weight=None):
        raise ValueError(f"{self.n_jobs} jobs")


def test_a_learner_keeps_to_its_cores_and_its_message_stays_out_of_the_failure(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    with pytest.raises(sf.FitError, match=r"^The learner Stopping stopped with ValueError\.$") as failure:
        sf.tmle(cohort(), NODES, PLANS, learners=Stopping(n_jobs=-1))
    assert str(failure.value.__cause__) == "3 jobs"
