"""Users' code has a process of its own, which may be another Python and which leaves nothing behind."""

import importlib
import os
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from cohorts import NODES, PLANS, ROLES, cohort, write_study
from long_runs import assert_same, eventually, leftovers

import samefold as sf
from samefold.catalogue import CATALOGUE
from samefold.causal.wide.prepare import Question, prepare
from samefold.execution.python_worker import PythonWorker
from samefold.study.method_tables import make_methods

DRAWN = {"law": "selected-two-visit", "n": 100, "replicates": 2, **ROLES}
CHOOSES = """
import sys
def scale(path):
    sys.path.insert(0, path)
    import mylib
    return mylib.SCALE
def fit(sample, path): return [("a", 1, scale(path))]
def law(n, rng, path): return {"A": [0, 1] * (n // 2), "Y": [scale(path), 0.0] * (n // 2)}
def first(sample): return [("a", sample.frame.Y[0], 1)]
"""


def study(tmp_path, methods, data=DRAWN, **keys):
    return sf.Study(data=data, plans={"a": 1}, methods=methods, folder=tmp_path, **keys)


@pytest.fixture
def releases(tmp_path):
    (tmp_path / "mine.py").write_text(CHOOSES)
    for number in (1, 2):
        (tmp_path / f"v{number}").mkdir()
        (tmp_path / f"v{number}" / "mylib.py").write_text(f"__version__ = '{number}.0'\nSCALE = {number}")


def test_two_methods_of_one_file_load_two_releases_and_the_report_says_which(releases, tmp_path):
    methods = {name: {"use": "mine.py:fit", "arguments": {"path": name}} for name in ("v1", "v2")}
    run = sf.run(study(tmp_path, methods), tmp_path / "out", jobs=1)
    assert run.results.groupby("method").se.max().tolist() == [1, 2]
    assert [run.provenance["loaded"][name]["mylib"][:3] for name in methods] == ["1.0", "2.0"]
    page = (tmp_path / "out" / "report.html").read_text()
    assert "mylib 2.0 sha256:" in page and "numba" not in page


def test_so_do_two_laws(releases, tmp_path):
    data = {"law": "mine.py:law", "n": 10, "treatment": "A", "outcome": "Y"}
    scenarios = {"each": {"grid": {"path": ["v1", "v2"]}}}
    run = sf.run(study(tmp_path, {"first": {"use": "mine.py:first"}}, data, scenarios=scenarios), jobs=1)
    assert run.results.estimate.tolist() == [1, 2]


@pytest.mark.r
def test_so_do_two_r_methods_and_what_a_file_draws_as_it_loads_is_the_same_in_every_job(tmp_path):
    (tmp_path / "mine.R").write_text(
        "shift <- runif(1)\n"
        "fit <- function(sample, scale) {\n"
        "  if (!exists('chosen')) chosen <<- scale\n"
        "  data.frame(estimand = 'a', estimate = shift + runif(1), se = chosen)\n"
        "}"
    )
    methods = {f"v{scale}": {"use": "mine.R:fit", "arguments": {"scale": scale}} for scale in (1, 2)}
    one, two = (sf.run(study(tmp_path, methods), jobs=jobs) for jobs in (1, 2))
    assert one.results.groupby("method").se.max().tolist() == [1, 2] and not one.notes
    assert_same(one.results, two.results)
    assert one.provenance["loaded"]["v1"].keys() == {"R"}


def test_another_copy_of_a_library_that_carries_the_sample_is_refused(tmp_path):
    (tmp_path / "numpy.py").write_text("")
    (tmp_path / "mine.py").write_text("import numpy\ndef fit(sample): return [('a', 1, 1)]")
    results = sf.run(study(tmp_path, {"mine": {"use": "mine.py:fit"}}), jobs=1).results
    assert set(results.status) == {"error"} and "puts another numpy on its path" in results.message[0]


def test_a_learner_that_was_edited_after_its_import_is_the_same_for_any_number_of_jobs(tmp_path, monkeypatch):
    source = (
        "from sklearn.dummy import DummyRegressor\n"
        "class Learner(DummyRegressor):\n"
        "    def predict(self, X): return 0.2 + 0.1 * (X[:, 0] > 0)\n"
    )
    (tmp_path / "edited_learner.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    learner = importlib.import_module("edited_learner").Learner()
    as_imported = sf.gcomp(cohort(), NODES, {"a": 1}, learners=learner, variance="none").table.estimate[0]
    (tmp_path / "edited_learner.py").write_text(source.replace("0.2", "0.6"))
    methods = {"mine": {"use": "gcomp", "learners": learner, "variance": "none"}}
    one, two = (sf.run(study(tmp_path, methods), jobs=jobs).results for jobs in (1, 2))
    assert_same(one, two)
    assert as_imported < 0.3 and (one.estimate > 0.6).all()


def test_a_function_that_keeps_state_is_named_and_not_reused(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy\nrng = numpy.random.default_rng(1)\ndef fit(sample): return [('a', rng.random(), 1)]"
    )
    first, second = (
        sf.run(study(tmp_path, {"mine": {"use": "mine.py:fit"}}), tmp_path / "out", jobs=1) for _ in "12"
    )
    assert "--jobs can change its answers" in first.notes[0]
    assert second.fitted == 2 and "replicate 1 now gives other numbers" in second.notes[0]


def test_a_python_that_a_plug_in_starts_keeps_its_own_packages(tmp_path):
    venv.create(tmp_path / "other")
    (tmp_path / "mine.py").write_text(
        "import subprocess\n"
        "def fit(sample): return [('a', subprocess.run(['other/bin/python', '-c', 'import numpy']).returncode, 1)]"
    )
    assert set(sf.run(study(tmp_path, {"mine": {"use": "mine.py:fit"}}), jobs=1).results.estimate) == {1}


def plugin_worker(folder, python=None):
    return PythonWorker("samefold.execution.host.functions", folder, python)


def fit_plugin(worker, folder, sample):
    (method,) = make_methods({"mine": {"use": "mine.py:fit"}}, folder, CATALOGUE, []).values()
    return method.fit(sample, SimpleNamespace(in_python=worker.call))


def test_the_child_needs_only_pandas_and_pyarrow_and_may_chatter_as_it_starts(tmp_path, monkeypatch):
    venv.create(tmp_path / "bare")
    (packages,) = (tmp_path / "bare").glob("lib/*/site-packages")
    for name in ("numpy", "pandas", "pyarrow", "dateutil", "six", "pytz", "tzdata"):
        if found := importlib.util.find_spec(name):
            source = Path(found.origin).parent if found.submodule_search_locations else Path(found.origin)
            for path in filter(Path.exists, (source, source.with_suffix(".libs"))):
                (packages / path.name).symlink_to(path)
    (packages / "sitecustomize.py").write_text("print('chatter', end='', flush=True)")
    (tmp_path / "mine.py").write_text(
        "import importlib.util\nfrom samefold import FitError\n"
        "def fit(sample):\n"
        "    assert not any(map(importlib.util.find_spec, ['pydantic', 'scipy', 'psutil', 'cloudpickle']))\n"
        "    planned = sample.plans['rule'][sample.nodes.treatment[0]]\n"
        "    return [('a', (sample.frame.W1 * sample.folds + planned).sum(), 1)]\n"
    )
    monkeypatch.delenv("PYTHONPATH", raising=False)
    sample = prepare(cohort(), NODES, Question(plans=PLANS, folds=2))
    with closing(plugin_worker(tmp_path, tmp_path / "bare" / "bin" / "python")) as worker:
        fit = fit_plugin(worker, tmp_path, sample)
    assert fit.table.estimate.tolist() == [pytest.approx((cohort().W1 * sample.folds + 1).sum())], fit


def test_jobs_and_plug_ins_need_nothing_that_windows_lacks(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, select, signal, subprocess\ndel os.killpg, os.readv, os.setsid, os.fork, select.poll\n"
    )
    (tmp_path / "mine.py").write_text(
        "import time\ndef fit(sample): return [('a', 1, 1)]\ndef hangs(sample): time.sleep(60)"
    )
    methods = {"mine": {"use": "mine.py:fit"}, "hangs": {"use": "mine.py:hangs", "time_limit": 1}}
    path = write_study(tmp_path, data=DRAWN, plans={"a": 1}, methods=methods)
    program = f"import samefold; print(*samefold.run({str(path)!r}, jobs=2).results.status)"
    variables = os.environ | {"PYTHONPATH": str(tmp_path), "PATH": ""}
    finished = subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True, text=True)
    assert finished.stdout.split() == ["ok", "timeout"] * 2, finished.stderr


SHARES = """
import time
from multiprocessing.shared_memory import SharedMemory
import joblib

def wait(rows):
    print(rows.filename, file=open("shared", "a"), flush=True)
    time.sleep(600)

def fit(sample):
    memory = SharedMemory(create=True, size=8)
    print("/dev/shm/" + memory.name, file=open("shared", "a"), flush=True)
    joblib.Parallel(2, max_nbytes=0)([joblib.delayed(wait)(sample.frame.W1.to_numpy())])
"""


def test_rows_that_a_plug_in_shared_do_not_outlive_it(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "mine.py").write_text(SHARES)
    (tmp_path / "shared").touch()
    sample = prepare(cohort(), NODES, Question(plans=PLANS))
    with closing(plugin_worker(tmp_path)) as worker, ThreadPoolExecutor() as background:
        fit = background.submit(fit_plugin, worker, tmp_path, sample)
        eventually(lambda: (tmp_path / "shared").read_text().count("\n") == 2 or fit.done())
        shared = list(map(Path, (tmp_path / "shared").read_text().splitlines()))
        assert [path.exists() for path in shared] == [True, True]
        worker.interrupt()
        assert fit.exception().status == "crashed"
    assert not any(path.exists() for path in shared) and not leftovers(tmp_path)
