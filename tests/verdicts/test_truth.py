import numpy as np
import pytest
from result_tables import cell, lose, stack, with_intervals
from scipy import stats

from samefold.verdicts import Design, Margins, judge
from samefold.verdicts.cells import split_cells
from samefold.verdicts.montecarlo import MonteCarlo
from samefold.verdicts.performance import Performance
from samefold.verdicts.results import prepare

REQUIRED = Design(truth_scenarios="*")


def truth_row(table, design=REQUIRED):
    return judge(table, design).truth.iloc[0]


def test_summaries_of_a_worked_example():
    estimate, se = [0.58, 0.60, 0.62, 0.59, 0.61], [0.018, 0.017, 0.020, 0.016, 0.019]
    row = truth_row(with_intervals(cell(replicates=5, truth=0.6015, estimate=estimate, se=se)))
    assert [row.bias, row.variance, row.coverage] == pytest.approx([-0.0015, 0.00025, 1])
    assert row.rmse**2 == pytest.approx(0.0015**2 + 0.0002)
    assert row.bias_mcse == pytest.approx(np.sqrt(0.00025 / 5))
    assert row.verdict == "undecided"


def test_coverage_has_an_exact_interval_and_a_monte_carlo_error():
    row = truth_row(with_intervals(cell(replicates=400, estimate=[0.5] * 360 + [0.9] * 40)))
    exact = stats.binomtest(360, 400).proportion_ci(0.99)
    assert [row.coverage, row.coverage_mcse] == pytest.approx([0.9, 0.015])
    assert [row.coverage_lower, row.coverage_upper] == pytest.approx(list(exact))


def test_the_bootstrap_agrees_with_resampling_by_index():
    rng = np.random.default_rng(0)
    estimate, se = rng.standard_t(8, 300), rng.gamma(10, 0.1, 300)
    row = truth_row(with_intervals(cell(replicates=300, truth=0, estimate=estimate, se=se)))
    picks = rng.integers(300, size=(10_000, 300))
    ratios = se[picks].mean(axis=1) / estimate[picks].std(axis=1, ddof=1)
    assert [row.se_ratio_lower, row.se_ratio_upper] == pytest.approx(
        np.quantile(ratios, [0.005, 0.995]), abs=ratios.std() / 4
    )


def test_differently_named_bootstraps_are_independent():
    values, monte_carlo = np.random.default_rng(0).normal(size=(1, 50)), MonteCarlo(Margins(), seed=1)
    first, again, other = (monte_carlo.resampled_sums(values, name)[0] for name in ("a", "a", "b"))
    assert np.array_equal(first, again)
    assert abs(np.corrcoef(first, other)[0, 1]) < 0.04


def test_a_row_does_not_depend_on_what_else_is_judged():
    together = judge(stack(cell(scenario="other", seed=3), cell()), REQUIRED).truth.iloc[1]
    assert together.equals(truth_row(cell()))


@pytest.mark.parametrize(
    ("fault", "verdict", "legs"),
    [
        ({}, "passes", ""),
        ({"bias": 0.4}, "fails", "bias"),
        ({"bias": 0.24}, "undecided", "bias"),
        ({"se_factor": 0.7}, "fails", "coverage, se_ratio"),
        ({"se_factor": 1.4}, "fails", "se_ratio"),
        ({"lower": -100, "upper": 100}, "fails", "width"),
        ({"se": np.nan, "lower": np.nan, "upper": np.nan}, "incomplete", ""),
    ],
)
def test_truth_test(fault, verdict, legs):
    verdicts = judge(cell(**fault), REQUIRED)
    assert (verdicts.truth.verdict[0], verdicts.truth.failed_legs[0]) == (verdict, legs)
    assert verdicts.exit_status == (verdict != "passes")


def test_a_truth_test_is_reported_unless_it_is_required():
    verdicts = judge(cell(bias=1), Design())
    assert verdicts.exit_status == 0 and "1 not passed" in verdicts.headline


def test_a_bias_at_the_margin_rarely_passes():
    rng = np.random.default_rng(1)
    cells = [
        cell(replicates=300, truth=0, scenario=f"s{i}", estimate=rng.normal(0.25, 1, 300)) for i in range(400)
    ]
    truth = judge(stack(*cells), Design(margins=Margins(resamples=1000))).truth
    assert (~truth.failed_legs.str.contains("bias")).sum() <= 7


def test_summaries_over_survivors_are_labelled_and_explained():
    verdicts = judge(lose(cell(), [4, 9], message="empty cell"), REQUIRED)
    row, failure = verdicts.truth.iloc[0], verdicts.failures.iloc[0]
    assert (row.attempted, row.failed, row.conditional, row.worst_case) == (1000, 2, True, "holds")
    assert (failure.failed, failure.replicates, failure.message) == (2, "4, 9", "empty cell")
    assert "doubtful" in verdicts.notes[0]


def test_a_narrow_pass_does_not_survive_the_worst_case():
    assert truth_row(cell(bias=0.155)).verdict == "passes"
    assert truth_row(lose(cell(bias=0.155), range(10))).verdict == "worst case fails"


def test_fills_equal_a_table_in_which_the_lost_values_were_filled_in():
    def performance(table):
        (only,) = split_cells(prepare(table, 0.95)[0]).values()
        return Performance(only, MonteCarlo(Margins(), seed=1))

    table = lose(cell(replicates=200, se=np.linspace(0.08, 0.12, 200)), [5, 6])
    filled = table.assign(status="ok")
    filled.loc[[5, 6], "estimate"] = table.estimate.min(), table.estimate.max()
    filled.loc[[5, 6], "se"] = table.se.min()
    wanted = performance(with_intervals(filled)).se_ratio
    fills = performance(table).se_ratio.fills
    assert len(fills) == 2 * 4
    assert (wanted.low, wanted.high) in [pytest.approx((fill.low, fill.high), abs=1e-12) for fill in fills]


def test_one_loss_past_the_allowance_fails_a_full_run_but_not_a_short_one():
    short = Design(truth_scenarios="*", scaled_down=True)
    assert truth_row(lose(cell(), range(11))).verdict == "bound exceeded"
    assert judge(lose(cell(replicates=50), [0]), short).exit_status == 0
    assert judge(lose(cell(replicates=50, bias=2), [0]), short).exit_status == 1
    assert judge(lose(cell(replicates=50), range(10)), short).exit_status == 1


def test_diagnostics_count_each_fit_once():
    table = stack(cell(replicates=3, diag_weight=[1.0, 2, 6]), cell(replicates=3, estimand="other"))
    row = judge(table, Design()).diagnostics.iloc[0]
    assert (row.diagnostic, row["mean"], row["max"]) == ("weight", 3, 6)
