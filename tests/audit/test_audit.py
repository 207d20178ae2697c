import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from cohorts import ROLES, cohort, quoting, write_study

from samefold.audit import audit, auditing
from samefold.core.errors import InputError, SetupError
from samefold.r.environment import Latest
from samefold.r.environment.cran import Cran
from samefold.r.environment.package_requests import pinned_requests

pytestmark = pytest.mark.r

DATA = """
contrasts = ["difference", "ratio"]
[data]
law = "clustered"
parameters.sizes = "informative"
n = 20
baseline = ["W1"]
treatment = "A"
outcome = "Y"
cluster = "id"
[plans]
untreated = 0
treated = 1
[[compare]]
subject = "python"
reference = "r"
"""
STUDIES = {
    "ltmle": """
[methods]
python = { use = "tmle", conventions = "ltmle" }
r = { use = "r:ltmle" }
""",
    "lmtp": """
[methods]
python = { use = "tmle", conventions = "lmtp", folds = 2 }
r = { use = "r:lmtp_tmle", folds = 2, inner_folds = 2 }
own = { use = "r:lmtp_tmle", folds = 2, inner_folds = 2, own_folds = true }
[scenarios.shared]
methods = ["python", "r"]
[scenarios.own]
methods = ["own"]
plans = { treated = 1 }
""",
}


@pytest.fixture
def study(tmp_path):
    def write(package):
        (tmp_path / "study.toml").write_text(DATA + STUDIES[package])
        return tmp_path / "study.toml"

    return write


@pytest.fixture
def planted(tmp_path, r_environment):
    def plant(*edits):
        copy = shutil.copytree(
            Cran(r_environment).source(pinned_requests()["ltmle"]).folder, tmp_path / "ltmle"
        )
        with (copy / "R" / "ltmle.R").open("a") as file:
            file.write("\n".join(["", *edits, ""]))
        (copy / "MD5").unlink()
        return str(copy)

    return plant


def changed(drift, kind):
    return drift[drift["changed"] & (drift["kind"] == kind)]


def command(*words):
    return subprocess.run([sys.executable, "-m", "samefold", "audit", *words], capture_output=True, text=True)


def test_a_release_audited_against_itself_shows_no_drift(study, tmp_path):
    finished = command("ltmle==1.3-0", "--study", study("ltmle"), "--out", tmp_path / "out")
    assert finished.returncode == 0, finished.stderr
    drift = pd.read_csv(tmp_path / "out/drift.csv")
    assert drift["changed"].dtype == bool and not drift["changed"].any()
    assert set(drift["kind"]) == {"number", "verdict"}
    assert set(pd.read_parquet(tmp_path / "out/results.parquet")["environment"]) == {"before", "after"}
    assert re.search(r"None in ltmle \(\d\d functions\)", finished.stdout)
    assert "No drift" in (tmp_path / "out/report.html").read_text()


def test_the_older_lmtp_moves_ratio_intervals_and_its_own_folds(study, tmp_path):
    finished = command("lmtp==1.5.3", "--study", study("lmtp"), "--out", tmp_path / "out")
    assert finished.returncode == 1, finished.stderr
    drift = pd.read_csv(tmp_path / "out/drift.csv")
    numbers = changed(drift, "number")
    shared, own = (numbers[numbers["scenario"] == name] for name in ("shared", "own"))
    assert set(shared["estimand"]) == {"ratio[treated vs untreated]"}
    assert set(shared["quantity"]) == {"se", "lower", "upper", "p_value"}
    assert "estimate" in set(own["quantity"]) and set(own["first_stage"]) == {"folds"}
    assert changed(drift, "verdict")["estimand"].tolist() == ["ratio[treated vs untreated]"]
    assert set(numbers["package"]) == {"lmtp"}
    environments = json.loads((tmp_path / "out/manifest.json").read_text())["environments"]
    assert [environments[side]["loaded"]["lmtp"] for side in ("before", "after")] == ["1.5.4", "1.5.3"]


def test_among_several_upgrades_ife_is_named_for_the_clustered_standard_errors(study, monkeypatch):
    # CRAN moves on, so only its answer is fixed here. The releases are real.
    today = Latest(["ife==0.2.5", "SuperLearner==2.0-42"], {"nnls": "no build"}, {"lmtp": "1.5.4"})
    monkeypatch.setattr(auditing, "latest", lambda packages: today)
    found = audit("latest", study=study("lmtp"))
    numbers = changed(found.drift, "number")
    assert "se" in set(numbers["quantity"]) and "estimate" not in set(numbers["quantity"])
    assert set(numbers["package"]) == {"ife"}
    assert all(found.observations[1].interfaces[package] for package in ("ife", "SuperLearner"))
    assert all(stage.startswith("variance") for stage in numbers["first_stage"])
    assert len(changed(found.drift, "verdict")) == 4
    assert found.packages["after"].tolist() == ["0.2.5", "2.0-42"]
    assert "Could not be upgraded:\nnnls: no build." in str(found)


def test_a_planted_change_is_caught_and_located(study, planted):
    copy = planted(
        "Unplanted <- CalcCumG",
        'CalcCumG <- function(g, gbounds) { warning("planted <b>"); Unplanted(g^1.001, gbounds) }',
        "formals(ltmle)$estimate.time <- FALSE",
    )
    found = audit(copy, study=study("ltmle"))
    assert set(changed(found.drift, "number")["first_stage"].str.partition(",")[0]) == {
        "mechanism: visit 1 (A)"
    }
    assert changed(found.drift, "interface")[["method", "quantity", "detail"]].to_numpy().tolist() == [
        ["ltmle::ltmle", "estimate.time", "the default was TRUE, and is now FALSE"]
    ]
    assert changed(found.drift, "message")["detail"].tolist() == [
        "R warned with simpleWarning in CalcCumG: planted <b>"
    ]
    assert found.exit_status == 1 and found.packages["source"].tolist() == ["local"]


def test_a_release_that_stops_on_every_fit_has_drifted(study, planted):
    found = audit(planted('CheckData <- function(data) stop("planted")'), study=study("ltmle"))
    assert changed(found.drift, "message")["detail"].tolist() == [
        "The status was ok, and is now error.",
        "R stopped with simpleError in CheckData: planted",
    ]
    assert found.drift["changed"].all()


def test_a_method_with_no_answer_is_not_called_unchanged_and_its_error_stays_private(tmp_path):
    cohort().to_csv(tmp_path / "cohort.csv", index=False)
    (tmp_path / "mine.R").write_text('fit <- function(sample) stop("new level Patient", 7)')
    methods = {"r": {"use": "r:ltmle", "variance": "ic"}, "mine": {"use": "mine.R:fit"}}
    study = write_study(tmp_path, data={"file": "cohort.csv", **ROLES}, plans={"a": 1}, methods=methods)
    found = audit("ltmle==1.3-0", tmp_path / "out", study=study)
    assert found.exit_status == 1 and found.headline.startswith("Not audited") and "Patient7" in str(found)
    assert quoting("Patient7", tmp_path / "out") == ["private.log"]


def test_an_unsupported_release_is_refused(study, planted, tmp_path):
    with pytest.raises(
        SetupError, match=r"ltmle 1\.3.0 is not supported: it has no function EstimateVariance"
    ):
        audit(planted("rm(EstimateVariance)"), tmp_path / "out", study=study("ltmle"))
    assert not (tmp_path / "out/drift.csv").exists()


def test_a_release_that_does_not_exist_is_refused(study):
    with pytest.raises(SetupError, match=r"ltmle 0\.0\.1"):
        audit("ltmle==0.0.1", study=study("ltmle"))


@pytest.mark.parametrize(
    ("releases", "message"),
    [
        (["ltmle"], "Say which release"),
        (["lmtp==1.5.3", "lmtp==1.5.4"], "named twice"),
        (["lmtp==1.5.3"], "would show nothing"),
        (["ltmle==1.3-0", "lmtp==1.5.3"], "loads lmtp, so an audit would show nothing"),
    ],
)
def test_an_audit_that_could_show_nothing_is_refused(study, releases, message):
    with pytest.raises(InputError, match=message):
        audit(releases, study=study("ltmle"))
