"""The switches in which drtmle departs from the defaults."""

from samefold.causal.options.presets import Preset

_SWITCHES = {
    "cross_fit": None,
    "calibrate": False,
    "probability_bounds": (0.01, 1.0),
    "step_halving": False,
    "glm_iterations": 25,
    "link": "identity",
    "initial_clip": 0.0,
    "dr_targeting": "by_arm",
    "dr_rounds": 3,
    "clip_reduced": False,
    "clip_estimate": False,
    "variance": "ic",
    "quantile": "normal",
    "risk_interval": "wald",
    "clip_interval": False,
}
PRESET = Preset("drtmle", _SWITCHES, estimators=("dr_tmle",))
