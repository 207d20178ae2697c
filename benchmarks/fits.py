"""Single fits against plain calls to ltmle, lmtp and survival."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit
from timing import Finished, Row, command, cpu_seconds, r_script, require_equal

import samefold as sf
from samefold.causal.wide.prepare import Question, prepare
from samefold.io.arrow_files import arrow_bytes, samples_bytes
from samefold.laws import LAWS

ROLES = {
    "baseline": ["W1", "W2"],
    "covariates": [[], ["L2"]],
    "treatment": ["A1", "A2"],
    "observed": ["C1", "C2"],
    "outcome": "Y",
}
PLANS = {"never": [0, 0], "always": [1, 1], "rule": [1, "L2 > 0"]}
LIKE_LTMLE = {"conventions": "ltmle", "variance": "ic"}


def two_visits(n: int, seed: int) -> pd.DataFrame:
    return pd.DataFrame(LAWS["selected-two-visit"].draw(n, np.random.default_rng(seed)))[
        list(sf.Nodes(**ROLES).ordered)
    ]


def many_visits(n: int, visits: int) -> tuple[pd.DataFrame, dict[str, Any]]:
    """People mostly stay on the treatment that they have, so that some follow a plan to the end."""
    rng = np.random.default_rng(17)
    columns = {"W": rng.normal(size=n)}
    state, treated, present = columns["W"], rng.integers(0, 2, n), np.ones(n, bool)
    for t in range(visits):
        state = 0.6 * state - 0.3 * treated + rng.normal(size=n)
        treated = rng.random(n) < expit(0.3 * state + 6 * treated - 3)
        stays = rng.random(n) < expit(4 + 0.2 * state)
        columns |= {
            f"{name}{t}": np.where(present, values, np.nan)
            for name, values in zip("LAC", (state, treated, stays), strict=True)
        }
        present = present & stays
    columns["Y"] = np.where(present, rng.random(n) < expit(0.5 * state - 0.4 * treated), np.nan)
    series = {name: [f"{name}{t}" for t in range(visits)] for name in "LAC"}
    roles = {
        "baseline": ["W"],
        "covariates": [[name] for name in series["L"]],
        "treatment": series["A"],
        "observed": series["C"],
        "outcome": "Y",
    }
    return pd.DataFrame(columns), roles


def in_r(folder: Path, call: str, samples: list[sf.Sample], **job: str) -> Finished:
    nodes = samples[0].nodes
    (folder / "samples.arrow").write_bytes(samples_bytes(samples))
    described = {
        "call": call,
        "samples": str(folder / "samples.arrow"),
        "columns": nodes.ordered,
        "plans": list(samples[0].modifies),
    }
    (folder / "job.json").write_text(json.dumps(described | nodes.model_dump() | job))
    return r_script("baseline_fits.R", folder / "job.json")


def _against(
    folder: Path,
    call: str,
    estimator: str,
    frames: list[pd.DataFrame],
    roles: dict[str, Any],
    plans: dict[str, Any],
    **options: Any,
) -> tuple[float, Finished]:
    nodes, question = sf.Nodes(**roles), Question(plans=plans, folds=options.get("folds"))
    theirs = in_r(
        folder, call, [prepare(frame, nodes, question) for frame in frames], estimator=f"lmtp_{estimator}"
    )

    def fit(frame: pd.DataFrame) -> sf.Fit:
        return getattr(sf, estimator)(frame, nodes, plans, **options)

    require_equal(fit(frames[-1]).table.estimate[: len(plans)], theirs.answer["estimates"])
    return cpu_seconds(fit, frames * 3), theirs


def ltmle_calls(folder: Path) -> Iterator[Row]:
    for n, count, target in ((200, 20, None), (2_000, 20, 30), (20_000, 5, None), (200_000, 2, 30)):
        frames = [two_visits(n, seed) for seed in range(count)]
        ours, theirs = _against(folder, "ltmle", "tmle", frames, ROLES, PLANS, **LIKE_LTMLE)
        yield Row(f"`sf.tmle`, three plans, n = {n:,}", ours, median(theirs.answer["seconds"]), target)
    alone = command([sys.executable, __file__, folder / "samples.arrow"])
    yield Row(
        "the same: peak memory of the whole process",
        alone.answer["megabytes"],
        theirs.answer["megabytes"][0],
        2,
        "MB",
    )


def long_follow_up(folder: Path) -> Iterator[Row]:
    frame, roles = many_visits(50_000, 17)
    ours, theirs = _against(folder, "ltmle", "tmle", [frame], roles, {"always": 1}, **LIKE_LTMLE)
    yield Row("`sf.tmle`, n = 50,000, 17 visits", ours, median(theirs.answer["seconds"]), 10)


def lmtp_calls(folder: Path) -> Iterator[Row]:
    frames = [two_visits(2_000, seed) for seed in range(3)]
    for estimator in ("tmle", "sdr"):
        ours, theirs = _against(folder, "lmtp", estimator, frames, ROLES, PLANS, conventions="lmtp", folds=5)
        yield Row(
            f"`sf.{estimator}` as lmtp, five folds, three plans, n = 2,000",
            ours,
            median(theirs.answer["seconds"]),
            200,
        )


def trials(folder: Path) -> Iterator[Row]:
    from samefold.causal.trials import TRIAL_METHODS
    from samefold.causal.visits.person_visits import person_visits

    roles = sf.VisitRoles(
        subject="id",
        start="start",
        stop="stop",
        event="event",
        treatment="A",
        baseline=("V",),
        covariates=("L",),
    )
    drawn = LAWS["visits-continuous"].draw(2_000, np.random.default_rng(0))

    def replicate(keep_tables: bool) -> dict[str, sf.Fit]:
        visits, rng = person_visits(drawn, {}, roles), np.random.default_rng(0)
        return {
            name: m.fit(visits, m.options(variance="subject"), rng, keep_tables)
            for name, m in TRIAL_METHODS.items()
        }

    fits = {name: fit for name, fit in replicate(True).items() if fit.tables}
    for name, table in (
        {"visits": pa.table(drawn)} | {name: fit.tables["cox"] for name, fit in fits.items()}
    ).items():
        (folder / f"{name}.arrow").write_bytes(arrow_bytes(table.to_batches()))
    theirs = r_script("baseline_trials.R", folder).answer
    require_equal([fit.estimates[0].estimate for fit in fits.values()], theirs["estimates"])
    yield Row(
        "all seven trial estimators, n = 2,000",
        cpu_seconds(replicate, [False] * 30),
        median(theirs["seconds"]),
        15,
    )


if __name__ == "__main__":
    # Run by `ltmle_calls`, to measure a process that does nothing else.
    with pa.ipc.open_file(sys.argv[1]) as reader:
        sf.tmle(reader.get_batch(0).select(sf.Nodes(**ROLES).ordered), sf.Nodes(**ROLES), PLANS, **LIKE_LTMLE)
    peak = next(
        line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    print(json.dumps({"megabytes": int(peak.split()[1]) / 1024}))
