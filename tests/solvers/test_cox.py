import itertools

import numpy as np
import pandas as pd
import pytest
from survival_in_r import run_r

from samefold.causal.trials.regression import cox
from samefold.core.errors import FitError, InputError

ROLES = {"start": "start", "stop": "stop", "event": "event", "strata": "stratum", "cluster": "cluster"}
TERMS = ["x1", "x2", "x3"]


def rows(times="distinct", weighted=False, strata=1, n=300):
    rng = np.random.default_rng(5)
    x = pd.DataFrame({"x1": rng.integers(2, size=n), "x2": rng.normal(size=n), "x3": rng.normal(1e4, 50, n)})
    start, length = rng.uniform(0, 2, n) * (rng.random(n) < 0.5), rng.exponential(np.exp(x.x1 - x.x2) * 2)
    if times != "distinct":
        start, length = np.floor(start), np.ceil(length)
    jitter = rng.uniform(-1e-9, 1e-9, (2, n)) * (times == "nearly tied")
    stratum = rng.integers(strata, size=n)
    return x.assign(
        start=start + jitter[0],
        stop=start + length + jitter[1],
        event=((rng.random(n) < 0.7) & (stratum != 1)).astype(int),
        stratum=stratum,
        weight=rng.uniform(0.1, 4, n) if weighted else 1.0,
        cluster=rng.integers(80, size=n),
    )


def fit(frame, **more):
    return cox(frame, **({"covariates": TERMS, "weights": "weight"} | ROLES | more))


@pytest.mark.r
def test_coefficients_and_both_errors_match_coxph(tmp_path):
    kinds = ["distinct", "tied", "nearly tied"]
    cases = list(itertools.product(["efron", "breslow"], kinds, [False, True], [1, 4, 120]))
    frames = [rows(*case[1:]).assign(ties=case[0], case=i) for i, case in enumerate(cases)]
    code = """do.call(rbind, lapply(split(cases, cases$case), function(rows) {
      do.call(rbind, lapply(1:3, function(first) {
        names(rows)[c(1, first)] <- names(rows)[c(first, 1)]
        fit_coxph(list(tables = list(cox = rows)), list(ties = rows$ties[1]))$estimates
      }))
    }))"""
    theirs = run_r(tmp_path, code, cases=pd.concat(frames))[["estimate", "se", "lower", "upper", "se_model"]]
    ours = [
        [e.estimate, e.se, e.lower, e.upper, e.extras["se_model"]]
        for frame, case in zip(frames, cases, strict=True)
        for e in fit(frame, ties=case[0]).estimates
    ]
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6)


@pytest.mark.r
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_the_baseline_hazard_matches_survfit(tmp_path, ties):
    frame = rows("tied", weighted=True, strata=3)
    code = f"""library(survival)
      fit <- coxph(Surv(start, stop, event) ~ x1 + x2 + x3 + strata(stratum), rows, weight, ties = '{ties}')
      curve <- survfit(fit, as.data.frame(t(colMeans(rows[1:3]))), se.fit = FALSE)
      data.frame(time = curve$time, cumulative_hazard = curve$cumhaz)[curve$n.event > 0, ]"""
    ours = fit(frame, ties=ties).tables["baseline_hazard"].to_pandas()
    np.testing.assert_allclose(
        ours[["time", "cumulative_hazard"]], run_r(tmp_path, code, rows=frame), rtol=1e-6
    )
    assert set(ours.stratum) == {0, 2}


@pytest.mark.r
def test_the_published_heart_figures(tmp_path):
    heart = run_r(tmp_path, "survival::heart").assign(w=lambda x: 1 + x.id % 3 / 2)
    model = ROLES | {"covariates": ["transplant", "age"], "strata": "surgery", "cluster": "id"}
    published = {None: [0.00397922, 0.31042209, 0.30862389], "w": [0.14309735, 0.25197092, 0.33929647]}
    for weights, figures in published.items():
        first = cox(heart, weights=weights, **model).estimates[0]
        assert [first.estimate, first.extras["se_model"], first.se] == pytest.approx(figures, abs=1e-8)


def test_three_subjects_by_hand():
    # The likelihood is r / (2r + 1) × 1 / (r + 1), which peaks at r = 1 / √2.
    frame = {"time": [0, 2, 3], "dead": [1, 1, 0], "arm": ["b", "a", "b"]}
    (estimate,) = cox(frame, stop="time", event="dead", covariates=["arm"]).estimates
    assert estimate.estimand == "log_hazard_ratio[arm=b vs a]"
    assert estimate.estimate == pytest.approx(-np.log(2) / 2)
    assert estimate.se == estimate.extras["se_model"]


def test_fractional_weights_switch_the_sandwich_on():
    first = fit(rows(weighted=True), cluster=None).estimates[0]
    assert first.se == first.extras["se_robust"] != first.extras["se_model"]


def test_a_redundant_covariate_is_left_out_and_named():
    frame = rows(strata=4).assign(twice=lambda x: 2 * x.x2 - x.x1, site=lambda x: x.stratum * 0.1, one=0.1)
    wider = fit(frame, covariates=["site", *TERMS, "twice", "one"])
    pd.testing.assert_frame_equal(wider.table, fit(frame).table)
    assert [note.split()[0] for note in wider.notes] == ["'site'", "'twice'", "'one'"]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"event": 0}, FitError, "no events"),
        ({"event": lambda x: x.x1}, FitError, "coefficient of x1 diverges"),
        ({"x2": lambda x: -x.stop}, FitError, "x2.* diverges"),
        ({"stop": lambda x: x.stop.where(x.index > 0, x.start + 1e-10)}, FitError, "too short"),
        ({"stop": lambda x: x.start}, InputError, "not after 'start' in rows 1, 2"),
        ({"weight": 0.0}, InputError, "not positive"),
        ({"x2": lambda x: x.x2.where(x.index != 6)}, InputError, "'x2' .* missing or infinite in row 7"),
        ({"cluster": 1}, InputError, "has one value"),
        ({"x1": 1, "x2": 1, "x3": 1}, InputError, "nothing to estimate"),
    ],
)
def test_unusable_rows_get_a_clear_message(change, error, message):
    with pytest.raises(error, match=message):
        fit(rows().assign(**change))


def test_digits_lost_to_one_enormous_hazard_are_never_reported():
    frame = rows()
    death = frame.stop[frame.event == 1].median() + 1e-3
    outlier = frame.head(1).assign(start=death - 1e-6, stop=death, event=1, x2=30.0)
    with pytest.raises(FitError, match=r"orders of magnitude|diverges"):
        fit(pd.concat([frame, outlier]))
