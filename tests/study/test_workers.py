import gc
import sys
import tracemalloc

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from cohorts import PLANS, ROLES, cohort
from long_runs import PYTHON, eventually, leftovers, simulation

import samefold as sf
from samefold.catalogue import declare
from samefold.core import limits
from samefold.execution.executors import InProcess
from samefold.execution.scheduling import fit_all
from samefold.execution.store import Store
from samefold.execution.workers import Workers
from samefold.io.processes.child import Child, Lost

# Every other call has the next fault. The count is in a file, since it must outlive each R process.
FAULTY = """
fit <- function(sample) {
  call <- length(readLines("calls")) + 1
  cat("\\n", file = "calls", append = TRUE)
  if (call %% 2 == 1 && call < 10) switch((call + 1) / 2,
    stop("no answer"),
    tools::pskill(Sys.getpid(), 11),
    quit(status = 0),
    repeat cat("still here\\n"),
    {
      parallel::mcparallel(Sys.sleep(600))  # keeps the pipe to Python open
      tools::pskill(Sys.getpid(), tools::SIGKILL)  # what the kernel does when memory runs out
    }
  )
  data.frame(estimand = "a", estimate = 1, se = 1)
}
"""
FAULTS = [
    ("error", "R stopped with simpleError: no answer"),
    ("crashed", "crashed with SIGSEGV"),
    ("crashed", "quit with status 0"),
    ("timeout", "no answer within 3 s"),
    ("crashed", "lack of memory"),
]


@pytest.mark.r
def test_each_fault_of_r_costs_one_fit_which_the_next_run_tries_again(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "faulty.R").write_text(FAULTY)
    (tmp_path / "calls").touch()
    study = simulation(tmp_path, {"mine": {"use": "faulty.R:fit", "time_limit": 3}}, 2 * len(FAULTS))
    results = sf.run(study, tmp_path / "out", jobs=1).results
    for fit, (status, message) in zip(results[::2].itertuples(), FAULTS, strict=True):
        assert fit.status == status and message in fit.message, fit.message
    assert set(results.status[1::2]) == {"ok"}
    assert not leftovers(tmp_path)

    again = sf.run(study, tmp_path / "out", jobs=1)
    assert again.fitted == len(FAULTS) and set(again.results.status) == {"ok"}


def test_a_child_that_dies_while_idle_is_noticed_before_it_is_given_a_fit():
    child = Child(["/bin/sh", "-c", "exec sleep 600"], lambda tmp: {})
    assert child.alive
    child.interrupt()
    eventually(lambda: not child.alive, 10)


def test_endless_chatter_does_not_fill_the_disk():
    talk = "import os, time\nprint('x' * 2**21, flush=True)\nwhile os.fstat(1).st_size: time.sleep(0.01)"
    child = Child([sys.executable, "-I", "-c", talk], lambda tmp: {})
    with pytest.raises(Lost, match="quit with status 0"):
        child.receive(20)


def test_memory_grows_by_the_results_and_not_by_the_samples(tmp_path):
    def peak(replicates):
        declared = declare(simulation(tmp_path, PYTHON, replicates, n=2000))
        gc.collect()
        tracemalloc.start()
        with Workers(declared.setup) as workers:
            fit_all(declared.scenarios, InProcess(workers), Store(None, lambda: None), lambda _: None)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    sf.run(simulation(tmp_path, PYTHON, 1))  # loads the kernels
    one_sample = cohort(2000).memory_usage().sum()
    assert peak(60) - peak(6) < 3 * one_sample


@pytest.mark.parametrize("name", ["cohort.csv", "cohort.parquet", "cohort.dta"])
def test_a_file_past_the_row_limit_is_refused_before_its_cells_are_read(name, tmp_path, monkeypatch):
    path = tmp_path / name
    if name == "cohort.csv":
        path.write_text('W1,Y\n"unclosed\n' + "1,0\n" * limits.ROWS)
    elif name == "cohort.parquet":
        pa.parquet.write_table(pa.table({"W1": pa.nulls(limits.ROWS + 1)}), path)
    else:
        monkeypatch.setattr(limits, "ROWS", 2)
        pd.DataFrame({"W1": [1, 2, 3]}).to_stata(path)
    monkeypatch.setattr("samefold.io.reading.frames.simplified", None)
    study = sf.Study(data={"file": name, **ROLES}, plans=PLANS, methods=PYTHON, folder=tmp_path)
    with pytest.raises(sf.InputError, match=f"{limits.ROWS + 1:,} rows is past samefold's limit"):
        sf.run(study)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": limits.ROWS + 1}, "rows is past"),
        ({"replicates": limits.REPLICATES + 1}, "replicates is past"),
        ({"categorical": ["W1"]}, "model columns is past"),
        (
            {"treatment": [f"A{k}" for k in range(limits.VISITS + 1)], "covariates": [], "observed": []},
            "visits is past",
        ),
    ],
)
def test_a_study_past_a_limit_is_refused(change, message):
    data = {"law": "selected-two-visit", "n": 100, **ROLES} | change
    if "categorical" in change:
        data = {"frame": cohort(5000).assign(W1=range(5000)), **ROLES} | change
    with pytest.raises(sf.InputError, match=message):
        sf.run(sf.Study(data=data, plans={"a": 1}, methods=PYTHON))
