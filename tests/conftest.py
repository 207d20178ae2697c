import os
import signal
import sys
from collections import namedtuple
from contextlib import closing
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from shutil import which

import docker
import pytest
from hypothesis import HealthCheck, settings

from samefold.api.running import run_study
from samefold.catalogue import declare
from samefold.cli import main
from samefold.core.errors import RegistryError
from samefold.r.environment import ensure, pinned_sources
from samefold.r.worker import RWorker

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

Finished = namedtuple("Finished", "status out err")
IN_CI = os.environ.get("CI", "").lower() in ("true", "1")


def _engine_answers():
    try:
        with closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except docker.errors.DockerException:
        return False


@cache
def _left_out():
    """The markers whose programs this machine lacks. CI installs them all, and leaves nothing out."""
    present = {
        "container": _engine_answers,
        "browser": lambda: which("chromium") and which("chromedriver"),
        "rpy2": lambda: (Path(sys.prefix) / "rpy2" / ".complete").exists() or find_spec("rpy2"),
    }
    return [] if IN_CI else [marker for marker, found in present.items() if not found()]


def pytest_collection_modifyitems(config, items):
    absent = [item for item in items if any(map(item.get_closest_marker, _left_out()))]
    config.hook.pytest_deselected(items=absent)
    items[:] = [item for item in items if item not in absent]


def pytest_terminal_summary(terminalreporter):
    if _left_out():
        terminalreporter.line(
            f"Not run, for want of their programs: {', '.join(_left_out())} tests. .ci/run runs them."
        )


@pytest.fixture(scope="session")
def r_environment():
    try:
        return ensure(pinned_sources())
    except RegistryError as error:
        pytest.skip(f"a package registry cannot be reached: {error}")


@pytest.fixture(autouse=True, scope="module")
def _r_before_module_fixtures(request):
    """A module's own fixtures may need R, so the reason for a skip is found before they run."""
    if request.node.get_closest_marker("r"):
        request.getfixturevalue("r_environment")


@pytest.fixture(autouse=True)
def _r_when_marked(request):
    if request.node.get_closest_marker("r"):
        request.getfixturevalue("r_environment")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if IN_CI and report.skipped:
        report.outcome = "failed"
        report.longrepr = f"CI runs every test, and this one was skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def r_worker(r_environment):
    """One R process for the tests that do not care which they get; starting one takes longer than most fits."""
    worker = RWorker(r_environment)
    yield worker
    worker.close()


@pytest.fixture
def run_with_r(r_worker):
    return lambda study, out=None: run_study(declare(study), out, engine=r_worker, quiet=True)


@pytest.fixture
def samefold(capsys, monkeypatch, tmp_path):
    """Runs the command line in `tmp_path`, and returns its exit status and what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["samefold", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Finished(stopped.value.code, *capsys.readouterr())

    return command
