"""The scores of a study such as hard-cases, on results small enough to work by hand."""

import numpy as np
import pandas as pd
import pytest

from samefold.core.errors import InputError
from samefold.verdicts.benchmark import Benchmark, benchmark


def results(estimand="mean[a]", truth=0.0, through=lambda x: x):
    limits = {
        "mine": [(-1, 1), (-1, 1), (0.5, 1.5), (np.nan, np.nan)],
        "near": [(-3, -0.25)] * 4,
        "wide": [(-10, 10)] * 4,
    }
    rows = [
        (replicate, method, through((low + high) / 2), through(low), through(high))
        for method, pairs in limits.items()
        for replicate, (low, high) in enumerate(pairs)
    ]
    table = pd.DataFrame(rows, columns=["replicate", "method", "estimate", "lower", "upper"])
    return table.assign(scenario="law", estimand=estimand, truth=truth, status="ok")


def scored(table, estimand="mean[a]", **more):
    scores = {"subject": "mine", "rivals": ["near", "wide"], "estimands": {"law": estimand}, **more}
    return benchmark(table, Benchmark(scores=scores))


@pytest.mark.parametrize("arguments", [(), ("ratio[a vs b]", 1.0, np.exp)])
def test_a_miss_costs_forty_times_its_distance_and_a_lost_fit_does_not_cover(arguments):
    tables = scored(results(*arguments), *arguments[:1])
    assert tables["scores"].score.tolist() == pytest.approx([(2 + 2 + 1 + 20) / 3, 2.75 + 10, 20])
    (standing,) = tables["standing"].itertuples()
    assert (standing.coverage, standing.best_rival, standing.misses) == (0.5, "near", "coverage")
    assert [standing.score_ratio, standing.width_ratio] == pytest.approx([25 / 3 / 12.75, 2 / 3.92 * 3**0.5])
    assert standing.beats_rivals and not standing.calibrated


def test_each_line_can_be_missed():
    table = results().assign(status=lambda f: np.where(f.method == "mine", "numerical", "ok"))
    assert scored(table)["standing"].misses[0] == "coverage, width, score"
    lines = {"coverage_floor": 0.5, "width_ceiling": 0.8, "score_ceiling": 0.6}
    assert scored(results(), **lines)["standing"].misses[0] == "width, score"


def test_an_estimand_without_a_truth_is_refused():
    with pytest.raises(InputError, match=r"no 'mean\[b\]' with a truth in 'law'. Did you mean 'mean\[a\]'"):
        scored(results(), "mean[b]")
