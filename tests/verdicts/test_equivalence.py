import numpy as np
import pytest
from result_tables import cell, comparing, lose, stack, with_intervals

from samefold.core.errors import InputError
from samefold.verdicts import Margins, judge


def paired(subject, reference, require="equivalent", **options):
    verdicts = judge(stack(subject, reference), comparing(require, **options))
    return verdicts, verdicts.paired.iloc[0]


def jittered(table, share, seed=1):
    noise = np.random.default_rng(seed).normal(0, share * 0.1, len(table))
    return with_intervals(table.assign(estimate=table.estimate + noise))


def test_a_small_difference_is_equivalent_without_matching():
    verdicts, row = paired(jittered(cell(), 0.02), cell("r"))
    assert (row.conclusion, row.failed_legs, row.estimate_matches) == ("equivalent", "", False)
    assert verdicts.exit_status == 0


@pytest.mark.parametrize(
    ("fault", "leg"),
    [({"bias": 0.3}, "similarity"), ({"se_factor": 0.7}, "calibration"), ({"sd": 0.13}, "rmse")],
)
def test_a_faulty_subject_differs_even_in_a_scaled_down_run(fault, leg):
    verdicts, row = paired(cell(replicates=300, **fault), cell("r", 300), scaled_down=True)
    assert row.conclusion == "differs" and leg in row.failed_legs
    assert verdicts.exit_status == 1


def test_the_reporting_policy_publishes_a_failure_without_failing_the_run():
    verdicts, _ = paired(cell(bias=1), cell("r"), policy="reporting")
    assert (verdicts.passed, verdicts.exit_status) == (False, 0)


def test_only_noninferior_accepts_a_superior_subject():
    subject, reference = cell(), cell("r", bias=0.8)
    assert paired(subject, reference)[1].conclusion == "superior"
    assert not paired(subject, reference)[0].passed
    assert paired(subject, reference, "noninferior")[0].passed


def widened(table, factor):
    half = factor * (table.upper - table.estimate)
    return table.assign(lower=table.estimate - half, upper=table.estimate + half)


def test_covering_more_often_than_a_reference_that_covers_rightly_is_no_merit():
    subject = cell(replicates=4000, sd=0.108, se_factor=1.04).pipe(widened, 1.1)
    row = paired(subject, cell("r", 4000), "noninferior")[1]
    assert row.coverage_difference_lower > 0 and row.conclusion != "superior"


def test_overshooting_the_nominal_rate_by_more_than_the_reference_misses_it_is_no_merit():
    reference = widened(cell("r", 4000), 0.91)
    assert paired(cell(replicates=4000), reference, "noninferior")[1].conclusion == "superior"
    assert paired(widened(cell(replicates=4000), 1.4), reference, "noninferior")[1].conclusion == "equivalent"


@pytest.mark.parametrize("require", ["equivalent", "noninferior"])
@pytest.mark.parametrize(
    ("subject", "reference", "passed"),
    [(1.4, 1, True), (1.6, 1, False), (500, 0.7, False), (2, 2, True), (2, 3, True), (500, 2, False)],
)
def test_wide_intervals_pass_only_beside_a_reference_as_wide(subject, reference, passed, require):
    verdicts, row = paired(widened(jittered(cell(), 0.02), subject), widened(cell("r"), reference), require)
    assert verdicts.passed == passed and row.failed_legs == ("" if passed else "width")
    assert verdicts.truth.passed[0] == (subject < 1.5)


def test_a_match_is_a_match_however_wide():
    assert paired(widened(cell(), 500), widened(cell("r"), 500))[0].passed


def test_unequal_truths_are_refused_unless_they_are_each_methods_own_limit():
    table = stack(cell(truth=0.6), cell("r", se_factor=0.7))
    with pytest.raises(InputError, match="is not that of the reference"):
        judge(table, comparing("noninferior"))
    verdicts = judge(table, comparing("noninferior").model_copy(update={"own_limits": ("main",)}))
    assert verdicts.truth.passed[0] and verdicts.paired.conclusion[0] == "differs"


@pytest.mark.parametrize("status", ["error", "crashed", "timeout"])
def test_no_accident_is_allowed(status):
    verdicts, row = paired(lose(jittered(cell(), 0.02), [0], status), cell("r"))
    assert (row.conclusion, verdicts.truth.verdict[0], verdicts.passed) == ("bound exceeded",) * 2 + (False,)


@pytest.mark.parametrize("replicates", [1, 2, 5, 20, 60])
def test_a_short_run_is_undecided_and_fails_only_when_it_is_the_full_run(replicates):
    subject, reference = jittered(cell(replicates=replicates), 0.5), cell("r", replicates)
    verdicts, row = paired(subject, reference, scaled_down=True)
    assert (row.conclusion, row.met, row.decided) == ("underpowered", False, False)
    assert verdicts.exit_status == 0 and "too short to decide" in verdicts.headline
    assert paired(subject, reference)[0].exit_status == 1


def test_the_replicates_needed_do_settle_the_row():
    def row(replicates):
        subject = cell(replicates=replicates, bias=0.05)
        noise = cell(replicates=replicates, seed=1, truth=0).estimate
        subject = subject.assign(estimate=subject.estimate + noise)
        reference = cell("r", replicates).pipe(lambda t: t.assign(estimate=t.estimate - noise))
        return paired(subject, reference, parts=["estimate"])[1]

    needed = int(row(200).replicates_needed)
    assert not row(needed // 3).decided
    assert row(needed * 3).conclusion == "equivalent (estimate only)"


def test_equivalence_is_not_claimed_without_a_truth():
    verdicts, row = paired(jittered(cell(), 0.02).drop(columns="truth"), cell("r").drop(columns="truth"))
    assert (row.conclusion, row.unjudged_legs) == ("inconclusive", "rmse, coverage, width")
    assert verdicts.exit_status == 1 and "could not be judged" in verdicts.notes[0]


@pytest.mark.parametrize(
    ("lost", "conclusion"), [(1, "equivalent"), (10, "unaccounted"), (11, "bound exceeded")]
)
def test_lost_replicates_can_only_take_a_pass_away(lost, conclusion):
    verdicts, row = paired(lose(jittered(cell(), 0.02), range(lost)), cell("r"))
    assert (row.conclusion, row.conditional, row.pairs) == (conclusion, True, 1000 - lost)
    assert verdicts.passed == (conclusion == "equivalent") != ("lost fits" in verdicts.headline)


@pytest.mark.parametrize(("shift", "fewest", "most"), [(0.15, 0, 5), (0.0, 190, 200)])
def test_a_difference_at_the_margin_is_rarely_called_equivalent(shift, fewest, most):
    rng, tables = np.random.default_rng(2), []
    for experiment in range(200):
        shared = rng.normal(0, np.sqrt(0.99), 400)
        for method, bias in (("python", shift / 2), ("r", -shift / 2)):
            estimate = bias + shared + rng.normal(0, 0.1, 400)
            tables.append(cell(method, 400, truth=0, sd=1, scenario=f"s{experiment}", estimate=estimate))
    design = comparing("equivalent", parts=["estimate"]).model_copy(
        update={"margins": Margins(resamples=1000)}
    )
    # At the 1% level, more than 5 of 200 has a chance below 2%.
    assert fewest <= judge(stack(*tables), design).paired.met.sum() <= most
