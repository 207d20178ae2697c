"""The real pinned R, with small packages from a folder laid out like CRAN."""

import json
import pickle
import socket
import subprocess
import tarfile

import pytest
from typer.testing import CliRunner

from samefold.cli.env import app
from samefold.core.errors import RegistryError, SetupError
from samefold.core.files import file_digest
from samefold.r.environment import (
    cache,
    ensure,
    latest,
    on_demand_pins,
    package_requests,
    pinned_sources,
    planned_versions,
)

pytestmark = pytest.mark.r


def write_package(parent, name, version, code="answer <- function() 42", **fields):
    folder = parent / name
    (folder / "R").mkdir(parents=True, exist_ok=True)
    fields = {"Package": name, "Version": version, "Title": "A Test", "License": "MIT", **fields}
    (folder / "DESCRIPTION").write_text("".join(f"{key}: {value}\n" for key, value in fields.items()))
    (folder / "NAMESPACE").write_text("export(answer)\n")
    (folder / "R/code.R").write_text(code + "\n")
    return folder


class Mirror:
    def __init__(self, root):
        self.root, self.contrib = root, root / "src/contrib"
        self.contrib.mkdir(parents=True)

    def publish(self, name, version, archived=False, **fields):
        folder = write_package(self.root / version, name, version, **fields)
        place = self.contrib / "Archive" / name if archived else self.contrib
        place.mkdir(parents=True, exist_ok=True)
        with tarfile.open(tarball := place / f"{name}_{version}.tar.gz", "w:gz") as archive:
            archive.add(folder, name)
        if not archived:
            with (self.contrib / "PACKAGES").open("a") as index:
                index.write((folder / "DESCRIPTION").read_text() + "\n")
        return tarball


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """An empty CRAN, and a cache that has only the conda builds."""
    ensure([])
    (tmp_path / "home").mkdir()
    (tmp_path / "home/conda").symlink_to(cache.home() / "conda")
    monkeypatch.setenv("SAMEFOLD_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SAMEFOLD_CRAN_MIRROR", str(tmp_path / "cran"))
    return Mirror(tmp_path / "cran")


def evaluate(environment, expression):
    finished = environment.execute("Rscript", ["-e", f"cat({expression})"])
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def test_r_sees_exactly_the_planned_packages():
    environment = ensure(pinned_sources())
    planned = {name: version for name, version in planned_versions().items() if name not in on_demand_pins()}
    assert {name: p.version for name, p in environment.packages.items()} == planned
    seen = "p <- installed.packages(); p <- p[!duplicated(p[, 1]), ]; file.path(p[, 2], p[, 1], p[, 3])"
    assert set(evaluate(environment, f"{{{seen}}}").split()) == {
        f"{p.path}/{p.version}" for p in environment.packages.values()
    }
    assert (environment.packages["lmtp"].source, environment.packages["ife"].source) == (
        "CRAN",
        "conda-forge",
    )
    assert pickle.loads(pickle.dumps(environment)) == environment
    assert "/" not in json.dumps(environment.describe())


def test_a_warm_start_runs_no_process(monkeypatch):
    cold = ensure(["ltmle"])
    monkeypatch.setattr(subprocess, "Popen", None)
    assert ensure(["ltmle", "survival"]) == cold


def test_r_is_sealed_from_the_users_profile_library_and_locale(tmp_path, monkeypatch):
    (tmp_path / ".Rprofile").write_text("options(digits = 3)")
    for name in ("HOME", "R_LIBS", "R_LIBS_USER", "R_LIBS_SITE"):
        monkeypatch.setenv("SAMEFOLD_HOME", str(cache.home()))
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    seen = evaluate(ensure([]), "getOption('digits'), length(.libPaths()), levels(factor(c('a', 'B', 'A')))")
    assert seen == "7 1 A B a"


def test_rscript_passes_arguments_and_status_through(capfd):
    code = "cat(format(packageVersion('lmtp')), commandArgs(TRUE)); quit(status = 7)"
    assert CliRunner().invoke(app, ["rscript", "-e", code, "a b", "--r", "--help"]).exit_code == 7
    assert CliRunner().invoke(app, ["rscript", "--r", "lmtp==1.5.3", "-e", code]).exit_code == 7
    assert capfd.readouterr().out.strip() == "1.5.4 a b --r --help1.5.3"


def test_only_a_needed_pin_asks_cran_and_its_absence_names_the_way_out(mirror):
    assert ensure(["survival"]).packages["survival"].source == "conda-forge"
    with pytest.raises(RegistryError, match=r"no lmtp 1\.5\.4.*`--r lmtp==1\.5\.3`"):
        ensure(["lmtp"])
    assert len(ensure(["lmtp"], ["lmtp==1.5.3"]).libraries) == 1
    with pytest.raises(SetupError, match="ranger is not pinned"):
        ensure(["ranger"])


def test_an_unreachable_cran_is_a_registry_error(mirror, monkeypatch):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SAMEFOLD_CRAN_MIRROR", f"http://127.0.0.1:{unserved.getsockname()[1]}")
        with pytest.raises(RegistryError, match=r"Cannot download lmtp 1\.5\.4.*`--r lmtp==1\.5\.3`"):
            ensure(["lmtp"])
        with pytest.raises(RegistryError, match="Cannot reach CRAN"):
            latest(["lmtp"])


def test_a_wrong_hash_is_refused_and_not_kept(mirror, monkeypatch):
    tarball = mirror.publish("ltmle", "1.3-0")
    with pytest.raises(SetupError, match=r"ltmle 1\.3-0 has sha256 .* not the pinned") as caught:
        ensure(["ltmle"], ["ltmle==1.3.0"])
    assert not isinstance(caught.value, RegistryError)
    assert not list(cache.home().glob("sources/*/*"))
    pin = {"version": "1.3-0", "sha256": file_digest(tarball)}
    monkeypatch.setattr(package_requests, "pinned_sources", lambda: {"ltmle": pin})
    assert ensure(["ltmle"]).packages["ltmle"].sha256 == pin["sha256"]


def test_an_archived_release_comes_with_its_dependencies(mirror, monkeypatch, tmp_path):
    (tmp_path / "profile").write_text(f"options(repos = c(CRAN = '{mirror.root.as_uri()}')); library(absent)")
    monkeypatch.setenv("R_PROFILE_USER", str(tmp_path / "profile"))
    monkeypatch.delenv("SAMEFOLD_CRAN_MIRROR")
    mirror.publish("toy", "2.0-0")
    mirror.publish("helper", "0.1")
    old = mirror.publish(
        "toy", "1.2-3", True, code="answer <- function() helper::answer() + 1", Imports="helper"
    )
    environment = ensure([], ["toy==2.0.0", "toy==1.2.3"])
    toy = environment.packages["toy"]
    assert (toy.version, toy.source, toy.sha256) == ("1.2-3", "CRAN", file_digest(old))
    assert evaluate(environment, "toy::answer()") == "43"
    old.unlink()
    assert ensure([], ["toy==1.2-3"]) == environment


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"code": "answer <- function( {"}, r"(?s)lmtp 9\.0 cannot be installed.*unexpected"),
        (
            {"code": "answer <- 1; .onLoad <- function(...) stop('broken')"},
            r"(?s)cannot be installed.*broken",
        ),
        ({"Imports": "ife (>= 7.0)"}, r"needs ife >= 7\.0, and the environment has 0\.2\.3.*--r ife=="),
        ({"Depends": "R (>= 9.0)"}, r"needs R >= 9\.0"),
    ],
)
def test_an_unusable_release_is_refused_though_another_lies_beneath(mirror, fields, message):
    mirror.publish("lmtp", "9.0", **fields)
    with pytest.raises(SetupError, match=message):
        ensure(["lmtp"], ["lmtp==9.0"])


def test_a_release_that_breaks_a_locked_package_is_refused(mirror):
    mirror.publish("nnls", "9.0")  # without the function that lmtp imports
    with pytest.raises(SetupError, match=r"(?s)cannot load.*nnls"):
        ensure(["lmtp"], ["lmtp==1.5.3", "nnls==9.0"])


def test_a_source_folder_is_keyed_by_its_content(mirror, tmp_path):
    first = ensure([], [str(write_package(tmp_path / "a", "toy", "1.0"))])
    assert first.packages["toy"].source == "local"
    assert ensure([], [f"toy=={write_package(tmp_path / 'b', 'toy', '1.0')}"]) == first
    edited = ensure([], [str(write_package(tmp_path / "a", "toy", "1.0", "answer <- function() 7"))])
    assert edited.digest != first.digest
    assert (evaluate(first, "toy::answer()"), evaluate(edited, "toy::answer()")) == ("42", "7")
    (edited.packages["toy"].path / "NAMESPACE").write_text("")
    assert [package.name for package in edited.altered()] == ["toy"]


def test_a_compiled_package_comes_from_conda_forge_and_moves_nothing_else():
    pinned, extended = ensure([]), ensure([], ["ranger"])
    assert extended.packages["ranger"].source == "conda-forge"
    assert extended.describe()["packages"].items() > pinned.describe()["packages"].items()
    assert evaluate(extended, "ranger::ranger(Species ~ ., iris, num.trees = 3)$num.trees") == "3"


def test_latest_follows_what_computes_and_tells_what_it_held_back(mirror):
    mirror.publish("lmtp", "9.0", Imports="stats, cli, ife, isotone, SuperLearner, generics (>= 9.0), gam")
    for name in ("cli", "generics", "ife"):
        mirror.publish(name, "9.0")
    mirror.publish("SuperLearner", "9.0", Depends="nnls (>= 9.0)")
    mirror.publish("nnls", "9.0", NeedsCompilation="yes")
    mirror.publish("isotone", planned_versions()["isotone"])
    mirror.publish("gam", "9.0", Depends="R (>= 9.0)")
    found = latest(["lmtp"])
    assert sorted(found.requests) == ["generics==9.0", "ife==9.0", "lmtp==9.0"]
    assert list(found.current) == ["isotone"]
    assert set(found.held_back) == {"nnls", "SuperLearner", "gam"}
    assert "compiled" in found.held_back["nnls"]
    assert "needs nnls >= 9.0" in found.held_back["SuperLearner"]
