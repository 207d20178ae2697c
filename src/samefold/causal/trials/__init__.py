"""Target-trial emulation and longitudinal matching, for a treatment that starts once and never stops."""

from samefold.causal.trials import hazard_ratios, rmst, trial_options
from samefold.causal.trials.trial_method import TrialMethod

TRIAL_METHODS: dict[str, TrialMethod] = {
    "time_updated_cox": TrialMethod(
        trial_options.CoxOptions,
        "log_hazard_ratio",
        "current treatment, given current covariates",
        hazard_ratios.time_updated,
    ),
    "stacked_itt": TrialMethod(
        trial_options.CoxOptions,
        "log_hazard_ratio",
        "starting now against not now, given covariates at entry",
        hazard_ratios.intention_to_treat,
    ),
    "per_protocol": TrialMethod(
        trial_options.PerProtocolOptions,
        "log_hazard_ratio",
        "starting now against never, given covariates at entry",
        hazard_ratios.per_protocol,
    ),
    "rmst_standardised": TrialMethod(
        trial_options.StandardisedRmstOptions,
        "rmst_difference",
        "always against never, standardised from all trials to the first",
        rmst.standardised,
    ),
    "rmst_ipw": TrialMethod(
        trial_options.IpwRmstOptions,
        "rmst_difference",
        "always against never, in the first trial",
        rmst.inverse_weighted,
    ),
    "sequential_stratification": TrialMethod(
        trial_options.StratificationOptions,
        "log_hazard_ratio",
        "starting now against waiting, within classes of initiators",
        hazard_ratios.sequential_stratification,
    ),
    "risk_set_matching": TrialMethod(
        trial_options.RiskSetOptions,
        "log_hazard_ratio",
        "starting now against not now, within propensity-matched pairs",
        hazard_ratios.risk_set_matching,
    ),
}

__all__ = ["TRIAL_METHODS", "TrialMethod"]
