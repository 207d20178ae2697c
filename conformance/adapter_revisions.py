"""After an edit to r_runner/: python conformance/adapter_revisions.py [COMMIT]

Fits the audit's suite and the example plug-in with the adapters as they are, and as they were at COMMIT (by default
HEAD). An adapter keeps its revision, and users keep their stored R results, only if every number is the same to the
last bit. The suite must reach whatever the edit touches.
"""

import io
import json
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from samefold.api.running import run_study
from samefold.audit.suite import suite
from samefold.catalogue import declare
from samefold.r.environment import ensure, on_demand_pins, pinned_sources
from samefold.r.revisions import adapters, code_digest
from samefold.r.worker import RWorker

ROOT = Path(__file__).parents[1]
RUNNER = ROOT / "r_runner"


class Both:
    """An engine that puts each request to two sets of adapters, and notes whose replies differ."""

    def __init__(self, earlier: Path, later: Path) -> None:
        environment = ensure([*pinned_sources(), *on_demand_pins()])
        self.workers = [RWorker(environment, runner) for runner in (earlier, later)]
        self.asked, self.moved = set(), set()

    def call(self, request, time_limit=None):
        before, after = (worker.call(request, time_limit) for worker in self.workers)
        adapter = request.adapter.partition("_")[0]
        self.asked.add(adapter)
        same = (before.estimands, before.faults, before.error) == (after.estimands, after.faults, after.error)
        for name in before.vectors.keys() - {"seconds"}:
            same &= name in after.vectors and np.array_equal(before.vectors[name], after.vectors[name], True)
        self.moved |= set() if same else {adapter}
        return after

    def close(self) -> None:
        for worker in self.workers:
            worker.close()


def moved_adapters(earlier: Path, later: Path, studies: list) -> set[str]:
    """Those that gave another reply, or that were never asked."""
    with closing(Both(earlier, later)) as both:
        for study in studies:
            run_study(declare(study), None, engine=both, quiet=True)
    return both.moved | (set(adapters(RUNNER)) - both.asked)


def main(commit: str = "HEAD") -> None:
    archive = subprocess.run(
        ["git", "archive", commit, "r_runner"], cwd=ROOT, capture_output=True, check=True
    )
    with TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
        earlier = Path(folder, "r_runner")
        known = json.loads((earlier / "revisions.json").read_bytes())
        if any(known[name]["code"] != code_digest(name, earlier) for name in adapters(earlier)):
            sys.exit(f"The revisions at {commit} are not those of its own code. Name an earlier commit.")
        moved = moved_adapters(earlier, RUNNER, [suite(on_demand_pins()), ROOT / "examples" / "plugins.toml"])
    for name in adapters(RUNNER):
        revision = str(int(known[name]["revision"]) + (name in moved)) if name in known else "1"
        known[name] = {"revision": revision, "code": code_digest(name, RUNNER)}
        print(f"{name}: revision {revision}{', which is new' * (name in moved)}")
    (RUNNER / "revisions.json").write_text(json.dumps(known, indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
