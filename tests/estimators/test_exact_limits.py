"""Fitted to a finite law's whole support, weighted by probability, an estimator gives its exact limit."""

import numpy as np
import pandas as pd
import pytest
from cohorts import KNOWN, ROLES, SURVIVAL, cohort
from scipy.special import expit, logit

import samefold as sf
from samefold.laws import LAWS


def support(law, **parameters):
    frame = pd.DataFrame(LAWS[law].support(**parameters))
    return frame.assign(mass=frame.probability * frame.get("w", 1))


def limits(function, frame, roles, plans, **options):
    options = {"probability_bounds": (1e-8, 1), **options}  # the default bound vanishes in the limit
    fit = function(frame, sf.Nodes(**{"weights": "mass", **roles}), plans, variance="none", **options)
    return fit.table.set_index("estimand").estimate


ROBUSTNESS = {"baseline": ["X"], "covariates": [[], ["L1"]], "treatment": ["A0", "A1"], "outcome": "Y"}


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("both_correct", {"ipw": 0.6015, "gcomp": 0.6015, "ltmle": 0.6015, "ltmle_linear": 0.6015}),
        ("outcome_wrong", {"ipw": 0.6015, "gcomp": 0.638152, "ltmle": 0.6015}),
        ("mechanism_wrong", {"ipw": 0.641285, "gcomp": 0.6015, "ltmle": 0.6015, "ltmle_linear": 0.6015}),
        ("both_wrong", {"ipw": 0.641285, "gcomp": 0.638152, "ltmle": 0.641358}),
    ],
)
def test_the_methods_of_the_double_robustness_study(scenario, expected):
    from samefold.catalogue import declare

    (declared,) = declare("double-robustness", only=f"{scenario}/n=200").scenarios
    for name, limit in (expected | {"python": expected["ltmle"]}).items():
        method = declared.methods[name]
        options = {key: value for key, value in method.options.given().items() if key != "variance"}
        found = limits(
            getattr(sf, method.usage.use), support("double-robustness"), ROBUSTNESS, {"always": 1}, **options
        )
        assert found.iloc[0] == pytest.approx(limit, abs=1e-6), name


@pytest.mark.parametrize(
    ("estimator", "options", "limit"),
    [
        (sf.gcomp, {"predict_at": "all"}, 0.602697),
        (sf.tmle, {"predict_at": "all"}, 0.602298),
        (sf.ipw, {"normalise": False}, 0.641784),
    ],
)
def test_main_terms_are_not_correct_for_a_linear_truth(estimator, options, limit):
    options = {"formulas": {"treatment": "X + A0"}, **options}
    found = limits(estimator, support("double-robustness"), ROBUSTNESS, {"always": 1}, **options)
    assert found.iloc[0] == pytest.approx(limit, abs=1e-6)


FINITE = {**ROLES, "baseline": ["W"], **KNOWN}
THREE = {"never": 0, "always": 1, "dynamic": [0, "L2"]}


@pytest.mark.parametrize("estimator", [sf.tmle, sf.sdr, sf.ipw])
@pytest.mark.parametrize(
    ("weights", "expected"),
    [("mass", [0.46875, 0.625, 0.4375]), ("probability", [0.390625, 0.59375, 0.40625])],
)
def test_weights_decide_the_population(estimator, weights, expected):
    found = limits(
        estimator, support("finite-two-visit"), {**FINITE, "weights": weights}, THREE, learners="mean"
    )
    assert found.iloc[:3].tolist() == pytest.approx(expected, abs=1e-9)


def test_the_influence_curve_attains_the_efficiency_bound():
    frame = support("finite-two-visit")
    fit = sf.tmle(frame, sf.Nodes(**FINITE, weights="mass"), THREE, learners="cells", stages=True)
    curves = {plan: fit.stages["influence", plan, 0] / (frame.mass / frame.mass.mean()) for plan in THREE}
    weight = frame.w / (frame.probability @ frame.w)
    bounds = [
        np.sqrt(frame.probability @ (weight * (curves[plan] - curves["never"])) ** 2)
        for plan in ("always", "dynamic")
    ]
    assert bounds == pytest.approx([3.0456832308, 1.2959717682], abs=1e-8)


# Either nuisance saturated is enough, so each route is checked with the other model wrong.
ONE_RIGHT = [{"outcome": "cells", "treatment": "mean"}, {"outcome": "mean", "treatment": "cells"}]


@pytest.mark.parametrize("learners", ONE_RIGHT)
@pytest.mark.parametrize("estimator", ["tmle", "sdr"])
@pytest.mark.parametrize("competing", [False, True])
def test_survival_curves_rules_and_random_plans(learners, estimator, competing):
    law, frame = LAWS["survival-three-visit"], support("survival-three-visit", competing=competing)
    roles = SURVIVAL | {"competing": ["D1", "D2", "D3"] * competing}
    plans = {"always": 1, "rule": [0, "L2", "L3"], "as is": "natural"}
    policies = {
        "always": lambda visit, columns: 1,
        "rule": lambda visit, columns: columns[f"L{visit + 1}"] if visit else 0,
        "as is": lambda visit, columns: columns[f"A{visit + 1}"],
    }
    found = limits(sf.survival_curve, frame, roles, plans, estimator=estimator, learners=learners)
    for plan, policy in policies.items():
        for horizon in (1, 2, 3):
            truth = law.mean(policy, horizon=horizon, competing=competing)
            assert found[
                [f"mean[{plan} at {horizon}]", f"mean[{plan} at {horizon}, monotone]"]
            ].tolist() == pytest.approx([truth] * 2, abs=1e-7)


@pytest.mark.parametrize("learners", ONE_RIGHT)
def test_a_shift_where_only_the_first_treatment_matters(learners):
    roles = {"baseline": ["W"], "covariates": [[], ["L2"]], "treatment": ["A1", "A2"], "outcome": "Y"}
    plans = {"as is": "natural", "first": ["max(A1 - 1, 0)", "A2"], "second": ["A1", "max(A2 - 1, 0)"]}
    found = limits(sf.tmle, support("first-treatment-only"), roles, plans, learners=learners)
    lowered = LAWS["first-treatment-only"].mean(
        lambda visit, c: c["A2"] if visit else np.maximum(c["A1"] - 1, 0)
    )
    assert found["mean[first]"] == pytest.approx(lowered, abs=1e-8)
    assert abs(found["difference[first vs as is]"]) > 0.02
    assert found["difference[second vs as is]"] == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("ratio", [0.4, 2.5])
def test_an_incremental_intervention(ratio):
    study = sf.Study(
        data={"law": "survival-three-visit", "n": 200_000, **SURVIVAL},
        plans={"as is": "natural", "nudged": {"ipsi": ratio}},
        methods={"python": {"use": "tmle", "learners": "cells"}},
    )
    effect = sf.run(study).results.iloc[-1]
    assert abs(effect.estimate - effect.truth) < 3 * effect.se < abs(effect.truth) / 3


def test_two_treatments_at_one_visit():
    """Leaving out L1, on which A0 has no direct bearing here, would confound; so it is put first."""
    frame = support("double-robustness")
    roles = {"baseline": ["X", "L1"], "treatment": [["A0", "A1"]], "outcome": "Y"}
    by_cell = (
        frame.assign(events=frame.mass * frame.Y).groupby(["X", "L1", "A0", "A1"])[["events", "mass"]].sum()
    )
    risks = (by_cell.events / by_cell.mass).xs((1, 0), level=["A0", "A1"])
    for learners in ONE_RIGHT:
        found = limits(sf.tmle, frame, roles, {"first only": [[1, 0]]}, learners=learners)
        assert found.iloc[0] == pytest.approx(risks @ frame.groupby(["X", "L1"]).mass.sum(), abs=1e-8)


def test_deterministic_nodes_replace_models_that_would_be_wrong():
    """Whoever starts stays on, and the cured never have the outcome."""
    cells = pd.MultiIndex.from_product([[0, 1]] * 5, names=["W", "A1", "cured", "A2", "Y"]).to_frame(
        index=False
    )
    chances = {
        "W": 0.5,
        "A1": expit(cells.W - 0.5),
        "cured": 0.1 + 0.3 * cells.A1,
        "A2": np.where(cells.A1 == 1, 1, expit(2 * cells.W - 1)),
        "Y": (1 - cells.cured) * (0.3 + 0.4 * cells.W - 0.2 * cells.A2),
    }
    frame = cells.assign(
        mass=np.prod([np.where(cells[c] == 1, p, 1 - p) for c, p in chances.items()], axis=0)
    ).query("mass > 0")
    roles = {"baseline": ["W"], "covariates": [[], ["cured"]], "treatment": ["A1", "A2"], "outcome": "Y"}
    certain = [{"node": "A2", "when": "A1 == 1", "value": 1}, {"node": "Y", "when": "cured", "value": 0}]
    options = {"formulas": {"treatment": "W", "outcome": "1"}}
    found = limits(sf.tmle, frame, roles | {"deterministic": certain}, {"never": 0, "always": 1}, **options)
    assert found.iloc[:2].tolist() == pytest.approx([0.9 * 0.5, 0.6 * 0.3], abs=1e-8)
    assert abs(limits(sf.tmle, frame, roles, {"never": 0}, **options).iloc[0] - 0.45) > 0.005
    # With enough rows to show that nobody stops, the treatment needs no rule.
    many = pd.concat([frame] * 5)
    assert limits(sf.tmle, many, roles, {"never": 0}, **options).iloc[0] == pytest.approx(0.45, abs=1e-8)
    assert (
        abs(limits(sf.tmle, many, roles, {"never": 0}, find_absorbing=False, **options).iloc[0] - 0.45)
        > 0.005
    )


@pytest.mark.parametrize("learners", ONE_RIGHT)
def test_a_working_model_is_the_projection_of_the_true_risks(learners):
    import statsmodels.api as sm

    starts = {"never": 3, "late": 2, "early": 1, "always": 0}
    plans = {name: [int(visit >= start) for visit in range(3)] for name, start in starts.items()}
    treated = {name: [max(horizon - start, 0) for horizon in (1, 2, 3)] for name, start in starts.items()}
    law = LAWS["survival-three-visit"]
    risks = [
        law.mean(lambda visit, _, plan=plan: plan[visit], horizon=h)
        for plan in plans.values()
        for h in (1, 2, 3)
    ]
    design = np.column_stack([np.ones(12), np.ravel(list(treated.values())), np.tile([1, 2, 3], 4)])
    expected = sm.GLM(np.array(risks), design, sm.families.Binomial()).fit(tol=1e-12).params
    options = {
        "model": "treated + visit",
        "summaries": {"treated": treated},
        "horizons": [1, 2, 3],
        "plan_weights": "equal",
    }
    found = limits(sf.msm, support("survival-three-visit"), SURVIVAL, plans, learners=learners, **options)
    assert found.index.tolist() == ["coefficient[intercept]", "coefficient[treated]", "coefficient[visit]"]
    assert found.tolist() == pytest.approx(expected, abs=1e-6)


def test_a_saturated_working_model_is_the_plain_contrast():
    frame, nodes, plans = cohort(), sf.Nodes(**ROLES), {"never": 0, "always": 1}
    plain = sf.tmle(frame, nodes, plans, contrasts=["odds_ratio"]).estimates
    intercept, slope = sf.msm(
        frame, nodes, plans, model="on", summaries={"on": {"never": 0, "always": 1}}
    ).estimates
    assert [intercept.estimate, slope.estimate, slope.se] == pytest.approx(
        [logit(plain[0].estimate), np.log(plain[2].estimate), plain[2].se], abs=1e-7
    )


def test_the_projection_removes_a_fall_in_the_curve():
    nodes, falls = sf.Nodes(**SURVIVAL), 0
    for seed in range(40):
        curve = sf.survival_curve(
            cohort(150, seed, "survival-three-visit"), nodes, {"a": 1}, estimator="sdr"
        ).table.estimate
        falls += (np.diff(curve[:3]) < 0).any()
        assert (np.diff(curve[3:]) >= 0).all() and curve[:3].sum() == pytest.approx(curve[3:].sum())
    assert falls
