"""Fits on which a changed default matters. Run by a release's Python, this records that release's numbers:

PYTHONPATH=tests RELEASE/.venv/bin/python tests/estimators/former_cases.py > tests/estimators/RELEASE.json
"""

import json

import numpy as np
from cohorts import NODES, SURVIVAL, cohort, numbers

import samefold as sf

PLANS = {"never": 0, "always": 1}
VISITS = sf.VisitRoles(
    subject="id", start="start", stop="stop", event="event", treatment="A", baseline=["V"], covariates=["L"]
)
MODEL = {"summaries": {"on": PLANS}, "horizons": [2, 3]}


def poor():
    return cohort(500, law="survival-three-visit", overlap="poor"), sf.Nodes(**SURVIVAL), PLANS


def never_stops():
    frame = cohort(500, law="survival-three-visit")
    frame = frame.assign(
        A2=np.maximum(frame.A1, frame.A2), A3=np.maximum(np.maximum(frame.A1, frame.A2), frame.A3)
    )
    return frame, sf.Nodes(**SURVIVAL), PLANS


def few_clusters():
    nodes = sf.Nodes(baseline=["W1", "W2"], treatment="A", outcome="Y", cluster="id")
    return cohort(10, seed=123, law="clustered").assign(W1=lambda f: f.W1 + 2 * f.A), nodes, PLANS


def rare():
    return cohort(150, seed=4).assign(Y=lambda f: f.Y * (f.W1 > 1.2)), NODES, PLANS


def doses(plan):
    nodes = sf.Nodes(baseline=["W"], covariates=[[], ["L2"]], treatment=["A1", "A2"], outcome="Y")
    frame = cohort(law="first-treatment-only").assign(lower=lambda f: np.maximum(f.A1 - 1, 0))
    return frame, nodes, {"lower": plan}


def continuous_dose():
    return cohort().dropna(), sf.Nodes(baseline=["W1"], treatment="L2", outcome="Y"), {"less": "0.8 * L2"}


def visits(n, seed=0):
    frame = cohort(n, seed, law="visits-continuous")
    treated_early = frame.groupby("id").A.transform("first") == 1
    return frame[~treated_early | (frame.start < 3)], VISITS


def two_covariates():
    frame = cohort(500, law="visits-continuous").assign(V=lambda f: np.sin(f.id))
    return frame, VISITS


# Each case: the method, its data, and the options that the user set.
CASES = {
    **{f"{use}, poor overlap": (use, poor, {}) for use in ("tmle", "sdr", "ipw", "survival_curve")},
    "gcomp": ("gcomp", poor, {"resamples": 20}),
    "msm": ("msm", poor, {"model": "on + visit", **MODEL}),
    "msm with a covariate": ("msm", poor, {"model": "on + W", **MODEL}),
    "never stops": ("tmle", never_stops, {"learners": {"treatment": ["glm", "mean"]}}),
    **{
        use: (use, few_clusters, {"folds": 5}) for use in ("point_tmle", "cv_tmle", "fold_cv_tmle", "dr_tmle")
    },
    "jackknife": ("point_tmle", few_clusters, {"variance": "jackknife"}),
    "trees": ("sdr", poor, {"learners": "sklearn.tree.DecisionTreeRegressor", "folds": 2}),
    "rare": ("sdr", rare, {}),
    "whole doses": ("tmle", lambda: doses(["max(A1 - 1, 0)", "A2"]), {}),
    "columns": ("tmle", lambda: doses({"columns": ["lower", "A2"]}), {}),
    "continuous dose": ("sdr", continuous_dose, {}),
    "stratification": ("sequential_stratification", two_covariates, {"bootstrap": 20}),
    **{use: (use, lambda: visits(300), {}) for use in ("rmst_standardised", "rmst_ipw")},
    "few events": ("stacked_itt", lambda: visits(20), {}),
}
UNDER_PRESETS = {
    "ltmle's": ("tmle", poor, {"conventions": "ltmle"}),
    "lmtp's": ("sdr", lambda: doses(["max(A1 - 1, 0)", "A2"]), {"conventions": "lmtp", "folds": 2}),
}


def fit(case, **laid_under):
    use, data, options = (CASES | UNDER_PRESETS)[case]
    found = getattr(sf, use)(*data(), **laid_under | options)
    return np.column_stack([numbers(found), found.table.df.clip(upper=1e9)])


if __name__ == "__main__":
    lines = (f" {json.dumps(case)}: {json.dumps(fit(case).tolist())}" for case in CASES | UNDER_PRESETS)
    print("{\n" + ",\n".join(lines) + "\n}")
