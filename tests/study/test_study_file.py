import json
import subprocess
import sys

import pandas as pd
import pytest
from cohorts import PLANS, ROLES, SURVIVAL, write_study

import samefold as sf
from samefold.catalogue import CATALOGUE, declare
from samefold.laws import LAWS

DRAWN = {"law": "selected-two-visit", "n": 300, "replicates": 6, **ROLES}
STUDY = {
    "data": DRAWN,
    "plans": PLANS,
    "methods": {"a": {"use": "tmle"}, "b": {"use": "tmle"}},
    "compare": [{"subject": "a", "reference": "b"}],
}


def without_timings(results):
    return results.drop(columns="seconds").reset_index(drop=True)


def test_a_run_writes_the_files_of_the_contract(samefold, tmp_path):
    assert samefold("run", write_study(tmp_path, **STUDY), "--jobs", 1).status == 0
    out = tmp_path / "runs" / "study"
    results, paired, truth = (
        pd.read_parquet(out / "results.parquet"),
        pd.read_csv(out / "paired.csv"),
        pd.read_csv(out / "truth.csv"),
    )
    assert (
        " ".join(results.columns[:13])
        == "scenario replicate method estimand truth estimate se lower upper df status message seconds"
    )
    assert results.estimand[:3].tolist() == ["mean[never]", "mean[rule]", "difference[rule vs never]"]
    assert results.truth[:2].tolist() == pytest.approx([0.418856460492, 0.740037530620])
    assert paired.estimate_matches.dtype == bool and set(paired.conclusion) == {"matches"} and len(truth) == 6
    manifest = json.loads((out / "manifest.json").read_text())
    assert manifest["replicates"] == {"main": 6} and {"report.html", "paired.csv"} <= manifest["files"].keys()


def test_a_failed_requirement_is_status_one_unless_the_policy_is_reporting(samefold, tmp_path):
    differing = STUDY | {"methods": {"a": {"use": "tmle"}, "b": {"use": "ipw"}}}
    assert samefold("run", write_study(tmp_path, **differing), "--jobs", 1).status == 1
    assert samefold("run", write_study(tmp_path, policy="reporting", **differing), "--jobs", 1).status == 0


def test_a_short_run_is_a_prefix_of_a_long_one_and_says_that_it_is_short():
    short, long = (sf.run(sf.Study(**STUDY), replicates=count, jobs=1) for count in (2, None))
    assert without_timings(short.results).equals(without_timings(long.results.query("replicate < 2")))
    assert "scaled down" in repr(short) and "scaled down" not in repr(long)


def test_scenarios_share_samples_only_when_they_are_alike():
    scenarios = {
        "one": {"grid": {"n": [200, 300]}},
        "same": {"like": "one", "options": {"b": {"stratify": True}}},
        "other": {},
    }
    results = sf.run(sf.Study(**STUDY, scenarios=scenarios), jobs=1).results
    first = (
        results.query("replicate == 0 and estimand == 'mean[never]'")
        .set_index(["scenario", "method"])
        .estimate
    )
    assert list(first.index.unique("scenario")) == [
        "one/n=200",
        "one/n=300",
        "same/n=200",
        "same/n=300",
        "other",
    ]
    assert first["one/n=300", "a"] == first["same/n=300", "a"] != first["other", "a"]
    assert first["one/n=300", "b"] != first["same/n=300", "b"]


def test_one_cell_read_again_is_a_run_of_its_own(samefold, tmp_path):
    command = ("run", "weighted-ltmle", "--only", "targeting", "--replicates", 5, "--jobs", 1)
    assert samefold(*command, "--out", "first").status == 0
    assert "with reread = False" in samefold(*command, "--out", "first", "--reread").err
    assert "re-reading on fresh draws" in samefold(*command, "--out", "again", "--reread").out
    first, again = (pd.read_parquet(tmp_path / name / "results.parquet") for name in ("first", "again"))
    assert set(again.scenario) == {"targeting"} and not set(first.estimate) & set(again.estimate)
    assert set(pd.read_csv(tmp_path / "again" / "properties.csv").family) == {"targeting_necessity"}


@pytest.mark.parametrize(
    ("changes", "options", "phrase"),
    [
        ({}, ["--seed", 2], "holds a run with the seed 1, not 2"),
        ({}, ["--replicates", 5], "holds a run with 6 replicates"),
        ({"margins": {"bias": 0.5}}, [], "margins were fixed"),
        ({"name": "another"}, [], "holds a run with the study 'study'"),
    ],
)
def test_a_run_is_never_replaced_by_another(changes, options, phrase, samefold, tmp_path):
    samefold("run", write_study(tmp_path, **STUDY), "--out", "out", "--jobs", 1)
    before = (
        (tmp_path / "out" / "results.parquet").read_bytes(),
        (tmp_path / "out" / "manifest.json").read_bytes(),
    )
    refused = samefold("run", write_study(tmp_path, **STUDY | changes), "--out", "out", *options)
    assert refused.status == 2 and phrase in refused.err
    assert before == (
        (tmp_path / "out" / "results.parquet").read_bytes(),
        (tmp_path / "out" / "manifest.json").read_bytes(),
    )


@pytest.mark.parametrize(
    ("changes", "phrases"),
    [
        ({"sed": 1}, ["unknown key 'sed'. Did you mean 'seed'?"]),
        ({"contrasts": ["risk_ratio"]}, ["'difference', 'ratio' or 'odds_ratio'"]),
        ({"data": DRAWN | {"law": "selected"}}, ["no law 'selected'"]),
        ({"data": DRAWN | {"parameters": {"null": True}}}, ["this law takes none"]),
        ({"data": ROLES | {"file": "absent.csv"}}, ["absent.csv"]),
        ({"data": ROLES}, ["give either"]),
        ({"plans": {"short": [1]}}, ["plan 'short' has 1 entries"]),
        ({"plans": {}}, ["plans"]),
        (
            {"methods": {"a": {"use": "tlme"}, "c": {"use": "tmle", "fold": 2}}},
            ["3 problems", "Did you mean 'tmle'", "Did you mean 'folds'", "no method 'b'"],
        ),
        (
            {"methods": {"a": {"use": "tmle", "takes": "b"}, "b": {"use": "tmle", "takes": "a"}}},
            ["take each other's tables"],
        ),
        ({"methods": {"a": {"use": "tmle"}, "b": {"use": "absent.py:fit"}}}, ["no file", "absent.py"]),
        ({"scenarios": {"one": {"like": "one"}}}, ["cannot be like 'one'"]),
        ({"compare": [{"subject": "a", "reference": "b", "scenarios": "mian"}]}, ["no scenario 'mian'"]),
    ],
)
def test_a_mistake_in_the_study_file_is_explained_before_any_fit(changes, phrases, samefold, tmp_path):
    refused = samefold("run", write_study(tmp_path, **STUDY | changes), "--jobs", 1)
    assert refused.status == 2 and "Traceback" not in refused.err
    assert [phrase for phrase in phrases if phrase not in refused.err] == []
    assert not (tmp_path / "runs").exists()


def test_a_number_out_of_range_is_one_mistake(samefold, tmp_path):
    refused = samefold("run", write_study(tmp_path, **STUDY | {"data": DRAWN | {"folds": 0}}))
    assert refused.status == 2 and refused.err.count("folds:") == 1


def test_a_file_that_is_no_study(samefold, tmp_path):
    (tmp_path / "cohort.csv").write_text("a,b\n1,2\n")
    assert "samefold init" in samefold("run", "cohort.csv").err
    assert "Did you mean 'weighted-ltmle'" in samefold("run", "weighted_ltmle").err


def test_help_imports_no_numerical_library():
    code = "import sys; from samefold.cli.app import app; app(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "run" in loaded and not {"numpy", "pandas", "pyarrow", "scipy", "numba", "matplotlib"} & set(
        loaded
    )


def test_the_built_in_studies_are_those_of_the_contract():
    assert CATALOGUE.built_in_studies == [
        "double-robustness",
        "few-clusters",
        "hard-cases",
        "stanford-heart",
        "trial-emulation",
        "weighted-ltmle",
    ]
    cells = [
        s
        for s in declare("trial-emulation").scenarios
        if s.name.split("/")[0] in ("core", "base", "strong", "frailty")
    ]
    assert [scenario.replicates for scenario in cells] == [1000] * 31


@pytest.mark.r
@pytest.mark.parametrize(
    ("name", "only", "judged", "reported"),
    [
        ("weighted-ltmle", (), 36, 0),
        ("few-clusters", (), 56 + 6, 34),
        ("double-robustness", (), 6, 0),
        ("trial-emulation", ("base", "in_r/base"), 0, 0),
        ("stanford-heart", (), 0, 0),
    ],
)
def test_a_built_in_study_runs_short(name, only, judged, reported):
    run = sf.run(name, replicates=1 if name == "stanford-heart" else 2, only=only, jobs=1)
    required = run.verdicts.properties.required
    assert (required.sum(), (~required).sum()) == (judged, reported)
    assert not run.verdicts.failed and len(run.paired)
    assert run.paired.query("require == 'matches'").met.all()


def test_a_law_gives_the_truth_only_of_the_question_that_it_can_answer():
    two = {role: names[:2] if role != "baseline" else names for role, names in SURVIVAL.items()}
    truths = [
        sf.run(
            sf.Study(
                data={"law": "survival-three-visit", "n": 300, **roles},
                plans={"a": 1},
                methods={"a": {"use": "tmle"}},
            )
        ).results.truth[0]
        for roles in (two, two | {"treatment": "A1"})
    ]
    assert truths[0] == pytest.approx(LAWS["survival-three-visit"].mean(lambda *_: 1, horizon=2)) and pd.isna(
        truths[1]
    )
