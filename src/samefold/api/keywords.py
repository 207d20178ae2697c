"""The estimators' keywords, in the form that an editor can read. A test holds them to the tables of options."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Required, TypedDict

from samefold.causal.options.switches import Variance


class Weighting(TypedDict, total=False):
    folds: int | str | None
    contrasts: Sequence[Literal["difference", "ratio", "odds_ratio"]]
    weighted: bool
    known: bool
    seed: int
    stages: bool
    conventions: str | None
    learners: Any
    formulas: Any
    inner_folds: int
    outcome_range: Sequence[float] | None
    resamples: int
    cross_fit: bool | None
    cross_fit_mechanism: bool
    mechanism: Literal["propensity", "classifier"]
    multinomial: bool
    calibrate: bool
    find_absorbing: bool
    dose_splines: bool
    mtp: bool | Literal["guess"] | None
    ratio_floor: bool
    trim: float
    probability_bounds: Sequence[float] | None
    bound_rows: Literal["followers", "observed", "all"]
    bounds_on: Literal["product", "factor"]
    censoring_covariates: bool
    history: int | None
    keep_baseline_treatment: bool
    stratify: bool | Literal["outcome"]
    learner_weights: bool
    scale_weights: bool
    step_halving: bool
    glm_iterations: int
    truncate_outcome: bool
    rescale_proportions: bool
    survival_scale: Literal["risk", "event_free"]
    baseline_treatment: Literal["once", "every_visit"]
    clip_estimate: bool
    centred: bool
    centred_odds_ratio: bool
    cluster_variance: Literal["sums", "means"]
    variance: Variance
    ratio_scale: Literal["log", "identity"]
    quantile: Literal["t_effective", "t_below_40", "t_below_100", "normal"]
    risk_interval: Literal["score", "wald"]
    min_clusters: int
    clip_interval: bool


class Ipw(Weighting, total=False):
    skip_flat_responses: bool
    normalise: bool
    normalise_curve: bool


class Sdr(Weighting, total=False):
    predict_at: Literal["current", "all"]
    merge_visits: bool
    ensemble_weights: Literal["training", "all"]


class Gcomp(Sdr, total=False):
    link: Literal["logit", "identity"]
    skip_flat_responses: bool
    initial_clip: float


class DrTmle(Gcomp, total=False):
    targeted_clip: float
    dr_targeting: Literal["joint", "by_arm"]
    dr_rounds: int
    clip_reduced: bool


class Tmle(Gcomp, total=False):
    targeting: Literal["pooled", "training"]
    fluctuation: Literal["weight", "covariate"]
    solver: Literal["solved", "irls", "irls_then_solved"]
    targeted_clip: float


class Curve(Tmle, total=False):
    estimator: Literal["tmle", "sdr"]


class Msm(Tmle, total=False):
    model: Required[str]
    summaries: Mapping[str, Mapping[str, float | Sequence[float]]]
    horizons: Sequence[int] | None
    plan_weights: Literal["empirical", "equal"]


class Trial(TypedDict, total=False):
    seed: int
    variance: Literal["subject", "set", "model", "bootstrap"]
    bootstrap: int | None
    interval: Literal["wald", "percentile"]
    min_events: int


class Cox(Trial, total=False):
    ties: Literal["efron", "breslow"]
    covariates: Sequence[str] | None


class PerProtocol(Cox, total=False):
    weight_controls: bool
    initiation: Sequence[str] | None


class Rmst(Trial, total=False):
    horizon: float | Literal["longest"] | None
    clip_interval: bool


class RmstIpw(Rmst, total=False):
    initiation: Sequence[str] | None


class RmstStandardised(Rmst, PerProtocol, total=False):
    outcome_model: Literal["by_arm", "pooled"]


class Stratification(Cox, total=False):
    censor: bool
    classes: int
    by_propensity: bool
    quantiles: Literal["visit", "cohort"]
    controls: int | Literal["all"]


class RiskSetMatching(Cox, total=False):
    censor: bool
    caliper: float | Literal["none"]
    replace: bool
    order: Literal["random", "subject"]
