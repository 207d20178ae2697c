"""Published figures, and identities that any plan must satisfy."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit

from samefold.core.errors import InputError
from samefold.laws import LAWS

SELECTED, FINITE, SURVIVAL = (
    LAWS["selected-two-visit"],
    LAWS["finite-two-visit"],
    LAWS["survival-three-visit"],
)


def plan(*steps):
    return lambda visit, x: steps[visit](x) if callable(steps[visit]) else steps[visit]


def natural(*names):
    return lambda visit, x: x[names[visit]]


NEVER, ALWAYS, DYNAMIC = plan(0, 0, 0), plan(1, 1, 1), plan(0, lambda x: x["L2"])


@pytest.mark.parametrize(
    ("policy", "truth"),
    [(NEVER, 0.418856460492), (ALWAYS, 0.780426194141), (plan(1, lambda x: x["L2"] > 0), 0.740037530620)],
)
def test_selected_two_visit_means(policy, truth):
    assert SELECTED.mean(policy) == pytest.approx(truth, abs=2e-12)


def test_a_jump_is_found_wherever_it_is():
    z, weights = np.polynomial.hermite_e.hermegauss(40)
    w1, w2, mass = z[:, None], z[None, :], np.outer(weights, weights) / (2 * np.pi)

    def density(l2, a2):
        risk = expit(0.1 + 0.8 * a2 + 0.4 * l2 + 0.3 * w1 - 0.2 * w2 + 0.5 * np.tanh(l2))
        return (mass * stats.norm.pdf(l2 - 0.6 * w1 - 0.9) * risk).sum()

    pieces = [(-12, 0.37, 0), (0.37, 0.41, 1), (0.41, 12, 0)]
    expected = sum(integrate.quad(density, low, high, (a2,), epsabs=1e-13)[0] for low, high, a2 in pieces)
    window = plan(1, lambda x: (x["L2"] > 0.37) & (x["L2"] < 0.41))
    assert SELECTED.mean(window) == pytest.approx(expected, abs=1e-11)


def test_rules_on_baseline_covariates_add_up():
    def inside(x):
        return (x["W1"] > 0.3) & (x["W2"] < -1.1)

    both = SELECTED.mean(lambda _, x: inside(x)) + SELECTED.mean(lambda _, x: ~inside(x))
    assert both == pytest.approx(0.418856460492 + 0.780426194141, abs=1e-11)


@pytest.mark.parametrize(
    "second",
    [lambda x: x["L2"] > x["W1"], lambda x: x["L2"] > 1e-5 * x["W1"], lambda x: expit(x["L2"]), 2, np.nan],
)
def test_no_truth_is_given_where_it_would_not_be_exact(second):
    assert SELECTED.mean(plan(1, second)) is None


@pytest.mark.parametrize(
    ("quantity", "parameters", "truths"),
    [
        ("mean", {}, [0.46875, 0.625, 0.4375]),
        ("mean", {"selection": "history"}, [0.46875, 0.625, 0.4375]),
        ("mean", {"null": True}, [0.5, 0.5, 0.5]),
        ("selected_mean", {}, [0.390625, 0.59375, 0.40625]),
        ("selected_mean", {"selection": "history"}, [0.3439719036, 0.5383088032, 0.3096882243]),
    ],
)
def test_finite_two_visit_means(quantity, parameters, truths):
    means = [getattr(FINITE, quantity)(policy, **parameters) for policy in (NEVER, ALWAYS, DYNAMIC)]
    assert means == pytest.approx(truths, abs=1e-10)


def test_efficiency_bounds():
    assert FINITE.efficiency_bound(ALWAYS, NEVER) == pytest.approx(3.0456832308, abs=1e-10)
    assert FINITE.efficiency_bound(DYNAMIC, NEVER) == pytest.approx(1.2959717682, abs=1e-10)


def test_the_bound_of_the_natural_course_is_the_outcomes_sd():
    law, as_is = LAWS["first-treatment-only"], natural("A1", "A2")
    mean = law.mean(as_is)
    assert law.efficiency_bound(as_is, None) == pytest.approx(np.sqrt(mean * (1 - mean)))


def test_a_probability_is_a_random_assignment():
    mixture = sum(
        p1 * p2 * FINITE.mean(plan(a1, a2))
        for a1, p1 in [(0, 0.7), (1, 0.3)]
        for a2, p2 in [(0, 0.4), (1, 0.6)]
    )
    assert FINITE.mean(plan(0.3, 0.6)) == pytest.approx(mixture)


def test_double_robustness_truth():
    law = LAWS["double-robustness"]
    support = law.support()
    assert law.mean(ALWAYS) == pytest.approx(0.6015, abs=1e-14)
    assert len(support["Y"]) == 64
    assert support["probability"] @ (support["A0"] * support["A1"]) == pytest.approx(0.281, abs=5e-4)


@pytest.mark.parametrize(
    ("sizes", "truths"),
    [("equal10", [0.414065494939, 0.518114693135]), ("informative", [0.520800368278, 0.399473228536])],
)
def test_clustered_means(sizes, truths):
    means = [LAWS["clustered"].mean(policy, sizes=sizes) for policy in (NEVER, ALWAYS)]
    assert means == pytest.approx(truths, abs=2e-12)


def test_only_the_first_dose_matters():
    law = LAWS["first-treatment-only"]
    support = law.support()
    first, second = (lambda x, name=name: np.maximum(x[name] - 1, 0) for name in ("A1", "A2"))
    shifted = support["probability"] @ expit(-1.5 + 0.5 * support["W"] + 0.6 * first(support))
    assert law.mean(plan(first, second)) == pytest.approx(shifted)
    assert law.mean(plan(lambda x: x["A1"], second)) == pytest.approx(support["probability"] @ support["Y"])
    assert law.mean(plan(lambda x: x["A1"] + 1, 0)) is None
    assert law.mean(plan(0.5, 0)) is None


@pytest.mark.parametrize("competing", [False, True])
def test_survival_risk_equals_the_weighted_risk_of_followers(competing):
    x = SURVIVAL.support(competing=competing)
    weight = x["probability"].copy()
    for t, sick in enumerate([x["W"], x["L2"], x["L3"]], start=1):
        follows = expit(-0.5 + sick + 0.5 * (t > 1)) * expit(2.9 - 0.5 * sick)
        weight *= np.where(np.isnan(sick), 1, (x[f"A{t}"] == 1) * (x[f"C{t}"] == 1) / follows)
        risk = weight @ (x[f"Y{t}"] == 1)
        assert SURVIVAL.mean(ALWAYS, horizon=t, competing=competing) == pytest.approx(risk)
    assert SURVIVAL.mean(ALWAYS, competing=competing) == pytest.approx(risk)


def test_events_are_carried_and_censoring_hides_the_rest():
    x = SURVIVAL.support(competing=True)
    for event, other in ["YD", "DY"]:
        rows = x[f"{event}1"] == 1
        assert set(x[f"{event}3"][rows]) == {1}
        assert {*x[f"{other}1"][rows], *x[f"{other}3"][rows]} == {0}
        assert np.isnan(x["A2"][rows]).all()
    assert all(np.isnan(x[name][x["C2"] == 0]).all() for name in ["D2", "Y2", "L3", "C3", "D3", "Y3"])
    assert np.nanmax(SURVIVAL.support()["D3"]) == 0


def test_poor_overlap_keeps_the_truth_and_raises_the_bound():
    assert SURVIVAL.mean(ALWAYS, overlap="poor") == pytest.approx(SURVIVAL.mean(ALWAYS))
    assert SURVIVAL.efficiency_bound(ALWAYS, overlap="poor") > SURVIVAL.efficiency_bound(ALWAYS)


@pytest.mark.parametrize(
    ("name", "parameters", "treatments"),
    [
        ("selected-two-visit", {}, ["A1", "A2"]),
        ("finite-two-visit", {"selection": "history"}, ["A1", "A2"]),
        ("double-robustness", {}, ["A0", "A1"]),
        ("first-treatment-only", {}, ["A1", "A2"]),
        ("clustered", {"sizes": "equal10"}, ["A"]),
        ("clustered", {"sizes": "informative"}, ["A"]),
    ],
)
def test_samples_agree_with_the_natural_course(name, parameters, treatments):
    x = LAWS[name].draw(300_000, np.random.default_rng(1), **parameters)
    weight = np.nan_to_num(x.get("w", 1) / x.get("pC1", 1) / x.get("pC2", 1) * ~np.isnan(x["Y"]))
    mean = np.average(np.nan_to_num(x["Y"]), weights=weight)
    assert mean == pytest.approx(LAWS[name].mean(natural(*treatments), **parameters), abs=0.005)


@pytest.mark.parametrize("name", ["selected-two-visit", "finite-two-visit"])
def test_known_mechanisms_recover_the_truth_by_weighting(name):
    x = LAWS[name].draw(300_000, np.random.default_rng(2))
    rows = (x["A1"] == 1) & (x["A2"] == 1) & (x["C2"] == 1)
    weight = (x["w"] / (x["pA1"] * x["pC1"] * x["pA2"] * x["pC2"]))[rows]
    assert weight @ x["Y"][rows] / x["w"].sum() == pytest.approx(LAWS[name].mean(ALWAYS), abs=0.015)
    assert np.array_equal(np.isnan(x["pC2"]), x["C1"] == 0)


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("selected-two-visit", "W1 W2 A1 C1 L2 A2 C2 Y w pA1 pC1 pA2 pC2"),
        ("finite-two-visit", "W A1 C1 L2 A2 C2 Y w pA1 pC1 pA2 pC2"),
        ("double-robustness", "X A0 L1 A1 L2 Y"),
        ("clustered", "id W1 W2 A Y pA"),
        ("first-treatment-only", "W A1 L2 A2 Y"),
        ("survival-three-visit", "W A1 C1 D1 Y1 L2 A2 C2 D2 Y2 L3 A3 C3 D3 Y3"),
    ],
)
def test_columns(name, columns):
    x = LAWS[name].draw(20, np.random.default_rng(3))
    assert list(x) == columns.split()
    assert {column.dtype for column in x.values()} == {np.dtype(np.float64)}


def test_the_finite_law_has_52_histories():
    probability = FINITE.support()["probability"]
    assert (len(probability), probability.sum()) == (52, pytest.approx(1))


def test_mistaken_parameters_are_named():
    rng = np.random.default_rng(4)
    with pytest.raises(InputError, match="Did you mean 'sizes'"):
        LAWS["clustered"].draw(5, rng, size="equal10")
    with pytest.raises(InputError, match="Remove null"):
        SELECTED.draw(5, rng, null=True)
    with pytest.raises(InputError, match="Use 1 to 3"):
        SURVIVAL.mean(ALWAYS, horizon=0)
