"""Running a user's script in the pinned R, and reading the calls that it made."""

import json
import os
import re
import subprocess
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from samefold.catalogue import FOR_PLUGINS
from samefold.core.errors import InputError
from samefold.core.files import shipped
from samefold.io.processes.scratch import Scratch
from samefold.r.environment import ensure
from samefold.references.translation import CapturedCall


def capture(
    script: Path, requests: Sequence[str], last_call: int, time_limit: float | None
) -> list[CapturedCall]:
    """The script's calls, in order. It is stopped once it has made `last_call` of them."""
    environment = ensure(FOR_PLUGINS, requests)
    # A script may read the user's own variables and home folder, but not their R's settings.
    own = {name: value for name, value in os.environ.items() if not name.startswith(("R_", "LD_"))}
    with closing(Scratch()) as scratch:
        log = scratch.folder / "log"
        variables = own | environment.variables(scratch.folder) | scratch.variables
        variables |= {
            "HOME": str(Path.home()),
            "R_PROFILE_USER": str(shipped("r_runner") / "init_profile.R"),
            "SAMEFOLD_CALLS": str(scratch.folder),
            "SAMEFOLD_LAST_CALL": str(last_call),
        }
        with log.open("wb") as errors:
            process = subprocess.Popen(
                [environment.rscript, "--no-environ", "--no-site-file", script.absolute()],
                cwd=script.parent,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                start_new_session=True,
            )
        try:
            problem = _failure(log) if process.wait(time_limit) else ""
        except subprocess.TimeoutExpired:
            problem = f"was stopped after {time_limit:g} s. Raise --time-limit if it needs longer."
            process.kill()
            process.wait()
        files = sorted(scratch.folder.glob("*.json"))
        if problem:
            earlier = (
                f"\nIt had finished {len(files)} call(s); with --call K it is run only as far as call K."
            )
            raise InputError(f"{script} {problem}{earlier if files else ''}")
        return [json.loads(file.read_bytes()) for file in files]


def _failure(log: Path) -> str:
    lines = [line for line in log.read_text(errors="replace").splitlines() if line.strip()]
    start = max((index for index, line in enumerate(lines) if line.startswith("Error")), default=-5)
    said = "".join(f"  {line[:300]}\n" for line in lines[start:][:8] if line != "Execution halted")
    absent = re.search(r"no package called .([\w.]+)", said)
    remedy = f"Add the package with --r {absent[1]}." if absent else "Mend it; it is run from its own folder."
    return f"failed in the pinned R:\n{said}{remedy}"
