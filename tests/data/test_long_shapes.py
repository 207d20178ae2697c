"""One cohort, kept in each of the ways that people keep it, gives one wide frame."""

import numpy as np
import pandas as pd
import pytest

import samefold as sf

GRID = {
    "id": "id",
    "visits": [0, 10, 20],
    "end": 30,
    "baseline": ["age"],
    "covariates": ["cd4"],
    "treatment": "haart",
}
STATUSES = {"status": "status", "events": [1], "competing": [2], "censored": [0]}
ENTRY = pd.Timestamp("2020-03-01")


@pytest.fixture(scope="module")
def cohort():
    """Person-period rows, and the wide frame that they were drawn as. Status is empty where a subject is lost."""
    draw, rows, wide = np.random.default_rng(1), [], []
    for person in range(400):
        age, haart = draw.normal(), 0
        wide.append({"age": age})
        for visit in (1, 2, 3):
            cd4 = round(draw.normal(400 + 50 * haart, 100))
            haart = int(draw.random() < (0.9 if haart else 0.6 if cd4 < 350 else 0.2))
            status = draw.choice([0, 1, 2, np.nan], p=[0.72 + 0.05 * haart, 0.15 - 0.05 * haart, 0.08, 0.05])
            rows.append(
                {
                    "id": person,
                    "day": 10 * visit - 10,
                    "age": age,
                    "cd4": cd4,
                    "haart": haart,
                    "status": status,
                }
            )
            nodes = {
                "cd4": cd4,
                "haart": haart,
                "observed": status >= 0,
                "competing": status == 2,
                "event": status == 1,
            }
            wide[-1] |= {f"{name}_{visit}": float(value) for name, value in nodes.items()}
            if status != 0:
                break
    return pd.DataFrame(rows), pd.DataFrame(wide)


def each(stem):
    return [f"{stem}_{visit}" for visit in (1, 2, 3)]


def with_final_columns(rows):
    last = rows.groupby("id").tail(1).set_index("id")
    return rows.assign(
        left=rows.id.map(last.day + 10 * last.status.notna()), status=rows.id.map(last.status.fillna(0))
    )


def dated(rows):
    rows = with_final_columns(rows)
    dates = {name: ENTRY + pd.to_timedelta(rows[name] + rows.id, unit="D") for name in ("day", "left")}
    return rows.assign(**dates)


def padded(rows):
    over = rows[(rows.status > 0) & (rows.day < 20)]
    return pd.concat([rows, over.assign(day=20, cd4=np.nan, haart=np.nan)])


SHAPES = {
    "person-period": (lambda rows: rows, {}),
    "padded after an event": (padded, {}),
    "competing in its own column": (
        lambda rows: rows.assign(D=rows.status == 2, status=rows.status.where(rows.status != 2)),
        {"competing": "D"},
    ),
    "start-stop": (lambda rows: rows.assign(stop=rows.day + 10), {"stop": "stop"}),
    "follow-up time": (with_final_columns, {"outcome_time": "left"}),
    "calendar dates": (dated, {"outcome_time": "left"}),
    "dates as text": (lambda rows: dated(rows).astype({"day": str, "left": str}), {"outcome_time": "left"}),
    "local midnights": (
        lambda rows: dated(rows).pipe(
            lambda d: d.assign(**{c: d[c].dt.tz_localize("Europe/Oslo") for c in ("day", "left")})
        ),
        {"outcome_time": "left"},
    ),
    "age as the clock": (
        lambda rows: rows.assign(day=rows.day + rows.id / 7, stop=rows.day + 10 + rows.id / 7),
        {"stop": "stop", "entry": "day"},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_and_one_rule_for_all_visits_give_the_fit_of_the_wide_frame(cohort, shape):
    rows, wide = cohort
    reshape, keys = SHAPES[shape]
    frame, nodes = sf.widen(
        reshape(rows).sample(frac=1, random_state=1), time="day", **GRID | STATUSES | keys
    )
    by_hand = sf.Nodes(
        baseline=["age"], covariates=[[name] for name in each("cd4")], treatment=each("haart"),
        observed=each("observed"), competing=each("competing"), outcome=each("event"),
    )  # fmt: skip
    assert nodes == by_hand
    written_out = ["cd4_1 < 350", "cd4_2 < 350 or haart_1 == 1", "cd4_3 < 350 or haart_2 == 1"]
    expected = sf.tmle(wide, by_hand, {"start": written_out})
    assert sf.tmle(frame, nodes, {"start": "cd4 < 350 or previous(haart) == 1"}).table.equals(expected.table)


def test_a_rule_says_what_came_before_the_first_visit(cohort):
    wide = sf.widen(cohort[0], time="day", **GRID | STATUSES)
    with pytest.raises(sf.InputError, match=r"previous\(cd4, 0\)"):
        sf.tmle(*wide, {"falling": "cd4 < previous(cd4)"})
    fits = [
        sf.tmle(*wide, {"falling": rule})
        for rule in ("cd4 < previous(cd4, 400)", ["cd4_1 < 400", "cd4_2 < cd4_1", "cd4_3 < cd4_2"])
    ]
    assert fits[0].table.equals(fits[1].table)


def test_start_stop_values_hold_until_the_row_stops_and_only_a_first_event_counts():
    rows = {
        "id": [1, 1, 2],
        "start": [0, 25, 0],
        "stop": [25, 40, 20],
        "status": [1, 0, 0],
        "age": [50, 50, 60],
    }
    rows |= {"cd4": [300, 200, 500], "haart": [0, 1, 1]}
    layout = GRID | {"time": "start", "stop": "stop", "status": "status"}
    with pytest.raises(sf.InputError, match=r"recurrent.*id 1.*`first_event = true`"):
        sf.widen(rows, **layout)
    frame, nodes = sf.widen(rows, **layout, first_event=True)
    assert nodes.covariates == [["cd4_1"], ["cd4_2"], ["cd4_3"]]
    assert frame[["cd4_3", "observed_2", "observed_3"]].to_numpy().tolist() == [[300, 1, 1], [500, 1, 0]]
    assert frame.event_3[0] == 1
    with pytest.raises(sf.InputError, match="a gap or an overlap for id 1"):
        sf.widen(rows | {"start": [0, 26, 0]}, **layout, first_event=True)


def test_an_outcome_measured_at_the_end():
    rows = {"id": [1, 1, 1, 1, 2, 2, 3, 3, 3], "day": [0, 10, 29, 31, 0, 8, 0, 20, 31], "age": [50] * 9}
    rows |= {"cd4": [1, 2, 3, 4, 5, 6, 7, 8, 9], "haart": [0] * 9}
    frame, nodes = sf.widen(rows, time="day", outcome="cd4", **GRID)
    assert (nodes.outcome, nodes.survival) == ("cd4_end", False)
    assert frame.cd4_end.fillna(-1).tolist() == [3, -1, -1]
    assert frame[each("observed")].fillna(-1).to_numpy().tolist() == [[1, 1, 1], [1, 0, -1], [1, 1, 0]]


def test_one_row_a_person_with_gaps_filled():
    rows = {"days": [5, 30, 12, 40], "dead": [1, 0, 0, 1], "arm": [0, 1, 0, 1], "age": [50, None, 70, 90]}
    rows["site"] = pd.Categorical(["z", "a", None, "a"], ["z", "a"])
    layout = {
        "visits": [0, 10],
        "end": 20,
        "outcome_time": "days",
        "status": "dead",
        "baseline_treatment": "arm",
    }
    frame, nodes = sf.widen(rows, **layout, baseline=["age", "site"], fill=["age", "site"])
    assert nodes.baseline == ["age", "site", "age_missing", "site_missing"]
    assert (frame.age.tolist(), frame.site.cat.codes.tolist()) == ([50, 70, 70, 90], [0, 1, 1, 1])
    assert frame.event_2.fillna(-1).tolist() == [1, 0, -1, 0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outcome": "cd4"}, "either `status`"),
        ({"stop": "age", "period": 1, "baseline": []}, "only one of"),
        ({"time": "age", "baseline": []}, "not evenly spaced"),
        ({"time": None}, "Name `time`"),
        ({"entry": "born"}, "holds numbers, and other times are dates"),
        ({"fill": ["haart"]}, "`fill` names haart"),
        ({"visit": [0]}, "Did you mean 'visits'"),
    ],
)
def test_a_layout_that_cannot_be_followed_is_refused(cohort, changes, message):
    with pytest.raises(sf.InputError, match=message):
        sf.widen(cohort[0].assign(born=ENTRY), **{"time": "day"} | GRID | STATUSES | changes)
