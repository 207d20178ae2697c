"""Plants faults, and counts those that samefold catches: python conformance/planted_faults.py [--quick]

Each kind goes through every route that applies to it, by the command line. A control is the same route with no fault.
"""

import argparse
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from planted.kinds import FITTED, KINDS, NO_ANSWER, Kind, both_lose
from planted.project import Project

from samefold.core.seeds import stream

ROUTES = (*FITTED, "judge", "audit")
QUICK = (
    "a halved p-value",
    "a new file in a sourced folder",
    "a variable",
    "both sides raise on one sample",
    "a recorded number",
    "limits of 1,000 SD",
)
COLUMNS = [
    "scenario",
    "replicate",
    "method",
    "estimand",
    "estimate",
    "se",
    "lower",
    "upper",
    "df",
    "p_value",
    "status",
]


def _one_shared_failure(project: Project) -> None:
    project.edit("mine.py", "# before", "if batch == BATCH: raise FitError('none')")
    project.edit("theirs.R", "# before", f"if (batch == BATCH) {NO_ANSWER}")


CONTROLS = [
    # That the stored fits are reused shows that the resumed route could let a stale one through.
    Kind("controls", "nothing", "10 of 10 fits were already stored", ("resumed",)),
    Kind(
        "controls",
        "nothing",
        "python matches r|Passed:|No drift",
        ("fresh", "verify", "judge", "audit"),
        in_package=("# after", "# again"),
    ),
    Kind(
        "controls",
        "a comment",
        "python matches r|Passed:",
        FITTED,
        lambda p: p.edit("mine.py", "# after", "# again"),
    ),
    Kind(
        "controls",
        "one sample without an answer",
        "neither has an answer",
        ("fresh",),
        _one_shared_failure,
    ),
    Kind(
        "controls",
        "one row without an answer",
        "neither has an answer",
        ("judge",),
        in_table=both_lose("failed"),
    ),
]


def through(route: str, kind: Kind, project: Project) -> tuple[int, str]:
    if route in ("fresh", "resumed"):
        return project.samefold(
            "run", "study.toml", "--out", {"resumed": "stored"}.get(route, route), "--jobs", "1"
        )
    if route == "verify":
        return project.samefold("fixtures", "verify")
    if route == "judge":
        run = project.root / ("fresh" if "fresh" in kind.routes else "stored")
        table = pd.read_parquet(run / "results.parquet").reindex(columns=COLUMNS)
        kind.in_table(table).to_csv(project.root / "table.csv", index=False)
        sides = ("--subject", "python", "--reference", "r")
        return project.samefold("judge", "table.csv", *sides, "--out", "judged", *kind.options)
    shutil.copytree(project.root / "estimates", project.root / "next")
    project.edit("next/R/summarise.R", *kind.in_package)
    return project.samefold("audit", "./next", "--study", "study.toml", "--out", "audited")


def outcomes(kinds: list[Kind], seed: int) -> Iterator[tuple[Kind, str, bool]]:
    """Whether each route did right: it fails on a fault, passes on a control, and says why."""
    with TemporaryDirectory() as folder:
        project = Project(Path(folder), seed)
        project.build()
        for kind in kinds:
            project.reset(stream(seed, kind.name))
            kind.plant(project)
            for route in kind.routes:
                if route == "audit":  # its fault is in the next release alone
                    project.reset(stream(seed, kind.name))
                status, said = through(route, kind, project)
                right = (status == 0) == (kind.group == "controls") and bool(re.search(kind.says, said))
                if not right:
                    print(f"WRONG: {kind.name}, {route}: exit status {status}. {said[-700:]}", flush=True)
                yield kind, route, right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="a few kinds, which between them take every route"
    )
    parser.add_argument("--only", default="", help="a pattern of the kinds' names")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    kinds = [k for k in KINDS if (k.name in QUICK or not given.quick) and re.search(given.only, k.name)]
    work = [*(CONTROLS[:2] if given.quick else CONTROLS), *kinds]
    with ThreadPoolExecutor(given.jobs) as pool:
        shares = pool.map(lambda job: list(outcomes(work[job :: given.jobs], given.seed)), range(given.jobs))
        found = list(chain(*shares))
    tried = Counter((kind.group, route) for kind, route, _ in found)
    right = Counter((kind.group, route) for kind, route, is_right in found if is_right)
    print(f"| faults in | kinds | {' | '.join(ROUTES)} |\n|{' --- |' * (len(ROUTES) + 2)}")
    for group, count in Counter(kind.group for kind in [*kinds, *work[: -len(kinds)]]).items():
        cells = [f"{right[group, r]} of {tried[group, r]}" if tried[group, r] else "" for r in ROUTES]
        print(f"| {group} | {count if group != 'controls' else ''} | {' | '.join(cells)} |")
    print(f"\n{len(kinds)} kinds. {right.total()} passed, {tried.total() - right.total()} failed")
    return right != tried


if __name__ == "__main__":
    sys.exit(main())
