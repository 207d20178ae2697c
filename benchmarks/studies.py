"""Whole studies: through `sf.run` and through the command line."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
import pandas as pd
from fits import LIKE_LTMLE, PLANS, ROLES, in_r, two_visits
from timing import Row, command, cpu_seconds, require_equal

import samefold as sf
from samefold.catalogue import declare
from samefold.core.files import PACKAGE, shipped
from samefold.core.toml_text import toml_value
from samefold.execution.workers import Workers
from samefold.verdicts import Margins
from samefold.verdicts.montecarlo import MonteCarlo

DRAWN = {"law": "selected-two-visit", "n": 2_000, **ROLES}
COMPARE = [{"subject": "python", "reference": "r"}]
SURVIVAL = {
    "law": "survival-three-visit",
    "baseline": ["W"],
    "covariates": [[], ["L2"], ["L3"]],
    "treatment": ["A1", "A2", "A3"],
    "observed": ["C1", "C2", "C3"],
    "outcome": ["Y1", "Y2", "Y3"],
}
_STATIC = {"never": 0, "always": 1}
_MODEL = {
    "model": "on + visit",
    "summaries": {"on": {"never": 0, "always": 1}},
    "horizons": [1, 2, 3],
    "variance": "ic",
}
_COMPETING = {"parameters": {"competing": True}, "competing": ["D1", "D2", "D3"]}
_TOGETHER = {
    "covariates": [],
    "treatment": [["A1", "A2"]],
    "observed": [],
    "outcome": "Y",
    "law": "first-treatment-only",
}
_SETTLED = {
    "deterministic": [
        {"node": "Y3", "when": "L2 > 1", "value": 0},
        {"node": "A2", "when": "A1 > 1", "value": 1},
    ]
}
# feature: Python method, R method, shared options, changes to the data, plans
FEATURES: dict[str, tuple[str, str, dict[str, Any], dict[str, Any], dict[str, Any]]] = {
    "ltmle's default variance": ("tmle", "r:ltmle", {}, {}, _STATIC),
    "working model": ("msm", "r:ltmleMSM", _MODEL, {}, _STATIC),
    "deterministic nodes": ("tmle", "r:ltmle", {"variance": "ic"}, _SETTLED, _STATIC),
    "Super Learner of two": (
        "tmle",
        "r:ltmle",
        {"variance": "ic", "learners": ["glm", "mean"]},
        {},
        {"always": 1},
    ),
    "survival curve, competing risks": (
        "survival_curve",
        "r:lmtp_survival",
        {"inner_folds": 2},
        _COMPETING,
        {"always": 1},
    ),
    "incremental intervention": ("tmle", "r:lmtp_tmle", {"inner_folds": 2}, {}, {"nudged": {"ipsi": 2}}),
    "two treatments at once": (
        "sdr",
        "r:lmtp_sdr",
        {"inner_folds": 2},
        _TOGETHER,
        {"less": [["max(A1 - 1, 0)", "A2"]]},
    ),
}


def _samples(study: sf.Study | Path, count: int) -> list[sf.Sample]:
    declaration = declare(study)
    with Workers(declaration.setup) as workers:
        return [workers.sampler(declaration.scenarios[0]).sample(replicate) for replicate in range(count)]


def _write(path: Path, **keys: Any) -> Path:
    path.write_text("".join(f"{key} = {toml_value(value)}\n" for key, value in keys.items()))
    return path


def replicates(folder: Path) -> Iterator[Row]:
    count, checked = 2_000, 100
    methods = {"python": {"use": "tmle", **LIKE_LTMLE}}
    study = sf.Study(data=DRAWN | {"replicates": count}, plans=PLANS, methods=methods)
    theirs = in_r(folder, "ltmle", _samples(study, checked)).answer
    sf.run(study, replicates=2, jobs=1, quiet=True)
    started = time.process_time()
    results = sf.run(study, folder / "replicates", jobs=1, quiet=True).results
    whole = (time.process_time() - started) / count
    require_equal(results.query("replicate == @checked - 1").estimate[:3], theirs["estimates"])
    baseline = median(theirs["seconds"])
    yield Row("LTMLE in a study, three plans, n = 2,000: the fit", results.seconds.median(), baseline, 100)
    yield Row("the same, with the draw, checks, storage, verdicts and report", whole, baseline)


def bridge(folder: Path) -> Iterator[Row]:
    """Both sides pay for their garbage, which a median would hide. Their rounds alternate."""
    for n, count in ((200, 100), (2_000, 60), (20_000, 10)):
        study = sf.Study(
            data=DRAWN | {"n": n, "replicates": count},
            plans=PLANS,
            methods={"r": {"use": "r:ltmle", "variance": "ic"}},
        )
        ours, theirs = [], []
        for _ in range(3):
            plain = in_r(folder, "ltmle", _samples(study, count), garbage="timed").answer
            results = sf.run(study, jobs=1, quiet=True).results
            require_equal(results.query("replicate == @count - 1").estimate[:3], plain["estimates"])
            # The first fit starts R.
            ours.append(results.query("replicate > 0").seconds.mean())
            theirs.append(mean(plain["seconds"][1:]))
        yield Row(f"ltmle through the bridge, n = {n:,}", mean(ours), mean(theirs), 1 / 1.05)


def features(folder: Path) -> Iterator[Row]:
    """Here R's time is taken through the bridge."""
    for feature, (python, r, options, data, plans) in FEATURES.items():
        methods = {
            "python": {"use": python, "conventions": "ltmle" if "ltmle" in r else "lmtp", **options},
            "r": {"use": r, **options},
        }
        for n in (500, 5_000):
            drawn = SURVIVAL | {"n": n, "replicates": 3, "folds": 5} | data
            run = sf.run(
                sf.Study(data=drawn, plans=plans, methods=methods, compare=COMPARE), jobs=1, quiet=True
            )
            if not run.verdicts.passed:
                raise SystemExit(f"{feature}: {run.verdicts.headline}")
            seconds = run.results.groupby("method").seconds.min()
            yield Row(f"{feature}, n = {n:,}", seconds["python"], seconds["r"])


def paired_study(folder: Path, count: int = 800) -> Iterator[Row]:
    """Wall time on two cores, from a copy of the package so that its code can be changed."""
    copy = folder / "copy"
    shutil.copytree(PACKAGE, copy / "src" / "samefold")
    for name in ("r_runner", "containers"):
        shutil.copytree(shipped(name), copy / name)
    methods = {
        "python": {"use": "tmle", "conventions": "lmtp"},
        "r": {"use": "r:lmtp_tmle", "inner_folds": 2},
    }
    data = DRAWN | {"replicates": count, "folds": 5}
    study = _write(
        folder / "paired.toml", data=data, plans={"rule": PLANS["rule"]}, methods=methods, compare=COMPARE
    )

    def run(out: str, *options: object) -> float:
        words = [sys.executable, "-m", "samefold", "run", study, "--out", folder / out, "--jobs", 2, *options]
        return command(words, os.environ | {"PYTHONPATH": str(copy / "src")}).wall

    run("warm", "--replicates", 1)
    theirs, first = in_r(folder, "mclapply", _samples(study, count), estimator="lmtp_tmle"), run("paired")
    require_equal(
        pd.read_parquet(folder / "paired" / "results.parquet").estimate[-1:], theirs.answer["estimates"]
    )
    yield Row(
        f"`samefold run`, {count} pairs with lmtp, against `mclapply` of R's side alone",
        first,
        theirs.wall,
        1 / 1.05,
    )
    with (copy / "src" / "samefold" / "causal" / "estimators" / "sequential.py").open("a") as source:
        source.write("# An edit.\n")
    yield Row("the same after an edit to Python's code, against the first run", run("paired"), first, 20)


def one_file(folder: Path) -> Iterator[Row]:
    """Wall time, start-up included, against an R script that makes the same ltmle calls."""
    for n in (2_000, 200_000):
        two_visits(n, 0).to_csv(folder / "cohort.csv", index=False)
        study = _write(
            folder / f"file{n}.toml",
            data={"file": "cohort.csv", **ROLES},
            plans=PLANS,
            methods={"python": {"use": "tmle", **LIKE_LTMLE}},
        )
        baseline = in_r(folder, "ltmle", _samples(study, 1)).wall
        for state, variables in [
            ("", {}),
            (", first ever, so compiling", {"XDG_CACHE_HOME": str(folder / "empty")}),
        ][: 1 + (n == 2_000)]:
            words = [sys.executable, "-m", "samefold", "run", study, "--out", folder / f"file{n}{len(state)}"]
            yield Row(
                f"`samefold run` on a CSV file, n = {n:,}{state}",
                command(words, os.environ | variables).wall,
                baseline,
            )


def bootstrap(folder: Path) -> Iterator[Row]:
    """Each cell's SE ratio needs four sums over every resample of its replicates."""
    margins = Margins()
    for size, count, target in ((800, 1, 5), (800, 10, 5), (4_000, 10, 5), (800, 100, 5)):
        cells = np.random.default_rng(0).normal(size=(count, 4, size))

        def by_counts(cells: np.ndarray) -> list[np.ndarray]:
            monte_carlo = MonteCarlo(margins, 1)
            return [monte_carlo.resampled_sums(cell, str(name))[:, 1:] for name, cell in enumerate(cells)]

        def by_indexing(cells: np.ndarray, size: int = size) -> list[np.ndarray]:
            rng = np.random.default_rng(1)
            blocks = range(margins.resamples // 100)
            return [
                np.hstack(
                    [cell.take(rng.integers(size, size=(100, size)), axis=1).sum(axis=2) for _ in blocks]
                )
                for cell in cells
            ]

        if not np.allclose(
            by_counts(cells[:1])[0].std(axis=1), by_indexing(cells[:1])[0].std(axis=1), rtol=0.04
        ):
            raise SystemExit("The two bootstraps differ by more than resampling error.")
        ours, theirs = (cpu_seconds(method, [cells]) for method in (by_counts, by_indexing))
        yield Row(
            f"10,000 resamples of {size:,} replicates in {count} cell(s), against indexing",
            ours,
            theirs,
            target,
        )
