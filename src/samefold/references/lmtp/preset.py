"""The switches in which lmtp departs from the defaults."""

from samefold.causal.options.presets import Depends, Preset

_SWITCHES = {
    "cross_fit": True,
    "mechanism": "classifier",
    "multinomial": False,
    "calibrate": False,
    "find_absorbing": False,
    "dose_splines": False,
    "mtp": True,
    "ratio_floor": True,
    "trim": 0.999,
    "probability_bounds": (0.0, 1.0),
    "censoring_covariates": Depends("`false` for survival", lambda s: not s.survival),
    "keep_baseline_treatment": False,
    "learner_weights": False,
    "step_halving": False,
    "glm_iterations": 25,
    "survival_scale": Depends('`"event_free"`', lambda s: "event_free" if s.survival else "risk"),
    "link": "identity",
    "baseline_treatment": Depends(
        '`"every_visit"` for survival', lambda s: "every_visit" if s.survival else "once"
    ),
    "initial_clip": 1e-5,
    "targeting": "training",
    "solver": "irls",
    "targeted_clip": 1e-5,
    "clip_estimate": False,
    "centred": False,
    "cluster_variance": Depends(
        '`"means"`; `"sums"` from ife 0.2.5',
        lambda s: "means" if s.before("ife", "0.2.5") else "sums",
    ),
    "variance": "ic",
    "ratio_scale": Depends(
        '`"log"`; `"identity"` before 1.5.4',
        lambda s: "identity" if s.before("lmtp", "1.5.4") else "log",
    ),
    "quantile": "normal",
    "risk_interval": "wald",
    "min_clusters": 0,
    "clip_interval": False,
}
PRESET = Preset("lmtp", _SWITCHES, {"lmtp": "1.5.4", "ife": "0.2.3"})
