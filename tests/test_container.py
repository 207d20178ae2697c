"""The real image on a real engine. `.ci/container-engine` starts one where there is none."""

import json
import os
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from samefold.core.errors import InputError, SetupError
from samefold.execution.container import context, run_in_container
from samefold.execution.container.engine import engine
from samefold.execution.container.image import ensure_image

ROOT = Path(__file__).parents[1]
RUN_R = """
import sys
from pathlib import Path
from samefold.execution.container import run_in_container
sys.exit(run_in_container(["env", "rscript", "-e", sys.argv[1]], inputs=[], out=Path(sys.argv[2])))
"""
STUDY = """
seed = 1
[data]
file = "cohort.csv"
baseline = ["W"]
treatment = ["A"]
outcome = "Y"
folds = 2
[plans]
never = [0]
always = [1]
[methods.python]
use = "tmle"
conventions = "lmtp"
[methods.r]
use = "r:lmtp_tmle"
[[compare]]
subject = "python"
reference = "r"
require = "matches"
"""


@pytest.fixture(scope="module")
def client():
    with engine() as client:
        yield client


def run_r(code, out, *, inputs=(), requests=(), **options):
    flags = [word for request in requests for word in ("--r", request)]
    return run_in_container(
        ["env", "rscript", *flags, "-e", code], inputs=inputs, out=out, requests=requests, **options
    )


def containers_on(client, out):
    listed = client.api.containers(all=True)
    return [c["Id"] for c in listed if any(mount["Destination"] == str(out) for mount in c["Mounts"])]


def test_without_an_engine_the_local_route_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    with pytest.raises(SetupError, match=r"No container engine answers.*Without --container"):
        run_r("1", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_unusable_arguments_are_refused_before_any_build(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    with pytest.raises(InputError, match="such as 512m"):
        run_r("1", tmp_path, memory="lots")
    with pytest.raises(InputError, match="no file or folder"):
        run_r("1", tmp_path, inputs=[tmp_path / "absent.csv"])
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="did not write"):
        run_r("1", tmp_path)


@pytest.mark.container
def test_it_is_sealed_and_its_results_are_the_callers(client, tmp_path, capfd):
    given, out = tmp_path / "my data: é.txt", tmp_path / "out"
    given.write_text("seen\n")
    given.chmod(0o666)  # so that only the mount protects it
    (tmp_path / "other.txt").touch()
    code = f"""can_write <- function(path) suppressWarnings(file.create(path));
        dir.create("{out}/inner"); message("on stderr"); cat("on stdout");
        jsonlite::write_json(auto_unbox = TRUE, path = "{out}/inner/seen.json", list(
            input = readLines("{given}"), other = file.exists("{tmp_path}/other.txt"),
            writes = c(can_write("{given}"), can_write("/var/tmp/x")), networks = dir("/sys/class/net"),
            root = system("id -u", intern = TRUE) == "0"));
        quit(status = 5)"""
    assert run_r(code, out, inputs=[given]) == 5
    assert json.loads((out / "inner/seen.json").read_text()) == {
        "input": "seen", "other": False, "writes": [False, False], "networks": "lo", "root": False,
    }  # fmt: skip
    assert {(p.stat().st_uid, p.stat().st_gid) for p in [out, *out.rglob("*")]} == {
        (os.getuid(), os.getgid())
    }
    printed = capfd.readouterr()
    assert (printed.out, printed.err.splitlines()[-1]) == ("on stdout", "on stderr")
    assert not containers_on(client, out)


@pytest.mark.container
@pytest.mark.r
def test_a_study_gives_the_same_numbers_in_the_container_and_locally(client, tmp_path):
    random = np.random.default_rng(1)
    w = random.normal(size=300)
    a = random.binomial(1, 1 / (1 + np.exp(-w)))
    cohort = pd.DataFrame({"W": w, "A": a, "Y": random.binomial(1, 1 / (1 + np.exp(w - a)))})
    cohort.to_csv(tmp_path / "cohort.csv", index=False)
    (tmp_path / "study.toml").write_text(STUDY)
    for out, flags in (("here", []), ("there", ["--container"])):
        command = [Path(sys.executable).with_name("samefold"), "run", "study.toml", "--out", out, *flags]
        subprocess.run(command, cwd=tmp_path, check=True)
    here, there = (pd.read_parquet(tmp_path / out / "results.parquet") for out in ("here", "there"))
    assert set(there["method"]) == {"python", "r"}
    assert set(there["status"]) == {"ok"}
    numbers = ["estimate", "se", "lower", "upper"]
    np.testing.assert_allclose(there[numbers], here[numbers], rtol=0, atol=1e-10, equal_nan=False)
    assert ensure_image(client, {}) in (tmp_path / "there/manifest.json").read_text()


@pytest.mark.container
def test_going_over_the_memory_limit_is_explained(client, tmp_path):
    code = "invisible(runif(5e7))"
    assert run_r(code, tmp_path / "out", memory="1g") == 0
    with pytest.raises(SetupError, match=r"went over its memory limit of 200 MB.*--memory"):
        run_r(code, tmp_path / "out", memory="200m")
    assert not containers_on(client, tmp_path / "out")


@pytest.mark.container
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_container_outlives_its_caller(client, tmp_path, stop):
    out = tmp_path / "out"
    command = [sys.executable, "-c", RUN_R, "cat('busy\\n'); repeat {}", out]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as caller:
        try:
            assert caller.stdout.readline() == "busy\n"
            assert containers_on(client, out)
        finally:
            caller.send_signal(stop)
    deadline = time.monotonic() + 20 * (stop == signal.SIGKILL)  # after Ctrl-C it is gone already
    while containers_on(client, out) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not containers_on(client, out)


@pytest.mark.container
def test_other_releases_are_there_without_a_network(client, tmp_path, capfd):
    folder = tmp_path / "toy"
    (folder / "R").mkdir(parents=True)
    (folder / "DESCRIPTION").write_text("Package: toy\nVersion: 1.0\n")
    (folder / "NAMESPACE").write_text("export(answer)\n")
    (folder / "R/answer.R").write_text("answer <- 42\n")
    code = "cat(format(packageVersion('ife')), format(packageVersion('lmtp')), toy::answer)"
    assert run_r(code, tmp_path / "out", requests=["ife==0.2.5", "lmtp==1.5.3", str(folder)]) == 0
    assert capfd.readouterr().out == "0.2.5 1.5.3 42"
    (folder / "R/answer.R").write_text("answer <- (\n")
    with pytest.raises(SetupError, match=r"(?s)image cannot be built.*toy 1\.0 cannot be installed"):
        run_r(code, tmp_path / "out", requests=["lmtp==1.5.3", str(folder)])


@pytest.mark.container
def test_the_image_is_reused_and_a_source_edit_rebuilds_only_the_top(client, monkeypatch, capfd):
    files = context.defining_files({})
    monkeypatch.setattr("samefold.execution.container.image.defining_files", lambda requests: files)
    before = ensure_image(client, {})
    capfd.readouterr()
    assert ensure_image(client, {}) == before
    assert "Building" not in capfd.readouterr().err
    files["app/samefold/study/study_file.py"] += b"# an edit\n"
    old, new = (
        client.images.get(image).attrs["RootFS"]["Layers"] for image in (before, ensure_image(client, {}))
    )
    assert (old[:-2], len(old)) == (new[:-2], len(new))
    assert old[-2] != new[-2]


@pytest.mark.container
def test_it_works_from_a_wheel(client, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    script = f"import samefold; assert samefold.__file__.startswith({str(tmp_path)!r})\n{RUN_R}"
    command = [sys.executable, "-c", script, "cat(format(packageVersion('ltmle')))", "out"]
    variables = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    assert subprocess.check_output(command, cwd=tmp_path, env=variables, text=True) == "1.3.0"
