import numpy as np
import pandas as pd
import pytest
from survival_in_r import run_r

import samefold as sf

ARMS = ["placebo", "low", "high"]
MODEL = {"stop": "t", "event": "e", "covariates": ["x"]}


@pytest.fixture
def trial():
    draw, n = np.random.default_rng(4), 240
    frame = pd.DataFrame({"x": draw.normal(size=n), "arm": pd.Categorical(draw.choice(ARMS, n), ARMS)})
    return frame.assign(
        t=draw.exponential(np.exp(0.4 * frame.arm.cat.codes - 0.3 * frame.x)),
        e=draw.binomial(1, 0.8, n),
        w=100 * draw.integers(1, 5, n),
        day=pd.date_range("2020-01-01", periods=n),
        sex=draw.choice(["f", "m"], n),
        site=draw.integers(3, size=n),
    )


@pytest.mark.r
def test_weights_strata_and_reference_levels_agree_with_coxph(trial, tmp_path):
    code = """library(survival); d$arm <- factor(d$arm, c("placebo", "low", "high"))
      fit <- coxph(Surv(t, e) ~ arm + x + strata(sex, site), d, weights = w, robust = TRUE)
      data.frame(estimate = coef(fit), sandwich = sqrt(diag(fit$var)), model = sqrt(diag(fit$naive.var)))"""
    r = run_r(tmp_path, code, d=trial)
    model = MODEL | {"covariates": ["arm", "x"], "strata": ["sex", "site"], "weights": "w"}
    sampled, counted = sf.cox(trial, **model), sf.cox(trial, **model, frequency_weights=True)
    assert [e.estimand for e in sampled.estimates] == [
        f"log_hazard_ratio[{term}]" for term in ("arm=low vs placebo", "arm=high vs placebo", "x")
    ]
    ours = [(s.estimate, s.se, c.se) for s, c in zip(sampled.estimates, counted.estimates, strict=True)]
    np.testing.assert_allclose(ours, r, rtol=1e-6)
    assert len(sampled.tables["baseline_hazard"].to_pandas().groupby(["stratum_sex", "stratum_site"])) == 6


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"weight": "w"}, "Did you mean 'weights'"),
        ({"strata": 3}, "strata"),
        ({"stop": ["t"]}, "stop"),
        ({"covariates": ["x", "x"]}, "x is named more than once"),
        ({"categorical": ["site"]}, "not in covariates"),
        ({"stop": "day"}, "'day' holds dates"),
        ({"frequency_weights": True}, "needs `weights`"),
        ({"frequency_weights": True, "weights": "t"}, "not a whole number"),
        ({"strata": ["sex", "sit"]}, "Did you mean 'site'"),
    ],
)
def test_a_bad_argument_is_refused_by_name(trial, given, message):
    with pytest.raises(sf.InputError, match=message):
        sf.cox(trial, **MODEL | given)
