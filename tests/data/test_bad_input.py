"""Each fault gives exit status 2 and one message with the column, the rows and the remedy."""

import numpy as np
import pytest
from cohorts import KNOWN, PLANS, ROLES, SURVIVAL, cohort, numbers, write_study

import samefold as sf
from samefold.core import limits


def changed(column, value, rows=(4, 8)):
    frame = (
        cohort().dropna().reset_index(drop=True).assign(fold=lambda f: f.index % 2, id=lambda f: f.index // 2)
    )
    frame[column] = frame[column].astype(object if isinstance(value, str) else float)
    frame.loc[list(rows), column] = value
    return frame


FAULTS = {
    "missing column": (
        cohort().rename(columns={"L2": "L_2x"}),
        {},
        ["'L2'", "covariate at visit 2", "Did you mean 'L_2x'"],
    ),
    "non-binary treatment": (changed("A1", 2), {}, ["'A1'", "rows 5, 9", "categorical"]),
    "missing before censoring": (changed("L2", np.nan), {}, ["'L2'", "rows 5, 9", "`observed`"]),
    "missing outcome": (changed("Y", np.nan), {}, ["'Y'", "rows 5, 9", "Fill it in"]),
    "infinite covariate": (changed("W1", np.inf), {}, ["'W1'", "infinite in rows 5, 9"]),
    "unfollowed plan": (cohort().assign(A2=1), {}, ["nobody follows plan 'never'", "A2", "Choose a plan"]),
    "negative weight": (changed("w", -1), {"weights": "w"}, ["'w'", "negative in rows 5, 9", "0 or more"]),
    "split cluster": (
        changed("w", 1),
        {"cluster": "id", "folds": "fold"},
        ["'fold'", "'id'", "rows 1, 2", "one fold"],
    ),
    "censoring not binary": (changed("C1", 2), {}, ["'C1'", "rows 5, 9", "Code 1 for still observed"]),
    "impossible probability": (
        changed("pA1", 1.2),
        KNOWN,
        ["'pA1'", "rows 5, 9", "probability that A1 is 1"],
    ),
    "identifier as covariate": (
        cohort().assign(W1=lambda f: "p" + f.index.astype(str)),
        {},
        ["'W1'", "category of its own for every row", "remove it from `baseline`"],
    ),
    "one cluster": (cohort().assign(id=1), {"cluster": "id"}, ["'id'", "one value"]),
    "time-varying as baseline": (
        cohort(),
        {"baseline": ["W1", "L2"], "covariates": [[], []]},
        ["'L2' (baseline covariate)", "is missing in rows", "list it under `covariates`"],
    ),
    "uneven lists": (cohort(), {"observed": ["C1"]}, ["treatment has 2, observed has 1"]),
    "two roles": (cohort(), {"baseline": ["W1", "L2"]}, ["L2 has more than one role"]),
    "unknown key": (cohort(), {"weight": "w"}, ["unknown key 'weight'. Did you mean 'weights'?"]),
    "too many folds": (cohort(), {"folds": 401}, ["401 folds", "Lower `folds`"]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_bad_data_is_refused_before_anything_is_written(fault, samefold, tmp_path):
    frame, roles, phrases = FAULTS[fault]
    frame.to_csv(tmp_path / "cohort.csv", index=False)
    data = {"file": "cohort.csv", **ROLES, **roles}
    finished = samefold(
        "run", write_study(tmp_path, data=data, plans=PLANS, methods={"python": {"use": "tmle"}})
    )
    assert finished.status == 2
    assert finished.err.count("Error:") == 1 and "Traceback" not in finished.err
    assert [phrase for phrase in phrases if phrase not in finished.err] == []
    assert not (tmp_path / "runs").exists()


def test_every_problem_is_reported_at_once():
    frame = changed("L2", np.nan).assign(w=-1)
    with pytest.raises(sf.InputError, match=r"(?s)3 problems.*'L2'.*'w'.*plan 'late'"):
        sf.tmle(frame, sf.Nodes(**ROLES, weights="w"), {"late": ["L2 > 0", 1], "rule": [1, "L2 > 0"]})


def test_stray_text_in_a_frame_does_not_make_a_covariate_categorical():
    frame = cohort().assign(W1=lambda f: f.W1.astype(str).mask(f.index == 3, "<0.5"))
    with pytest.raises(sf.InputError, match=r"W1.*<0\.5|<0\.5.*W1"):
        sf.tmle(frame, sf.Nodes(**ROLES), PLANS)


def test_columns_that_nobody_follows_are_refused_unless_they_are_a_shift():
    frame = cohort().assign(d1=lambda f: 1 - f.A1, d2=lambda f: 1 - f.A2)
    plans = {"swapped": {"columns": ["d1", "d2"]}}
    assert sf.tmle(frame, sf.Nodes(**ROLES), plans, mtp=True).status == "ok"
    with pytest.raises(sf.InputError, match="nobody follows plan 'swapped'"):
        sf.tmle(frame, sf.Nodes(**ROLES), plans, mtp=False)


def test_reversed_censoring_is_refused():
    frame = cohort()
    with pytest.raises(sf.InputError, match="1 = still observed"):
        sf.tmle(frame.assign(C1=1 - frame.C1, C2=1 - frame.C2), sf.Nodes(**ROLES), PLANS)


def test_what_follows_censoring_is_never_read():
    frame, nodes = cohort(), sf.Nodes(**ROLES)
    words = frame.assign(C1=frame.C1.map({0: "Censored", 1: "uncensored"})).rename(columns={"W1": "w1"})
    expected = numbers(sf.tmle(frame, nodes, PLANS))
    for spelled in (frame.fillna(1), frame.fillna(0), words):
        assert np.array_equal(numbers(sf.tmle(spelled, nodes, PLANS)), expected)


def test_an_event_may_be_followed_by_ones_or_blanks_but_not_by_a_zero():
    frame, nodes = cohort(law="survival-three-visit"), sf.Nodes(**SURVIVAL)
    blank = frame.assign(Y2=frame.Y2.mask(frame.Y1 == 1), Y3=frame.Y3.mask(frame.Y2 == 1))
    assert np.array_equal(*(numbers(sf.tmle(spelled, nodes, {"always": 1})) for spelled in (frame, blank)))
    with pytest.raises(sf.InputError, match=r"'Y3'.*returns to 0 after an event in rows"):
        sf.tmle(frame.assign(Y3=frame.Y3.mask(frame.Y1 == 1, 0)), nodes, {"always": 1})


def test_input_past_a_limit_is_refused():
    with pytest.raises(sf.InputError, match="'W2' alone has 2,500 levels"):
        sf.tmle(cohort(2500), sf.Nodes(**ROLES, categorical=["W2"]), PLANS)
    with pytest.raises(sf.InputError, match="visits is past the limit"):
        sf.Nodes.parse({"treatment": [f"A{i}" for i in range(limits.VISITS + 1)], "outcome": "Y"}, "data")
    for size in ({"n": limits.ROWS + 1}, {"n": 100, "replicates": limits.REPLICATES + 1}):
        study = sf.Study(
            data={"law": "selected-two-visit", **size, **ROLES}, plans=PLANS, methods={"a": {"use": "tmle"}}
        )
        with pytest.raises(sf.InputError, match="past samefold's limit"):
            sf.run(study)


def test_followers_lost_at_a_visit_without_a_treatment_are_said_to_be_censored():
    frame = cohort().dropna().assign(C2=lambda f: f.A1)
    with pytest.raises(sf.InputError, match=r"through visit 2: .* none stays observed"):
        sf.tmle(frame, sf.Nodes(**ROLES | {"treatment": "A1"}), {"never": 0})
