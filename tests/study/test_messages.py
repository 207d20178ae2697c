"""What libraries and plug-ins say is kept and shown, and for real data goes into no file but the private log."""

import pytest
from cohorts import ROLES, cohort, quoting, write_study

import samefold as sf

PYTHON = """
import os, warnings
import samefold as sf

def raises(sample): return sample.frame.mean()
def warns(sample):
    warnings.warn(sample.frame.name[0])
    return [("a", 1, 1)]
def gives_up(sample): raise sf.FitError(sample.frame.name[0])
def returns_rows(sample): return sample.frame.name[0]
def repeats(sample): return [(sample.frame.name[0], 1, 1)] * 2
def last_words(sample):
    print(sample.frame.name[0], flush=True)
    os._exit(1)
def notes(sample):
    fit = sf.ipw(sample.frame, sample.nodes, {"a": 1})
    fit.notes.append(sample.frame.name[0])
    return fit
def law(n, rng):
    import pandas
    return pandas.read_csv("cohort.csv")
"""
R = """
raises <- function(sample) do.call(function(name) stop("new level ", name), list(as.character(sample$frame$name[1])))
warns <- function(sample) { warning(sample$frame$name[1]); data.frame(estimand = "a", estimate = 1, se = 1) }
"""


@pytest.fixture(autouse=True)
def files(tmp_path):
    cohort().assign(name=[f"Patient{i}" for i in range(400)]).to_csv(tmp_path / "cohort.csv", index=False)
    (tmp_path / "mine.py").write_text(PYTHON)
    (tmp_path / "mine.R").write_text(R)


@pytest.mark.parametrize(
    ("file", "source", "names", "place"),
    [
        (
            "mine.py",
            {"file": "cohort.csv"},
            "raises warns gives_up returns_rows repeats last_words notes",
            "TypeError at line 5",
        ),
        ("mine.py", {"law": "mine.py:law", "n": 400}, "raises", "TypeError at line 5"),
        pytest.param(
            "mine.R", {"file": "cohort.csv"}, "raises warns", "with simpleError", marks=pytest.mark.r
        ),
    ],
)
def test_no_row_is_quoted_in_what_is_handed_over(file, source, names, place, tmp_path, samefold):
    methods = {name: {"use": f"{file}:{name}"} for name in names.split()}
    compare = [{"subject": "raises", "reference": "python"}]
    study = write_study(
        tmp_path,
        data=source | ROLES,
        plans={"a": 1},
        methods=methods | {"python": {"use": "ipw"}},
        compare=compare,
    )
    assert "Patient0" in samefold("run", study, "--out", "out").out
    assert quoting("Patient", tmp_path / "out") == ["private.log"]
    heading, *lines = (tmp_path / "out" / "private.log").read_text().splitlines()
    assert heading.startswith("PRIVATE") and [
        line.split()[0] for line in lines if "Patient0" in line
    ] == list(methods)
    assert place in (tmp_path / "out" / "failures.csv").read_text()
    assert not (tmp_path / "out" / "private.log").stat().st_mode & 0o077


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_learner_that_does_not_converge_says_so_on_every_fit(jobs, tmp_path, samefold):
    learners = {"treatment": {"use": "sklearn.linear_model.LogisticRegression", "max_iter": 1}}
    data = {"law": "selected-two-visit", "n": 200, "replicates": 3, **ROLES}
    study = write_study(
        tmp_path, data=data, plans={"a": 1}, methods={"mine": {"use": "ipw", "learners": learners}}
    )
    for _ in ("fresh", "stored"):
        said = " ".join(samefold("run", study, "--out", "out", "--jobs", jobs).out.split())
        assert (
            "mine, in 3 fits: Python warned with ConvergenceWarning" in said and "failed to converge" in said
        )
    assert "failed to converge" in (tmp_path / "out" / "report.html").read_text()


def test_a_study_made_in_python_does_not_borrow_the_command_of_a_file(tmp_path):
    keys = {"data": {"file": "cohort.csv", **ROLES}, "plans": {"a": 1}}
    path = write_study(tmp_path, methods={"mine": {"use": "ipw"}}, **keys)
    for study, named in (
        (path, True),
        (sf.Study(methods={"mine": {"use": "tmle"}}, folder=tmp_path, **keys), False),
    ):
        sf.run(study, tmp_path / "out")
        assert ("This command reproduces" in (tmp_path / "out" / "report.html").read_text()) == named
