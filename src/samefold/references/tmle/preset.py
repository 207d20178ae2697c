"""The switches in which tmle departs from the defaults."""

from samefold.causal.options.presets import Depends, Preset

_SWITCHES = {
    "cross_fit": True,
    "cross_fit_mechanism": False,
    "calibrate": False,
    "bound_rows": Depends(
        '`"observed"`; `"all"` before 2.0.0', lambda s: "all" if s.before("tmle", "2.0.0") else "observed"
    ),
    "step_halving": False,
    "glm_iterations": 25,
    "ensemble_weights": "all",
    "link": "identity",
    "initial_clip": 5e-4,
    "fluctuation": Depends(
        '`"covariate"`; `"weight"` before 2.1.1',
        lambda s: "weight" if s.before("tmle", "2.1.1") else "covariate",
    ),
    "solver": "irls",
    "clip_estimate": False,
    "centred_odds_ratio": False,
    "cluster_variance": "means",
    "variance": "ic",
    "quantile": "normal",
    "risk_interval": "wald",
    "min_clusters": 0,
    "clip_interval": Depends("`true` for a binary outcome", lambda s: s.binary),
}
PRESET = Preset("tmle", _SWITCHES, {"tmle": "2.1.1"}, ("point_tmle", "cv_tmle"))
