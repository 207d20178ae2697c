import tomllib

import numpy as np
import pytest
from cohorts import KNOWN, PLANS, ROLES, SURVIVAL, cohort, continuous, two_methods, write_study
from scipy.special import expit

import samefold as sf
from samefold.causal.options.switches import SWITCHES

FOLDED = ROLES | {"folds": 3}
LTMLE, LMTP = {"conventions": "ltmle", "variance": "ic"}, {"conventions": "lmtp"}
SINGLE = SURVIVAL | {"treatment": "A1", "folds": 2}
WEIGHTED = {"roles": ROLES | {"weights": "w"}}


def surviving():
    return cohort(600, law="survival-three-visit")


def clustered(count):
    return {
        "frame": cohort().assign(id=np.sqrt(np.arange(400) * count**2 / 400).astype(int)),
        "roles": ROLES | {"cluster": "id"},
    }


def rare():
    frame = cohort(150, seed=4)
    return frame.assign(Y=frame.Y * (frame.W1 > 0.6))


DOSES = {
    "frame": cohort(law="arms"),
    "roles": {"baseline": ["W1", "W2"], "treatment": "A", "outcome": "Y", "folds": 2},
    "plans": {"a": "min(A + 1, 2)"},
}
ONE_VISIT = {
    "frame": cohort(30, law="clustered"),
    "roles": {"baseline": ["W1", "W2"], "treatment": "A", "outcome": "Y", "folds": 2},
    "plans": {"a": 0, "b": 1},
}
DRTMLE = {"use": "dr_tmle", "conventions": "drtmle"}
# For each switch: its other value, the options that both sides share, and data on which it matters.
FLIPS = {
    "cross_fit": (False, LMTP, {"roles": FOLDED}),
    "cross_fit_mechanism": (False, LMTP, {"roles": FOLDED}),
    "bound_rows": ("observed", {"variance": "ic"}, {"frame": cohort(120)}),
    "ensemble_weights": ("all", {"learners": {"outcome": ["glm", "mean"]}, "variance": "ic"}, ONE_VISIT),
    "centred_odds_ratio": (False, LTMLE, WEIGHTED | {"contrasts": ["odds_ratio"]}),
    "dr_targeting": ("joint", DRTMLE, ONE_VISIT),
    "dr_rounds": (1, DRTMLE, ONE_VISIT),
    "clip_reduced": (True, DRTMLE, ONE_VISIT),
    "mechanism": ("propensity", LMTP, {"roles": FOLDED}),
    "multinomial": (True, LMTP | {"mechanism": "propensity"}, DOSES),
    "calibrate": (
        False,
        {"learners": {"treatment": "sklearn.neighbors.KNeighborsRegressor"}},
        {"roles": FOLDED},
    ),
    "find_absorbing": (
        True,
        LTMLE | {"formulas": {"treatment": "W1"}},
        {"frame": cohort().assign(A2=lambda f: np.maximum(f.A1, f.A2)), "plans": {"a": 0}},
    ),
    "dose_splines": (True, LMTP, DOSES),
    "mtp": (False, LMTP, {"roles": FOLDED}),
    "ratio_floor": (False, LMTP | {"mtp": False}, {"roles": FOLDED}),
    "trim": (0.9, LMTP, {"roles": FOLDED}),
    "probability_bounds": ((0.2, 1.0), LTMLE, {}),
    "bounds_on": ("factor", LTMLE | {"probability_bounds": [0.2, 1]}, {}),
    "censoring_covariates": (True, LMTP, {"frame": surviving(), "roles": SINGLE, "plans": {"a": 1}}),
    "history": (0, {}, {"frame": surviving(), "roles": SURVIVAL, "plans": {"a": 1}}),
    "keep_baseline_treatment": (
        True,
        LMTP | {"history": 0},
        {"frame": surviving(), "roles": SINGLE, "plans": {"a": 1}},
    ),
    "stratify": (True, LTMLE, {}),
    "learner_weights": (False, LTMLE, WEIGHTED),
    "scale_weights": (True, LTMLE, {"frame": cohort().assign(w=lambda f: 300 * f.w), **WEIGHTED}),
    "step_halving": (True, LTMLE, {"frame": cohort().assign(w=lambda f: 300 * f.w), **WEIGHTED}),
    "glm_iterations": (2, LTMLE, {}),
    "rescale_proportions": (
        True,
        LTMLE,
        {"frame": continuous(cohort()).assign(Y=lambda f: expit(f.Y / 10 - 2))},
    ),
    "survival_scale": (
        "risk",
        LMTP | {"learners": {"outcome": ["glm", "mean"]}},
        {"frame": surviving(), "roles": SURVIVAL | {"folds": 2}, "plans": {"a": 1}},
    ),
    "link": ("identity", LTMLE, {}),
    "predict_at": ("current", LTMLE, {}),
    "baseline_treatment": (
        "once",
        LMTP,
        {
            "frame": surviving().assign(A1=lambda f: f.A1 + f.index / 600),
            "roles": SINGLE,
            "plans": {"a": "A1 + 0.2"},
        },
    ),
    "merge_visits": (
        False,
        LTMLE,
        {"roles": ROLES | {"covariates": [[], []]}, "plans": {"a": [1, "W1 > 0"]}},
    ),
    "skip_flat_responses": (
        False,
        LTMLE | {"solver": "irls", "use": "gcomp", "stratify": True},
        {"frame": cohort().assign(Y=lambda f: f.Y * f.A2), "plans": {"a": 0}},
    ),
    "initial_clip": (0.3, LTMLE, {}),
    "targeting": ("pooled", LMTP, {"roles": FOLDED}),
    "fluctuation": ("covariate", LTMLE, {}),
    "solver": (
        "solved",
        LMTP | {"mtp": False},
        {"frame": "divergent", "roles": ROLES | {"folds": "fold"}, "plans": {"a": 1}},
    ),
    "targeted_clip": (0.3, LTMLE, {}),
    "normalise": (False, LTMLE | {"use": "ipw"}, {}),
    "normalise_curve": (True, LTMLE | {"use": "ipw"}, {}),
    "clip_estimate": (
        True,
        LTMLE | {"use": "ipw", "normalise": False, "learners": "mean"},
        {
            "frame": cohort().assign(Y=lambda f: np.maximum(f.Y, f.A2 == f.A1), A2=lambda f: f.A1),
            "plans": {"a": 1},
        },
    ),
    "centred": (True, LMTP, WEIGHTED),
    "cluster_variance": ("means", LTMLE, clustered(50)),
    "variance": ("tmle", LTMLE, {}),
    "ratio_scale": ("identity", LTMLE, {"contrasts": ["ratio"]}),
    "quantile": ("normal", LTMLE, clustered(50)),
    "risk_interval": ("score", LTMLE, {}),
    "min_clusters": (60, LTMLE, clustered(50)),
    "clip_interval": (False, LTMLE, {"frame": rare()}),
}


def explained(subject, reference, frame=None, **keys):
    if isinstance(frame, str):
        from pathlib import Path

        import pandas as pd

        frame = pd.read_csv(Path(__file__).parents[1] / "parity" / "cases" / "divergent_fluctuation.csv")
    return sf.run(two_methods(cohort() if frame is None else frame, subject, reference, **keys)).explain()


def test_every_switch_that_changes_a_number_is_tried():
    assert SWITCHES.keys() - FLIPS.keys() == {
        "truncate_outcome"
    }  # it decides between an answer and a refusal


@pytest.mark.parametrize("switch", FLIPS)
def test_one_flipped_switch_is_named_with_its_stage(switch):
    value, shared, keys = FLIPS[switch]
    found = explained({"use": "tmle", **shared, switch: value}, {"use": "tmle", **shared}, **keys)
    assert list(found.switches) == [switch], found
    assert found.first.stage == SWITCHES[switch].stage, found


def test_an_outcome_past_its_range_is_truncated_or_refused():
    frame, options = continuous(cohort()), {"outcome_range": [19, 24]}
    truncated = sf.tmle(frame, sf.Nodes(**ROLES), PLANS, truncate_outcome=True, **options)
    assert truncated.table.equals(
        sf.tmle(frame.assign(Y=frame.Y.clip(19, 24)), sf.Nodes(**ROLES), PLANS, **options).table
    )


def closes_the_gap(found, subject, reference, run, **keys):
    lines = tomllib.loads(found.lines)["methods"]["python"]
    return run(two_methods(cohort(), subject | lines, reference, **keys)).verdicts.passed


@pytest.mark.r
def test_two_flipped_at_once(run_with_r):
    subject, reference = (
        {"use": "tmle", **LTMLE, "stratify": True, "link": "identity"},
        {"use": "r:ltmle", "variance": "ic"},
    )
    found = explained(subject, reference)
    assert found.switches == {"stratify": False, "link": "logit"}
    assert found.first.node.startswith("visit 1 (A1, C1)") and len(found.worst_rows) == 5
    assert closes_the_gap(found, subject, reference, run_with_r)


@pytest.mark.r
@pytest.mark.parametrize(
    ("reference", "needed"),
    [
        ({"use": "r:ltmle"}, {"cross_fit", "probability_bounds", "predict_at", "risk_interval"}),
        (
            {"use": "r:lmtp_tmle", "inner_folds": 2},
            {"mechanism", "mtp", "link", "targeting", "centred", "learner_weights", "risk_interval"},
        ),
    ],
)
def test_pythons_defaults_against_a_packages(reference, needed, run_with_r):
    keys = {"roles": FOLDED | {"weights": "w"}}
    found = explained({"use": "tmle"}, reference, **keys)
    assert needed <= found.switches.keys() and len(found.switches) <= len(needed) + 3
    assert closes_the_gap(found, {"use": "tmle"}, reference, run_with_r, **keys)
    assert 'conventions = "l' in repr(found)


@pytest.mark.r
@pytest.mark.parametrize(
    ("python", "r", "shared"),
    [
        ("tmle", "r:ltmle", {"variance": "ic"}),
        ("tmle", "r:lmtp_tmle", {"inner_folds": 2}),
        ("sdr", "r:lmtp_sdr", {"inner_folds": 2}),
        ("survival_curve", "r:lmtp_survival", {"inner_folds": 2}),
        (
            "msm",
            "r:ltmleMSM",
            {"model": "on", "summaries": {"on": {"never": 0, "rule": 1}}, "horizons": [2, 3]},
        ),
    ],
)
def test_every_stage_that_r_exposes_agrees_until_a_switch_is_flipped(python, r, shared):
    frame = surviving().assign(id=lambda f: f.index // 4, w=lambda f: 1 + f.W)
    keys = {
        "roles": SURVIVAL | {"folds": 2, "cluster": "id", "weights": "w"},
        "plans": {"never": 0, "rule": [1, "L2", "L3"]},
    }
    subject = {
        "use": python,
        "conventions": "ltmle" if "ltmle" in r else "lmtp",
        **shared,
        "quantile": "t_below_40",
        "min_clusters": 200,
    }
    found = explained(subject, {"use": r, **shared}, frame, **keys)
    states = [(check.stage, check.state) for check in found.checks]
    assert states[-1] == ("interval", "differs") and "differs" not in dict(states[:-1]).values(), found
    assert states.count(("mechanism", "agrees")) == states.count(("regression", "agrees")) == 3
    assert found.switches == {"min_clusters": 0}


def settled():
    frame = cohort()
    return frame.assign(A2=frame.A2.mask(frame.L2 > 1.5, 1), Y=frame.Y.mask(frame.L2 < -1.2, 0))


CERTAIN = [{"node": "A2", "when": "L2 > 1.5", "value": 1}, {"node": "Y", "when": "L2 < -1.2", "value": 0}]
TOGETHER = {"baseline": ["W"], "treatment": [["A1", "A2"]], "outcome": "Y", "folds": 2}


@pytest.mark.r
@pytest.mark.parametrize(
    ("r", "frame", "roles", "plans"),
    [
        ("r:lmtp_tmle", cohort, FOLDED, {"nudged": {"ipsi": 2}}),
        (
            "r:lmtp_tmle",
            lambda: cohort(law="first-treatment-only"),
            TOGETHER,
            {"less": [["max(A1 - 1, 0)", "A2"]]},
        ),
        ("r:ltmle", settled, ROLES | {"deterministic": CERTAIN}, {"always": 1}),
    ],
    ids=["incremental", "two treatments", "deterministic"],
)
def test_a_switch_is_found_under_every_kind_of_plan_and_node(r, frame, roles, plans):
    shared = {"variance": "ic", "inner_folds": 2}
    subject = {"use": "tmle", "conventions": "ltmle" if "ltmle" in r else "lmtp", **shared}
    keys = {"roles": roles, "plans": plans}
    assert explained(subject, {"use": r, **shared}, frame(), **keys).agree
    found = explained(subject | {"initial_clip": 0.4}, {"use": r, **shared}, frame(), **keys)
    assert (found.first.stage, list(found.switches)) == ("regression", ["initial_clip"]), found


POOLED = '''
"""A cross-fitted TMLE with known mechanisms, written apart from samefold's engine."""
import numpy as np
import statsmodels.api as sm
from scipy.optimize import brentq
from scipy.special import expit, logit

def fit(sample, tolerance=1e-12):
    d, rows = sample.frame, []
    for name, plan in sample.plans.items():
        histories = {2: ["W1", "W2", "A1", "L2", "A2"], 1: ["W1", "W2", "A1"]}
        initial = {t: np.full(len(d), np.nan) for t in histories}
        for fold in set(sample.folds):
            response = d.Y
            for t, columns in histories.items():
                training = (sample.folds != fold) & (d[f"C{t}"] == 1)
                design = sm.add_constant(d[columns])
                model = sm.GLM(response[training], design[training], sm.families.Binomial()).fit(tol=1e-12)
                response = model.predict(design.assign(**{f"A{t}": plan[f"A{t}"]}))
                initial[t] = np.where(sample.folds == fold, response, initial[t])
        ratios = []
        for t in (1, 2):
            chance = d[f"pC{t}"] * d[f"pA{t}"].where(d[f"A{t}"] == 1, 1 - d[f"pA{t}"])
            ratios.append(((d[f"A{t}"] == plan[f"A{t}"]) * d[f"C{t}"] / chance).fillna(0))
        response, curve = d.Y, 0
        for t, weight in ((2, ratios[0] * ratios[1]), (1, ratios[0])):
            moved = lambda epsilon: expit(logit(initial[t]) + epsilon)
            epsilon = brentq(lambda e: np.nansum(weight * (response - moved(e))), -5, 5, xtol=1e-14)
            epsilon = round(epsilon / tolerance) * tolerance
            curve = curve + np.nan_to_num(weight * (response - moved(epsilon)))
            response = moved(epsilon)
        rows.append((f"mean[{name}]", response.mean(), (curve + response).std(ddof=1) / len(d) ** 0.5))
    return rows
'''


@pytest.mark.r
def test_a_plug_in_that_pools_its_targeting(samefold, tmp_path):
    cohort().to_csv(tmp_path / "cohort.csv", index=False)
    (tmp_path / "mine.py").write_text(POOLED)
    study = write_study(
        tmp_path,
        data={"file": "cohort.csv", **FOLDED, **KNOWN},
        plans=PLANS,
        methods={"mine": {"use": "mine.py:fit"}, "r": {"use": "r:lmtp_tmle", "inner_folds": 2}},
        compare=[{"subject": "mine", "reference": "r"}],
    )
    ran = samefold("run", study, "--out", "out")
    assert ran.status == 1 and "samefold explain out" in ran.out
    said = samefold("explain", "out")
    assert said.status == 0 and "not exposed by mine" in said.out
    lines = tomllib.loads(said.out[said.out.index("[methods.") :])["methods"]["like_mine"]
    assert lines == {
        "use": "tmle",
        "conventions": "lmtp",
        "inner_folds": 2,
        "link": "logit",
        "targeting": "pooled",
    }
    assert "targeting = &#34;pooled&#34;" in (tmp_path / "out" / "report.html").read_text()


def test_a_loose_solver_is_recognised(tmp_path):
    (tmp_path / "mine.py").write_text(POOLED)
    mine = {"use": "mine.py:fit", "arguments": {"tolerance": 1e-3}}
    textbook = {"use": "tmle", "quantile": "normal", "risk_interval": "wald"}
    found = explained(mine, textbook, roles=FOLDED | KNOWN, folder=tmp_path)
    assert not found.agree and not found.switches and "If python has a tolerance" in " ".join(found.findings)


def test_a_large_gap_between_plug_ins_is_not_blamed_on_a_solver(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import samefold as sf\n"
        "def fit(sample, shift, se=1):\n"
        "    table = sf.tmle(sample.frame, sample.nodes, {'a': 1}).table[['estimand', 'estimate', 'se']]\n"
        "    return table.assign(estimate=table.estimate + shift, se=table.se * se)\n"
    )
    for se in (1, 1e4):  # the second makes 0.18 a small share of the standard error
        sides = ({"use": "mine.py:fit", "arguments": {"shift": shift, "se": se}} for shift in (0.18, 2e-5))
        found = explained(*sides, plans={"a": 1}, folder=tmp_path)
        assert found.first.stage == "estimate" and "solver" not in " ".join(found.findings)


def test_a_p_value_or_an_absent_estimand_is_explained(tmp_path):
    (tmp_path / "mine.py").write_text("def fit(sample, rows): return rows")
    row = {"estimand": "a", "estimate": 0.5, "se": 0.2, "p_value": 0.01}

    def between(*tables):
        return explained(*({"use": "mine.py:fit", "arguments": {"rows": t}} for t in tables), folder=tmp_path)

    assert between([row | {"p_value": 0.005}], [row]).first.stage == "p-value"
    found = between([row], [row, row | {"estimand": "b"}])
    assert not found.agree and "no counterpart of b" in found.findings[0]


def test_a_plug_in_can_show_its_stages(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import samefold as sf\n"
        "def fit(sample):\n"
        "    fit = sf.tmle(sample.frame, sample.nodes, {'a': 1}, fluctuation='covariate', stages=True)\n"
        "    return fit.table, {tuple(stage): values for stage, values in fit.stages.items()}\n"
    )
    found = explained({"use": "mine.py:fit"}, {"use": "tmle"}, plans={"a": 1}, folder=tmp_path)
    assert (found.first.stage, found.first.node) == ("targeting", "visit 2 (Y), plan a")
    assert found.switches == {"fluctuation": "covariate"}


def test_the_worst_replicate_is_chosen_and_a_changed_file_is_noticed(samefold, tmp_path):
    import pandas as pd

    keys = {"plans": PLANS, "methods": {"a": {"use": "tmle"}, "b": {"use": "tmle", "stratify": True}}}
    study = write_study(
        tmp_path, data={"law": "selected-two-visit", "n": 300, "replicates": 6, **ROLES}, **keys
    )
    assert samefold("run", study, "--out", "drawn", "--jobs", 1).status == 0
    results = pd.read_parquet(tmp_path / "drawn" / "results.parquet").set_index(
        ["method", "replicate", "estimand"]
    )
    gaps = (
        results.loc["a", ["estimate", "se", "lower", "upper"]]
        - results.loc["b", ["estimate", "se", "lower", "upper"]]
    ).abs()
    assert samefold("explain", "drawn").out.startswith(
        f"Replicate {gaps.max(axis=1).idxmax()[0]} of main: a and b first part"
    )
    assert samefold("explain", "drawn", "--replicate", 2).out.startswith("Replicate 2 ")
    assert "Its replicates are 0 to 5" in samefold("explain", "drawn", "--replicate", 6).err

    cohort().to_csv(tmp_path / "cohort.csv", index=False)
    samefold("run", write_study(tmp_path, data={"file": "cohort.csv", **ROLES}, **keys), "--out", "read")
    cohort(seed=1).to_csv(tmp_path / "cohort.csv", index=False)
    assert "no longer gives the numbers" in samefold("explain", "read").err
    assert samefold("explain", tmp_path).status == 2


def test_the_report_holds_no_rows_unless_asked(tmp_path):
    study = two_methods(cohort(), {"use": "tmle"}, {"use": "tmle", "stratify": True})
    worst = f"{sf.run(study).explain().worst_rows.row[0]}<"
    for show_rows in (False, True):
        sf.run(study, tmp_path, show_rows=show_rows)
        page = (tmp_path / "report.html").read_text()
        assert "first part in the mechanism stage" in page
        assert (">row<" in page and worst in page) == show_rows
