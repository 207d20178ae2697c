"""Every option of the sequential estimators.

A field's `Switch` says which stage of a fit it first changes. Each R package's preset gives some of them other values.
`explain` and docs/conventions.md are made from this one table.
"""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from samefold.core.settings import Settings

Share = Annotated[float, Field(ge=0, le=1)]
Variance = Literal["auto", "ic", "refit", "tmle", "adaptive", "jackknife", "bootstrap", "none"] | None
Margin = Annotated[float, Field(ge=0, lt=0.5)]


class Switch(NamedTuple):
    stage: str
    meaning: str
    others: tuple[Any, ...] = ()  # that `explain` tries, besides the default and the presets'


class Options(Settings):
    conventions: str | None = Field(
        default=None, description="An R package whose choices every switch takes, unless it is set."
    )
    learners: Any = Field(
        default=None,
        description="One learner, or a list for a Super Learner; for all nodes, or by kind. Unset, a GLM.",
    )
    formulas: Any = Field(
        default=None, description="One formula for all nodes, or some by kind and visit. Unset, main terms."
    )
    inner_folds: Annotated[int, Field(ge=2)] = Field(default=10, description="A Super Learner's folds.")
    outcome_range: tuple[float, float] | None = Field(
        default=None, description="The range that is scaled to 0 and 1. Unset, the observed one."
    )
    resamples: Annotated[int, Field(ge=20)] = Field(default=200, description="For a bootstrap.")

    cross_fit: Annotated[
        bool | None,
        Switch(
            "folds",
            "Predict each row from the other folds. Unset: yes if `folds` is given or a learner is not parametric.",
        ),
    ] = None
    mechanism: Annotated[
        Literal["propensity", "classifier"],
        Switch(
            "mechanism",
            "Model each treatment and censoring node, or classify planned against observed rows. "
            "A continuous treatment always takes the classifier.",
        ),
    ] = "propensity"
    cross_fit_mechanism: Annotated[
        bool, Switch("mechanism", "Under `cross_fit`, cross-fit the mechanism as well as the regressions.")
    ] = True
    multinomial: Annotated[
        bool,
        Switch(
            "mechanism",
            "Give a treatment with three values or more a multinomial model, not one of each value against the rest.",
        ),
    ] = True
    calibrate: Annotated[
        bool,
        Switch("mechanism", "Recalibrate the held-out probabilities of a learner that is not parametric."),
    ] = True
    find_absorbing: Annotated[
        bool,
        Switch(
            "mechanism",
            "Where nobody ever leaves a value of the treatment, take staying on it as certain, not as modelled.",
        ),
    ] = True
    dose_splines: Annotated[
        bool,
        Switch(
            "mechanism",
            "Where no formula is given, let a numeric dose enter the classifier and the regressions as a spline.",
        ),
    ] = True
    mtp: Annotated[
        bool | Literal["guess"] | None,
        Switch(
            "mechanism",
            "Treat the plan as a function of the natural treatment, so that rows off the plan keep weight. "
            "Unset: yes if it reads that treatment; of a plan given as columns, you are asked. "
            '`"guess"` takes such columns for a shift if they prescribe some value only to those who have it.',
        ),
    ] = None
    ratio_floor: Annotated[
        bool, Switch("mechanism", "With `mtp = false`, raise a follower's classified ratio to 1.")
    ] = False
    trim: Annotated[
        Share, Switch("mechanism", "Cap estimated per-visit ratios at this quantile of them all.", (0.99,))
    ] = 1.0
    probability_bounds: Annotated[
        tuple[Share, Share] | None,
        Switch(
            "mechanism",
            "Bounds on the probability of following the plan and staying observed. Unset: a lower bound that "
            "falls as the sample grows.",
            ((1e-8, 1.0), (0.025, 1.0), (0.05, 1.0)),
        ),
    ] = None
    bound_rows: Annotated[
        Literal["followers", "observed", "all"],
        Switch(
            "mechanism",
            "The n of the lower bound 5 / (√n ln n), where `probability_bounds` is unset: from the rarest plan's "
            "followers, with no bound on known probabilities; the rows with an outcome; or all rows.",
        ),
    ] = "followers"
    bounds_on: Annotated[
        Literal["product", "factor"],
        Switch("mechanism", "Bound the running product, or each node's probability.", ("factor",)),
    ] = "product"
    censoring_covariates: Annotated[
        bool,
        Switch("mechanism", "Under one baseline treatment, give the mechanism the time-varying covariates."),
    ] = True
    history: Annotated[
        Annotated[int, Field(ge=0)] | None,
        Switch("mechanism", "Earlier visits whose covariates a model sees. Unset: all.", (0, 1)),
    ] = None
    keep_baseline_treatment: Annotated[
        bool, Switch("regression", "Keep one baseline treatment in every model, whatever `history` says.")
    ] = True
    stratify: Annotated[
        bool | Literal["outcome"],
        Switch(
            "mechanism",
            'Fit models on the plan\'s followers only; `"outcome"` does so for the regressions alone.',
            (True, "outcome"),
        ),
    ] = False
    learner_weights: Annotated[bool, Switch("mechanism", "Give the observation weights to the learners.")] = (
        True
    )
    scale_weights: Annotated[
        bool, Switch("mechanism", "Scale weights to mean one before a learner sees them.")
    ] = True
    step_halving: Annotated[bool, Switch("mechanism", "Shorten a GLM step that raises the deviance.")] = True
    glm_iterations: Annotated[
        Annotated[int, Field(ge=1)], Switch("mechanism", "The most steps that a GLM takes.")
    ] = 100
    truncate_outcome: Annotated[
        bool, Switch("regression", "Truncate outcomes outside `outcome_range`, not refuse them.")
    ] = False
    rescale_proportions: Annotated[
        bool, Switch("regression", "Stretch a continuous outcome within 0 and 1 to its own range.")
    ] = True
    survival_scale: Annotated[
        Literal["risk", "event_free"],
        Switch("regression", "What is modelled for a survival outcome. The risk is always reported."),
    ] = "risk"
    link: Annotated[
        Literal["logit", "identity"],
        Switch("regression", "The link for every response but a binary outcome itself."),
    ] = "logit"
    ensemble_weights: Annotated[
        Literal["training", "all"],
        Switch(
            "regression",
            "Choose a regression's Super Learner weights on each fold's training rows, or on all rows.",
        ),
    ] = "training"
    predict_at: Annotated[
        Literal["current", "all"],
        Switch("regression", "Which treatments are set to the plan's when predicting."),
    ] = "current"
    baseline_treatment: Annotated[
        Literal["once", "every_visit"],
        Switch("regression", "When the plan is applied to one baseline treatment."),
    ] = "once"
    merge_visits: Annotated[
        bool, Switch("regression", "Use one regression for visits with nothing measured between them.")
    ] = False
    skip_flat_responses: Annotated[
        bool, Switch("regression", "Predict a constant for a response that spans less than 1e-4.")
    ] = False
    initial_clip: Annotated[
        Margin,
        Switch("regression", "Keep initial predictions this far from 0 and 1. SDR never clips.", (5e-4,)),
    ] = 1e-9
    targeting: Annotated[
        Literal["pooled", "training"],
        Switch(
            "targeting",
            "Fit one fluctuation on all held-out predictions, or one per fold on its training rows.",
        ),
    ] = "pooled"
    fluctuation: Annotated[
        Literal["weight", "covariate"],
        Switch("targeting", "How the inverse probability enters the fluctuation.", ("covariate",)),
    ] = "weight"
    solver: Annotated[
        Literal["solved", "irls", "irls_then_solved"],
        Switch(
            "targeting",
            "Solve the fluctuation's score, accept wherever `glm` stops, or solve only if that is far off.",
        ),
    ] = "solved"
    targeted_clip: Annotated[
        Margin, Switch("targeting", "Keep targeted predictions this far from 0 and 1.", (5e-4,))
    ] = 0.0
    dr_targeting: Annotated[
        Literal["joint", "by_arm"],
        Switch(
            "targeting",
            "In `dr_tmle`: fluctuate one treatment model for both arms and end with every equation solved; or "
            "give each arm its own, follow `glm`, and stop once every equation is within 1 / n.",
        ),
    ] = "joint"
    dr_rounds: Annotated[
        Annotated[int, Field(ge=1)],
        Switch("targeting", "The most rounds of fluctuations that `dr_tmle` makes."),
    ] = 50
    clip_reduced: Annotated[
        bool,
        Switch(
            "targeting",
            "In `dr_tmle`, keep a reduced regression's predictor within the range that it was fitted on.",
        ),
    ] = True
    normalise: Annotated[
        bool,
        Switch("influence", "Divide IPW by the sum of its weights, not by the number of rows.", (False,)),
    ] = True
    normalise_curve: Annotated[
        bool, Switch("influence", "Divide IPW's influence curve by its mean weight as well.")
    ] = True
    clip_estimate: Annotated[
        bool,
        Switch("influence", "Move a mean that falls outside the outcome's range, as SDR's can, to its edge."),
    ] = True
    centred: Annotated[
        bool,
        Switch("variance", "Centre the influence curve before weighting (Hájek), or not (Horvitz-Thompson)."),
    ] = True
    centred_odds_ratio: Annotated[
        bool, Switch("variance", "Where the other influence curves are centred, centre the odds ratio's too.")
    ] = True
    cluster_variance: Annotated[
        Literal["sums", "means"],
        Switch("variance", "Summarise a cluster's influence values by their sum or their mean."),
    ] = "sums"
    variance: Annotated[
        Variance,
        Switch(
            "variance",
            '`"ic"`: from the influence curve. `"tmle"`: the larger of that and a targeted estimate, where there '
            'is one. `"adaptive"`: the same, under poor overlap only. `"refit"`: a jackknife that refits every '
            'model. `"auto"`: `"ic"`, but on thin data `"tmle"` or, failing that, `"refit"`. Also `"jackknife"`, '
            '`"bootstrap"` and `"none"`. Unset: a bootstrap for `gcomp`, and otherwise `"auto"`.',
            ("adaptive",),
        ),
    ] = None
    ratio_scale: Annotated[
        Literal["log", "identity"],
        Switch("variance", "The scale of a ratio's standard error and interval.", ("identity",)),
    ] = "log"
    quantile: Annotated[
        Literal["t_effective", "t_below_40", "t_below_100", "normal"],
        Switch(
            "interval",
            "t with the degrees of freedom that the weights leave; or, for J units, t with J − 2 below 40, t with "
            "J − 1 below 100, or always normal.",
            ("t_below_40",),
        ),
    ] = "t_effective"
    risk_interval: Annotated[
        Literal["score", "wald"],
        Switch(
            "interval",
            "For a risk and a risk difference: Wilson's and Newcombe's score intervals, or the estimate plus and "
            "minus a margin.",
        ),
    ] = "score"
    min_clusters: Annotated[
        Annotated[int, Field(ge=0)],
        Switch(
            "interval",
            "Give no interval with fewer clusters than this or, unless it is 0, if one is over half the sample.",
        ),
    ] = 20
    clip_interval: Annotated[
        bool, Switch("interval", "Clip intervals to the values that the outcome's range allows.")
    ] = True

    @model_validator(mode="after")
    def _ordered_ranges(self) -> Self:
        for name in ("outcome_range", "probability_bounds"):
            bounds = getattr(self, name)
            if bounds is not None and bounds[0] >= bounds[1]:
                raise ValueError(f"{name} is [lower, upper], with lower below upper; got {list(bounds)}.")
        return self

    def given(self) -> dict[str, Any]:
        """Only what the user set."""
        return {
            name: getattr(self, name) for name in type(self).model_fields if name in self.model_fields_set
        }


SWITCHES: dict[str, Switch] = {
    name: entry
    for name, info in Options.model_fields.items()
    for entry in info.metadata
    if isinstance(entry, Switch)
}


def meaning(options: type[Settings], name: str) -> str:
    """An option's description, from its model, a base of that model, or its switch."""
    fields = (
        getattr(model, "model_fields", {}).get(name)
        for model in options.__mro__
        if issubclass(model, Settings)
    )
    said = [field.description for field in fields if field and field.description]
    return said[0] if said else SWITCHES[name].meaning if name in SWITCHES else ""
