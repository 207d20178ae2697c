"""Samples with what plain calls to ltmle and lmtp gave on them: Python and the live adapters must both agree."""

import json
from pathlib import Path

import pytest
from cohorts import KNOWN, PLANS, ROLES, SURVIVAL

import samefold as sf

CASES = Path(__file__).parent / "cases"
POINT = {"baseline": ["W1", "W2"], "treatment": "A1", "outcome": "Y"}
FOLDED = ROLES | {"folds": "fold"}
LTMLE, LMTP = {"variance": "ic"}, {"inner_folds": 2}
# name: package, roles, plans, options
CALLS = {
    "ltmle_point": ("ltmle", POINT, {"a": 1}, LTMLE),
    "ltmle_dynamic_contrast": ("ltmle", ROLES, PLANS, LTMLE),
    "ltmle_survival_bounded": (
        "ltmle",
        SURVIVAL | {"baseline": ["W1", "W2"]},
        {"a": 1},
        LTMLE | {"stratify": True, "probability_bounds": [0.1, 1]},
    ),
    "lmtp_known_ratios_weighted": ("lmtp", FOLDED | KNOWN | {"weights": "w"}, {"a": 1}, LMTP),
    "lmtp_dynamic_censoring": ("lmtp", FOLDED, {"a": PLANS["rule"]}, LMTP | {"mtp": False}),
    "lmtp_continuous_shift": ("lmtp", FOLDED, {"a": ["A1 - 0.5", "A2 - 0.5"]}, LMTP),
}
ESTIMATORS = {"tmle": "tmle", "iptw": "ipw", "gcomp": "gcomp", "sdr": "sdr"}


def recorded(name):
    return json.loads((CASES / f"{name}.json").read_text())["results"]


def study(name, estimator, package, roles, plans, options):
    r = {"use": "r:ltmle", "estimator": estimator} if package == "ltmle" else {"use": f"r:lmtp_{estimator}"}
    return sf.Study(
        contrasts=["difference", "ratio", "odds_ratio"],
        data={"file": f"{name}.csv", **roles},
        plans=plans,
        methods={"python": {"use": estimator, "conventions": package, **options}, "r": r | options},
        compare=[{"subject": "python", "reference": "r"}],
        folder=CASES,
    )


def assert_reproduces(run, expected):
    measures = (
        [expected]
        if "estimate" in expected
        else [expected[m] for m in ("control", "treatment", "ATE", "RR", "OR") if m in expected]
    )
    wanted = [
        number for measure in measures for number in (measure["estimate"], measure["se"], *measure["ci"])
    ]
    for method, rows in run.results.groupby("method"):
        assert rows[["estimate", "se", "lower", "upper"]].to_numpy().ravel() == pytest.approx(
            wanted, abs=1e-6
        ), method


@pytest.mark.r
@pytest.mark.parametrize(
    ("name", "block"), [(name, block) for name in CALLS for block in recorded(name) if block in ESTIMATORS]
)
def test_both_sides_reproduce_the_plain_call(name, block, run_with_r):
    run = run_with_r(study(name, ESTIMATORS[block], *CALLS[name]))
    assert_reproduces(run, recorded(name)[block])
    assert set(run.paired.conclusion) == {"matches"} and run.exit_status == 0


@pytest.mark.r
def test_a_diverged_fluctuation_is_lmtps_numerical_failure_and_no_match(run_with_r):
    diverged = study("divergent_fluctuation", "tmle", "lmtp", FOLDED, {"a": 1}, {"mtp": False})
    run = run_with_r(diverged)
    assert_reproduces(run, recorded("divergent_fluctuation")["lmtp"]["tmle"])
    assert run.results.status.tolist() == ["numerical"] * 2 and set(run.results.faults) == {
        "diverged_fluctuation"
    }
    assert "the reference failed numerically" in run.paired.conclusion[0]
    assert not run.paired.estimate_matches[0] and run.exit_status == 1


@pytest.mark.r
def test_ltmle_rescues_the_same_fluctuation(run_with_r):
    run = run_with_r(study("divergent_fluctuation", "tmle", "ltmle", FOLDED, {"a": 1}, LTMLE))
    assert_reproduces(run, recorded("divergent_fluctuation")["ltmle"]["tmle"])
    assert run.verdicts.passed and set(run.results.faults) == {"rescued_fluctuation"}


def test_python_solves_that_score_by_default():
    from samefold.io.reading import read_table

    frame, nodes = read_table(CASES / "divergent_fluctuation.csv"), sf.Nodes(**ROLES)
    solved = sf.tmle(frame, nodes, {"a": 1}, folds="fold", conventions="lmtp", mtp=False, solver="solved")
    assert solved.estimates[0].estimate == pytest.approx(0.0586873, abs=1e-6)
    sound = sf.tmle(frame, nodes, {"a": 1}, folds="fold", stages=True)
    assert sound.status == "ok" and abs(sound.stages["influence", "a", 0].mean()) < 1e-10
