import numpy as np
import pandas as pd
import pytest

from samefold.core.errors import InputError
from samefold.verdicts.benchmark import Benchmark, benchmark

SPREAD = np.array([-1.0, -1.0, 1.0, 1.0]) * np.sqrt(3) / 2  # mean 0 and SD 1
SETTINGS = {"ranked": ["itt", "pp", "ps"], "variance_denominator": "itt", "misspecified": {"crude": "itt"}}
SETTINGS |= {"gap": ["itt", "pp"]}


def cell(scenario, method, truth, bias, sd, estimand="log_hazard_ratio", **more):
    columns = {"scenario": scenario, "replicate": range(4), "method": method, "estimand": estimand}
    columns |= {"truth": truth, "estimate": truth + bias + sd * SPREAD, "status": "ok"}
    return pd.DataFrame(
        columns | {"reference_log_hazard_ratio": -1.0, "reference_rmst_difference": 0.8} | more
    )


RESULTS = pd.concat(
    frame
    for scenario, sign in [("core 1", 1), ("frail 1", -1)]
    for frame in [
        cell(scenario, "itt", -0.6, 0.01 * sign, 0.02, se_subject=0.02),
        cell(scenario, "pp", -0.9, 0.035 + 0.025 * sign, 0.6),
        cell(scenario, "ps", -0.6, 0.02 * sign, 0.04, se_subject=0.014, se_bootstrap=0.04),
        cell(scenario, "crude", -0.2, 0.0, 0.02),
        cell(scenario, "rmst", 0.7, 0.06 * sign, 0.1, "rmst_difference"),
    ]
)


def tables(results=RESULTS, **settings):
    return benchmark(results, Benchmark(**SETTINGS | settings))


def by_method(table, column):
    return dict(zip(table.method, table[column], strict=True))


def test_the_gate_averages_absolute_biases_over_cells():
    gate = tables()["gate"]
    assert by_method(gate, "mean_absolute") == pytest.approx(
        {"itt": 0.01, "pp": 0.035, "ps": 0.02, "rmst": 0.06}
    )
    assert by_method(gate, "passed") == {"itt": True, "pp": True, "ps": True, "rmst": False}
    assert by_method(gate, "cells_over_gate")["pp"] == 1


def test_groups_are_averaged_apart():
    gate = tables(groups={"core": ["core*"], "frail": ["frail*"]})["gate"]
    assert gate[gate.method == "pp"].set_index("group").passed.to_dict() == {"core": False, "frail": True}


def test_failures_are_counted_and_a_lost_cell_fails_the_gate():
    lost = (RESULTS.method == "itt") & (RESULTS.scenario == "core 1")
    gate = tables(RESULTS.assign(status=np.where(lost, "numerical", "ok")))["gate"].set_index("method")
    assert gate.loc["itt", ["attempted", "failed", "cells_unscored", "passed"]].tolist() == [8, 4, 1, False]


def test_a_run_in_which_everything_failed_passes_nothing():
    assert not tables(RESULTS.assign(status="failed", estimate=np.nan))["gate"].passed.any()


def test_phantom_bias_uses_each_estimands_own_reference():
    expected = {"itt": 0.4, "pp": 0.135, "ps": 0.4, "rmst": -0.1}
    assert by_method(tables()["phantom_bias"], "mean") == pytest.approx(expected)


def test_a_misspecified_method_is_scored_against_the_correct_ones_limit():
    assert by_method(tables()["sensitivity"], "mean") == pytest.approx({"crude": 0.4})


def test_variance_ratios_stay_within_one_estimand():
    assert by_method(tables()["variance_ratios"], "mean") == pytest.approx({"itt": 1, "pp": 900, "ps": 4})


def test_each_kind_of_error_has_its_own_coverage():
    coverage = tables()["coverage"].set_index(["method", "variance"])
    assert coverage.loc["ps", "coverage"].to_dict() == {"subject": 0.5, "bootstrap": 1.0}
    assert coverage.loc["ps", "se_ratio"].to_dict() == pytest.approx({"subject": 0.35, "bootstrap": 1.0})


def test_the_winner_depends_on_target_and_criterion():
    won = tables()["winners"].query("won == 2").set_index(["target", "criterion"])
    assert won.method["reference", "bias"] == "pp"
    assert won.method["limit of itt", "rmse"] == "itt"
    assert won.method["limit of pp", "bias"] == "pp"
    assert tables()["winners"].query("criterion == 'rmse' and method == 'pp'").won.sum() == 0
    assert won.won_narrowly["limit of itt", "bias"] == 2


def test_a_near_tie_is_within_two_errors_of_the_winner():
    ranks = tables()["rankings"].query(
        "scenario == 'core 1' and target == 'limit of itt' and criterion == 'bias'"
    )
    assert ranks[["method", "rank", "near_tie"]].to_numpy().tolist() == [
        ["itt", 1, False],
        ["ps", 2, True],
        ["pp", 3, False],
    ]


def test_the_gap_is_paired():
    gap = tables()["gap"].iloc[0]
    assert gap[["pairs", "gap", "mcse", "limit"]].tolist() == pytest.approx([4, 0.25, 0.29, 0.3])


def test_empty_settings_give_the_tables_that_need_none():
    assert set(benchmark(RESULTS, Benchmark())) == {
        "cells",
        "gate",
        "phantom_bias",
        "coverage_cells",
        "coverage",
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ranked": ["ITT"]}, "Did you mean 'itt'"),
        ({"gap": ["itt", "rmst"]}, "do not share one estimand"),
        ({"groups": {"weak": ["weak*"]}}, "no scenario matches"),
    ],
)
def test_mistaken_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        tables(**settings)
