"""Every option of the sequential estimators, and the table of conventions.

A field's default is Python's own choice. Its `Switch` says what each R package does instead, and which stage
of a fit it first changes. Presets, `explain` and docs/conventions.md are all made from this one table.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from samefold.settings import Settings

Package = Literal["ltmle", "lmtp"]
Share = Annotated[float, Field(ge=0, le=1)]
Variance = Literal["auto", "ic", "refit", "tmle", "adaptive", "jackknife", "bootstrap", "none"] | None
Margin = Annotated[float, Field(ge=0, lt=0.5)]


@dataclass(frozen=True)
class Situation:
    """The facts about a call on which a package's behaviour depends."""

    binary: bool
    survival: bool  # over more than one visit
    contrasted: bool
    plain_glm: bool
    versions: dict[str, tuple[int, ...]]

    def before(self, package: str, *version: int) -> bool:
        """Whether the release in use is older than `version`. The pinned ones are the default."""
        return self.versions.get(package, _PINNED[package]) < version


_PINNED = {"lmtp": (1, 5, 4), "ife": (0, 2, 3)}


@dataclass(frozen=True)
class Depends:
    """A package's choice that varies, and the words for it."""

    words: str
    choose: Callable[[Situation], Any]


@dataclass(frozen=True, eq=False)
class Switch:
    stage: str
    meaning: str
    presets: dict[Package, Any] = field(default_factory=dict)
    # Values that `explain` tries, besides the default and the presets.
    others: tuple[Any, ...] = ()


def _switch(stage: str, meaning: str, *others: Any, **presets: Any) -> Switch:
    return Switch(stage, meaning, {p: presets[p] for p in ("ltmle", "lmtp") if p in presets}, others)


class Options(Settings):
    conventions: Package | None = None
    learners: Any = None
    formulas: Any = None
    inner_folds: Annotated[int, Field(ge=2)] = 10
    outcome_range: tuple[float, float] | None = None
    resamples: Annotated[int, Field(ge=20)] = 200

    cross_fit: Annotated[
        bool | None,
        _switch(
            "folds",
            "Predict each row from the other folds. Unset: yes if `folds` is given or a learner is not parametric.",
            ltmle=False,
            lmtp=True,
        ),
    ] = None
    mechanism: Annotated[
        Literal["propensity", "classifier"],
        _switch(
            "mechanism",
            "Model each treatment and censoring node, or classify planned against observed rows. "
            "A continuous treatment always takes the classifier.",
            lmtp="classifier",
        ),
    ] = "propensity"
    multinomial: Annotated[
        bool,
        _switch(
            "mechanism",
            "Give a treatment with three values or more a multinomial model, not one of each value against the rest.",
            ltmle=False,
            lmtp=False,
        ),
    ] = True
    calibrate: Annotated[
        bool,
        _switch(
            "mechanism",
            "Recalibrate the held-out probabilities of a learner that is not parametric.",
            ltmle=False,
            lmtp=False,
        ),
    ] = True
    find_absorbing: Annotated[
        bool,
        _switch(
            "mechanism",
            "Where nobody ever leaves a value of the treatment, take staying on it as certain, not as modelled.",
            ltmle=False,
            lmtp=False,
        ),
    ] = True
    dose_splines: Annotated[
        bool,
        _switch(
            "mechanism",
            "Where no formula is given, let a numeric dose enter the classifier and the regressions as a spline.",
            ltmle=False,
            lmtp=False,
        ),
    ] = True
    mtp: Annotated[
        bool | Literal["guess"] | None,
        _switch(
            "mechanism",
            "Treat the plan as a function of the natural treatment, so that rows off the plan keep weight. "
            "Unset: yes if it reads that treatment; of a plan given as columns, you are asked. "
            '`"guess"` takes such columns for a shift if they prescribe some value only to those who have it.',
            ltmle=False,
            lmtp=True,
        ),
    ] = None
    ratio_floor: Annotated[
        bool, _switch("mechanism", "With `mtp = false`, raise a follower's classified ratio to 1.", lmtp=True)
    ] = False
    trim: Annotated[
        Share,
        _switch(
            "mechanism", "Cap estimated per-visit ratios at this quantile of them all.", 0.99, lmtp=0.999
        ),
    ] = 1.0
    probability_bounds: Annotated[
        tuple[Share, Share] | None,
        _switch(
            "mechanism",
            "Bounds on the probability of following the plan and staying observed. Unset: a lower bound that "
            "falls as the sample grows.",
            (1e-8, 1.0),
            (0.025, 1.0),
            (0.05, 1.0),
            ltmle=(0.01, 1.0),
            lmtp=(0.0, 1.0),
        ),
    ] = None
    bounds_on: Annotated[
        Literal["product", "factor"],
        _switch("mechanism", "Bound the running product, or each node's probability.", "factor"),
    ] = "product"
    censoring_covariates: Annotated[
        bool,
        _switch(
            "mechanism",
            "Under one baseline treatment, give the mechanism the time-varying covariates.",
            lmtp=Depends("`false` for survival", lambda s: not s.survival),
        ),
    ] = True
    history: Annotated[
        Annotated[int, Field(ge=0)] | None,
        _switch("mechanism", "Earlier visits whose covariates a model sees (lmtp's `k`). Unset: all.", 0, 1),
    ] = None
    keep_baseline_treatment: Annotated[
        bool,
        _switch(
            "regression", "Keep one baseline treatment in every model, whatever `history` says.", lmtp=False
        ),
    ] = True
    stratify: Annotated[
        bool | Literal["outcome"],
        _switch(
            "mechanism",
            'Fit models on the plan\'s followers only; `"outcome"` does so for the regressions alone.',
            True,
            "outcome",
        ),
    ] = False
    learner_weights: Annotated[
        bool, _switch("mechanism", "Give the observation weights to the learners.", lmtp=False)
    ] = True
    scale_weights: Annotated[
        bool, _switch("mechanism", "Scale weights to mean one before a learner sees them.", ltmle=False)
    ] = True
    step_halving: Annotated[
        bool, _switch("mechanism", "Shorten a GLM step that raises the deviance.", ltmle=False, lmtp=False)
    ] = True
    glm_iterations: Annotated[
        Annotated[int, Field(ge=1)], _switch("mechanism", "The most steps that a GLM takes.", lmtp=25)
    ] = 100
    truncate_outcome: Annotated[
        bool, _switch("regression", "Truncate outcomes outside `outcome_range`, not refuse them.", ltmle=True)
    ] = False
    rescale_proportions: Annotated[
        bool,
        _switch("regression", "Stretch a continuous outcome within 0 and 1 to its own range.", ltmle=False),
    ] = True
    survival_scale: Annotated[
        Literal["risk", "event_free"],
        _switch(
            "regression",
            "What is modelled for a survival outcome. The risk is always reported.",
            lmtp=Depends('`"event_free"`', lambda s: "event_free" if s.survival else "risk"),
        ),
    ] = "risk"
    link: Annotated[
        Literal["logit", "identity"],
        _switch("regression", "The link for every response but a binary outcome itself.", lmtp="identity"),
    ] = "logit"
    predict_at: Annotated[
        Literal["current", "all"],
        _switch("regression", "Which treatments are set to the plan's when predicting.", ltmle="all"),
    ] = "current"
    baseline_treatment: Annotated[
        Literal["once", "every_visit"],
        _switch(
            "regression",
            "When the plan is applied to one baseline treatment.",
            lmtp=Depends('`"every_visit"` for survival', lambda s: "every_visit" if s.survival else "once"),
        ),
    ] = "once"
    merge_visits: Annotated[
        bool,
        _switch(
            "regression", "Use one regression for visits with nothing measured between them.", ltmle=True
        ),
    ] = False
    skip_flat_responses: Annotated[
        bool,
        _switch("regression", "Predict a constant for a response that spans less than 1e-4.", ltmle=True),
    ] = False
    initial_clip: Annotated[
        Margin,
        _switch(
            "regression",
            "Keep initial predictions this far from 0 and 1. SDR never clips.",
            5e-4,
            ltmle=Depends('`0` for `"glm"`, else `0.0001`', lambda s: 0.0 if s.plain_glm else 1e-4),
            lmtp=1e-5,
        ),
    ] = 1e-9
    targeting: Annotated[
        Literal["pooled", "training"],
        _switch(
            "targeting",
            "Fit one fluctuation on all held-out predictions, or one per fold on its training rows.",
            lmtp="training",
        ),
    ] = "pooled"
    fluctuation: Annotated[
        Literal["weight", "covariate"],
        _switch("targeting", "How the inverse probability enters the fluctuation.", "covariate"),
    ] = "weight"
    solver: Annotated[
        Literal["solved", "irls", "irls_then_solved"],
        _switch(
            "targeting",
            "Solve the fluctuation's score, accept wherever `glm` stops, or solve only if that is far off.",
            ltmle="irls_then_solved",
            lmtp="irls",
        ),
    ] = "solved"
    targeted_clip: Annotated[
        Margin, _switch("targeting", "Keep targeted predictions this far from 0 and 1.", 5e-4, lmtp=1e-5)
    ] = 0.0
    normalise: Annotated[
        bool, _switch("influence", "Divide IPW by the sum of its weights, not by the number of rows.", False)
    ] = True
    normalise_curve: Annotated[
        bool, _switch("influence", "Divide IPW's influence curve by its mean weight as well.", ltmle=False)
    ] = True
    clip_estimate: Annotated[
        bool,
        _switch(
            "influence",
            "Move a mean that falls outside the outcome's range, as SDR's can, to its edge.",
            ltmle=False,
            lmtp=False,
        ),
    ] = True
    centred: Annotated[
        bool,
        _switch(
            "variance",
            "Centre the influence curve before weighting (Hájek), or not (Horvitz-Thompson).",
            lmtp=False,
        ),
    ] = True
    cluster_variance: Annotated[
        Literal["sums", "means"],
        _switch(
            "variance",
            "Summarise a cluster's influence values by their sum or their mean.",
            lmtp=Depends(
                '`"means"`; `"sums"` from ife 0.2.5',
                lambda s: "means" if s.before("ife", 0, 2, 5) else "sums",
            ),
        ),
    ] = "sums"
    variance: Annotated[
        Variance,
        _switch(
            "variance",
            '`"ic"`: from the influence curve. `"tmle"`: the larger of that and a targeted estimate, where ltmle '
            'has one. `"adaptive"`: the same, under poor overlap only. `"refit"`: a jackknife that refits every '
            'model. `"auto"`: `"ic"`, but on thin data `"tmle"` or, failing that, `"refit"`. Also `"jackknife"`, '
            '`"bootstrap"` and `"none"`. Unset: a bootstrap for `gcomp`, and otherwise `"auto"`.',
            "adaptive",
            ltmle="tmle",
            lmtp="ic",
        ),
    ] = None
    ratio_scale: Annotated[
        Literal["log", "identity"],
        _switch(
            "variance",
            "The scale of a ratio's standard error and interval.",
            "identity",
            lmtp=Depends(
                '`"log"`; `"identity"` before 1.5.4',
                lambda s: "identity" if s.before("lmtp", 1, 5, 4) else "log",
            ),
        ),
    ] = "log"
    quantile: Annotated[
        Literal["t_effective", "t_below_40", "t_below_100", "normal"],
        _switch(
            "interval",
            "t with the degrees of freedom that the weights leave; or, for J units, t with J − 2 below 40, t with "
            "J − 1 below 100, or always normal.",
            "t_below_40",
            ltmle="t_below_100",
            lmtp="normal",
        ),
    ] = "t_effective"
    risk_interval: Annotated[
        Literal["score", "wald"],
        _switch(
            "interval",
            "For a risk and a risk difference: Wilson's and Newcombe's score intervals, or the estimate plus and "
            "minus a margin.",
            ltmle="wald",
            lmtp="wald",
        ),
    ] = "score"
    min_clusters: Annotated[
        Annotated[int, Field(ge=0)],
        _switch(
            "interval",
            "Give no interval with fewer clusters than this or, unless it is 0, if one is over half the sample.",
            ltmle=0,
            lmtp=0,
        ),
    ] = 20
    clip_interval: Annotated[
        bool,
        _switch(
            "interval",
            "Clip intervals to the values that the outcome's range allows.",
            ltmle=Depends("`true`, but for a lone continuous mean", lambda s: s.binary or s.contrasted),
            lmtp=False,
        ),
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
