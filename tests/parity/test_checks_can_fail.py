"""Each thing that could make a comparison meaningless is done for real, and must be caught."""

from dataclasses import replace

import numpy as np
import pytest
from cohorts import NODES, PLANS, ROLES, cohort, two_methods, write_study

import samefold as sf
from samefold.catalogue import CATALOGUE
from samefold.causal.wide.prepare import Question, prepare
from samefold.core.sample import FOLD
from samefold.execution.workers import Attempt, Workers
from samefold.r.messages import ArrowColumns, Request
from samefold.r.worker import RWorker
from samefold.study.declaration import RSetup
from samefold.study.method_tables import make_methods

pytestmark = pytest.mark.r


def fit(use, sample, in_file, engine, folder, **options):
    (method,) = make_methods({"r": {"use": use, **options}}, folder, CATALOGUE, []).values()
    with Workers(RSetup(), engine) as workers:
        workers.share([in_file])
        return workers.fit(Attempt(workers, method), sample)


def with_column(sample, name, change):
    values = sample.columns[name].copy()
    change(values)
    return replace(sample, columns={**sample.columns, name: values})


@pytest.fixture
def sample():
    return prepare(cohort(), NODES, Question(plans={"a": 1}, folds=2))


def test_one_value_changed_in_its_last_bit(sample, r_worker, tmp_path):
    assert fit("r:ltmle", sample, sample, r_worker, tmp_path).status == "ok"
    altered = with_column(sample, "W2", lambda values: values.put(7, np.nextafter(values[7], 9)))
    with pytest.raises(sf.ReceiptError, match="other values than Python in column 'W2'"):
        fit("r:ltmle", sample, altered, r_worker, tmp_path)


def test_one_fold_swapped_in_the_file(sample, r_worker, tmp_path):
    altered = with_column(sample, FOLD, lambda values: values.put(0, 3 - values[0]))
    with pytest.raises(sf.ReceiptError, match="column 'samefold:fold'"):
        fit("r:lmtp_tmle", sample, altered, r_worker, tmp_path, inner_folds=2)


def test_a_package_that_swaps_a_fold_after_it_was_given_them(sample, r_environment, tmp_path):
    (tmp_path / "tamper.R").write_text(
        """
        local({
          original <- lmtp:::cf_density_ratios
          utils::assignInNamespace("cf_density_ratios", function(task, ...) {
            one <- task$folds[[1]]$validation_set
            two <- task$folds[[2]]$validation_set
            swapped <- list(c(two[1], one[-1]), c(one[1], two[-1]))
            task$folds <- lapply(1:2, function(v) list(training_set = swapped[[3 - v]], validation_set = swapped[[v]]))
            original(task, ...)
          }, "lmtp")
        })
        """
    )
    worker = RWorker(r_environment)
    try:
        worker.call(Request("plugin", {"file": str(tmp_path / "tamper.R"), "name": "fit"}))
        with pytest.raises(sf.ReceiptError, match="other folds than Python in rows"):
            fit("r:lmtp_tmle", sample, sample, worker, tmp_path, inner_folds=2)
    finally:
        worker.close()


def test_a_shadowing_release(r_environment):
    """Without its overlay first on the path, R silently finds the older lmtp beneath."""
    worker = RWorker(replace(r_environment, libraries=r_environment.libraries[::-1]))
    with pytest.raises(
        sf.ReceiptError, match=r"R loaded lmtp 1\.5\.3 from .* but the environment has 1\.5\.4"
    ):
        worker.call(Request("nothing", {}, ["lmtp"]))


def test_an_unreadable_file(r_worker, tmp_path):
    with pytest.raises(sf.ReceiptError, match="could not read the sample"):
        r_worker.call(Request("ltmle", {}, sample=ArrowColumns({"W1": ""}, path=tmp_path / "absent.arrow")))


def test_the_users_r_setup_does_not_reach_the_worker(tmp_path, monkeypatch):
    (tmp_path / ".Rprofile").write_text("quit(status = 3)")
    for name, value in {
        "R_PROFILE_USER": tmp_path / ".Rprofile",
        "HOME": tmp_path,
        "LC_ALL": "de_DE",
        "R_LIBS": tmp_path,
    }.items():
        if name != "HOME":
            monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)
    assert sf.run(
        two_methods(cohort(), {"use": "tmle", "conventions": "ltmle"}, {"use": "r:ltmle"})
    ).verdicts.passed


FAULTY = """
import samefold as sf

def fit(sample, bias=0.0, shrink=1.0, fail=False):
    assert not fail, "no answer"
    table = sf.tmle(sample.frame, sample.nodes, {"a": 1}, conventions="ltmle", variance="ic").table
    return table.assign(estimate=table.estimate + bias, se=table.se * shrink)[["estimand", "estimate", "se"]]
"""


def test_a_biased_estimator_a_shrunken_se_and_a_side_that_always_fails(samefold, tmp_path):
    import pandas as pd

    (tmp_path / "mine.py").write_text(FAULTY)
    faults = {"sound": {}, "biased": {"bias": 0.05}, "shrunken": {"shrink": 0.5}, "failing": {"fail": True}}
    methods = {name: {"use": "mine.py:fit", "arguments": arguments} for name, arguments in faults.items()}
    study = write_study(
        tmp_path,
        data={"law": "selected-two-visit", "n": 300, "replicates": 60, **ROLES},
        plans={"a": PLANS["rule"][0]},
        methods=methods | {"r": {"use": "r:ltmle", "variance": "ic"}},
        compare=[{"subject": name, "reference": "r", "require": "equivalent"} for name in faults],
    )
    assert samefold("run", study, "--out", "out", "--jobs", 1).status == 1
    paired = pd.read_csv(tmp_path / "out" / "paired.csv").set_index("subject")
    assert paired.conclusion.tolist() == ["matches", "differs", "differs", "the subject failed"]
    assert paired.estimate_matches.tolist() == [True, False, True, False]
    assert paired.se_matches.tolist() == [True, True, False, False]
    assert "similarity" in paired.failed_legs["biased"] and "calibration" in paired.failed_legs["shrunken"]
