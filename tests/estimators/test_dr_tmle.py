"""DR-TMLE, against its rounds written out with statsmodels and scipy."""

import math

import numpy as np
import pytest
import statsmodels.api as sm
from clustered_cohort import NODES, PLANS, clustered
from scipy.optimize import minimize, root
from scipy.special import expit, logit

import samefold as sf


def logistic(y, design):
    """Stopped where R's glm stops, since the rounds magnify the last digits."""
    return sm.GLM(y, design, sm.families.Binomial()).fit(atol=1e-9, rtol=1e-8).params


def fluctuation(y, along, offset, bound=0.0):
    """The likelihood's peak, and from there the root of the score with means kept within bounds."""

    def loss(epsilon):
        logits = offset + along @ epsilon
        return np.logaddexp(0, logits).sum() - y @ logits

    def score(epsilon):
        return (y - np.clip(expit(offset + along @ epsilon), bound, 1 - bound)) @ along

    return root(score, minimize(loss, np.zeros(along.shape[1])).x, tol=1e-13).x


def linear(y, design):
    return sm.OLS(y, design).fit().params


def by_hand(frame, rounds, clip):
    """The difference and its standard error."""
    y, a, folds = frame.Y.to_numpy(), frame.A.to_numpy(), frame.fold.to_numpy()
    arms, everyone = np.array([a == 0, a == 1]), np.ones(len(y), bool)

    def held_out(response, columns, rows, binary, at=None):
        design, out = np.column_stack([everyone, *columns]).astype(float), np.empty(len(y))
        reduced = at is None
        at = design if reduced else np.column_stack([everyone, *at])
        for fold in np.unique(folds):
            training = rows & (folds != fold)
            fit = (logistic if binary else linear)(response[training], design[training])
            seen = (design[training].min(axis=0), design[training].max(axis=0))
            out[folds == fold] = (np.clip(at, *seen) if clip and reduced else at)[folds == fold] @ fit
        return expit(out) if binary else out

    def move_q(*directions):
        for arm, rows in enumerate(arms):
            along, offset = np.column_stack([d[arm] for d in directions]), logit(q[arm])
            q[arm] = np.clip(
                expit(offset + along @ fluctuation(y[rows], along[rows], offset[rows])), 5e-4, 1 - 5e-4
            )

    def move_g():
        along = np.column_stack([-qr[0] / g[0], qr[1] / g[1]])
        g[1] = np.clip(expit(logit(g[1]) + along @ fluctuation(a, along, logit(g[1]), 0.01)), 0.01, 0.99)
        g[0] = 1 - g[1]

    def outcome_residuals():
        return np.array([held_out(y - q[arm], [g[arm]], arms[arm], False) for arm in (0, 1)])

    w = [frame.W1, frame.W2]
    q = np.clip([held_out(y, [a, *w], everyone, True, [0 * a + arm, *w]) for arm in (0, 1)], 5e-4, 1 - 5e-4)
    g = np.array([1 - frame.pA, frame.pA])
    qr = outcome_residuals()
    move_q(1 / g)
    for _ in range(rounds):
        move_g()
        r1 = np.clip([held_out(1.0 * arms[arm], [q[arm]], everyone, True) for arm in (0, 1)], 0.01, 0.99)
        r2 = np.array([held_out(arms[arm] / g[arm] - 1, [q[arm]], everyone, False) for arm in (0, 1)])
        move_q(r2 / r1)
        move_q(1 / g)
        qr = outcome_residuals()
    for _ in range(20):
        move_g()
    move_q(1 / g, r2 / r1)
    curves = q - q.mean(axis=1, keepdims=True) + arms * (1 / g - r2 / r1) * (y - q) - qr / g * (arms - g)
    sums = frame.assign(curve=curves[1] - curves[0]).groupby("id").curve.sum()
    return (q[1] - q[0]).mean(), math.sqrt(len(sums) * sums.var()) / len(y)


# The first and last samples drive g to its bound.
@pytest.mark.parametrize(("count", "seed"), [(10, 1), (20, 3), (30, 5)])
@pytest.mark.parametrize("clip", [False, True])
def test_it_follows_its_rounds(count, seed, clip):
    frame = clustered(count, seed)
    options = {"initial_clip": 5e-4, "targeted_clip": 5e-4, "clip_reduced": clip}
    found = sf.dr_tmle(frame, NODES, PLANS, folds="fold", **options).estimates[2]
    assert found.extras["diag_rounds"] > 1
    assert [found.estimate, found.se] == pytest.approx(
        by_hand(frame, found.extras["diag_rounds"], clip), abs=1e-7
    )


def test_it_solves_its_corrected_equation():
    fits = [
        sf.dr_tmle(clustered(seed=seed), NODES.changed(cluster=None), PLANS, folds="fold", stages=True)
        for seed in range(9)
    ]
    assert np.median([abs(fit.stages["influence", "treated", 0].mean()) for fit in fits]) < 1e-10
    assert max(fit.estimates[0].extras["diag_rounds"] for fit in fits) > 1


def test_it_is_consistent_with_a_wrong_regression():
    found = sf.dr_tmle(clustered(3000), NODES, PLANS, folds=5, formulas={"outcome": "A + W1"}).estimates[2]
    assert abs(found.estimate + 0.121327139742) < 2.5 * found.se < 0.03


def test_reduced_regressions_do_not_extrapolate_to_a_wild_standard_error():
    frame = clustered(10, 123)
    assert sf.dr_tmle(frame, NODES, PLANS, folds="fold", clip_reduced=False).table.se.max() > 1
    assert sf.dr_tmle(frame, NODES, PLANS, folds="fold").table.se.max() < 0.3
