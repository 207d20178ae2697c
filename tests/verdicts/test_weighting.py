import pytest
from result_tables import cell, comparing, stack
from scipy import stats

from samefold.verdicts import judge


def conventions(native, ht=0.15, hajek=0.1):
    reference = cell("r", se_factor=native / 0.1, se_ht=ht, se_hajek=hajek)
    return judge(stack(cell(), reference), comparing()).conventions


@pytest.mark.parametrize(
    ("se", "name"), [(0.15, "Horvitz-Thompson"), (0.1, "Hájek"), (0.15 + 1e-10, "neither")]
)
def test_the_native_convention_is_named_and_the_verdict_given_under_each(se, name):
    row = conventions(se).iloc[0]
    assert (row.method, row.native, row.max_gap) == ("r", name, pytest.approx(0.05))
    assert (row.conclusion_ht, row.conclusion_hajek) == ("differs", "matches")


def test_there_is_no_diagnostic_where_the_conventions_coincide():
    assert conventions(0.1, ht=0.1).empty


def test_intervals_are_rebuilt_from_the_degrees_of_freedom():
    subject, half = cell(), 0.1 * stats.t.ppf(0.975, 9)
    subject = subject.assign(lower=subject.estimate - half, upper=subject.estimate + half)
    reference = cell("r", se_factor=1.5, se_ht=0.15, se_hajek=0.1, df=9.0)
    assert judge(stack(subject, reference), comparing()).conventions.conclusion_hajek[0] == "matches"
