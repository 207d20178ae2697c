import numpy as np
import pytest
from result_tables import cell, lose, stack

from samefold.core.errors import InputError
from samefold.verdicts import Design, Property, judge

# With these, an SD of 0.1 is exactly efficient.
EFFICIENT = {"n": 400, "efficiency_bound": 2.0}


def judged(table, *declared):
    properties = [Property(**{"methods": "python"} | entry) for entry in declared]
    return judge(table, Design(properties=properties))


@pytest.mark.parametrize(
    ("family", "options", "passing", "failing"),
    [
        ("double_robustness", {}, {"se_factor": 0.6}, {"bias": 0.5}),
        ("double_robustness", {}, {}, {"se_factor": 20}),
        ("double_robustness", {"role": "control"}, {"bias": -0.5}, {}),
        ("interval_calibration", {}, {}, {"se_factor": 0.85}),
        ("interval_calibration", {}, {}, {"sd": 0.12}),
        ("interval_calibration", {"role": "control", "transform": "shrunken_se"}, {}, {"se_factor": 1.5}),
        ("interval_calibration", {"role": "control", "transform": "noise"}, {}, {"sd": 0.01}),
        ("root_n_and_efficiency", {}, {}, {"se_factor": 1.4}),
        ("type_i_error", {}, {"truth": 0}, {"truth": 0, "se_factor": 0.7}),
        ("power", {}, {"truth": 0.32}, {"truth": 0.2}),
        ("few_cluster_reference", {}, {"se_factor": 1.4}, {"se_factor": 0.7}),
        ("few_cluster_reference", {}, {}, {"se_factor": 3}),
        (
            "few_cluster_reference",
            {"role": "control", "transform": "row_se"},
            {"se_rows": 0.07},
            {"se_rows": 0.1},
        ),
    ],
)
def test_each_rule_can_pass_and_can_fail(family, options, passing, failing):
    good = cell(replicates=2400, scenario="good", **EFFICIENT, **passing)
    bad = cell(replicates=2400, scenario="bad", **EFFICIENT, **failing)
    verdicts = judged(stack(good, bad), {"family": family, **options})
    assert list(verdicts.properties.verdict) == ["passes", "fails"]
    assert list(verdicts.families.verdict) == ["fails"] and verdicts.exit_status == 1


def test_a_bias_near_the_margin_passes_neither_as_a_cell_nor_as_a_control():
    family = {"family": "double_robustness"}
    verdicts = judged(cell(bias=0.27), family, family | {"role": "control"})
    assert list(verdicts.properties.verdict) == ["undecided"] * 2
    assert (verdicts.properties.replicates_needed > 10_000).all()


@pytest.mark.parametrize(
    ("replicates", "se_factor", "passed"), [(800, 1, True), (800, 0.7, True), (100, 0.95, False)]
)
def test_the_small_sample_control_passes_when_its_coverage_is_resolved(replicates, se_factor, passed):
    table = cell(replicates=replicates, se_factor=se_factor)
    assert judged(table, {"family": "root_n_and_efficiency", "role": "control"}).passed == passed


@pytest.mark.parametrize(("power", "passed"), [(-0.5, True), (-0.25, False)])
def test_rate_of_convergence(power, passed):
    sizes = [cell(seed=n, sd=n**power, n=n, scenario=f"rate/n={n}") for n in (500, 2000, 8000)]
    sizes[0] = lose(sizes[0], [0])
    cells = judged(stack(*sizes), {"family": "root_n_rate", "scenarios": "rate/*"}).properties
    assert list(cells.cell) == ["sd slope", "mean_se slope"]
    assert list(cells.slope) == pytest.approx([power] * 2, abs=0.002)
    assert list(cells.passed) == [passed] * 2


def necessity(positive_bias, control_bias, selected_truth):
    control = cell("unweighted", 4000, bias=control_bias, selected_truth=selected_truth)
    arm = {"family": "weight_necessity"}
    table = stack(cell(replicates=4000, bias=positive_bias), control)
    return judged(table, arm, arm | {"methods": "unweighted", "role": "control", "against": "python"})


def test_a_weight_control_must_land_on_the_selected_truth():
    verdicts = necessity(0, 0.6, selected_truth=0.56)
    assert verdicts.passed and verdicts.families.displacement[0] == pytest.approx(0.6, abs=0.001)
    assert necessity(0, 0.6, selected_truth=0.7).properties.failed_legs[1] == "selected_bias"


def test_a_family_fails_when_its_arms_are_too_close_although_each_cell_passes():
    verdicts = necessity(0.15, 0.35, selected_truth=0.535)
    assert verdicts.properties.passed.all()
    assert verdicts.exit_status == 1 and "not far enough" in verdicts.headline


def test_other_reference_distributions_are_reported_and_never_required():
    entry = {"family": "few_cluster_reference", "role": "reported"}
    table = cell(se_factor=0.5, df=3.0, clusters=4)
    verdicts = judged(table, entry | {"transform": "normal"}, entry | {"transform": "t_j_minus_2"})
    assert list(verdicts.properties.mean_width) == pytest.approx([0.1959964, 0.4302653])
    assert list(verdicts.properties.verdict) == ["reported"] * 2 and verdicts.passed


def test_a_method_without_a_standard_error_passes_only_a_narrower_rule():
    table, entry = cell(se=np.nan, lower=np.nan, upper=np.nan), {"family": "double_robustness"}
    verdicts = judged(table, entry, entry | {"parts": "estimate"})
    assert list(verdicts.properties.verdict) == ["incomplete", "passes (estimate only)"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"family": "power", "scenarios": "mian"}, "Did you mean 'main'"),
        ({"family": "power", "estimands": "ratio[*]"}, "no estimand"),
        ({"family": "power", "parts": "estimate"}, "leaves nothing"),
        ({"family": "interval_calibration"}, "efficiency_bound"),
        ({"family": "root_n_rate"}, "two sample sizes"),
        ({"family": "targeting_necessity", "role": "control", "against": "tmle"}, "both arms"),
    ],
)
def test_a_declaration_that_cannot_be_judged_is_refused(entry, message):
    with pytest.raises(InputError, match=message):
        judged(cell(n=100), entry)
