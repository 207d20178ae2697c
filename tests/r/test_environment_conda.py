"""The conda installer, against a small channel served on loopback."""

import io
import json
import os
import signal
import socket
import subprocess
import sys
import tarfile
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from samefold.core.errors import RegistryError, SetupError
from samefold.core.files import file_digest
from samefold.r.environment import cache, conda

INSTALL = """
import json, sys
from samefold.r.environment import conda
print(conda.install(json.loads(sys.argv[1]), "tools", lambda prefix: sys.argv[2])[1])
"""


def make_build(folder, name):
    index = {"name": name, "version": "1.0", "build": "0", "build_number": 0, "subdir": "noarch"}
    paths = {"paths_version": 1, "paths": [{"_path": f"share/{name}", "path_type": "hardlink"}]}
    files = {
        "info/index.json": json.dumps(index),
        "info/paths.json": json.dumps(paths),
        f"share/{name}": name,
    }
    path = folder / f"{name}-1.0-0.tar.bz2"
    with tarfile.open(path, "w:bz2") as archive:
        for member, text in files.items():
            info = tarfile.TarInfo(member)
            info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))
    return index | {"file": path.name, "size": path.stat().st_size, "sha256": file_digest(path)}


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if "second" in self.path:
            self.server.asked.set()
            self.server.open.wait(30)
        super().do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def channel(tmp_path, monkeypatch):
    """A channel of two packages. The second is held back while `open` is clear."""
    (tmp_path / "channel/noarch").mkdir(parents=True)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "channel"))
    server.builds = [make_build(tmp_path / "channel/noarch", name) for name in ("first", "second")]
    server.asked, server.open = threading.Event(), threading.Event()
    server.open.set()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("SAMEFOLD_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SAMEFOLD_CONDA_CHANNEL", f"http://127.0.0.1:{server.server_port}/")
    yield server
    server.open.set()
    server.shutdown()
    server.server_close()


def install(builds):
    return conda.install(builds, "tools", lambda prefix: sorted(os.listdir(prefix / "share")))  # noqa: PTH208


def start_install(builds, record):
    command = [sys.executable, "-c", INSTALL, json.dumps(builds), record]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def complete_prefixes():
    return list(cache.home().glob(f"conda/*/{cache.MARKER}"))


def test_installs_once_and_then_needs_no_channel(channel, monkeypatch, capsys):
    prefix, found = install(channel.builds)
    assert found == ["first", "second"]
    assert "Installing tools" in capsys.readouterr().err
    monkeypatch.setenv("SAMEFOLD_CONDA_CHANNEL", str(prefix / "nowhere"))
    assert install(channel.builds) == (prefix, found)
    assert capsys.readouterr() == ("", "")


def test_a_wrong_hash_names_the_package_and_leaves_nothing(channel):
    builds = [channel.builds[0], channel.builds[1] | {"sha256": "0" * 64}]
    with pytest.raises(SetupError, match=r"(?s)second-1\.0.*locked sha256") as caught:
        install(builds)
    assert not isinstance(caught.value, RegistryError)
    assert not list(cache.home().glob("conda/*/share"))


def test_a_file_that_the_channel_lacks_is_a_registry_error(channel):
    with pytest.raises(RegistryError, match=r"(?s)third-1\.0.*SAMEFOLD_CONDA_CHANNEL"):
        install([channel.builds[0] | {"name": "third", "file": "third-1.0-0.tar.bz2"}])


def test_an_unreachable_channel_is_a_registry_error(channel, monkeypatch):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SAMEFOLD_CONDA_CHANNEL", f"http://127.0.0.1:{unserved.getsockname()[1]}/")
        with pytest.raises(RegistryError, match=r"(?s)first-1\.0.*Check the network"):
            install(channel.builds[:1])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_install_counts_as_absent_and_is_done_again(channel, stop):
    channel.open.clear()
    process = start_install(channel.builds, "interrupted")
    assert channel.asked.wait(30)
    process.send_signal(stop)
    process.communicate(timeout=10)  # the installer shares its stderr, so this also waits for that to end
    assert process.returncode != 0
    assert not complete_prefixes()
    channel.open.set()
    assert install(channel.builds)[1] == ["first", "second"]


def test_two_installs_at_once_share_one_result(channel):
    channel.open.clear()
    first = start_install(channel.builds, "made by the first")
    assert channel.asked.wait(30)
    second = start_install(channel.builds, "made by the second")
    time.sleep(0.5)
    channel.open.set()
    assert [process.communicate(timeout=30)[0] for process in (first, second)] == ["made by the first\n"] * 2
    assert len(complete_prefixes()) == 1


def test_a_cache_that_cannot_be_written_names_the_setting(channel, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SAMEFOLD_HOME", str(tmp_path / "file"))
    with pytest.raises(SetupError, match="SAMEFOLD_HOME"):
        install(channel.builds)
