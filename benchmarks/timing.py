"""Timing a Python call, a command or an R script, and one row of the table."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from samefold.r.environment import ensure


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    baseline: float
    target: float | None = None  # the least ratio of the baseline to ours
    unit: str = "s"

    def __str__(self) -> str:
        ratio = self.baseline / self.ours
        goal = (
            "" if self.target is None else f"{self.target:.3g}× {'met' if ratio >= self.target else 'MISSED'}"
        )
        return (
            f"| {self.work} | {self._show(self.ours)} | {self._show(self.baseline)} | {ratio:.3g}× | {goal} |"
        )

    def _show(self, value: float) -> str:
        return f"{value * 1000:.3g} ms" if self.unit == "s" and value < 1 else f"{value:.4g} {self.unit}"


@dataclass(frozen=True)
class Finished:
    wall: float
    said: str

    @property
    def answer(self) -> dict[str, Any]:
        return json.loads(self.said.splitlines()[-1])


def cpu_seconds(work: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    """The median over the inputs, once warm."""
    work(inputs[0])
    spent = []
    for given in inputs:
        started = time.process_time()
        work(given)
        spent.append(time.process_time() - started)
    return median(spent)


def command(words: Sequence[object], variables: Mapping[str, str] | None = None) -> Finished:
    with tempfile.TemporaryFile("w+") as said:
        started = time.perf_counter()
        status = subprocess.call(list(map(str, words)), env=variables, stdout=said, stderr=subprocess.STDOUT)
        wall = time.perf_counter() - started
        said.seek(0)
        finished = Finished(wall, said.read())
    if status:
        raise SystemExit(f"{words} failed:\n{finished.said}")
    return finished


def r_script(name: str, argument: Path) -> Finished:
    environment = ensure(["lmtp", "ltmle", "survival"])
    words = [environment.rscript, "--vanilla", Path(__file__).with_name(name), argument]
    return command(words, environment.variables(argument.parent))


def require_equal(ours: Sequence[float], theirs: Sequence[float]) -> None:
    if not np.allclose(ours, theirs, rtol=0, atol=1e-6):
        raise SystemExit(f"The answers differ, so the times cannot be compared: {ours} and {theirs}")
