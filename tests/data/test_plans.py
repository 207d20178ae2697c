import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cohorts import NODES, PLANS, ROLES, cohort, numbers
from hypothesis import given
from hypothesis import strategies as st

import samefold as sf
from samefold.causal.wide.plans import plan_column
from samefold.causal.wide.prepare import Question, prepare
from samefold.io.arrow_files import share
from samefold.io.columns import to_arrow

FRAME = pd.DataFrame(
    {
        "age (years)": [30.0, 50, 70, 40],
        "L.1": [1.0, -1, 2, 0],
        "site": list("abab"),
        "dose": [0.0, 1, 2, 3],
        "Y": [0.0, 1, 1, 0],
    }
)
DOSED = sf.Nodes(baseline=["age (years)", "L.1", "site"], treatment="dose", outcome="Y")


def planned(step, frame=FRAME, nodes=DOSED):
    sample = prepare(frame, nodes, Question(plans={"plan": step}))
    return to_arrow(sample.columns, sample.levels)[plan_column("plan", nodes.treatments[0])].to_pylist()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("dose - 1 if dose > 1 else dose", [0, 1, 1, 2]),
        ("natural", [0, 1, 2, 3]),
        ("max(dose - 1, 0, L.1)", [1, 0, 2, 2]),
        ("dose * (35 < `age (years)` <= 50)", [0, 1, 0, 3]),
        ("dose * (site == 'a' or not L.1)", [0, 0, 2, 3]),
        ("dose^2 // 2 + (L.1 > 0) + (L.1 > 1)", [1, 0, 4, 4]),
    ],
)
def test_expressions(expression, expected):
    assert planned(expression) == expected


@pytest.mark.parametrize(
    ("expression", "phrase"),
    [
        ("__import__('os').system('true')", "no meaning|not an expression"),
        ("open('file')", "no meaning"),
        ("(lambda: 1)()", "no meaning"),
        ("[dose][0]", "no meaning"),
        ("dose.__class__", "no covariate or treatment"),
        ("Y", "measured later"),
        ("dose +", "not an expression"),
        ("dose / L.1", "no finite value for dose in row 4"),
        ("dose * (site == 'c')", "no level 'c'"),
        ("dose + site", "computes on text"),
        ("'high'", "must be a number"),
        ("(" * 500 + "1" + ")" * 500, "not an expression"),
    ],
)
def test_an_expression_can_only_compute_on_what_is_known(expression, phrase):
    with pytest.raises(sf.InputError, match=phrase):
        planned(expression)


def test_a_rule_cannot_read_a_later_covariate():
    with pytest.raises(sf.InputError, match="sets A1 from 'L2', which is measured later"):
        sf.tmle(cohort(), NODES, {"clairvoyant": ["L2 > 0", 1]})


def test_a_text_treatment_takes_levels():
    nodes = sf.Nodes(baseline=["L.1"], treatment="site", outcome="Y")
    assert planned("b", nodes=nodes) == planned("'b'", nodes=nodes) == list("bbbb")
    assert planned("'b' if L.1 > 1 else site", nodes=nodes) == list("abbb")


def test_columns_computed_elsewhere_give_the_same_fit_as_their_rule():
    frame = cohort()
    frame = frame.assign(d1=1, d2=(frame.L2 > 0).where(frame.C1 == 1).astype(float))
    plans = {**PLANS, "rule": {"columns": ["d1", "d2"]}}
    by_columns = sf.tmle(frame, NODES, plans, mtp=False)
    assert np.array_equal(numbers(by_columns), numbers(sf.tmle(frame, NODES, PLANS)))


def test_columns_that_hold_the_natural_treatment_are_not_taken_for_a_rule():
    frame = cohort(20_000)
    estimates = [
        sf.tmle(frame, NODES, {"as is": plan}, mtp=True).estimates[0]
        for plan in ("natural", {"columns": ["A1", "A2"]})
    ]
    assert estimates[1].estimate == pytest.approx(estimates[0].estimate, abs=1e-3)
    assert estimates[1].se == pytest.approx(estimates[0].se, rel=0.05)


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.Table.from_pandas, lambda frame: frame.to_dict("list")]
)
def test_any_arrow_capable_frame_is_accepted(convert):
    frame = cohort()
    assert np.array_equal(
        numbers(sf.tmle(convert(frame), NODES, PLANS)), numbers(sf.tmle(frame, NODES, PLANS))
    )


@given(st.integers(2, 9), st.integers(0, 100))
def test_drawn_folds_are_even_and_keep_clusters_whole(count, seed):
    frame = cohort(200).assign(id=np.random.default_rng(seed).integers(0, 30, 200))
    sample = prepare(frame, sf.Nodes(**ROLES, cluster="id"), Question(plans=PLANS, folds=count), seed=seed)
    folds = pd.Series(sample.folds).groupby(frame.id)
    assert (folds.nunique() == 1).all()
    assert np.ptp(folds.first().value_counts()) <= 1 and sample.folds.max() == count


def test_samples_survive_the_arrow_file(tmp_path):
    nodes = sf.Nodes(baseline=["L.1"], treatment="site", outcome="Y")
    frames = [FRAME, FRAME.assign(site=["é", "b", "NA", "b"], Y=[5e-324, -0.0, 1 / 3, 1e300])]
    samples = [prepare(frame, nodes, Question(plans={"b": "b", "as is": "natural"})) for frame in frames]
    for sample, restored in zip(samples, share(samples, tmp_path / "batch.arrow"), strict=True):
        assert restored.digest(restored.columns) == sample.digest(sample.columns)
