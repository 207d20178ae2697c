import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from samefold.causal.long.long_roles import LongLayout
from samefold.causal.long.widening import widen
from samefold.core.errors import InputError
from samefold.io.reading import read_table

NAMES = ["id", "day", "sex", "bp", "drug", "last", "status"]
ROWS = [
    (1, 0, "f", 120, 0, 30, "alive"),  # followed to the very end
    (1, 4, "f", 121, 0, 30, "alive"),
    (1, 10, "f", 122, 1, 30, "alive"),  # on the visit, so used for it
    (1, 21, "f", 999, 0, 30, "alive"),  # a day late, so never used
    (2, -3, "m", 130, 1, 20, "dead"),  # dies on the day of the third visit
    (2, 9, None, None, 1, 20, "dead"),
    (3, 0, "f", 140, 0, 15, "moved"),
    (3, 8, "f", 141, 0, 15, "moved"),
    (4, 0, "m", 150, 1, 31, "dead"),  # dies after the end
    (4, 19, "m", 151, 0, 31, "dead"),
]
LAYOUT = {
    "id": "id", "time": "day", "visits": [0, 10, 20], "end": 30, "baseline": ["sex"], "covariates": ["bp"],
    "treatment": "drug", "outcome_time": "last", "status": "status", "events": ["dead"],
    "censored": ["alive", "moved"],
}  # fmt: skip


def widened(rows=ROWS, **changes):
    table = pa.table(dict(zip(NAMES, map(list, zip(*rows, strict=True)), strict=True)))
    return widen(table, LongLayout.parse(LAYOUT | changes, "[data.long]"))


def test_a_worked_case():
    wide = widened()
    assert wide.table.to_pydict() == {
        "id": [1, 2, 3, 4],
        "sex": ["f", "m", "f", "m"],
        "bp_1": [120, 130, 140, 150],
        "drug_1": [0, 1, 0, 1],
        "observed_1": [1, 1, 1, 1],
        "event_1": [0, 0, 0, 0],
        "bp_2": [122, 130, 141, 150],
        "bp_missing_2": [0, 1, 0, 1],
        "drug_2": [1, 1, 0, 1],
        "observed_2": [1, 1, 0, 1],
        "event_2": [0, 1, None, 0],
        "bp_3": [122, None, None, 151],
        "bp_missing_3": [1, None, None, 0],
        "drug_3": [1, None, None, 0],
        "observed_3": [1, None, None, 1],
        "event_3": [0, 1, None, 0],
    }
    assert wide.roles == {
        "baseline": ["sex"],
        "covariates": [["bp_1"], ["bp_2", "bp_missing_2"], ["bp_3", "bp_missing_3"]],
        "treatment": ["drug_1", "drug_2", "drug_3"],
        "observed": ["observed_1", "observed_2", "observed_3"],
        "outcome": ["event_1", "event_2", "event_3"],
        "categorical": ["sex"],
    }
    report = wide.report
    assert (report.windows, report.empty, report.doubled, report.late_rows) == (10, 2, 1, 1)
    assert "2 (20%) had no row" in str(report)
    assert report.filled == {"sex": 0, "bp": 3, "drug": 2}


@given(st.permutations(ROWS))
def test_the_order_of_the_rows_changes_nothing(rows):
    assert widened(rows) == widened()


@given(st.integers(1, 4), st.floats(0.001, 40))
def test_a_measurement_never_reaches_an_earlier_visit(subject, day):
    day += 1e-6  # not at the time of another row
    last, status = next(row[5:] for row in ROWS if row[0] == subject)
    table = widened([*ROWS, (subject, day, "x", -1, -1, last, status)]).table
    before = widened().table
    for visit, time in enumerate(LAYOUT["visits"], 1):
        if time < day:
            names = ["sex", f"bp_{visit}", f"drug_{visit}"]
            assert table.select(names) == before.select(names)


def test_baseline_treatment_kept_columns_and_stated_values():
    rows = [(*row[:3], None, *row[4:]) if row[:2] == (4, 0) else row for row in ROWS]
    with pytest.raises(InputError, match=r"'bp' has no value to use at a visit for id 4.*`unmeasured`"):
        widened(rows)
    wide = widened(
        rows, treatment=None, baseline_treatment="DRUG", unmeasured={"bp": 125}, baseline=[], keep=["sex"],
        categorical=["bp"],
    )  # fmt: skip
    table = wide.table.to_pydict()
    assert (wide.roles["treatment"], table["DRUG"]) == ("DRUG", [0, 1, 0, 1])
    assert [table[f"bp_{visit}"][3] for visit in (1, 2, 3)] == [125, 125, 151]
    assert (table["bp_missing_1"], table["sex"]) == ([0, 0, 0, 1], ["f", "m", "f", "m"])
    assert wide.roles["categorical"] == ["bp_1", "bp_2", "bp_3"]
    assert widened(indicators=False).roles["covariates"] == [["bp_1"], ["bp_2"], ["bp_3"]]


@pytest.mark.parametrize(
    ("extra", "changes", "message"),
    [
        (None, {"censored": ["alive"]}, r"'status' is also 'moved'.*`events` or `censored`"),
        (None, {"carry_forward": False}, r"'bp' has no value.*id 1, 2, 4.*`carry_forward = true`"),
        (None, {"covariates": ["bpp"]}, r"no column 'bpp'. Did you mean 'bp'"),
        (None, {"visits": [16, 20]}, r"ended before the first visit, at 16, for id 3"),
        (None, {"visits": [0, 30]}, r"`visits` must increase"),
        (None, {"baseline_treatment": "sex"}, r"either `treatment`"),
        (None, {"censored": ["dead"]}, r"in more than one of"),
        (None, {"time": "status"}, r"'status' must be a number or a date"),
        (None, {"unmeasured": {"bp": "none"}}, r"must be one"),
        ((3, 8, "f", 7, 0, 15, "moved"), {}, r"'bp' has different values at the same day for id 3"),
        ((3, 9, "f", 7, 0, 16, "moved"), {}, r"'last' must have one value for each subject.*id 3"),
        ((5, 0, "f", 7, 0, 16, None), {}, r"'status' is missing for id 5"),
        ((3, None, "f", 7, 0, 15, "moved"), {}, r"'day' is missing in data row 11"),
    ],
)
def test_what_cannot_be_placed_is_refused(extra, changes, message):
    with pytest.raises(InputError, match=message):
        widened([*ROWS, extra] if extra else ROWS, **changes)


@pytest.mark.r
def test_pbcseq_agrees_with_survivals_own_functions(tmp_path, r_environment):
    code = f"""library(survival); setwd("{tmp_path}"); write.csv(pbcseq, "long.csv");
        s <- pbcseq[!duplicated(pbcseq$id), ];
        rows <- neardate(s$id, pbcseq$id, rep(1095, nrow(s)), pbcseq$day, best = "prior");
        write.csv(data.frame(bili = pbcseq$bili[rows], s[c("futime", "status")]), "r.csv")"""
    assert r_environment.execute("Rscript", ["-e", code]).returncode == 0
    layout = LongLayout(
        id="id", time="day", visits=[0, 365, 730, 1095], end=1460, baseline=["age", "sex"],
        covariates=["bili", "albumin", "chol"], unmeasured={"chol": 300}, baseline_treatment="trt",
        outcome_time="futime", status="status", events=[2], censored=[0, 1],
    )  # fmt: skip
    wide = widen(read_table(tmp_path / "long.csv", expected=layout.columns), layout)
    table, r = wide.table.to_pandas(), read_table(tmp_path / "r.csv").to_pandas()
    followed = table["observed_4"].notna()
    assert (len(table), followed.sum()) == (312, (r["futime"] > 1095).sum())
    np.testing.assert_array_equal(table["bili_4"][followed], r["bili"][followed])
    assert table["event_4"].sum() == ((r["status"] == 2) & (r["futime"] <= 1460)).sum()
    assert table["event_4"].isna().sum() == ((r["status"] != 2) & (r["futime"] < 1460)).sum()
    assert wide.report.filled["bili"] == wide.report.empty > 0
    assert "albumin_missing_4" not in table  # the same as bili's
