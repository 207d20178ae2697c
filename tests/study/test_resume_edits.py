"""An edit refits what it can change, and nothing else."""

import os
import py_compile
import shutil

import pytest
from cohorts import PLANS, ROLES, cohort
from long_runs import WITH_LTMLE, finished, refitted, simulation, written

import samefold as sf
from samefold.core.files import PACKAGE, shipped
from samefold.r.worker import RWorker


def rewrite(path, old, new):
    """An edit that keeps the file's size and time, which is all that Python's bytecode cache looks at."""
    before, text = path.stat(), path.read_text()
    assert old in text and len(old) == len(new)
    path.write_text(text.replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def on_a_cohort(tmp_path, methods, plans=PLANS):
    data = {"file": "cohort.csv", **ROLES}
    if not (tmp_path / "cohort.csv").exists():
        cohort(200).to_csv(tmp_path / "cohort.csv", index=False)
    return sf.Study(data=data, plans=plans, methods=methods, folder=tmp_path)


@pytest.mark.r
def test_an_edit_to_samefold_refits_only_its_own_side(tmp_path):
    study, copy = simulation(tmp_path, WITH_LTMLE, replicates=1, n=200), tmp_path / "copy"
    package = shutil.copytree(PACKAGE, copy / "src" / "samefold")
    for name in ("r_runner", "containers"):
        shutil.copytree(shipped(name), copy / name)
    # Compiling the kernels for each edit would take longer than all the rest.
    variables = {"PYTHONPATH": str(package.parent), "NUMBA_DISABLE_JIT": "1"}
    before = sf.run(study, tmp_path / "out").results
    adapter = copy / "r_runner" / "adapters" / "ltmle.R"
    for paths, line, refits in [
        ([*package.rglob("*.py"), *copy.rglob("*.R")], "# edited", {"python": 1}),
        ([package / "causal" / "solvers" / "logistic.py"], "# edited", {"python": 1}),
        ([adapter.with_name("lmtp.R")], "edited <- TRUE", {}),
        ([adapter], "edited <- TRUE", {"r": 1}),
    ]:
        for path in paths:
            path.write_text(f"{path.read_text()}{line}\n")
        status, said = finished(study, variables=variables)
        assert status == 0, said
        assert refitted(before, before := written(tmp_path)) == refits, paths[0].name

    # R's stored reply is read by today's Python.
    rewrite(package / "references" / "ltmle" / "adapter.py", "units < 100 else", "units < 999 else")
    finished(study, variables=variables)
    assert refitted(before, after := written(tmp_path)) == {"python": 1}
    assert set(after.df[after.method == "r"]) == {199}


@pytest.mark.r
def test_an_option_or_a_value_refits_the_methods_that_it_reaches(tmp_path, run_with_r):
    def run(methods):
        return run_with_r(on_a_cohort(tmp_path, methods), tmp_path / "out").results

    first = run(WITH_LTMLE)
    changed = WITH_LTMLE | {"python": {"use": "tmle", "stratify": True}}
    second = run(changed)
    assert refitted(first, second) == {"python": 1}
    frame = cohort(200)
    frame.assign(unused=1).to_csv(tmp_path / "cohort.csv", index=False)
    assert refitted(second, run(changed)) == {}
    frame.loc[0, "W1"] = frame.W1.max() + 1
    frame.to_csv(tmp_path / "cohort.csv", index=False)
    assert refitted(second, run(changed)) == {"python": 1, "r": 1}


def test_a_plan_that_keeps_its_values_but_not_its_meaning_is_refitted(tmp_path):
    def run(plan):
        return sf.run(on_a_cohort(tmp_path, {"python": {"use": "tmle"}}, {"a": plan}), tmp_path / "out")

    cohort(200).assign(d1=1, d2=1).to_csv(tmp_path / "cohort.csv", index=False)
    run([1, 1])
    assert run({"columns": ["d1", "d2"]}).fitted == 1  # which may depend on the natural treatment


def test_an_edit_to_a_python_plug_in_or_to_what_it_imports(tmp_path):
    plugin, module = tmp_path / "mine.py", tmp_path / "theirs" / "core.py"
    plugin.write_text("def fit(sample):\n    from theirs import core\n    return [('a', 10 + core.VALUE, 1)]")
    module.parent.mkdir()
    module.write_text("VALUE = 1")
    py_compile.compile(module)
    study = on_a_cohort(tmp_path, {"mine": {"use": "mine.py:fit"}, "python": {"use": "tmle"}})

    def run():
        finished = sf.run(study, tmp_path / "out")
        return finished.results.estimate[0], finished.fitted

    assert [run(), run()] == [(11, 2), (11, 0)]
    rewrite(plugin, "10", "20")
    assert run() == (21, 1)
    rewrite(module, "1", "2")
    assert run() == (22, 1)


R = """
first <- function(sample) data.frame(estimand = "a", estimate = 0, se = 1)
second <- function(sample) {
  source("value.R", local = TRUE)
  if (file.exists("edit")) system("echo 'value <- 3' > value.R")  # as if its author saved it just now
  data.frame(estimand = "a", estimate = value, se = 1)
}
"""


@pytest.mark.r
def test_an_edit_to_a_file_that_an_r_plug_in_sources_even_during_the_run(tmp_path):
    (tmp_path / "mine.R").write_text(R)
    (tmp_path / "value.R").write_text("value <- 1")
    study = on_a_cohort(tmp_path, {name: {"use": f"mine.R:{name}"} for name in ("first", "second")})
    assert sf.run(study, tmp_path / "out").results.estimate[1] == 1
    assert sf.run(study, tmp_path / "out").fitted == 0

    rewrite(tmp_path / "value.R", "1", "2")
    (tmp_path / "edit").touch()
    during = sf.run(study, tmp_path / "out")
    assert during.results.estimate[1] == 2 and during.exit_status == 1
    assert during.verdicts.headline.startswith("value.R changed during this run")
    (tmp_path / "edit").unlink()
    assert sf.run(study, tmp_path / "out").results.estimate[1] == 3


@pytest.mark.r
def test_predictions_taken_from_r_are_stored_and_checked(tmp_path, run_with_r, monkeypatch):
    calls, call = [], RWorker.call
    monkeypatch.setattr(RWorker, "call", lambda *given: calls.append(given[1].adapter) or call(*given))

    def run(**options):
        calls.clear()
        python = {"use": "tmle", "conventions": "ltmle", "variance": "ic", "takes": "r", **options}
        study = on_a_cohort(tmp_path, {"python": python, "r": {"use": "r:ltmle", "variance": "ic"}})
        results = run_with_r(study, tmp_path / "out").results
        python, r = (results.estimate[results.method == side].tolist() for side in ("python", "r"))
        assert python == pytest.approx(r, abs=1e-6)
        return calls.count("ltmle")

    assert (run(), run(min_clusters=5)) == (1, 0)
    piece = max((tmp_path / "out" / "fits").glob("*.arrow"), key=lambda path: path.stat().st_size)
    piece.write_bytes(piece.read_bytes()[:-1])
    assert (run(min_clusters=6), run(min_clusters=7)) == (1, 0)
