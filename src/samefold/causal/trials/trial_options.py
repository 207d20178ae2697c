"""The options of each method, under the names that a study file and the keyword arguments share."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from samefold.core.settings import Settings

_USUAL_RESAMPLES = 200


class TrialOptions(Settings):
    variance: Literal["subject", "set", "model", "bootstrap"] = Field(
        default="subject",
        description="The standard error behind `se` and the interval. The others that apply are reported beside it.",
    )
    bootstrap: int | None = Field(
        default=None,
        ge=20,
        le=100_000,
        description="Resamples of subjects. Unset, there are 200 if `variance` needs them and otherwise none.",
    )
    interval: Literal["wald", "percentile"] = Field(
        default="wald",
        description="Whether the interval comes from the standard error or from the resamples.",
    )
    min_events: NonNegativeInt = Field(
        default=5, description="With fewer events in an arm there is no standard error, except the model's."
    )

    @model_validator(mode="after")
    def _check_interval(self) -> Self:
        if self.interval == "percentile" and self.variance != "bootstrap":
            raise ValueError('a percentile interval needs variance = "bootstrap".')
        return self

    @property
    def resamples(self) -> int:
        return self.bootstrap or (_USUAL_RESAMPLES if self.variance == "bootstrap" else 0)


class _CoxBased(TrialOptions):
    ties: Literal["efron", "breslow"] = Field(
        default="efron", description="The approximation for tied event times."
    )
    covariates: tuple[str, ...] | None = Field(
        default=None,
        description="What the method adjusts or matches for. Unset, every baseline and time-varying covariate.",
    )


class CoxOptions(_CoxBased):
    variance: Literal["subject", "model", "bootstrap"] = "subject"


class PerProtocolOptions(CoxOptions):
    weight_controls: bool = Field(
        default=True,
        description="Whether controls are weighted for being censored when they start treatment.",
    )
    initiation: tuple[str, ...] | None = Field(
        default=None, description="The covariates of the model for starting treatment. Unset, all of them."
    )


class RmstOptions(TrialOptions):
    variance: Literal["subject", "bootstrap"] = "subject"
    horizon: PositiveFloat | Literal["longest"] | None = Field(
        default=None,
        description="In the data's unit, or the longest follow-up's end. Unset, the end of the shorter arm's.",
    )
    clip_interval: bool = Field(
        default=True, description="Whether the limits are kept within plus and minus the horizon."
    )


class StandardisedRmstOptions(RmstOptions, PerProtocolOptions):
    variance: Literal["subject", "bootstrap"] = "subject"
    outcome_model: Literal["by_arm", "pooled"] = Field(
        default="by_arm",
        description="A Cox model in each arm, or one for both with treatment as a covariate.",
    )


class IpwRmstOptions(RmstOptions):
    initiation: tuple[str, ...] | None = Field(
        default=None, description="The covariates of the model for starting treatment. Unset, all of them."
    )


class MatchedOptions(_CoxBased):
    # Neither sandwich covers for every matched design; see docs/trial-emulation.md.
    variance: Literal["subject", "set", "model", "bootstrap"] = "bootstrap"
    censor: bool = Field(
        default=False,
        description="End a control's follow-up when it starts treatment. Unweighted, that can invent an effect.",
    )


class StratificationOptions(MatchedOptions):
    classes: PositiveInt = Field(
        default=40,
        ge=2,
        le=10_000,
        description="Quantile classes for each covariate. One with no more values than this is matched exactly.",
    )
    by_propensity: bool = Field(
        default=True,
        description="Whether several covariates that need classes are cut as one: the propensity to start treatment.",
    )
    quantiles: Literal["visit", "cohort"] = Field(
        default="visit", description="Whose quantiles: those eligible at each visit, or everyone at visit 0."
    )
    controls: PositiveInt | Literal["all"] = Field(default=1, description="For each initiator.")


class RiskSetOptions(MatchedOptions):
    caliper: PositiveFloat | Literal["none"] = Field(
        default=0.2,
        description="In standard deviations of the propensity's logit over all eligible person-visits.",
    )
    replace: bool = Field(
        default=False,
        description="Whether a control may serve twice at one visit. At later visits it always may.",
    )
    order: Literal["random", "subject"] = Field(
        default="random", description="In which a visit's initiators choose their controls."
    )
