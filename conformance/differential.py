"""Python under each preset against live R, on random configurations: python conformance/differential.py"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from configurations import POINT_PAIRS, configuration, point_configuration

from samefold.api.running import run_study
from samefold.catalogue import declare
from samefold.r.environment import ensure
from samefold.r.worker import RWorker


@dataclass(frozen=True)
class Outcome:
    seed: int
    features: set[str]
    conclusion: str
    gap: float  # the largest in estimate, SE or interval, as a share of the outcome's range
    remark: str


def compare(seeds: Iterable[int], package: str | None = None) -> Iterator[Outcome]:
    worker = RWorker(ensure([package] if package else ["lmtp", "ltmle"]))
    try:
        for seed in seeds:
            drawn = point_configuration(package, seed) if package else configuration(seed)
            run = run_study(declare(drawn.study()), None, engine=worker, quiet=True)
            paired, fits = run.paired, run.results.drop_duplicates("method")
            unit = np.where(paired["estimand"].str.match(r"mean|difference"), fits["outcome_range"].max(), 1)
            gaps = (
                paired[["max_abs_difference", "max_se_difference", "max_interval_difference"]].max(axis=1)
                / unit
            )
            broken = fits[fits["status"] != "ok"]
            conclusion = "matches" if run.verdicts.passed else "differs" if broken.empty else "no answer"
            remark = "; ".join(f"{fit.method}: {fit.message.splitlines()[0]}" for fit in broken.itertuples())
            yield Outcome(seed, drawn.features, conclusion, float(gaps.max()), remark)
    finally:
        worker.close()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=400)
    parser.add_argument("--package", choices=POINT_PAIRS, help="in place of ltmle and lmtp")
    arguments = parser.parse_args()
    outcomes = []
    for outcome in compare(range(arguments.first, arguments.first + arguments.count), arguments.package):
        outcomes.append(outcome)
        if outcome.conclusion != "matches":
            print(f"seed {outcome.seed}: {outcome.conclusion}, gap {outcome.gap:.2g}. {outcome.remark}")
            print(f"    {', '.join(sorted(outcome.features))}", flush=True)
    print(f"\n{'feature':<44}{'drawn':>6}{'match':>6}  worst gap")
    for feature in [*sorted({feature for outcome in outcomes for feature in outcome.features}), "all"]:
        having = [outcome for outcome in outcomes if feature in (*outcome.features, "all")]
        matches = sum(outcome.conclusion == "matches" for outcome in having)
        print(f"{feature:<44}{len(having):>6}{matches:>6}  {np.fmax.reduce([o.gap for o in having]):.1e}")
    print(dict(Counter(outcome.conclusion for outcome in outcomes)))
    return any(outcome.conclusion == "differs" for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main())
