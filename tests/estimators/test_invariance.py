"""Under the defaults, a change of units, order or names changes results only as it must."""

import numpy as np
import pytest
from cohorts import PLANS, ROLES, cohort, continuous, numbers
from hypothesis import given
from hypothesis import strategies as st

import samefold as sf

NODES = sf.Nodes(**ROLES, weights="w", cluster="id")
estimators = st.sampled_from([sf.tmle, sf.sdr, sf.ipw, lambda *a, **k: sf.gcomp(*a, **k, resamples=20)])
folds = st.sampled_from([1, "fold"])


@st.composite
def frames(draw):
    seed = draw(st.integers(0, 1000))
    clusters = np.random.default_rng(seed).integers(0, 45, 400)
    frame = cohort(seed=seed).assign(id=clusters, fold=clusters % 3)
    return continuous(frame, seed) if draw(st.booleans()) else frame


@given(frames(), estimators, folds, st.floats(-1000, 1000), st.floats(0.01, 100))
def test_shifting_and_stretching_the_outcome(frame, estimator, folds, shift, stretch):
    if estimator is sf.sdr:  # it models a binary outcome, but no other, on the logit scale
        frame = continuous(frame)
    options = {"folds": folds, "risk_interval": "wald"}  # only 0s and 1s are taken for a risk
    before = numbers(estimator(frame, NODES, PLANS, **options))
    after = numbers(estimator(frame.assign(Y=shift + stretch * frame.Y), NODES, PLANS, **options))
    moved = np.outer([1, 1, 0], [1, 0, 1, 1])
    assert (after - shift * moved) / stretch == pytest.approx(before, abs=1e-7)


@given(frames(), estimators, folds, st.floats(1e-6, 1e6))
def test_rescaling_the_weights(frame, estimator, folds, factor):
    fits = (
        estimator(given, NODES, PLANS, folds=folds) for given in (frame, frame.assign(w=factor * frame.w))
    )
    assert np.allclose(*map(numbers, fits), rtol=0, atol=1e-9)


@given(frames(), estimators, folds, st.integers(0, 1000))
def test_reordering_rows(frame, estimator, folds, seed):
    shuffled = frame.sample(frac=1, random_state=seed)
    fits = (estimator(given, NODES, PLANS, folds=folds) for given in (frame, shuffled))
    assert np.allclose(*map(numbers, fits), rtol=0, atol=1e-9)


@given(frames(), estimators, st.text("aé Y.-+<'\"$1", min_size=1, max_size=6).map("{}!".format))
def test_renaming_columns(frame, estimator, name):
    renamed = frame.rename(columns={"L2": name, "W1": "Y", "Y": "W1"})
    nodes = NODES.changed(baseline=["Y", "W2"], covariates=[[], [name]], outcome="W1")
    after = estimator(renamed, nodes, {**PLANS, "rule": [1, f"`{name}` > 0"]}, folds=3)
    assert np.array_equal(numbers(after), numbers(estimator(frame, NODES, PLANS, folds=3)))


@given(frames())
def test_a_weight_of_two_is_a_repeated_row(frame):
    twice = frame.assign(w=1 + frame.index % 2)
    repeated = twice.loc[twice.index.repeat(twice.w)].assign(w=1)
    options = {
        "probability_bounds": (0.01, 1),
        "variance": "refit",
        "risk_interval": "wald",
    }  # these count rows
    assert numbers(sf.tmle(twice, NODES, PLANS, **options)) == pytest.approx(
        numbers(sf.tmle(repeated, NODES, PLANS, **options)), abs=1e-6
    )


@given(frames(), folds)
def test_tmle_solves_the_efficient_influence_equation(frame, folds):
    fit = sf.tmle(frame, NODES.changed(cluster=None), PLANS, folds=folds, stages=True)
    assert [abs(fit.stages["influence", plan, 0].mean()) < 1e-10 for plan in PLANS] == [True, True]
