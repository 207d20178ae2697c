import numpy as np
import pytest
from result_tables import cell, comparing, lose, stack, with_intervals
from scipy.stats import norm

from samefold.verdicts import judge


def paired(subject, reference, **options):
    verdicts = judge(stack(subject, reference), comparing(**options))
    return verdicts, verdicts.paired.iloc[0]


def matches(row):
    return [row.estimate_matches, row.se_matches, row.interval_matches]


def test_equal_tables_match_whatever_their_row_order():
    verdicts, row = paired(cell(), cell("r").sample(frac=1, random_state=0))
    assert (row.conclusion, row.monte_carlo, row.pairs) == ("matches", "equivalent", 1000)
    assert verdicts.passed and verdicts.exit_status == 0
    assert verdicts.headline.startswith("python matches r")


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("estimate", [False, True, True]),
        ("se", [True, False, True]),
        ("lower", [True, True, False]),
        ("upper", [True, True, False]),
    ],
)
@pytest.mark.parametrize("scaled_down", [False, True])
def test_one_changed_value_is_caught_in_its_own_part(column, expected, scaled_down):
    reference = cell("r")
    reference.loc[17, column] += 2e-6
    verdicts, row = paired(cell(), reference, scaled_down=scaled_down)
    assert matches(row) == expected
    assert (row.worst_replicate, row.mismatched, row.conclusion) == (17, 1, "differs")
    assert verdicts.exit_status == 1
    assert "does not match" in verdicts.headline


def test_shuffled_estimates_do_not_match():
    verdicts, row = paired(cell(), cell("r", seed=1))
    assert not row.estimate_matches and row.conclusion != "matches"
    assert verdicts.exit_status == 1


@pytest.mark.parametrize(
    ("columns", "tolerance"),
    [
        ({}, 1e-6),
        ({"outcome_range": 50.0}, 5e-5),
        ({"outcome_range": 1e4}, 1e-4),
        ({"sd": 1e-7}, 1e-10),
        ({"outcome_range": 50.0, "scale": "log", "truth": 2.0}, 1e-6),
    ],
)
def test_default_tolerance_follows_the_range_and_the_standard_error(columns, tolerance):
    _, row = paired(cell(**columns), cell("r", **columns))
    assert row.tolerance == pytest.approx(tolerance)


def test_a_stated_tolerance_replaces_the_default():
    reference = cell("r", bias=0.01)
    assert paired(cell(), reference, tolerance=2e-3)[1].conclusion == "matches"
    assert paired(cell(), reference, tolerance=5e-4)[1].conclusion != "matches"


def test_ratios_are_compared_on_the_log_scale():
    subject = cell(truth=1e-8, sd=1e-10, scale="log").assign(se=0.01)
    _, row = paired(subject, subject.assign(method="r", estimate=2 * subject.estimate))
    assert not row.estimate_matches
    assert row.mean_difference == pytest.approx(-np.log(2))


def test_a_ratio_on_another_scale_is_a_mismatch_not_a_missing_row():
    means = stack(cell(), cell("r"))
    logged = cell(truth=2.0, scale="log", estimand="ratio")
    natural = logged.assign(method="r", scale="identity", se=logged.se * logged.estimate)
    verdicts = judge(stack(means.assign(scale="identity"), logged, with_intervals(natural)), comparing())
    assert matches(verdicts.paired.set_index("estimand").loc["ratio"]) == [True, False, False]
    assert verdicts.exit_status == 1


def test_a_timeout_on_both_sides_rules_out_a_match():
    assert not paired(lose(cell(), [3], "timeout"), lose(cell("r"), [3], "timeout"))[0].passed


def test_a_standard_error_of_zero_leaves_room_for_rounding_only():
    exact = cell(replicates=1, sd=0)
    assert paired(exact, with_intervals(exact.assign(method="r", estimate=0.5 + 1e-16)))[0].passed
    assert not paired(exact, with_intervals(exact.assign(method="r", estimate=0.5 + 1e-10)))[0].passed


def test_missing_values_never_match_each_other():
    bare = {"se": np.nan, "lower": np.nan, "upper": np.nan}
    verdicts, row = paired(cell(**bare), cell("r", **bare))
    assert matches(row) == [True, False, False]
    assert "missing" in row.reading and verdicts.exit_status == 1


def test_a_narrower_match_is_labelled():
    verdicts, row = paired(cell(), cell("r", se_factor=2), parts=["estimate"])
    assert row.conclusion == "matches (estimate only)"
    assert matches(row) == [True, False, False]
    assert verdicts.passed and "Nothing else" in verdicts.headline


def test_a_fit_lost_on_one_side_rules_out_a_match():
    _, row = paired(lose(cell(), [3]), cell("r"))
    assert matches(row) == [False] * 3
    assert row.reading.startswith("the subject failed on 1 of 1,000")


def test_a_sample_that_defeats_both_sides_does_not():
    verdicts, row = paired(lose(cell(), [3]), lose(cell("r"), [3]))
    assert (row.conclusion, row.pairs, row.conditional) == ("matches", 999, True)
    assert "1 of the replicates, on which neither has an answer" in verdicts.headline


def test_a_numerical_failure_is_neither_a_match_nor_a_disagreement():
    verdicts, row = paired(lose(cell(), [3], "numerical"), lose(cell("r"), [3], "numerical"))
    assert matches(row) == [False] * 3
    assert "the reference failed numerically" in row.reading
    assert verdicts.exit_status == 1 and "does not match" not in verdicts.headline


@pytest.mark.parametrize("require", ["matches", "equivalent", "noninferior"])
@pytest.mark.parametrize("replicates", [1, 5, 200])
@pytest.mark.parametrize("both", [False, True])
def test_a_side_whose_every_fit_failed_is_caught(require, replicates, both):
    subject = lose(cell(replicates=replicates), range(replicates * both))
    reference = lose(cell("r", replicates), range(replicates), "error")
    verdicts, row = paired(subject, reference, require=require, scaled_down=True)
    assert row.conclusion == ("both sides failed" if both else "the reference failed")
    assert matches(row) == [False] * 3 and verdicts.exit_status == 1


@pytest.mark.parametrize("require", ["matches", "equivalent"])
@pytest.mark.parametrize(
    ("reference", "conclusion"),
    [
        (cell("r", 1), "matches"),
        (cell("r", 1, bias=0.001), "differs"),
        (cell("r", 1, lower=np.nan), "incomplete"),
        (lose(cell("r", 1), [0], "numerical"), "the reference failed numerically"),
    ],
)
def test_one_data_set_supports_only_a_match(reference, conclusion, require):
    verdicts, row = paired(
        cell(replicates=1).drop(columns="truth"), reference.drop(columns="truth"), require=require
    )
    assert (row.conclusion, row.monte_carlo) == (conclusion, "")
    assert verdicts.exit_status == (conclusion != "matches")


@pytest.mark.parametrize(
    ("columns", "note"),
    [({"target": "per protocol"}, "different things"), ({"estimand": "hazard"}, "no counterpart of hazard")],
)
def test_methods_that_estimate_different_things_get_a_note_and_no_row(columns, note):
    verdicts = judge(stack(cell(target="intention to treat"), cell("r", **columns)), comparing())
    assert verdicts.paired.empty and note in " ".join(verdicts.notes)
    assert not verdicts.passed and "not compared" in verdicts.headline


@pytest.mark.parametrize("require", ["matches", "equivalent", "noninferior"])
@pytest.mark.parametrize(
    ("more", "named"),
    [({"estimand": "mean[never]"}, "mean[never]"), ({"scenario": "hard"}, "the scenario hard")],
)
def test_a_subject_must_give_all_that_the_reference_does_unless_that_is_left_out(more, named, require):
    table = stack(cell(), cell("r"), cell("r", **more))
    verdicts = judge(table, comparing(require))
    assert verdicts.exit_status == 1 and f"no counterpart of {named}" in verdicts.headline
    assert "python matches" not in verdicts.headline
    verdicts = judge(table, comparing(require, leave_out=list(more.values())))
    assert verdicts.passed and f"Left out on request: {named}." in verdicts.headline


def test_leaving_everything_out_meets_nothing():
    assert judge(stack(cell(), cell("r")), comparing(leave_out="*")).exit_status == 1


def with_tests(table):
    return table.assign(p_value=2 * norm.sf(abs(table.estimate / table.se)), df=200.0)


@pytest.mark.parametrize(
    ("column", "change", "reading"),
    [
        ("p_value", lambda p: p / 2, "the p-values differ"),
        ("p_value", lambda p: p * 1.01, "the p-values differ"),
        ("p_value", lambda p: np.nan, "the p-values are missing"),
        ("df", lambda df: df + 1, "the degrees of freedom differ"),
        ("df", lambda df: np.inf, "the degrees of freedom differ"),
    ],
)
@pytest.mark.parametrize("truth", [0.05, 0.5])  # the second has p-values near 1e-6
def test_p_values_and_degrees_of_freedom_are_part_of_a_match(column, change, reading, truth):
    subject, reference = with_tests(cell(truth=truth)), with_tests(cell("r", truth=truth))
    assert "intervals, p-values and degrees of freedom agree" in paired(subject, reference)[0].headline
    subject.loc[17, column] = change(subject.loc[17, column])
    verdicts, row = paired(subject, reference)
    assert verdicts.exit_status == 1 and reading in row.reading and row.worst_replicate == 17
    assert paired(subject, reference, leave_out=column)[0].passed
    verdicts, row = paired(subject.assign(**{column: np.nan}), reference)
    assert verdicts.passed and row[f"{column}_matches"] is None


def test_p_values_that_differ_only_as_their_estimates_may_still_match():
    subject = cell().assign(estimate=lambda t: t.estimate + 9e-7, se=0.1 - 9e-7)
    assert paired(with_tests(subject), with_tests(cell("r")))[0].passed


@pytest.mark.parametrize(
    ("count", "statuses", "passed"),
    [
        (10, ("failed", "failed"), True),
        (11, ("failed", "failed"), False),
        (999, ("failed", "failed"), False),
        (1, ("failed", "error"), False),
        (1, ("error", "error"), False),
        (1, ("crashed", "crashed"), False),
    ],
)
def test_only_a_few_samples_without_an_answer_are_set_aside(count, statuses, passed):
    verdicts, row = paired(
        *(lose(cell(m), range(count), s) for m, s in zip(("python", "r"), statuses, strict=True))
    )
    assert (verdicts.passed, row.conclusion) == (passed, "matches" if passed else "both sides failed")


def test_a_short_run_that_does_not_match_differs():
    assert paired(cell(replicates=3, bias=0.1), cell("r", 3), scaled_down=True)[1].conclusion == "differs"


def test_a_match_in_one_scenario_does_not_cover_another_with_nothing_to_compare():
    elsewhere = [cell(scenario="a"), cell("r", scenario="a"), cell(scenario="b")]
    assert judge(stack(*elsewhere), comparing()).passed
    results = stack(*elsewhere, cell("r", scenario="b", estimand="hazard"))
    verdicts = judge(results, comparing())
    assert verdicts.exit_status == 1 and "no counterpart of hazard" in verdicts.headline
    assert judge(results, comparing(scenarios="a")).passed


def test_a_misnamed_estimand_does_not_escape_comparison():
    leftovers = cell(estimand="difference[b vs a]"), cell("r", estimand="difference[a vs b]")
    verdicts = judge(stack(cell(), cell("r"), *leftovers), comparing())
    assert verdicts.exit_status == 1 and "It alone gives difference[b vs a]" in verdicts.headline


def test_the_headline_names_what_only_one_side_has():
    both = stack(cell(replicates=40), cell("r", 40))
    assert "Not compared" not in judge(both, comparing()).headline
    table = stack(both, cell(replicates=40, scenario="hard"))
    assert judge(table, comparing()).headline.endswith("reference lacks it: mean[always] of python in hard.")
    assert "Not compared" not in judge(table, comparing(scenarios=["main"])).headline


@pytest.mark.parametrize(
    ("decimals", "tolerance", "said"),
    [(3, None, True), (3, 0.001, False), (6, None, False), (15, None, False)],
)
def test_the_headline_says_when_rounding_is_coarser_than_the_tolerance(decimals, tolerance, said):
    table = stack(cell(replicates=40), cell("r", 40)).round(decimals)
    headline = judge(table, comparing(tolerance=tolerance)).headline
    assert (f"rounded to {decimals} decimal" in headline) == ("rounded" in headline) == said
