"""Data that R's packages stop at, as they are given. Each is either avoided, and matches, or refused by name."""

import numpy as np
import pandas as pd
import pytest

import samefold as sf

pytestmark = pytest.mark.r
N = 200
RESERVED = ["s", "mm", "lib", "library", "index", "object", "Qstar", "observation.weights", "X", "family"]


@pytest.fixture
def compare(run_with_r):
    def gap(package, columns, plan=1, learners="glm", **roles):
        draw = np.random.default_rng(1)
        frame = pd.DataFrame({"W": draw.normal(size=N), "A": draw.integers(2, size=N)})
        frame = frame.assign(Y=draw.binomial(1, 0.3 + 0.3 * frame.A)).assign(**columns)
        baseline = [name for name in frame if name not in ("A", "Y", "clinic")]
        data = {"frame": frame, "baseline": baseline, "treatment": "A", "outcome": "Y", "folds": 2} | roles
        methods = {
            "python": {"use": "tmle", "conventions": package, "learners": learners},
            "r": {"use": "r:lmtp_tmle" if package == "lmtp" else "r:ltmle", "learners": learners},
        }
        results = run_with_r(sf.Study(data=data, plans={"plan": plan}, methods=methods)).results
        assert set(results.status) == {"ok"}, results.message.tolist()
        return np.ptp(results[["estimate", "se"]].to_numpy(), axis=0).max()

    return gap


def sites(*rare):
    return [*rare, *np.resize(["north", "south", "east"], N - len(rare))]


@pytest.mark.parametrize("package", ["ltmle", "lmtp"])
@pytest.mark.parametrize(
    "columns",
    [
        {"site": sites("west"), "region": pd.Categorical(sites("z")[::-1], ["z", "south", "east", "north"])},
        {"site": "only"},
        dict(zip(RESERVED, np.random.default_rng(2).normal(size=(len(RESERVED), N)), strict=True)),
    ],
    ids=["a level in one fold", "one level", "reserved names"],
)
def test_awkward_columns_match(compare, package, columns):
    assert compare(package, columns, learners=["glm", "mean"], folds=2 if package == "lmtp" else 1) < 1e-8


def test_fewer_clusters_than_inner_folds(compare):
    assert compare("lmtp", {"clinic": np.arange(N) % 4}, cluster="clinic") < 1e-8
    with pytest.raises(sf.InputError, match=r"fewer than two clusters.*`folds = 1`"):
        compare("lmtp", {"clinic": np.arange(N) % 2}, cluster="clinic")


def test_arms_keep_their_own_order_and_a_lone_arm_is_named(compare):
    arms = pd.Categorical(sites(), ["south", "unused", "north", "east"])
    assert compare("lmtp", {"A": arms}, plan="'north'") < 1e-8
    with pytest.raises(sf.InputError, match="The treatment 'A' has a value that fewer than two rows"):
        compare("lmtp", {"A": sites("west")}, plan="'north'")


def test_a_visit_with_no_event_is_named_before_r_runs(samefold, tmp_path):
    pd.DataFrame({"A": np.arange(N) % 2, "Y1": 0, "Y2": np.arange(N) % 3 == 0}).to_csv(tmp_path / "d.csv")
    assert samefold("init", "d.csv").status == 0
    printed = samefold("run", "d.toml", "--jobs", "1")
    assert "Nobody who follows 'always' has the event at visit 1." in " ".join(
        (printed.out + printed.err).split()
    )


def test_a_mean_near_zero_matches_though_ltmle_tests_it_against_the_least_outcome(samefold, tmp_path):
    draw = np.random.default_rng(3)
    pd.DataFrame({"A": np.arange(N) % 2, "Y": draw.normal(size=N)}).to_csv(tmp_path / "d.csv")
    assert samefold("init", "d.csv").status == 0
    assert samefold("run", "d.toml", "--jobs", "1").status == 0
    results = pd.read_parquet(tmp_path / "runs" / "d" / "results.parquet")
    assert results[results.method == "r"].p_value.notna().tolist() == [False, False, True]
