"""tmle and drtmle, live. They have an environment of their own, so no other test installs them."""

import shutil
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from cohorts import cohort, two_methods
from configurations import POINT_PAIRS, point_configuration
from scipy.special import expit

import samefold as sf
from samefold.api.running import run_study
from samefold.audit import audit
from samefold.catalogue import declare
from samefold.core.errors import RegistryError
from samefold.core.files import shipped
from samefold.r.environment import ensure
from samefold.r.worker import RWorker

pytestmark = pytest.mark.r

ROLES = {"baseline": ["W1", "W2"], "treatment": "A", "outcome": "Y"}
PLANS = {"untreated": 0, "treated": 1}


def point_cohort(seed=0):
    frame = cohort(20, seed, law="clustered")
    rng = np.random.default_rng(seed)
    return frame.assign(w=rng.uniform(0.3, 3, len(frame)), site=rng.choice(["a", "b", "c"], len(frame)))


def study(package, options=(), python=(), frame=None, roles=(), plans=PLANS, **keys):
    use, reference = POINT_PAIRS[package]
    return two_methods(
        point_cohort() if frame is None else frame,
        {"use": use, "conventions": package, **dict(options), **dict(python)},
        {"use": reference, **dict(options)},
        roles=ROLES | dict(roles),
        plans=plans,
        **keys,
    )


def faults(run):
    return dict(zip(run.results.method, run.results.faults, strict=True))


@pytest.fixture(scope="module")
def environment():
    try:
        return ensure(POINT_PAIRS)
    except RegistryError as error:
        pytest.skip(f"a package registry cannot be reached: {error}")


@pytest.fixture(scope="module")
def run(environment):
    with closing(RWorker(environment)) as worker:
        yield lambda study: run_study(declare(study), None, engine=worker, quiet=True)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("package", POINT_PAIRS)
def test_python_matches_live_r(package, seed, run):
    drawn = point_configuration(package, seed)
    done = run(drawn.study())
    assert done.verdicts.passed, (
        f"{done.verdicts.headline} {sorted(drawn.features)} {set(done.results.message)}"
    )
    assert len(done.paired) == len(done.results) / 2


@pytest.mark.parametrize(
    ("package", "roles"), [("tmle", {"weights": "w", "cluster": "id"}), ("drtmle", {"folds": 3})]
)
def test_every_stage_is_shown_and_agrees(package, roles, run):
    checks = run(study(package, roles=roles)).explain().checks
    assert {check.state for check in checks} == {"agrees"}
    assert {"folds", "mechanism", "regression", "targeting", "influence"} <= {check.stage for check in checks}


@pytest.mark.parametrize(
    ("package", "switch", "value", "stage"),
    [("tmle", "cross_fit_mechanism", True, "mechanism"), ("drtmle", "clip_reduced", True, "targeting")],
)
def test_one_switch_away_from_the_preset_is_no_match_and_is_named(package, switch, value, stage, run):
    done = run(study(package, python={switch: value}, roles={"folds": 3}))
    found = done.explain()
    assert not done.verdicts.passed and list(found.switches) == [switch] and found.first.stage == stage


@pytest.mark.parametrize(
    ("package", "sharing", "own"),
    [
        ("tmle", "if (max(folds) > 1) folds else id", "id"),
        (
            "drtmle",
            "function(original, ...) unname(split(seq_along(folds), folds))",
            "function(f, ...) f(...)",
        ),
    ],
)
def test_a_package_that_draws_its_own_folds_stops_the_run(package, sharing, own, environment, tmp_path):
    runner = shutil.copytree(shipped("r_runner"), tmp_path / "r_runner")
    adapter = runner / "adapters" / f"{package}.R"
    adapter.write_text(adapter.read_text().replace(sharing, own))
    with closing(RWorker(environment, runner)) as worker, pytest.raises(sf.ReceiptError, match="other folds"):
        run_study(declare(study(package, roles={"folds": 3})), None, engine=worker, quiet=True)


@pytest.mark.parametrize("package", POINT_PAIRS)
def test_python_takes_predictions_that_it_could_not_make(package, run):
    options, python = {"learners": "glm_interaction"}, {"learners": "glm"}
    assert not run(study(package, options, python, roles={"folds": 2})).verdicts.passed
    assert run(study(package, options, python | {"takes": "r"}, roles={"folds": 2})).verdicts.passed


@pytest.mark.parametrize("baseline", [[], ["W1"], ["site"]])
@pytest.mark.parametrize("package", POINT_PAIRS)
def test_one_covariate_or_none(package, baseline, run):
    assert run(study(package, roles={"baseline": baseline})).verdicts.passed


def test_covariates_named_as_tmle_names_its_own_columns(run):
    frame = point_cohort().rename(columns={"A": "arm", "Y": "Delta", "W1": "A", "W2": "Z"})
    roles = {"baseline": ["A", "Z"], "treatment": "arm", "outcome": "Delta"}
    assert run(study("tmle", frame=frame, roles=roles)).verdicts.passed


@pytest.mark.parametrize(
    ("package", "fault", "keys"),
    [
        ("tmle", "uncentred_odds_ratio", {"roles": {"weights": "w"}, "contrasts": ["odds_ratio"]}),
        (
            "tmle",
            "leaked_ensemble_weights",
            {"options": {"learners": ["glm", "mean"], "inner_folds": 2}, "roles": {"folds": 2}},
        ),
        ("drtmle", "unsolved_equations", {"frame": point_cohort().assign(Y=lambda f: 100 * np.exp(f.W1))}),
        ("drtmle", "skipped_fluctuation", {"frame": point_cohort(1)}),
    ],
)
def test_both_sides_name_a_fault_that_they_share(package, fault, keys, run):
    done = run(study(package, **keys))
    assert done.verdicts.passed and all(fault in codes for codes in faults(done).values())


def test_a_diverged_fluctuation_of_drtmle_matches_nothing(run):
    rng = np.random.default_rng(2)
    covariate = rng.normal(size=80)
    treated = (rng.random(80) < expit(3 * covariate)) | (covariate == covariate.min())
    columns = {"W1": covariate, "W2": rng.normal(size=80), "A": treated * 1.0}
    frame = pd.DataFrame(columns | {"Y": (rng.random(80) < expit(2 * covariate + treated)) * 1.0})
    done = run(study("drtmle", {"probability_bounds": [1e-4, 1]}, frame=frame, roles={"folds": 3}))
    assert not done.verdicts.passed and set(done.results.status) == {"numerical"}
    assert all("diverged_fluctuation" in codes for codes in faults(done).values())


def test_an_audit_of_an_old_tmle_names_the_changed_defaults(environment):
    drift = audit("tmle==1.5.0.2", study=study("tmle", roles={"folds": 2})).drift
    changed = drift[drift["changed"]]
    interface = changed[(changed["kind"] == "interface") & (changed["method"] == "tmle::tmle")]
    defaults = interface[interface["detail"].str.startswith("the default was")]
    assert set(defaults["quantity"]) == {"gbound", "min.retain", "target.gwt"}
    assert {"number", "verdict"} <= set(changed["kind"])


def test_a_model_that_tmle_replaced_matches_nothing(run):
    broken = {"learners": {"treatment": {"use": "SL.glm", "model": "no such choice"}}}
    done = run(study("tmle", broken, {"learners": "glm"}))
    assert not done.verdicts.passed and "main_terms_instead" in faults(done)["r"]


@pytest.mark.parametrize(
    ("package", "keys", "words"),
    [
        ("tmle", {"options": {"stratify": True}}, "no setting for `stratify"),
        ("tmle", {"options": {"outcome_range": [0, 2]}}, "no setting for `outcome_range"),
        ("tmle", {"plans": {"rule": "W1 > 0"}}, "plan 'rule' is neither"),
        ("tmle", {"options": {"learners": "mean", "formulas": "W1"}}, "a formula or learners"),
        (
            "tmle",
            {"options": {"formulas": "W1:site"}, "roles": {"baseline": ["W1", "site"]}},
            "as indicators",
        ),
        (
            "tmle",
            {"roles": {"deterministic": [{"node": "A", "when": "W1 > 9", "value": 1}]}},
            "deterministic",
        ),
        ("drtmle", {"roles": {"cluster": "id"}}, "takes no `cluster`"),
        ("drtmle", {"options": {"learners": ["glm", "mean"]}}, "one learner for each model"),
        ("drtmle", {"options": {"probability_bounds": [0.1, 0.9]}}, r"\[lower, 1\]"),
        (
            "drtmle",
            {"options": {"stratify": "outcome", "formulas": {"outcome": "A"}}},
            "cannot see the treatment",
        ),
    ],
)
def test_what_a_package_cannot_do_is_refused(package, keys, words, run):
    with pytest.raises(sf.InputError, match=words):
        run(study(package, **keys))
