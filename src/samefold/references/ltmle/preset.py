"""The switches in which ltmle departs from the defaults."""

from samefold.causal.options.presets import Depends, Preset

_SWITCHES = {
    "cross_fit": False,
    "multinomial": False,
    "calibrate": False,
    "find_absorbing": False,
    "dose_splines": False,
    "mtp": False,
    "probability_bounds": (0.01, 1.0),
    "scale_weights": False,
    "step_halving": False,
    "truncate_outcome": True,
    "rescale_proportions": False,
    "predict_at": "all",
    "merge_visits": True,
    "skip_flat_responses": True,
    "initial_clip": Depends('`0` for `"glm"`, else `0.0001`', lambda s: 0.0 if s.plain_glm else 1e-4),
    "solver": "irls_then_solved",
    "normalise_curve": False,
    "clip_estimate": False,
    "variance": "tmle",
    "quantile": "t_below_100",
    "risk_interval": "wald",
    "min_clusters": 0,
    "clip_interval": Depends("`true`, but for a lone continuous mean", lambda s: s.binary or s.contrasted),
}
PRESET = Preset("ltmle", _SWITCHES)
