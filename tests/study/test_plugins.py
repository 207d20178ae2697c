import pytest
from cohorts import PLANS, ROLES, cohort, two_methods

import samefold as sf

PYTHON = """
import math, os, time
import pandas as pd

def row(**changes):
    return pd.DataFrame([{"estimand": "mean[a]", "estimate": 0.5, "se": 0.1, **changes}])

def sound(sample): return row()
def as_dict(sample): return {"estimand": "mean[a]", "estimate": 0.5, "se": 0.1}
def as_tuples(sample): return [("mean[a]", 0.5, 0.1)]
def raises(sample): return 1 / 0
def hangs(sample): time.sleep(60)
def exits(sample): os._exit(0)
def nothing(sample): return None
def no_se(sample): return row().drop(columns="se")
def text(sample): return row(estimate="high")
def not_finite(sample): return row(estimate=math.nan)
def negative_se(sample): return row(se=-1)
def inverted(sample): return row(lower=1, upper=0)
def repeated(sample): return pd.concat([row(), row()])
def short_stage(sample): return row(), {("influence", "a"): [1, 2]}
def other_limits(sample): return row(a=0.3, b=0.7)
def indexed(sample): return row().set_index("estimand")
"""
R = """
row <- function(estimate = 0.5, se = 0.1) data.frame(estimand = "mean[a]", estimate = estimate, se = se)
sound <- function(sample) { print("chatter"); row() }
raises <- function(sample) stop("no answer")
hangs <- function(sample) repeat {}
exits <- function(sample) quit(status = 0)
nothing <- function(sample) NULL
text <- function(sample) row("high")
not_finite <- function(sample) row(NA)
"""
EXPECTED = {
    "raises": ("error", "ZeroDivisionError at line 11|no answer"),
    "hangs": ("timeout", "no answer within 1.5 s"),
    "exits": ("crashed", "quit with status 0"),
    "nothing": ("error", "estimand, estimate and se"),
    "absent": ("error", "defines no function"),
    "no_se": ("error", "no usable column se"),
    "text": ("error", "other than numbers for estimate|the estimate nan"),
    "not_finite": ("error", "the estimate nan"),
    "negative_se": ("error", "standard error -1"),
    "inverted": ("error", "the interval 1 to 0"),
    "repeated": ("error", "several rows for an estimand: mean"),
    "other_limits": ("error", "look like limits"),
    "short_stage": ("error", "2 values for the stage"),
}


@pytest.mark.parametrize(
    ("file", "source"),
    [("mine.py", PYTHON), pytest.param("mine.R", R, marks=pytest.mark.r)],
    ids=["python", "r"],
)
def test_a_plug_in_that_goes_wrong_is_a_recorded_failure_that_names_it(file, source, tmp_path):
    (tmp_path / file).write_text(source)
    faulty = [name for name in EXPECTED if name in source or name == "absent"]
    sound = [name for name in ("sound", "as_dict", "as_tuples", "indexed") if name in source]
    methods = {
        name: {"use": f"{file}:{name}", "time_limit": 1.5 if name == "hangs" else 60}
        for name in [*faulty, *sound]
    }
    data = {"law": "selected-two-visit", "n": 100, **ROLES}
    run = sf.run(sf.Study(data=data, plans={"a": 1}, methods=methods, folder=tmp_path))
    assert run.exit_status == 1 and run.verdicts.headline.startswith("raises has no usable fit.")
    results = run.results.set_index("method")
    for name in faulty:
        assert results.status[name] == EXPECTED[name][0], name
        assert (
            results.message[[name]].str.contains(f"(?s){file}:{name} failed.*(?:{EXPECTED[name][1]})").all()
        ), results.message[name]
    for name in sound:
        assert results.loc[name, ["estimate", "upper"]].tolist() == pytest.approx([0.5, 0.6959964])


@pytest.mark.r
def test_both_languages_are_given_the_same_sample(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def fit(sample, power):\n"
        "    frame, plan = sample.frame, sample.plans['rule']\n"
        "    values = frame['my W'] ** power * sample.folds + plan[sample.nodes.treatment[1]] * "
        "(frame.site == 'é') + frame.pA1\n"
        "    return [('anything', values.mean(), values.std())]\n"
    )
    (tmp_path / "mine.R").write_text(
        "fit <- function(sample, power) {\n"
        "  frame <- sample$frame\n"
        "  values <- frame$`my W`^power * sample$folds + "
        "sample$plans$rule[[sample$nodes$treatment[2]]] * (frame$site == 'é') + frame$pA1\n"
        "  data.frame(estimand = 'anything', estimate = mean(values, na.rm = TRUE), se = sd(values, na.rm = TRUE))\n"
        "}\n"
    )
    frame = cohort().rename(columns={"W1": "my W"}).assign(site=["é", "e"] * 200)
    sides = ({"use": use, "arguments": {"power": 2}} for use in ("mine.py:fit", "mine.R:fit"))
    run = sf.run(
        two_methods(frame, *sides, roles=ROLES | {"baseline": ["my W"], "folds": 3}, folder=tmp_path)
    )
    assert run.paired.conclusion.tolist() == ["matches (estimate and se only)"]


def simulated(tmp_path, source, methods, replicates=3, **data):
    (tmp_path / "mine.py").write_text(source)
    data = {"law": "selected-two-visit", "n": 200, "replicates": replicates, **ROLES, **data}
    return sf.run(sf.Study(data=data, plans=PLANS, methods=methods, folder=tmp_path), jobs=1)


def test_a_method_that_always_fails_is_not_tried_for_ever(tmp_path):
    run = simulated(tmp_path, PYTHON, {"mine": {"use": "mine.py:raises"}, "python": {"use": "tmle"}}, 25)
    mine = run.results.query("method == 'mine'")
    assert len(mine) == 75 and mine.truth.notna().all()
    assert mine.message.str.startswith("Not attempted").tolist() == [False] * 60 + [True] * 15


def test_an_estimand_that_comes_and_goes_is_failed_where_it_is_absent(tmp_path):
    source = "def fit(sample): return [('a', 1, 1), ('b', 1, 1)][: 1 + sample.seed % 2]"
    results = simulated(tmp_path, source, {"mine": {"use": "mine.py:fit"}}, 12).results
    assert len(results) == 24 and set(results.query("estimand == 'b'").status) == {"ok", "error"}


LAW = """
import pandas as pd

def law(n, rng, effect):
    W, A = rng.normal(size=n), rng.integers(0, 2, n)
    return pd.DataFrame({"W": W, "A": A, "Y": W + effect * A + rng.normal(size=n)})

def broken(n, rng, effect):
    raise KeyError("W")
"""


def test_a_users_function_as_a_law(tmp_path):
    (tmp_path / "mine.py").write_text(LAW)
    data = {
        "n": 200,
        "replicates": 30,
        "parameters": {"effect": 2},
        "baseline": ["W"],
        "treatment": "A",
        "outcome": "Y",
        "truth": {"off": 0, "on": 2},
    }

    def study(**changes):
        return sf.Study(
            data=data | changes,
            plans={"off": 0, "on": 1},
            methods={"python": {"use": "tmle"}},
            folder=tmp_path,
        )

    run = sf.run(study(law="mine.py:law"), jobs=1)
    assert run.results.truth[:3].tolist() == [0, 2, 2] and run.truth.bias.abs().max() < 0.1
    with pytest.raises(sf.InputError, match=r"The law mine.py:broken raised KeyError at line 9"):
        sf.run(study(law="mine.py:broken"))
    with pytest.raises(sf.InputError, match="no plan or estimand 'of'"):
        sf.run(study(law="mine.py:law", truth={"of": 0}), jobs=1)
