import os
import resource
import signal
import subprocess
from contextlib import contextmanager

import pytest
from long_runs import (
    PYTHON,
    REPLICATES,
    WITH_GATE,
    WITH_LTMLE,
    assert_as_in_one_job,
    assert_same,
    command,
    eventually,
    finished,
    leftovers,
    process_ids,
    refitted,
    simulation,
    written,
)

import samefold as sf
from samefold.io import folder


def pieces(tmp_path):
    return sorted((tmp_path / "out" / "fits").glob("*.arrow"))


@pytest.mark.r
def test_two_jobs_give_what_one_gives_and_leave_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    methods = WITH_LTMLE | WITH_GATE
    run = sf.run(simulation(tmp_path, methods), jobs=2)
    assert not leftovers(tmp_path)
    assert len(process_ids(tmp_path, "started")) == 2
    assert_as_in_one_job(run.results, methods)


@pytest.mark.r
def test_a_run_that_is_stopped_again_and_again_ends_as_if_it_never_was(tmp_path):
    study, out, tmp = simulation(tmp_path, WITH_GATE), tmp_path / "out", tmp_path / "tmp"

    def stop(jobs, how, when):
        with command(study, "--jobs", jobs) as process:
            eventually(lambda: when() or process.poll() is not None, every=0.002)
            running = leftovers(tmp)
            os.killpg(process.pid, how)
            said = process.communicate()[0]
        eventually(lambda: not leftovers(tmp), 20, 0.2)
        return process.returncode, said, running

    def stop_inside_r(jobs, how):
        before = process_ids(tmp_path, "held")
        status, said, running = stop(
            jobs,
            how,
            lambda: len(process_ids(tmp_path, "held") - before) == jobs and pieces(tmp_path),
        )
        assert process_ids(tmp_path, "held") - before <= {getattr(found, "pid", 0) for found in running}
        return status, said

    (tmp_path / "hold").write_text("5")
    assert stop(1, signal.SIGKILL, (out / "manifest.json").exists)[0] == -signal.SIGKILL
    assert stop_inside_r(2, signal.SIGKILL)[0] == -signal.SIGKILL
    status, said = stop_inside_r(1, signal.SIGINT)
    assert status == 130 and "the same command goes on" in said and "Traceback" not in said
    (tmp_path / "hold").unlink()
    with command(study, "--jobs", 1) as process:
        eventually((out / "results.parquet").exists, every=0.001)
        process.kill()  # while it writes its other files
    last = sf.run(study, out, jobs=1)
    assert last.fitted == 0 and not list(out.rglob("*.partial"))
    assert_as_in_one_job(written(tmp_path), WITH_GATE)


def test_a_stopped_run_vouches_for_nothing(tmp_path, samefold):
    study = simulation(tmp_path, PYTHON, replicates=2)
    assert samefold("run", study, "--out", "out", "--jobs", 1).status == 0
    with command(simulation(tmp_path, PYTHON, replicates=100_000), "--jobs", 1) as process:
        eventually(lambda: len(pieces(tmp_path)) > 1)
        process.kill()
    assert not {"passed", "headline"} & folder.read_manifest(tmp_path / "out").keys()
    assert "holds no finished run" in samefold("explain", "out").err


def test_refit_makes_every_fit_again(tmp_path, samefold):
    run = ("run", simulation(tmp_path, PYTHON, replicates=2), "--jobs", 1)
    stored = ["already stored" in samefold(*run, *more).out for more in ([], [], ["--refit"], [])]
    assert stored == [False, True, False, True]


def test_ctrl_c_stops_busy_jobs_and_a_second_run_cannot_share_the_folder(tmp_path, samefold):
    study = simulation(tmp_path, PYTHON, replicates=100_000)
    with command(study, "--jobs", 2) as process:
        eventually(lambda: pieces(tmp_path))
        second = samefold("run", study, "--out", "out")
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate()[0]
    assert second.status == 2 and "Another samefold is writing" in second.err
    assert process.returncode == 130 and "Traceback" not in said
    assert not leftovers(tmp_path / "tmp")


def test_only_what_is_new_or_damaged_is_fitted(tmp_path):
    study, out = simulation(tmp_path, PYTHON), tmp_path / "out"
    short = sf.run(study, out, replicates=12, jobs=1)
    cut, flipped = pieces(tmp_path)
    full = sf.run(study, out, jobs=1)
    assert refitted(short.results, full.results) == {"python": REPLICATES - 12}

    cut.write_bytes(cut.read_bytes()[:100])
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    mine = [out / "fits" / "mine.arrow", out / ".notes.partial"]
    for path in mine:
        path.write_text("mine")
    mended = sf.run(study, out, jobs=1)
    assert mended.fitted == 12 and "2 stored piece(s) were damaged" in mended.notes[-1]
    assert [path.read_text() for path in mine] == ["mine", "mine"]
    assert_same(mended.results, sf.run(study, jobs=1).results)


@pytest.mark.parametrize("name", ["report.html", "manifest.json", "thesis.partial"])
def test_a_folder_that_holds_something_else_is_left_alone(name, tmp_path, samefold):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("{}")
    refused = samefold("run", simulation(tmp_path, PYTHON), "--out", "out")
    assert refused.status == 2 and f"did not write: {name}" in refused.err
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == {name: "{}"}


def test_a_users_file_where_an_output_would_go_is_kept_and_so_are_the_fits(tmp_path):
    study, out = simulation(tmp_path, PYTHON, replicates=2), tmp_path / "out"
    with folder.claim(out, "run"):
        (out / "report.html").write_text("mine")
    with pytest.raises(sf.InputError, match=r"did not write report\.html"):
        sf.run(study, out, jobs=1)
    assert (out / "report.html").rename(tmp_path / "mine.html").read_text() == "mine"
    assert sf.run(study, out, jobs=1).fitted == 0


@contextmanager
def small_disk(path, kilobytes):
    """Yields the keywords for a process that is to run out of room in `path`, and a way to make room."""
    path.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o"]
    if subprocess.run([*mount, f"size={kilobytes}k", "tmpfs", path], capture_output=True).returncode:
        # Without the right to mount, a limit on each file's size gives the nearest thing.
        size = kilobytes * 1024
        yield {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}, lambda: None
        return
    try:
        yield {}, lambda: subprocess.run([*mount, "remount,size=64m", "tmpfs", path], check=True)
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


def test_a_full_disk_under_the_run_loses_nothing(tmp_path):
    study = simulation(tmp_path, PYTHON, replicates=100)
    with small_disk(tmp_path / "out", 32) as (keywords, make_room):
        status, said = finished(study, "--jobs", 1, **keywords)
        assert status == 2 and f"({tmp_path / 'out'}" in said and "Finished fits are kept" in said
        make_room()
        resumed = sf.run(study, tmp_path / "out", jobs=1)
    assert resumed.fitted < 100
    assert_same(resumed.results, sf.run(study, jobs=1).results)


@pytest.mark.r
def test_a_full_temporary_disk_stops_the_run_and_fails_no_fit(tmp_path):
    study = simulation(tmp_path, WITH_GATE)
    with small_disk(tmp_path / "tmp", 32) as (keywords, _):
        status, said = finished(study, "--jobs", 1, **keywords)
        assert status == 2 and f"({tmp_path / 'tmp'}" in said
        assert not leftovers(tmp_path / "tmp")
    assert not (tmp_path / "out" / "results.parquet").exists()
