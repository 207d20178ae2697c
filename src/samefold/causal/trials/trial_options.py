"""The options of each method, under the names that a study file and the keyword arguments share."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from samefold.core.settings import Settings

_USUAL_RESAMPLES = 200


class TrialOptions(Settings):
    # The standard error behind `se` and the interval. The others that apply are reported beside it.
    variance: Literal["subject", "set", "model", "bootstrap"] = "subject"
    # Resamples of subjects. Unset, there are 200 if `variance` needs them and otherwise none.
    bootstrap: int | None = Field(default=None, ge=20, le=100_000)
    interval: Literal["wald", "percentile"] = "wald"
    # With fewer events in an arm there is no standard error, except the model's.
    min_events: NonNegativeInt = 5

    @model_validator(mode="after")
    def _check_interval(self) -> Self:
        if self.interval == "percentile" and self.variance != "bootstrap":
            raise ValueError('a percentile interval needs variance = "bootstrap".')
        return self

    @property
    def resamples(self) -> int:
        return self.bootstrap or (_USUAL_RESAMPLES if self.variance == "bootstrap" else 0)


class _CoxBased(TrialOptions):
    ties: Literal["efron", "breslow"] = "efron"
    # What the method adjusts or matches for. Unset, every baseline and time-varying covariate.
    covariates: tuple[str, ...] | None = None


class CoxOptions(_CoxBased):
    variance: Literal["subject", "model", "bootstrap"] = "subject"


class PerProtocolOptions(CoxOptions):
    # Whether controls are weighted for being censored when they start treatment.
    weight_controls: bool = True
    # The covariates of the model for starting treatment. Unset, all of them.
    initiation: tuple[str, ...] | None = None


class RmstOptions(TrialOptions):
    variance: Literal["subject", "bootstrap"] = "subject"
    # In the data's own unit of time, or the end of the longest follow-up. Unset, the end of the shorter arm's.
    horizon: PositiveFloat | Literal["longest"] | None = None
    # Whether the limits are kept within plus and minus the horizon.
    clip_interval: bool = True


class StandardisedRmstOptions(RmstOptions, PerProtocolOptions):
    variance: Literal["subject", "bootstrap"] = "subject"
    # A Cox model in each arm, or one for both with treatment as a covariate.
    outcome_model: Literal["by_arm", "pooled"] = "by_arm"


class IpwRmstOptions(RmstOptions):
    initiation: tuple[str, ...] | None = None


class MatchedOptions(_CoxBased):
    # Neither sandwich covers for every matched design; see docs/trial-emulation.md.
    variance: Literal["subject", "set", "model", "bootstrap"] = "bootstrap"
    # Whether a control's follow-up ends when it starts treatment.
    censor: bool


class StratificationOptions(MatchedOptions):
    # Who starts treatment depends on risk, so censoring controls then, without weights, invents an effect.
    censor: bool = False
    # Quantile classes for each covariate. One with no more values than this is matched exactly.
    classes: PositiveInt = Field(default=40, ge=2, le=10_000)
    # Whether several covariates that need classes are cut as one: the propensity to start treatment.
    by_propensity: bool = True
    # Whose quantiles: those eligible at each visit, or everyone at visit 0.
    quantiles: Literal["visit", "cohort"] = "visit"
    controls: PositiveInt | Literal["all"] = 1


class RiskSetOptions(MatchedOptions):
    censor: bool = False
    # In standard deviations of the propensity's logit over all eligible person-visits.
    caliper: PositiveFloat | Literal["none"] = 0.2
    # Whether a control may serve twice at one visit. At later visits it always may.
    replace: bool = False
    order: Literal["random", "subject"] = "random"
