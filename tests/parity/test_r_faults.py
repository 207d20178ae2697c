"""R's own faults get a reading of their own, and Python's defaults do not share them."""

import numpy as np
import pandas as pd
import pytest
from cohorts import KNOWN, NODES, PLANS, ROLES, cohort, continuous, numbers, two_methods
from scipy.special import expit

import samefold as sf

pytestmark = pytest.mark.r
LMTP = {"use": "r:lmtp_tmle", "inner_folds": 2}
LIKE_LMTP = {"use": "tmle", "conventions": "lmtp"}


def faults(run, method):
    return set(run.results.query("method == @method").faults.iloc[0].split(",")) - {""}


def test_survey_sized_weights_wreck_ltmle(run_with_r):
    frame = cohort().assign(w=lambda f: 300 * f.w)
    run = run_with_r(
        two_methods(
            frame, {"use": "tmle"}, {"use": "r:ltmle", "variance": "ic"}, roles=ROLES | {"weights": "w"}
        )
    )
    assert "survey_weights" in faults(run, "r") and "the reference failed numerically" in set(
        run.paired.conclusion
    )
    scaled = sf.tmle(frame.assign(w=frame.w / frame.w.mean()), NODES.changed(weights="w"), PLANS)
    assert run.results.query("method == 'python'").estimate.tolist() == pytest.approx(
        scaled.table.estimate.tolist(), abs=1e-10
    )
    assert "survey_weights" in sf.tmle(frame, NODES.changed(weights="w"), PLANS, conventions="ltmle").faults


def test_a_lone_learner_with_weight_zero(run_with_r):
    frame = cohort(150).assign(Y=lambda f: 0 * f.Y)
    frame.loc[frame.query("C2 == 1").index[:2], "Y"] = 1
    run = run_with_r(
        two_methods(frame, {"use": "sdr"}, {"use": "r:lmtp_sdr"}, roles=ROLES | {"folds": 3}, plans={"a": 1})
    )
    assert "zero_learner_weight" in faults(run, "r") and not run.verdicts.passed
    assert run.results.query("method == 'python'").status.tolist() == ["ok"]


def test_lmtps_standard_error_depends_on_the_outcomes_origin(run_with_r):
    frame, roles = continuous(cohort()), ROLES | KNOWN | {"weights": "w", "folds": 2}
    runs = [
        run_with_r(two_methods(frame.assign(Y=frame.Y + shift), LIKE_LMTP, LMTP, roles=roles))
        for shift in (0, 100)
    ]
    near, far = (run.results.query("method == 'r'") for run in runs)
    assert all(
        run.verdicts.passed and faults(run, "r") == faults(run, "python") == {"uncentred_se"} for run in runs
    )
    assert far.se.iloc[0] > 3 * near.se.iloc[0]
    assert far.se_hajek.tolist() == pytest.approx(near.se_hajek.tolist())
    assert np.abs(far.se - far.se_ht).max() < 1e-12
    assert set(runs[0].verdicts.conventions.native) == {"Horvitz-Thompson"}


def test_unequal_clusters(run_with_r):
    frame = cohort().assign(id=np.sqrt(np.arange(400) * 4).astype(int))
    run = run_with_r(two_methods(frame, LIKE_LMTP, LMTP, roles=ROLES | {"cluster": "id", "folds": 2}))
    assert run.verdicts.passed and faults(run, "r") == {"uncentred_se", "cluster_means"}


def informatively_censored(n):
    """L2 drives both censoring and the event. The risk if all were treated and observed is 0.1 + 0.9 * 0.4."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "W": rng.normal(size=n),
            "A": rng.integers(0, 2, n),
            "Y1": rng.random(n) < 0.1,
            "L2": rng.integers(0, 2, n),
        }
    )
    return frame.assign(
        C1=1, C2=rng.random(n) < expit(2 - 3 * frame.L2), Y2=frame.Y1 | (rng.random(n) < 0.1 + 0.6 * frame.L2)
    )


SINGLE = {
    "baseline": ["W"],
    "covariates": [[], ["L2"]],
    "treatment": "A",
    "observed": ["C1", "C2"],
    "outcome": ["Y1", "Y2"],
}


def test_lmtps_censoring_model_omits_covariates_under_one_treatment(run_with_r):
    run = run_with_r(
        two_methods(informatively_censored(600), LIKE_LMTP, LMTP, roles=SINGLE | {"folds": 2}, plans={"a": 1})
    )
    assert run.verdicts.passed and faults(run, "r") == {"censoring_omits_covariates"}
    large, nodes = informatively_censored(100_000), sf.Nodes(**SINGLE)
    sound, omitting = (
        sf.ipw(large, nodes, {"a": 1}, censoring_covariates=kept).estimates[0] for kept in (True, False)
    )
    assert abs(sound.estimate - 0.46) < 3 * sound.se and omitting.estimate < 0.4


def test_lmtp_repeats_a_shift_of_one_treatment(run_with_r):
    rng = np.random.default_rng(1)
    dose = rng.normal(size=3000)
    frame = pd.DataFrame(
        {
            "W": rng.normal(size=3000),
            "A": dose,
            "Y1": 0,
            "Y2": rng.random(3000) < np.clip(0.5 + 0.1 * dose, 0, 1),
        }
    )
    frame.loc[:20, ["Y1", "Y2"]] = 1, True
    roles, plans = (
        {"baseline": ["W"], "treatment": "A", "outcome": ["Y1", "Y2"], "folds": 2},
        {"up": "A + 0.5"},
    )
    run = run_with_r(two_methods(frame, LIKE_LMTP, LMTP, roles=roles, plans=plans))
    assert run.verdicts.passed and faults(run, "r") == {"repeated_shift"}
    once = sf.tmle(frame, sf.Nodes(treatment="A", outcome=["Y1", "Y2"]), plans).estimates[0]
    assert abs(once.estimate - 0.553) < 2.5 * once.se


def test_a_dropped_learner_stands_beside_the_verdict(run_with_r):
    broken = ["glm", "mean", {"use": "SL.glm", "model": "not a flag"}]
    options = {"variance": "ic", "inner_folds": 2}
    python = {"use": "tmle", "conventions": "ltmle", "learners": broken[:2], **options}
    run = run_with_r(
        two_methods(cohort(), python, {"use": "r:ltmle", "learners": broken, **options}, plans={"a": 1})
    )
    assert run.verdicts.passed and faults(run, "r") == {"dropped_learner"}
    assert "R's first error was" in run.private[0] and "SuperLearner dropped SL.glm" in run.private[-1]


def test_the_preset_follows_the_release():
    study = two_methods(
        cohort(),
        LIKE_LMTP,
        LMTP,
        roles=ROLES | {"folds": 2},
        contrasts=["ratio"],
        r={"packages": ["lmtp==1.5.3"]},
    )
    run = sf.run(study)
    assert run.verdicts.passed and set(run.results.scale) == {"identity"}
    pinned = sf.tmle(cohort(), NODES, PLANS, folds=2, conventions="lmtp", contrasts=["ratio"])
    assert pinned.estimates[-1].scale == "log" and numbers(pinned).shape == (3, 4)
