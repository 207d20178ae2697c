"""Temporary folders that go when this process does, however that happens, with all that was started in them."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any, ClassVar

import psutil

from samefold.io.processes import guard

# Ctrl-C is for the parent to act on. Each platform ignores the other's keyword.
DETACHED: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}
# joblib would otherwise put a sample in shared memory, where it stays if its process is killed.
_TEMPORARY = ("TMPDIR", "TEMP", "TMP", "JOBLIB_TEMP_FOLDER")


class Scratch:
    _open: ClassVar[set[Path]] = set()
    _guard: ClassVar[subprocess.Popen[str]]  # one for all that are open
    _lock = threading.Lock()

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="samefold-")).resolve()
        with self._lock:
            if not self._open or self._guard.poll() is not None:
                Scratch._guard = _start_guard()
            self._open.add(self.folder)
            print(*map(json.dumps, map(str, self._open)), sep="\n", file=self._guard.stdin, flush=True)

    @property
    def variables(self) -> dict[str, str]:
        """For a process that is to keep its temporary files here, and to end when the folder is closed."""
        return dict.fromkeys((guard.MARK, *_TEMPORARY), str(self.folder))

    def close(self) -> None:
        if self.folder not in self._open:
            return
        guard.clear(self.folder)
        with self._lock:
            self._open.discard(self.folder)
            if not self._open:
                self._guard.kill()
                self._guard.communicate()


def _start_guard() -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-B", "-P", guard.__file__],
        env=os.environ | {"PYTHONPATH": str(Path(psutil.__file__).parents[1])},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        text=True,
        **DETACHED,
    )
