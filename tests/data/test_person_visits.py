import numpy as np
import pandas as pd
import pytest

from samefold.api.trials import visits_from_times
from samefold.causal.visits.person_visits import VisitRoles, person_visits
from samefold.core.errors import InputError
from samefold.io.columns import from_arrow
from samefold.io.reading import as_table

ROWS = pd.DataFrame(
    [
        ("b", 0, 1.0, 0, 0, 0.1, 60),
        ("b", 1, 2.0, 0, 1, 0.2, 60),
        ("b", 2, 2.5, 1, 1, 0.3, 60),
        ("a", 1, 2.0, 0, 0, 0.5, 70),
        ("a", 0, 1.0, 0, 0, 0.4, 70),
    ],
    columns=["id", "start", "stop", "dead", "A", "L", "age"],
)
ROLES = {"subject": "id", "start": "start", "stop": "stop", "event": "dead", "treatment": "A"}
ROLES |= {"baseline": ["age"], "covariates": ["L"]}
TIMES = pd.DataFrame({"id": [3, 1, 2], "days": [70, 45, 30], "dead": [1, 1, 0], "wait": [10, 40, None]})
TIME_ROLES = {"subject": "id", "stop": "days", "event": "dead", "treatment_time": "wait"}


def load(frame=ROWS, **roles):
    return person_visits(*from_arrow(as_table(frame)), VisitRoles.parse(ROLES | roles, "data.visits"))


def edited(row, **values):
    frame = ROWS.copy()
    frame.loc[row, list(values)] = list(values.values())
    return frame


def test_rows_are_ordered_and_eligible_until_treated():
    visits = load()
    assert visits.covariates["L"].tolist() == [0.4, 0.5, 0.1, 0.2, 0.3]
    assert visits.eligible.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("first", [0, 1])
def test_visits_may_count_from_zero_or_one(first):
    visits = load(ROWS.assign(k=ROWS.start + first), visit="k", start=None, stop=None)
    assert (visits.visit.tolist(), visits.stop.tolist()) == ([0, 1, 0, 1, 2], [1, 2, 1, 2, 3])


def test_flags_may_be_factors_and_numbers_may_be_categories():
    visits = load(ROWS.assign(A=ROWS.A.astype(str), dead=ROWS.dead == 1), categorical=["age"])
    assert visits.treated.tolist() == [False, False, False, True, True]
    assert visits.terms(["age"])["age=70"].tolist() == [1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("frame", "roles", "message"),
    [
        (edited(2, A=0), {}, r"'A' \(treatment\) switches off in row 3"),
        (edited(4, stop=1.5), {}, "intervals overlap in row 4"),
        (pd.concat([ROWS, ROWS.head(1)]), {}, "intervals overlap in row 6"),
        (ROWS.drop(1), {}, "has a gap in row 2"),
        (ROWS.drop(0), {}, "does not enter at time zero in row 1"),
        (edited(1, dead=1), {}, "goes on after 'dead' is 1 in row 3"),
        (edited(1, dead=2), {}, "is not 0 or 1 in row 2"),
        (ROWS.assign(A=["off", "on", "on", "off", "off"]), {}, "is not 0 or 1"),
        (edited(3, L=np.nan), {}, r"'L' \(covariates\) is missing or infinite in row 4"),
        (edited(2, stop=9.0), {}, "Set bins"),
        (ROWS.assign(stop="soon"), {}, "holds text"),
        (ROWS.head(0).assign(id=0), {}, "no rows"),
        (ROWS, {"baseline": ["L"], "covariates": []}, r"'L' \(baseline\) changes .* rows 2, 3, 4"),
        (ROWS, {"baseline": ["Age"]}, "Did you mean 'age'"),
        (ROWS, {"baseline": ["A"]}, "more than one role"),
        (ROWS, {"visit": "k"}, "give visit and treatment"),
        (ROWS, {"bins": {"width": 1e-300}}, "past samefold's limit"),
    ],
)
def test_mistakes_are_named(frame, roles, message):
    with pytest.raises(InputError, match=message):
        load(frame, **roles)


def test_treatment_is_not_backdated():
    rows = visits_from_times(TIMES, width=30, **TIME_ROLES)
    assert rows[["id", "start", "stop", "event", "treatment"]].to_numpy().tolist() == [
        [1, 0, 30, 0, 0],
        [1, 30, 45, 1, 0],
        [2, 0, 30, 0, 0],
        [3, 0, 30, 0, 0],
        [3, 30, 60, 0, 1],
        [3, 60, 70, 1, 1],
    ]
    visits = load(rows, event="event", treatment="treatment", baseline=[], covariates=[], bins={"width": 30})
    assert visits.treated.tolist() == (rows.treatment == 1).tolist()


def test_treatment_is_backdated_on_request():
    rows = visits_from_times(TIMES, width=30, backdate=True, **TIME_ROLES)
    assert rows.treatment.tolist() == [0, 1, 0, 1, 1, 1]


def test_rounding_error_adds_no_visit():
    frame = pd.DataFrame({"id": [1], "days": [0.1 * 3], "dead": [1], "wait": [0.1 * 2]})
    assert visits_from_times(frame, width=0.1, **TIME_ROLES).treatment.tolist() == [0, 0, 1]


def test_treatment_after_follow_up_is_refused():
    with pytest.raises(InputError, match="outside follow-up in row 2"):
        visits_from_times(TIMES.assign(wait=[10, 50, None]), width=30, **TIME_ROLES)


def test_binning_never_takes_a_covariate_from_the_future():
    visits = load(bins={"width": 0.8})
    later = visits.subject == 1
    assert visits.covariates["L"][later].tolist() == [0.1, 0.1, 0.2, 0.3]
    assert visits.treated[later].tolist() == [False, False, True, True]
    assert load(bins={"width": 3}).notes[0].startswith("1 of 1 recipients count as untreated")
