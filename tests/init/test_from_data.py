import tomllib

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from samefold.core.errors import InputError
from samefold.init import from_data
from samefold.init.asking import Given
from samefold.init.writing import write_drafts
from samefold.references.draft import Draft

N = 300


@pytest.fixture
def cohort():
    draw = np.random.default_rng(1)
    frame = pd.DataFrame({"id": np.arange(N), "W1": draw.normal(size=N), "W2": draw.integers(1, 5, N)})
    for visit in "12":
        frame["L" + visit] = draw.normal(size=N)
        frame["A" + visit] = draw.integers(0, 2, N)
        frame["C" + visit] = draw.binomial(1, 0.9, N)
    frame["Y"] = draw.integers(0, 2, N)
    frame = frame.astype(float)
    frame.loc[frame.C1 == 0, ["L2", "A2", "C2", "Y"]] = np.nan
    frame.loc[frame.C2 == 0, "Y"] = np.nan
    return frame


@pytest.fixture
def propose(tmp_path):
    def written(frame, **options):
        frame.to_csv(tmp_path / "cohort.csv", index=False)
        proposal = from_data(tmp_path / "cohort.csv", tmp_path / "study.toml", **options)
        assert proposal.problems == ""
        text = (tmp_path / "study.toml").read_text()
        return tomllib.loads(text) | {
            "comments": " ".join(line[2:] for line in text.splitlines() if line[:1] == "#")
        }

    return written


@pytest.mark.parametrize("order", ["id W1 W2 L1 A1 C1 L2 A2 C2 Y", "id Y A1 A2 C1 C2 W1 W2 L1 L2"])
def test_time_order_comes_from_the_order_or_the_numbers(cohort, propose, order):
    study = propose(cohort[order.split()])
    data = study["data"]
    assert [*data["baseline"], *data["covariates"][0]] == ["W1", "W2", "L1"]
    assert data["covariates"][1] == ["L2"]
    assert (data["treatment"], data["observed"], data["outcome"]) == (["A1", "A2"], ["C1", "C2"], "Y")
    assert data["categorical"] == ["W2"]
    assert study["methods"]["r"]["use"] == "r:ltmle"
    assert "an identifier: 'id'" in study["comments"]


def test_censoring_coded_the_other_way_is_declared(cohort, propose):
    flipped = cohort.assign(C1=1 - cohort.C1, C2=1 - cohort.C2).rename(columns={"C1": "x_1", "C2": "x_2"})
    data = propose(flipped)["data"]
    assert (data["file"], data["censored"], "observed" in data) == ("cohort.csv", ["x_1", "x_2"], False)


def test_a_covariate_with_a_gap_is_filled_and_never_dropped(cohort, propose):
    cohort.loc[cohort.index[cohort.C1 == 1][0], ["W1", "L2"]] = np.nan
    assert propose(cohort)["data"]["fill"] == ["W1", "L2"]


def test_censoring_in_words(cohort, propose):
    words = {name: cohort[name].map({0: "censored", 1: "uncensored"}) for name in ("C1", "C2")}
    data = propose(cohort.assign(**words))["data"]
    assert (data["file"], data["observed"]) == ("cohort.csv", ["C1", "C2"])


def test_words_design_columns_and_what_is_left_out(cohort, propose):
    draw = np.random.default_rng(2)
    frame = pd.DataFrame(
        {
            "Patient ID": [f"p{row}" for row in range(N)],
            "Study arm": draw.choice(["drug", "placebo"], N),
            "weight": draw.normal(80, 9, N),
            "bmi": np.where(np.arange(N) < 5, np.nan, cohort.W1),
            "sampling_weight": draw.uniform(1, 2, N),
            "death": cohort.Y,
            "autopsy": draw.integers(0, 2, N),
            "fold": np.arange(N) % 3,
        }
    )
    study = propose(frame)
    assert study["data"] == {
        "file": "cohort.csv",
        "baseline": ["weight", "bmi"],
        "fill": ["bmi"],
        "treatment": "Study arm",
        "censor_missing_outcome": True,
        "outcome": "death",
        "weights": "sampling_weight",
        "folds": "fold",
    }
    assert study["plans"] == {"all_drug": "'drug'", "all_placebo": "'placebo'"}
    assert study["methods"]["r"]["use"] == "r:lmtp_tmle"
    for reason in ("identifier: 'Patient ID'", "give it away: 'autopsy'"):
        assert reason in study["comments"]


def test_a_dose_is_shifted(cohort, propose):
    study = propose(pd.DataFrame({"W": cohort.W1, "dose": cohort.L1, "y": cohort.W1 + cohort.L1}))
    assert study["plans"]["as_is"] == "natural"
    assert study["plans"]["lowered"][0].startswith("`dose` - 0.")


def test_a_time_and_status(cohort, propose):
    frame = pd.DataFrame(
        {"trt": cohort.A1, "time": 50 * np.exp(cohort.L1), "censored": 1 - cohort.C1, "age": cohort.W1}
    )
    long = propose(frame)["data"]["long"]
    assert (long["outcome_time"], long["events"], long["baseline"]) == ("time", [0], ["age"])


@pytest.fixture
def periods():
    draw = np.random.default_rng(3)
    rows = [
        {
            "id": person,
            "t": t,
            "x": draw.normal(),
            "treated": draw.integers(2),
            "event": int(t == last and dies),
        }
        for person, last, dies in zip(range(N), draw.integers(0, 4, N), draw.integers(0, 2, N), strict=True)
        for t in range(last + 1)
    ]
    return pd.DataFrame(rows)


@pytest.mark.parametrize(
    ("subject", "time"), [("id", "period"), ("id", "t0"), ("kund", "k"), ("id", "start")]
)
@pytest.mark.parametrize("shuffled", [False, True])
def test_person_periods_are_known_by_their_structure(periods, propose, subject, time, shuffled):
    frame = periods.assign(k2=periods.t + 1) if time == "start" else periods
    frame = frame.sample(frac=1, random_state=1) if shuffled else frame
    long = propose(frame.rename(columns={"id": subject, "t": time}))["data"]["long"]
    assert (long["id"], long["time"], long["treatment"], long["covariates"]) == (
        subject,
        time,
        "treated",
        ["x"],
    )
    assert (long["visits"][:2], long.get("stop")) == ([0, 1], "k2" if time == "start" else None)


def test_calendar_dates_and_an_outcome_at_the_end(periods, propose):
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(30 * periods.t + periods.id, unit="D")
    long = propose(periods.assign(t=dates, event=periods.x**2).rename(columns={"t": "seen", "event": "y"}))
    long = long["data"]["long"]
    assert (long["entry"], long["outcome"], long["visits"][:2]) == ("seen", "y", [0, 30])


def test_dates_of_entry_and_exit(cohort, propose):
    entered = pd.Timestamp("2020-01-01") + pd.to_timedelta(cohort.id % 90, unit="D")
    left = entered + pd.to_timedelta(np.ceil(50 * np.exp(cohort.L1)), unit="D")
    frame = pd.DataFrame({"enrolled": entered, "last_seen": left, "trt": cohort.A1, "died": cohort.C1})
    long = propose(frame)["data"]["long"]
    assert (long["entry"], long["outcome_time"], long["end"] < 100) == ("enrolled", "last_seen", True)


def test_numbered_members_of_a_cluster_are_asked_about(cohort, propose, tmp_path):
    frame = pd.DataFrame(
        {"id": cohort.id // 5, "k": cohort.id % 5, "W": cohort.W1, "A": cohort.A1, "Y": cohort.L1}
    )
    asked = []
    assert propose(frame, ask=lambda doubt: asked.append(doubt) or "none")["data"]["cluster"] == "id"
    assert [(doubt.role, doubt.candidates) for doubt in asked] == [("time", ["k", "none"])]


def test_a_weak_guess_is_left_blank_until_a_flag_settles_it(cohort, samefold, tmp_path):
    frame = pd.DataFrame({"quit": cohort.A1, "gain": cohort.L1, "age": cohort.W1, "prior_therapy": cohort.C1})
    frame.to_csv(tmp_path / "d.csv", index=False)
    blank = samefold("init", "d.csv")
    assert blank.status == 2 and all(
        word in blank.err for word in ("'quit'", "--treatment", "'gain'", "--outcome")
    )
    assert tomllib.loads((tmp_path / "d.toml").read_text())["data"]["treatment"] == ""
    assert samefold("run", "d.toml").status == 2
    assert "Did you mean 'quit'" in samefold("init", "d.csv", "--treatment", "qiut").err
    assert samefold("init", "d.csv", "--treatment", "quit", "--outcome", "gain").status == 0
    assert tomllib.loads((tmp_path / "d.toml").read_text())["data"]["baseline"] == ["age", "prior_therapy"]


def test_what_was_measured_with_the_outcome_is_no_confounder(cohort, propose):
    lost, died = cohort.C1 == 0, cohort.A1 * (cohort.W2 == 1)
    frame = pd.DataFrame(
        {"trt": cohort.A1, "death": died, "when": cohort.W1.where(died == 1), "kg71": cohort.W1}
    )
    frame = frame.assign(
        change82=cohort.L1.mask(lost), pulse=(cohort.L1**2).mask(lost), tax82=cohort.W2, age=cohort.W2
    )
    assert propose(frame, given=Given(outcome="change82"))["data"]["baseline"] == ["kg71", "age"]


@pytest.mark.r
def test_survivals_data_sets(r_environment, samefold, tmp_path):
    code = f"""setwd("{tmp_path}"); library(survival)
        for (name in c("rotterdam", "colon", "cgd")) save(list = name, file = paste0(name, ".RData"))"""
    assert r_environment.execute("Rscript", ["-e", code]).returncode == 0

    def layout(name, *flags):
        assert samefold("init", f"{name}.RData", *flags).status == 0
        return tomllib.loads((tmp_path / f"{name}.toml").read_text())["data"]["long"]

    rotterdam = layout("rotterdam", "--treatment", "hormon", "--outcome", "death")
    assert rotterdam["outcome_time"] == "dtime"
    assert rotterdam["baseline"] == ["year", "age", "meno", "size", "grade", "nodes", "pgr", "er", "chemo"]
    assert layout("cgd").items() >= {"time": "tstart", "stop": "tstop", "first_event": True}.items()
    colon = samefold("init", "colon.RData")
    assert colon.status == 2 and "2 rows for each 'id', one for each 'etype'" in colon.err


def test_names_stay_text(cohort, propose):
    kept, dropped = 'x"\n[r]\\ \x7f<b>', 'gone\nseed = 7\n[r]\npackages = ["x"]'
    cohort.insert(1, kept, cohort.W1**2)
    cohort.insert(1, dropped, 1)
    study = propose(cohort)
    assert study["data"]["baseline"][0] == kept
    assert study["seed"] == 1 and "r" not in study


def test_only_unedited_files_of_its_own_are_replaced(cohort, tmp_path):
    def write():
        write_drafts({study: Draft(rows=pa.table(cohort))})

    study, rows = tmp_path / "study.toml", tmp_path / "study-rows.parquet"
    write()
    cohort = cohort[1:]
    write()
    for path, change, fact in [
        (study, lambda old: old.replace(b"matches", b"equivalent"), "study.toml has been edited"),
        (study, lambda old: old + b"# mine\n", "study.toml has been edited"),
        (study, lambda old: b"", "study.toml was not written"),
        (rows, lambda old: b"mine", "study-rows.parquet is not what"),
    ]:
        old = path.read_bytes()
        path.write_bytes(change(old))
        before = study.read_bytes(), rows.read_bytes()
        with pytest.raises(InputError, match=fact):
            write()
        assert (study.read_bytes(), rows.read_bytes()) == before
        path.write_bytes(old)


def test_a_study_that_cannot_run_is_kept_with_what_to_mend(cohort, shell, tmp_path):
    cohort.loc[3, "A1"] = np.nan
    cohort.to_csv(tmp_path / "my cohort.csv", index=False, sep=";")
    finished = shell("samefold init 'my cohort.csv' --read 'separator=;'")
    assert finished.returncode == 2
    assert "'A1' (treatment at visit 1) is missing in row 4" in finished.stderr
    assert "samefold run 'my cohort.toml'" in finished.stderr
    assert tomllib.loads((tmp_path / "my cohort.toml").read_text())["data"]["read"] == {"separator": ";"}
