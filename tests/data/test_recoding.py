import numpy as np
import pandas as pd
import pytest
from cohorts import NODES, PLANS, ROLES, cohort, numbers

import samefold as sf


def same(one, other):
    return np.array_equal(numbers(one), numbers(other))


def test_censoring_coded_1():
    frame = cohort()
    turned = frame.assign(C1=1 - frame.C1, C2=1 - frame.C2)
    nodes = sf.Nodes(**ROLES | {"observed": [], "censored": ROLES["observed"]})
    assert same(sf.tmle(turned, nodes, PLANS), sf.tmle(frame, NODES, PLANS))
    with pytest.raises(sf.InputError, match=r"'C1' \(censored\) is neither 0 nor 1"):
        sf.tmle(turned.assign(C1=2 * turned.C1), nodes, PLANS)
    with pytest.raises(sf.InputError, match="not both"):
        sf.tmle(turned, nodes, PLANS, observed=ROLES["observed"])


def test_a_missing_outcome_as_censoring():
    frame, nodes = cohort(), sf.Nodes(baseline=["W1"], treatment="A1", outcome="Y")
    by_hand = sf.tmle(frame.assign(seen=frame.Y.notna()), nodes, {"a": 1}, observed="seen")
    assert same(sf.tmle(frame, nodes, {"a": 1}, censor_missing_outcome=True), by_hand)


def test_gaps_are_filled_and_flagged_on_request():
    frame = cohort()
    gaps = frame.index % 9 == 0
    holed = frame.assign(W1=frame.W1.mask(gaps), W2=frame.W2.mask(gaps))
    with pytest.raises(sf.InputError, match="`fill`"):
        sf.tmle(holed, NODES, PLANS)
    by_hand = holed.fillna(holed[["W1", "W2"]].quantile(0.5, interpolation="lower")).assign(flag=gaps)
    expected = sf.tmle(by_hand, NODES, PLANS, baseline=["W1", "W2", "flag"])
    assert same(sf.tmle(holed, NODES, PLANS, fill=["W1", "W2"]), expected)


@pytest.mark.parametrize("codes", [[1, 2, 3], [0, 1, 2], [1, 2]])
def test_arms_coded_as_numbers_are_categories(codes):
    frame = cohort().assign(arm=lambda rows: np.resize(codes, len(rows)), Y=lambda rows: rows.W2)
    nodes, plans = sf.Nodes(baseline=["W1"], treatment="arm", outcome="Y"), {str(c): c for c in codes}
    expected = sf.tmle(frame, nodes, plans, categorical=["arm"])
    assert same(sf.tmle(frame, nodes, plans), expected)
    assert same(sf.tmle(frame.astype({"arm": "category"}), nodes, plans), expected)


def test_factors_of_two_truths_are_0_and_1():
    frame = cohort()
    worded = frame.assign(A1=frame.A1.map({0: "No", 1: "Yes"}), Y=pd.Categorical(frame.Y))
    assert same(sf.tmle(worded, NODES, PLANS), sf.tmle(frame, NODES, PLANS))


def test_a_design_past_the_limits_is_refused_before_it_is_built():
    draw = np.random.default_rng(1)
    names = [f"W{k}" for k in range(70)]
    frame = dict(zip(names, draw.normal(size=(70, 50)), strict=True)) | {
        "A": np.arange(50) % 2,
        "Y": draw.random(50),
    }
    roles = {"baseline": names, "treatment": "A", "outcome": "Y"}
    with pytest.raises(sf.InputError, match=r"2,485 model columns.*`glm_interaction`"):
        sf.tmle(frame, sf.Nodes(**roles), {"a": 1}, learners={"treatment": "glm_interaction"})
    data = {"law": "clustered", "n": 2_000_000, "cluster": "id", **roles, "baseline": ["W1"]}
    with pytest.raises(sf.InputError, match="20,000,000 rows"):
        sf.run(sf.Study(data=data, plans={"a": 1}, methods={"python": {"use": "tmle"}}))
