import numpy as np
import pytest
import scipy.special
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from samefold.causal.solvers.glm import fit_on_rows, linear_predictor
from samefold.causal.solvers.logistic import expit, logit
from samefold.causal.solvers.score import solve_score, solve_scores


def problem(seed, rows=700, columns=7):
    rng = np.random.default_rng(seed)
    design = np.vstack([np.ones(rows), rng.normal(size=(columns - 1, rows))])
    means = scipy.special.expit(rng.normal(scale=0.5, size=columns) @ design)
    return design, rng.binomial(4, means) / 4, rng.uniform(0.2, 3, rows)


def fit(design, y, weights, logistic=True, halve=True):
    return fit_on_rows(design, y, weights, np.arange(len(y)), True, logistic, 100, halve)


def test_the_series_agree_with_scipy_to_the_last_places():
    logits = np.linspace(-30, 30, 100_001)
    assert expit(logits) == pytest.approx(scipy.special.expit(logits), rel=2e-15)
    shares = np.geomspace(1e-15, 0.999, 10_001)
    assert logit(shares) == pytest.approx(scipy.special.logit(shares), abs=2e-14)


def test_missing_values_stay_missing_and_extremes_saturate():
    assert np.isnan(expit(np.array([np.nan]))[0]) and np.isnan(logit(np.array([np.nan]))[0])
    assert expit(np.array([-np.inf, -31.0, 1e300])) == pytest.approx([2.0**-52, 2.0**-52, 1], rel=1e-12)


@given(st.integers(0, 10_000), st.integers(1, 11), st.booleans())
def test_coefficients_agree_with_statsmodels(seed, columns, logistic):
    design, y, weights = problem(seed, columns=columns)
    family = sm.families.Binomial() if logistic else sm.families.Gaussian()
    expected = sm.GLM(y, design.T, family, var_weights=weights).fit(tol=1e-13).params
    coefficients, converged, diverged = fit(design, y, weights, logistic)
    assert coefficients == pytest.approx(expected, abs=1e-7)
    assert converged and not diverged


def test_the_later_of_two_aliased_columns_is_dropped():
    design, y, weights = problem(1, columns=3)
    coefficients = fit(np.vstack([design, design[1] - 2 * design[2], design[0]]), y, weights)[0]
    assert coefficients == pytest.approx([*fit(design, y, weights)[0], 0, 0], abs=1e-12)


def test_a_calendar_year_costs_no_digits():
    design, y, weights = problem(2, columns=3)
    moved = design + np.array([[0], [2e6], [0]])
    expected = linear_predictor(fit(design, y, weights)[0], design)
    assert linear_predictor(fit(moved, y, weights)[0], moved) == pytest.approx(expected, abs=1e-8)


def test_halving_saves_a_fit_that_whole_steps_ruin():
    design, y, weights = problem(3)
    arguments = design, np.round(y), 1e4 * weights
    assert fit(*arguments, halve=False)[2]
    assert fit(*arguments)[0] == pytest.approx(fit(design, np.round(y), weights)[0], abs=1e-6)


@given(st.integers(0, 10_000), st.floats(0, 25))
def test_the_score_is_solved_from_any_offset(seed, spread):
    design, y, weights = problem(seed, rows=60, columns=4)
    offset = spread * design[1]
    epsilon = solve_score(y, offset, design[0], weights)
    assert weights @ (y - expit(offset + epsilon)) == pytest.approx(0, abs=1e-9)
    several = solve_scores(y, offset, design[[0, 2, 3]], weights)
    residuals = y - expit(offset + several @ design[[0, 2, 3]])
    assert design[[0, 2, 3]] @ (weights * residuals) == pytest.approx(0, abs=1e-9)


def test_a_score_with_no_root_ends_at_the_boundary():
    ones = np.ones(5)
    epsilon = solve_score(0 * ones, 0 * ones, ones, ones)
    assert np.isfinite(epsilon) and expit(epsilon * ones).max() < 1e-12
