"""What the locks and requests say without installing anything."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from samefold.core.errors import SetupError
from samefold.core.files import shipped
from samefold.r.environment import anchored, ensure, locks, pins, planned_versions
from samefold.r.environment.locking import python_specs


@pytest.fixture(autouse=True)
def untouched_home(tmp_path, monkeypatch):
    monkeypatch.setenv("SAMEFOLD_HOME", str(tmp_path / "home"))
    yield
    assert not (tmp_path / "home").exists()


def test_planned_versions_follow_the_pins_and_the_last_request():
    assert planned_versions().items() >= {"lmtp": "1.5.4", "ltmle": "1.3-0", "ife": "0.2.3"}.items()
    planned = planned_versions(["ife==0.2.4", "LMTP==1.5.3", "ife == 0.2.5", "ltmle==1.3.0", "ranger"])
    assert planned.items() >= {"lmtp": "1.5.3", "ltmle": "1.3-0", "ife": "0.2.5"}.items()
    assert planned_versions(["lmtp==1.5.3", "lmtp"]) == planned_versions()


def test_a_source_folder_tells_its_own_name_and_version(tmp_path):
    (tmp_path / "fork").mkdir()
    (tmp_path / "fork/DESCRIPTION").write_text("Package: ltmle\nVersion: 1.4-0\n")
    for request in ("./fork", "ltmle==./fork"):
        assert planned_versions([anchored(request, tmp_path)])["ltmle"] == "1.4-0"
    assert anchored("lmtp==1.5.3", tmp_path) == "lmtp==1.5.3"
    with pytest.raises(SetupError, match="holds the package ltmle, not lmtp"):
        planned_versions([f"lmtp=={tmp_path / 'fork'}"])
    with pytest.raises(SetupError, match="no DESCRIPTION"):
        planned_versions([str(tmp_path)])


@pytest.mark.parametrize("request_text", ["lmtp>=1.5", "lmtp=1.5.3", "lmtp==", "lmtp==newest", ""])
def test_a_malformed_request_shows_the_forms(request_text):
    with pytest.raises(SetupError, match="NAME==VERSION"):
        planned_versions([request_text])


def test_a_platform_without_a_lock_can_plan_but_not_install(monkeypatch):
    before = planned_versions(), pins()
    monkeypatch.setattr(locks, "this_platform", lambda: "linux-s390x")
    assert (planned_versions(), pins()) == before
    with pytest.raises(SetupError, match=r"linux-s390x.*--container.*samefold env lock"):
        ensure(["ltmle"])


def test_locks_hold_hashes_and_no_addresses():
    for path in locks.lock_file("cran").parent.iterdir():
        assert "://" not in path.read_text()
    builds = locks.read_lock("r-linux-64")["builds"] + locks.read_lock("python-linux-64")["builds"]
    assert all(re.fullmatch("[0-9a-f]{64}", build["sha256"]) for build in builds)


def test_locks_are_in_step_with_what_is_declared():
    wanted = tomllib.loads((shipped("containers") / "pins.toml").read_text())
    assert {name: pin["version"] for name, pin in pins()["cran"].items()} == wanted["r"]["cran"]
    python = python_specs(wanted["container"]["conda_names"])
    assert {"numpy", "openpyxl"} <= {spec.split()[0] for spec in python}
    for lock, specs in (("r-linux-64", wanted["r"]["conda"]), ("python-linux-64", python)):
        locked = {build["name"] for build in locks.read_lock(lock)["builds"]}
        assert {spec.split()[0] for spec in specs} <= locked, "run `samefold env lock`"


def test_a_package_on_demand_only_adds_builds_and_only_when_named():
    wanted = tomllib.loads((shipped("containers") / "pins.toml").read_text())["r"]["on_demand"]
    base, pinned = locks.r_lock()["builds"], locks.on_demand_pins()
    assert locks.builds_for(["lmtp", "ltmle", "glmnet"]) == base
    assert wanted.keys() == pinned.keys() and wanted.keys().isdisjoint(pins()["cran"])
    together = locks.builds_for(pinned)
    for name, pin in pinned.items():
        assert pin["version"] == wanted[name]["version"] == planned_versions()[name]
        assert set(wanted[name]["conda"]) <= {build["name"] for build in locks.builds_for([name])}
        assert all(build in together for build in [*base, *pin["builds"]])
    assert "glmnet" in planned_versions(["tmle"]) and "glmnet" not in planned_versions(["glmnet"])


def test_importing_loads_no_installer_and_no_numerical_library():
    code = "import sys, samefold.cli.env; print(sorted({'rattler', 'numpy', 'pyarrow'} & set(sys.modules)))"
    assert subprocess.check_output([Path(sys.executable), "-c", code], text=True) == "[]\n"
