import subprocess
import sys

import numpy as np
import pytest
from result_tables import cell, comparing, stack

from samefold.core.errors import InputError
from samefold.verdicts import Design, Margins, judge

BOTH = stack(cell(replicates=40), cell("r", 40))


def changed(row, **values):
    table = BOTH.astype(dict.fromkeys(values, object))
    table.loc[row, list(values)] = list(values.values())
    return table


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (stack(BOTH, BOTH.iloc[[7]]), r"duplicate rows: mean\[always\] of python in main \(replicate 7\)"),
        (BOTH.drop(index=[43, 44]), r"unpaired rows: mean\[always\] of r in main lacks replicate 3, 4"),
        (changed(5, estimate=np.nan), r"non-finite.*python in main \(replicate 5\)"),
        (changed(5, se=np.inf), r"non-finite.*\(replicate 5\)"),
        (changed(5, se="0,1"), r"`se` is not a number.*\(replicate 5\)"),
        (changed(5, truth=np.nan), r"`truth` is missing.*\(replicate 5\)"),
        (changed(5, method=None), "empty in rows 6"),
        (BOTH.assign(scale="logit"), "unknown `scale`"),
        (BOTH.rename(columns={"estimate": "estimates"}), "Did you mean 'estimates'"),
        (BOTH.replace({"r": "R"}), "no method 'r'"),
        (changed(5, method="Python"), "the methods 'python' and 'Python' look like one name"),
        (
            stack(BOTH, BOTH.assign(replicate=BOTH.replicate + 40, method=BOTH.method.str.upper())),
            "the methods 'r' and 'R' look like one name",
        ),
        (
            stack(BOTH, cell(scenario="large n"), cell("R ", scenario="large n")),
            "the methods 'r' and 'R ' look like one name",
        ),
        (
            stack(BOTH, cell(scenario="large n"), cell("r", scenario="Large.N")),
            "the scenarios 'large n' and 'Large.N' look like one name",
        ),
        (BOTH.assign(status="converged"), "Write `ok`"),
        (BOTH.iloc[:0], "no rows"),
    ],
)
def test_an_unusable_table_is_refused_with_the_rows_named(table, message):
    with pytest.raises(InputError, match=message):
        judge(table, comparing())


@pytest.mark.parametrize(
    "table",
    [
        changed(5, estimate=np.nan).drop(columns="status"),
        changed(5, se=-0.1),
        changed(5, se=np.nan),
        changed(5, upper=np.inf),
    ],
)
def test_a_broken_fit_is_counted_as_lost_and_named(table):
    verdicts = judge(table, comparing())
    assert verdicts.truth.failed[0] == 1 and not verdicts.passed
    assert "python in main (replicate 5)" in verdicts.notes[0]


def test_a_lookalike_that_was_fitted_on_the_same_replicates_is_another_method():
    assert judge(stack(BOTH, cell("R", 40, bias=1)), comparing()).passed


def test_five_columns_are_enough():
    table = BOTH[["replicate", "method", "estimand", "estimate", "se"]]
    before = table.copy()
    verdicts = judge(table, comparing())
    assert verdicts.passed and verdicts.paired.conclusion.tolist() == ["matches (estimate and se only)"]
    assert "Neither gives intervals" in verdicts.headline and verdicts.paired.interval_matches[0] is None
    assert not judge(table, comparing(parts="interval")).passed
    assert list(verdicts.tables()) == ["paired", "truth", "legs"] and "coverage" in verdicts.truth
    assert table.equals(before)


LIMITS = [
    ("conf.low", "conf.high"),
    ("[0.025", "0.975]"),
    ("2.5 %", "97.5 %"),
    ("X2.5..", "X97.5.."),
    ("Conf. Int. Low", "Conf. Int. Upp."),
    ("mean_ci_lower", "mean_ci_upper"),
    ("coef lower 95%", "coef upper 95%"),
    ("lower.CL", "upper.CL"),
    ("LCL", "UCL"),
]


@pytest.mark.parametrize("names", LIMITS)
def test_limits_are_read_under_their_usual_names_even_where_each_side_has_its_own(names):
    subject = cell().rename(columns=dict(zip(("lower", "upper"), names, strict=True)))
    assert judge(stack(subject, cell("r")), comparing()).paired.conclusion[0] == "matches"
    reference = subject.assign(method="r", **{names[1]: subject[names[1]] + 0.01})
    assert judge(stack(subject, reference), comparing()).paired.reading[0].startswith("the intervals differ")


@pytest.mark.parametrize("name", ["p.value", "P>|z|", "Pr(>|t|)", "pvalue"])
def test_so_are_p_values(name):
    assert not judge(stack(cell(**{name: 0.1}), cell("r", **{name: 0.2})), comparing()).passed


def test_limits_under_other_names_or_under_two_are_refused():
    with pytest.raises(InputError, match="'from' and 'to' look like an interval's limits"):
        judge(BOTH.rename(columns={"lower": "from", "upper": "to"}), comparing())
    with pytest.raises(InputError, match="lower, lcl could be `lower`"):
        judge(BOTH.assign(lcl=0), comparing())


def test_a_least_value_is_summarised_by_the_least():
    table = stack(
        cell(replicates=2, diag_min_p=0.105), cell(replicates=2, estimand="b", diag_min_p=[0.005, 0.015])
    )
    assert judge(table, Design()).diagnostics.loc[0, ["min", "mean"]].tolist() == [0.005, 0.01]


def test_a_required_truth_test_needs_a_truth():
    with pytest.raises(InputError, match="no `truth`"):
        judge(BOTH.drop(columns="truth"), Design(truth_scenarios="*"))


def test_names_stay_text_in_a_notebook():
    page = judge(BOTH.assign(estimand="<script>"), comparing())._repr_html_()
    assert "&lt;script&gt;" in page and "<script>" not in page


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"margins": {"bais": 0.3}}, "Did you mean 'bias'"),
        ({"margins": {"se_ratio": [1.2, 0.8]}}, "lower end first"),
        ({"comparisons": [{"subject": "a", "reference": "a"}]}, "name two methods"),
        ({"comparisons": [{"subject": "a", "reference": "b", "parts": []}]}, "parts"),
        ({"properties": [{"family": "power", "methods": "a", "role": "control"}]}, "no control"),
        ({"properties": [{"family": "weight_necessity", "methods": "a", "role": "control"}]}, "against"),
    ],
)
def test_mistakes_in_a_design(given, message):
    with pytest.raises(InputError, match=message):
        Design.parse(given, "study.toml")


def test_the_digest_follows_the_margins():
    assert Margins().digest == Margins(bias=0.25).digest != Margins(bias=0.26).digest


def test_the_models_import_no_numerical_library():
    code = "import sys, samefold.verdicts.design; print({'pandas', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
