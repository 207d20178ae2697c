"""A stored fit of users' code is reused only where this run shows that it would give the same."""

import shutil
from pathlib import Path

import pytest
from cohorts import ROLES
from long_runs import assert_same

import samefold as sf
from samefold.core.files import shipped
from samefold.r.revisions import adapter_revisions, code_digest
from samefold.r.worker import RWorker

MINE = """
import os
def fit(sample):
    with open("calls", "a") as calls:
        calls.write(".")
    shift = float(os.environ.get("SHIFT", 0))
    return [("a", sample.frame.W1.mean() + shift + float(open("shift.txt").read()), 1)]
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "shift.txt").write_text("0")

    def run(methods=None, scenarios=None, **keywords):
        (tmp_path / "calls").write_text("")
        data = {"law": "selected-two-visit", "n": 100, "replicates": 4, **ROLES}
        methods = methods or {"mine": {"use": "mine.py:fit"}}
        study = sf.Study(
            data=data, plans={"a": 1}, methods=methods, scenarios=scenarios or {}, folder=tmp_path
        )
        return sf.run(study, tmp_path / "out", jobs=1, **keywords)

    return run


def test_one_fit_is_made_again_and_a_change_that_cannot_be_seen_refits_all(run, tmp_path, monkeypatch):
    first, second = run(), run()
    assert (first.fitted, second.fitted, (tmp_path / "calls").read_text()) == (4, 0, ".")
    monkeypatch.setenv("SHIFT", "5")
    shifted = run()
    assert shifted.fitted == 4 and "not reused: replicate 3 now gives other numbers" in shifted.notes[0]
    assert (shifted.results.estimate - first.results.estimate).tolist() == pytest.approx([5] * 4)
    monkeypatch.delenv("SHIFT")
    back = run()
    assert back.fitted == 0
    assert_same(back.results, first.results)


def test_generations_are_never_mixed(run, monkeypatch):
    """The later one is incomplete, and must not be filled from the earlier."""
    first = run()
    monkeypatch.setenv("SHIFT", "5")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            "samefold.execution.scheduling._is_slow", lambda _: (_ for _ in ()).throw(KeyboardInterrupt)
        )
        run()
    assert (run().results.estimate - first.results.estimate).tolist() == pytest.approx([5] * 4)


def test_an_opened_file_is_named(run, tmp_path):
    run()
    (tmp_path / "shift.txt").write_text("0.0")
    again = run()
    assert again.fitted == 4 and "not reused: shift.txt changed" in again.notes[0]


def test_a_new_module_that_shadows_one_that_only_the_first_sample_imports(run, tmp_path):
    first = run().results.estimate[0]
    (tmp_path / "library").mkdir()
    (tmp_path / "library" / "late.py").write_text("SHIFT = 0")
    (tmp_path / "mine.py").write_text(
        "import sys\nsys.path.append('library')\ndef fit(sample):\n    mean = sample.frame.W1.mean()\n"
        f"    return [('a', __import__('late').SHIFT if abs(mean - {first}) < 1e-12 else mean, 1)]\n"
    )
    assert run().results.estimate[0] == 0 and run().fitted == 0
    (tmp_path / "late.py").write_text("SHIFT = 5")
    assert run().results.estimate[0] == 5


def test_other_samples_in_one_scenario_cost_only_that_scenario(run):
    run(scenarios={"a": {}, "b": {}})
    assert run(scenarios={"a": {"data": {"n": 120}}, "b": {}}).fitted == 4


@pytest.mark.r
def test_after_an_edit_to_python_r_fits_only_the_check_of_a_plug_in(run, tmp_path, monkeypatch):
    (tmp_path / "theirs.R").write_text(
        "fit <- function(sample) data.frame(estimand = 'a', estimate = 1, se = 1)"
    )
    in_r = {"theirs": {"use": "theirs.R:fit"}, "r": {"use": "r:ltmle", "variance": "ic"}}
    first = run(in_r | {"mine": {"use": "mine.py:fit"}, "python": {"use": "tmle"}})
    assert first.provenance["loaded"]["r"].keys() == {"R", "ltmle", "matrixStats"}
    asked, call = [], RWorker.call
    monkeypatch.setattr(RWorker, "call", lambda *given: asked.append(given[1].adapter) or call(*given))
    (tmp_path / "mine.py").write_text(f"{MINE}# edited")
    # Nor does another release matter, of a package that these fits do not load.
    second = run(in_r | {"mine": {"use": "mine.py:fit"}, "python": {"use": "sdr"}}, r=["ife==0.2.5"])
    assert (second.fitted, asked) == (8, ["plugin"])


@pytest.mark.r
def test_a_run_of_the_first_format_resumes_without_asking_r_again(tmp_path, monkeypatch):
    """format_1/ stands for what users have stored, so it is never made again."""
    root = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "copy")
    monkeypatch.chdir(root)
    from samefold.api.studies import explain

    assert explain("run").agree
    monkeypatch.setattr(RWorker, "call", None)
    resumed = sf.run("study.toml", "run")
    assert resumed.verdicts.passed and resumed.fitted == 1


def test_every_adapter_is_a_known_revision():
    assert all(map(str.isdigit, adapter_revisions().values())), "Run conformance/adapter_revisions.py."


def test_an_adapters_comments_do_not_count_and_its_strings_do(tmp_path):
    runner = shutil.copytree(shipped("r_runner"), tmp_path / "r_runner")

    def digest(text):
        (runner / "adapters" / "coxph.R").write_bytes(text.encode())
        return code_digest("coxph", runner)

    plain = digest('a <- "#  b"\n-1')
    assert digest('# it\'s\r\n\r\n  a  <- "#  b" # "\r\n-1\r\n') == plain
    assert plain not in map(digest, ['a <- "# b"\n-1', 'a <- "#  c"\n-1', 'a <- "#  b" -1'])


@pytest.mark.r
def test_an_adapter_keeps_its_revision_only_while_its_replies_do(tmp_path):
    from adapter_revisions import moved_adapters

    runner = shutil.copytree(shipped("r_runner"), tmp_path / "r_runner")
    code = (runner / "adapters" / "ltmle.R").read_text()
    (runner / "adapters" / "ltmle.R").write_text(code.replace("estimate.time = FALSE", "gbounds = c(0.4, 1)"))
    (tmp_path / "theirs.R").write_text(
        "fit <- function(sample) data.frame(estimand = 'a', estimate = 1, se = 1)"
    )
    methods = {"theirs": {"use": "theirs.R:fit"}, "r": {"use": "r:ltmle", "variance": "ic"}}
    data = {"law": "selected-two-visit", "n": 100, **ROLES}
    study = sf.Study(data=data, plans={"a": 1}, methods=methods, folder=tmp_path)
    assert moved_adapters(shipped("r_runner"), runner, [study]) == set(adapter_revisions()) - {"plugin"}
