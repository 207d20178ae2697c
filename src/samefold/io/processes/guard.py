"""Ending what was started in a scratch folder, and removing the folder.

As a program, it does that for each folder named on its input, once that input closes. The system closes it even
when the parent is killed outright.
"""

import json
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

# Every process of a scratch folder inherits this variable, so it is found even when its parent has died.
MARK = "SAMEFOLD_SCRATCH"
# Seconds for the trackers of joblib and multiprocessing, which outlive a request to end, to free shared memory.
_GRACE = 2.0
_PATIENCE = 10.0


def clear(folder: Path) -> None:
    began, running = time.monotonic(), set[psutil.Process]()
    while running := set(filter(_runs, running)) or _marked(folder):
        waited = time.monotonic() - began
        for process in running:
            with suppress(psutil.Error):
                process.terminate() if waited < _GRACE else process.kill()
        if waited > _PATIENCE:
            break
        time.sleep(0.005)
    shutil.rmtree(folder, ignore_errors=True)


def _marked(folder: Path) -> set[psutil.Process]:
    found = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process not in found and Path(process.environ().get(MARK, "")).is_relative_to(folder):
                found |= {process, *process.children(recursive=True)}
    return found


def _runs(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


if __name__ == "__main__":
    # A batch system signals all of a job's processes at once.
    for number in signal.Signals:
        if number.name in ("SIGHUP", "SIGINT", "SIGTERM"):
            signal.signal(number, signal.SIG_IGN)
    for left in filter(Path.exists, [Path(json.loads(line)) for line in sys.stdin]):
        clear(left)
