"""A real scheduler and real workers, each a process of its own on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest
from distributed import Client
from long_runs import (
    PYTHON,
    WITH_GATE,
    WITH_LTMLE,
    assert_as_in_one_job,
    assert_same,
    command,
    eventually,
    leftovers,
    process_ids,
    simulation,
    started,
)

import samefold as sf
from samefold.core.files import PACKAGE, shipped
from samefold.execution import cluster

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
QUIET = {"stdout": subprocess.DEVNULL}


@contextmanager
def new_scheduler(folder):
    file = folder / "scheduler.json"
    arguments = ["-m", "distributed.cli.dask_scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", file]
    with started(*arguments, tmp=folder, **QUIET) as process:
        eventually(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"], process


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with new_scheduler(tmp_path_factory.mktemp("scheduler")) as (address, _):
        yield address


def worker(address, name, tmp_path, **keywords):
    arguments = [address, *LOOPBACK, "--name", name, "--nthreads", 1, "--no-nanny"]
    return started(
        "-m", "distributed.cli.dask_worker", *arguments, tmp=tmp_path / "nodes", **QUIET, **keywords
    )


def await_workers(address, count):
    with Client(address, set_as_default=False) as client:
        eventually(lambda: len(client.nthreads()) == count)


@pytest.mark.r
def test_two_workers_give_what_one_job_gives_though_one_is_killed_and_nothing_outlives_a_client(
    address, tmp_path
):
    methods, nodes = WITH_LTMLE | WITH_GATE, tmp_path / "nodes"
    study = simulation(tmp_path, methods)
    (tmp_path / "hold").write_text("3")
    with (
        ThreadPoolExecutor() as background,
        worker(address, "doomed", tmp_path) as doomed,
        worker(address, "survivor", tmp_path) as survivor,
    ):
        await_workers(address, 2)
        run = background.submit(sf.run, study, scheduler=address)
        try:
            eventually(lambda: len(process_ids(tmp_path, "held")) == 2 or run.done())
            its_own = {child.pid for child in psutil.Process(doomed.pid).children(recursive=True)}
            assert len(its_own & process_ids(tmp_path, "held")) == 1
            doomed.kill()
            eventually(
                lambda: not its_own & {getattr(found, "pid", 0) for found in leftovers(nodes)}, 20, 0.2
            )
        finally:
            (tmp_path / "hold").unlink()
        assert_as_in_one_job(run.result().results, methods)
        assert len(process_ids(tmp_path, "started")) == 2, "each worker keeps one R for all of its tasks"
        assert not leftovers(nodes)

        (tmp_path / "hold").write_text("0")
        with command(simulation(tmp_path, WITH_GATE), "--scheduler", address) as client:
            eventually(lambda: len(process_ids(tmp_path, "held")) == 3)
            assert leftovers(nodes)
            os.kill(client.pid, signal.SIGKILL)
        eventually(lambda: not leftovers(nodes), 30, 0.2)
        assert survivor.poll() is None


@pytest.mark.r
def test_a_worker_is_refused_for_as_long_as_it_differs(address, tmp_path, monkeypatch):
    copy = tmp_path / "copy"
    package = shutil.copytree(PACKAGE, copy / "src" / "samefold")
    for name in ("r_runner", "containers"):
        shutil.copytree(shipped(name), copy / name)
    edited = package / "causal" / "estimators" / "targeting.py"
    original = edited.read_text()
    edited.write_text(original + "# edited\n")
    elsewhere = copy / "src" / "statsmodels-0.1.dist-info"
    elsewhere.mkdir()
    (elsewhere / "METADATA").write_text("Name: statsmodels\nVersion: 0.1\n")
    facts = cluster._facts
    with worker(address, "odd", tmp_path, variables={"PYTHONPATH": str(package.parent)}):
        with monkeypatch.context() as patch, pytest.raises(sf.SetupError) as refused:
            # A second R environment takes too long to install, so it is the client that claims another.
            patch.setattr(cluster, "_facts", lambda workers: facts(workers) | {"the R environment": "other"})
            sf.run(simulation(tmp_path, WITH_LTMLE), scheduler=address)
        for part in ("worker odd", "statsmodels is 0.1, not", "samefold's source is", "R environment is"):
            assert part in str(refused.value)
        assert "adapters" not in str(refused.value) and not leftovers(tmp_path / "nodes")

        edited.write_text(original)
        shutil.rmtree(elsewhere)
        monkeypatch.setattr(cluster, "_TURN", 0)  # every task is handed back after one replicate
        study = simulation(tmp_path, PYTHON, replicates=25)
        assert_same(sf.run(study, scheduler=address).results, sf.run(study, jobs=1).results)


def test_no_workers(address, tmp_path, monkeypatch):
    await_workers(address, 0)
    monkeypatch.setattr(cluster, "WORKER_PATIENCE", 0.3)
    with pytest.raises(sf.SetupError, match=r"has had no worker for 0\.3 s"):
        sf.run(simulation(tmp_path, PYTHON), scheduler=address)


def test_a_scheduler_that_is_lost_in_mid_run(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECTION_PATIENCE", 2)
    study, out = simulation(tmp_path, PYTHON, replicates=100_000), tmp_path / "out"
    with (
        ThreadPoolExecutor() as background,
        new_scheduler(tmp_path) as (address, scheduler),
        worker(address, "orphan", tmp_path),
    ):
        run = background.submit(sf.run, study, out, scheduler=address)
        eventually(lambda: list(out.glob("fits/*.arrow")) or run.done())
        scheduler.kill()
        with pytest.raises(sf.SetupError, match=r"scheduler at .* was lost\. Finished fits are kept"):
            run.result(120)
        eventually(lambda: not leftovers(tmp_path / "nodes"), 60, 0.2)


def test_no_scheduler(tmp_path, monkeypatch, samefold):
    monkeypatch.setattr(cluster, "CONNECTION_PATIENCE", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        nobody = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        refused = samefold("run", simulation(tmp_path, PYTHON), "--scheduler", nobody)
    assert refused.status == 2 and f"No Dask scheduler answers at {nobody}" in refused.err


def test_no_dask(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(sf.SetupError, match=r"pip install 'samefold\[cluster\]'"):
        sf.run(simulation(tmp_path, PYTHON), scheduler="unused")
