"""Studies that can be held in mid-run, and real processes to run them in."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import psutil
from cohorts import PLANS, ROLES, write_study

import samefold as sf

# While the file `hold` exists, each R process makes as many fits as it says, and then waits in the next.
GATED = """
calls <- 0
fit <- function(sample) {
  calls <<- calls + 1
  if (calls == 1) file.create(paste0("started-", Sys.getpid()))
  if (file.exists("hold") && calls > scan("hold", quiet = TRUE)) {
    file.create(paste0("held-", Sys.getpid()))
    while (file.exists("hold")) Sys.sleep(0.05)
  }
  data.frame(estimand = "noise", estimate = mean(sample$frame$W1 * sample$folds) + runif(1), se = 1)
}
"""
PYTHON = {"python": {"use": "tmle"}}
WITH_LTMLE = PYTHON | {"r": {"use": "r:ltmle", "variance": "ic"}}
WITH_GATE = PYTHON | {"gated": {"use": "gated.R:fit"}}
REPLICATES = 30


def simulation(folder, methods, replicates=REPLICATES, n=300):
    (folder / "gated.R").write_text(GATED)
    data = {"law": "selected-two-visit", "n": n, "replicates": replicates, **ROLES}
    return write_study(folder, data=data, plans=PLANS, methods=methods)


@cache
def _in_one_job():
    with TemporaryDirectory() as folder:
        return sf.run(simulation(Path(folder), WITH_LTMLE | WITH_GATE), jobs=1).results


def assert_as_in_one_job(results, methods):
    """Every bit of every column but the timings, against one undisturbed job."""
    expected = _in_one_job()
    assert set(expected.status) == {"ok"}
    assert_same(results, expected[expected.method.isin(list(methods))])


def assert_same(results, expected):
    left, right = (
        table.drop(columns="seconds").dropna(axis=1, how="all").reset_index(drop=True)
        for table in (results, expected)
    )
    pd.testing.assert_frame_equal(left, right, check_exact=True)


def refitted(before, after):
    """How many fits of each method are new. A stored fit keeps its timing."""
    fits = after.drop_duplicates(["replicate", "method"])
    return fits[~fits.seconds.isin(before.seconds)].method.value_counts().to_dict()


def eventually(condition, seconds=120, every=0.02):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(every)
    return found


@contextmanager
def started(*arguments, tmp, variables=(), **keywords):
    """A Python process in a group of its own, as a shell would start it, with `tmp` for its temporary files."""
    tmp.mkdir(exist_ok=True)
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, "TMPDIR": str(tmp), **dict(variables)},
        **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **keywords},
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def command(study, *options, **keywords):
    """`samefold run`, with `out` and `tmp` beside the study file."""
    out, tmp = study.with_name("out"), study.with_name("tmp")
    return started("-m", "samefold", "run", study, "--out", out, *options, tmp=tmp, **keywords)


def finished(study, *options, **keywords):
    with command(study, *options, **keywords) as process:
        said = process.communicate()[0]
    return process.returncode, said


def written(folder):
    return pd.read_parquet(folder / "out" / "results.parquet")


def leftovers(tmp):
    """samefold's folders in `tmp`, and the processes of this user's that were given one."""
    prefix, found = str(tmp / "samefold-"), list(tmp.glob("samefold-*"))
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("TMPDIR", "").startswith(prefix):
                found.append(process)
    return found


def process_ids(folder, mark):
    return {int(path.name.partition("-")[2]) for path in folder.glob(f"{mark}-*")}
