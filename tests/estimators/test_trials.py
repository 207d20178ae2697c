import numpy as np
import pandas as pd
import pytest
from survival_in_r import run_r

from samefold.api import trials
from samefold.causal.solvers.nearest_neighbours import match_nearest
from samefold.causal.trials import TRIAL_METHODS, stacks
from samefold.causal.trials.matched_sets import match_risk_sets, stratify
from samefold.causal.trials.trial_options import RiskSetOptions, StratificationOptions
from samefold.causal.visits.person_visits import VisitRoles, person_visits
from samefold.core.errors import FitError, InputError
from samefold.laws import LAWS

COLUMNS = {"subject": "id", "start": "start", "stop": "stop", "event": "event", "treatment": "A"}
ROLES = VisitRoles(**COLUMNS, baseline=["V"], covariates=["L"])
COX_BASED = [name for name, method in TRIAL_METHODS.items() if method.estimand == "log_hazard_ratio"]


def sample(n=400, seed=1, law="visits-continuous", **parameters):
    return pd.DataFrame(LAWS[law].draw(n, np.random.default_rng(seed), **parameters))


def load(frame):
    return person_visits({name: frame[name].to_numpy(float) for name in frame}, {}, ROLES)


def estimate(name, frame, roles=ROLES, **options):
    return getattr(trials, name)(frame, roles, **options).estimates[0]


def cohort(*subjects):
    """From (end of follow-up, died, first treated visit, L, V) for each subject."""
    rows = [
        (i, k, min(k + 1, end), died and k + 1 >= end, first is not None and k >= first, covariate, v)
        for i, (end, died, first, covariate, v) in enumerate(subjects)
        for k in range(int(np.ceil(end)))
    ]
    return load(pd.DataFrame(rows, columns=["id", "start", "stop", "event", "A", "L", "V"]))


def described(visits, stack):
    columns = [visits.subject[stack.entry], stack.stratum, visits.treated[stack.entry], *stack[1:4]]
    return np.column_stack(columns).tolist()


def members(visits, sets):
    """(visit, initiator, controls) for each set."""
    return [
        (visits.visit[case], visits.subject[case], sorted(visits.subject[sets.controls[sets.owner == k]]))
        for k, case in enumerate(sets.cases)
    ]


THREE = cohort((1.5, True, 0, 0, 0), (2.5, True, 2, 0, 0), (2.0, True, None, 0, 0))


def test_intention_to_treat_rows_by_hand():
    # subject, trial, arm, start, stop, event. Subject 2 dies at visit 2, so does not enter its trial.
    assert described(THREE, stacks.all_trials(THREE, censor=False)) == [
        [0, 0, 1, 0, 1.5, 1],
        [1, 0, 0, 0, 2.5, 1],
        [1, 1, 0, 0, 1.5, 1],
        [1, 2, 1, 0, 0.5, 1],
        [2, 0, 0, 0, 2.0, 1],
        [2, 1, 0, 0, 1.0, 1],
    ]


def test_per_protocol_rows_by_hand():
    assert described(THREE, stacks.split(THREE, THREE.eligible)) == [
        [0, 0, 1, 0, 1.5, 1],
        [1, 0, 0, 0, 1, 0],
        [1, 0, 0, 1, 2, 0],
        [1, 1, 0, 0, 1, 0],
        [1, 2, 1, 0, 0.5, 1],
        [2, 0, 0, 0, 1, 0],
        [2, 0, 0, 1, 2, 1],
        [2, 1, 0, 0, 1, 1],
    ]


def test_stratified_sets_by_hand():
    starts_and_covariates = [(0, 1, 0), (1, 2, 0), (None, 3, 0), (0, 7, 0), (None, 8, 1), (1, 9, 1)]
    visits = cohort(*[(2, False, *subject) for subject in starts_and_covariates])
    options = StratificationOptions(classes=2, controls="all", quantiles="cohort")
    sets = stratify(visits, options, np.random.default_rng(0), None)
    assert members(visits, sets) == [(0, 0, [1, 2]), (1, 1, [2]), (1, 5, [4])]
    assert sets.unmatched == 1


def test_controls_are_distinct_and_equally_likely():
    visits = cohort(*[(1, False, 0, 0, 0)] * 3000, *[(1, False, None, 0, 0)] * 4)
    sets = stratify(visits, StratificationOptions(controls=2), np.random.default_rng(0), None)
    pairs, counts = np.unique(np.sort(sets.controls.reshape(-1, 2)), axis=0, return_counts=True)
    assert (pairs[:, 0] < pairs[:, 1]).all()
    assert counts == pytest.approx([500] * 6, abs=70)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"caliper": "none"}, [(0, 0, [2]), (0, 1, [3]), (1, 3, [2])]),
        ({"caliper": "none", "replace": True}, [(0, 0, [2]), (0, 1, [2]), (1, 3, [2])]),
        ({"caliper": 0.2}, [(0, 0, [2])]),
    ],
)
def test_propensity_pairs_by_hand(options, expected):
    starts_and_covariates = [(0, 5.0), (0, 5.2), (None, 5.1), (1, 4.0), (None, 0.0)]
    visits = cohort(*[(2, False, *subject, 0) for subject in starts_and_covariates])
    sets = match_risk_sets(visits, RiskSetOptions(order="subject", **options), np.random.default_rng(0), None)
    assert members(visits, sets) == expected


def test_tied_controls_share_the_work_under_replacement():
    visits = cohort(*[(1, False, 0, 0, 0)] * 200, *[(1, False, None, 0, 0)] * 5)
    sets = match_risk_sets(visits, RiskSetOptions(replace=True), np.random.default_rng(0), None)
    assert len(set(sets.controls)) == 5


@pytest.mark.parametrize("caliper", [0.05, np.inf])
def test_greedy_matching_equals_a_full_search(caliper):
    rng = np.random.default_rng(2)
    cases, controls = rng.normal(1, size=90), np.sort(rng.normal(size=70))
    left, expected = dict(enumerate(controls)), []
    for case in cases:
        nearest = min(left, key=lambda j: abs(left[j] - case), default=-1)
        expected.append(nearest if left and abs(left[nearest] - case) <= caliper else -1)
        left.pop(expected[-1], None)
    assert match_nearest(cases, controls, caliper, False).tolist() == expected


@pytest.mark.r
@pytest.mark.parametrize("law", ["visits-continuous", "visits-discrete"])
def test_coxph_agrees_on_each_methods_rows(tmp_path, law):
    variants = [(name, "subject") for name in COX_BASED] + [(name, "set") for name in COX_BASED[-2:]]
    fits = [getattr(trials, name)(sample(law=law), ROLES, variance=kind) for name, kind in variants]
    rows = pd.concat(fit.tables["cox"].to_pandas().assign(fit=i) for i, fit in enumerate(fits))
    code = """do.call(rbind, lapply(split(rows, rows$fit), function(table) {
      fit_coxph(list(tables = list(cox = Filter(Negate(anyNA), table))), list())$estimates
    }))"""
    ours = [[e.estimate, e.se, e.extras["se_model"]] for fit in fits for e in fit.estimates]
    theirs = run_r(tmp_path, code, rows=rows)[["estimate", "se", "se_model"]]
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6)


@pytest.mark.r
@pytest.mark.parametrize("law", ["visits-continuous", "visits-discrete"])
def test_weights_and_curves_equal_a_construction_in_plain_r(tmp_path, law):
    code = """library(survival)
      x$before <- ave(x$A, x$id, FUN = function(a) c(0, head(a, -1)))
      x$p <- predict(glm(A ~ L + V, binomial, x[x$before == 0, ]), x, type = "response")
      entries <- with(x[x$before == 0, ], data.frame(id, s = start, Z = A, Ls = L))
      k <- merge(entries, x)
      k <- transform(k[k$start >= k$s, ], m = start - s, to = stop - s)
      k <- k[order(k$id, k$s, k$m), ]
      open <- k$Z == 0 & k$m > 0 & k$before == 0
      k$f <- 1
      k$f[open] <- (1 - fitted(glm(A ~ factor(m) + Ls + V, binomial, k[open, ]))) / (1 - k$p[open])
      k$w <- ave(k$f, k$id, k$s, FUN = cumprod)
      k <- k[k$Z == k$A, ]
      pp <- coxph(Surv(m, to, event) ~ Z + Ls + V + strata(s), k, weights = w, cluster = id)
      area <- function(curve) colSums(rbind(1, as.matrix(curve$surv)) * diff(c(0, curve$time, 5)))
      standardised <- sapply(1:0, function(z) {
        arm <- coxph(Surv(m, to, event) ~ Ls + V, k[k$Z == z, ], weights = w, model = TRUE)
        mean(area(survfit(arm, transform(x[x$start == 0, ], Ls = L), se.fit = FALSE, ctype = 1)))
      })
      k <- k[k$s == 0, ]
      k$w <- ave(ifelse(k$Z == 0, 1 / (1 - k$p), ifelse(k$m == 0, 1 / k$p, 1)), k$id, FUN = cumprod)
      ipw <- sapply(1:0, function(z) {
        arm <- k[k$Z == z, ]
        area(survfit(Surv(m, to, event) ~ 1, arm, weights = w, se.fit = FALSE, robust = FALSE))
      })
      data.frame(value = c(coef(pp)[1], sqrt(pp$var[1, 1]), -diff(standardised), -diff(ipw)))"""
    frame = sample(law=law, interaction=0.5)
    pp, standardised, ipw = (
        estimate(name, frame) for name in ["per_protocol", "rmst_standardised", "rmst_ipw"]
    )
    ours = [pp.estimate, pp.se, standardised.estimate, ipw.estimate]
    assert ours == pytest.approx(run_r(tmp_path, code, x=frame).value.tolist(), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in list(TRIAL_METHODS)[:5]]
    + [("sequential_stratification", {"controls": "all"}), ("risk_set_matching", {"order": "subject"})],
)
def test_a_resample_equals_starting_again_with_new_identifiers(name, options):
    frame, rng, method = sample(), np.random.default_rng(3), TRIAL_METHODS[name]
    drawn = np.sort(rng.integers(400, size=400))
    redone = pd.DataFrame({"id": drawn + 1.0, "new": range(400)}).merge(frame).assign(id=lambda x: x.new)
    resampled = method.analyse(load(frame), method.options(**options), rng, np.bincount(drawn, minlength=400))
    assert resampled.estimate == pytest.approx(estimate(name, redone, variance="subject", **options).estimate)


@pytest.mark.parametrize(
    ("name", "options"), [("rmst_standardised", {"weight_controls": False}), ("rmst_ipw", {"initiation": []})]
)
def test_the_rmst_sandwich_is_close_to_the_jackknife(name, options):
    visits, method = load(sample(600, initiation=-0.9, confounding=0.0)), TRIAL_METHODS[name]
    settings = method.options(horizon=2, **options)
    left_out = [
        method.analyse(visits, settings, None, copies).estimate for copies in 1 - np.eye(600, dtype=int)
    ]
    se = method.fit(visits, settings, None).estimates[0].se
    assert se == pytest.approx(np.std(left_out) * np.sqrt(599), rel=0.02)


def test_means_at_a_published_cell():
    published = [-0.43, -0.48, -0.69, 0.64, 0.61, -0.37, -0.48]
    samples = [load(sample(2000, seed, interaction=0.5)) for seed in range(100)]
    rng = np.random.default_rng(4)
    for (name, method), figure in zip(TRIAL_METHODS.items(), published, strict=True):
        options = method.options(
            **{"classes": 5, "censor": True} if name == "sequential_stratification" else {}
        )
        values = [method.analyse(visits, options, rng, None).estimate for visits in samples]
        # Three standard errors of the difference between two runs of 100, and the figure's rounding.
        assert np.mean(values) == pytest.approx(figure, abs=3 * np.std(values) * np.sqrt(2 / 100) + 0.005)


@pytest.mark.parametrize("name", COX_BASED[-2:])
def test_matched_designs_default_to_the_bootstrap(name):
    first, again = (estimate(name, sample(), seed=7) for _ in range(2))
    assert first == again
    assert first.se == first.extras["se_bootstrap"] > 1.15 * first.extras["se_subject"]


def test_shared_work_changes_nothing():
    frame = sample()
    visits = load(frame)
    for name, method in TRIAL_METHODS.items():
        for choice in [{}, {"covariates": ["V"]}, {"initiation": ["V"]}, {"weight_controls": False}]:
            if choice.keys() <= method.options.model_fields.keys():
                options = {"variance": "subject"} | choice
                shared = method.fit(visits, method.options(**options), np.random.default_rng(0))
                assert shared.estimates[0] == estimate(name, frame, **options)


def test_rmst_is_in_the_datas_own_unit():
    frame = sample()
    in_days = frame.assign(start=frame.start * 30, stop=frame.stop * 30)
    roles = VisitRoles(**ROLES.model_dump() | {"bins": {"width": 30}})
    days, visits = estimate("rmst_ipw", in_days, roles, horizon=90), estimate("rmst_ipw", frame, horizon=3)
    assert [days.estimate, days.se] == pytest.approx([30 * visits.estimate, 30 * visits.se])


def test_standardising_over_nothing_works():
    assert estimate("rmst_standardised", sample(), covariates=[]).se > 0


@pytest.mark.parametrize("name", TRIAL_METHODS)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"event": 0}, "no events"),
        ({"A": 0}, "One arm is empty"),
        ({"A": 1}, "One arm is empty"),
        ({"event": lambda x: x.event * (1 - x.A)}, "diverges|no events in the treated arm"),
    ],
)
def test_a_sample_with_no_answer_fails_clearly(name, change, message):
    with pytest.raises(FitError, match=message):
        estimate(name, sample().assign(**change))


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("risk_set_matching", {"caliper": 1e-12}, FitError, "no matched sets"),
        ("sequential_stratification", {"classes": 500}, FitError, "no matched sets"),
        ("stacked_itt", {"covariates": ["l"]}, InputError, "Did you mean 'L'"),
        ("stacked_itt", {"variance": "set"}, InputError, "variance"),
        ("stacked_itt", {"interval": "percentile"}, InputError, "needs variance"),
        ("rmst_ipw", {"horizon": 6}, InputError, "past all follow-up"),
    ],
)
def test_unusable_options_fail_clearly(name, options, error, message):
    with pytest.raises(error, match=message):
        estimate(name, sample(), **options)


def test_a_covariate_that_is_the_treatment_is_refused():
    with pytest.raises(FitError, match="covariates determine it"):
        estimate("time_updated_cox", sample().assign(L=lambda x: x.A))


def test_many_failed_resamples_are_not_passed_off_as_an_interval():
    # Two pairs that point opposite ways: a resample that lacks anyone has no finite estimate.
    visits = cohort(
        (0.5, True, 0, 0, 0), (1, False, None, 0, 0), (1, False, 0, 0, 1), (0.5, True, None, 0, 1)
    )
    fit = TRIAL_METHODS["sequential_stratification"].fit(
        visits, StratificationOptions(), np.random.default_rng(0)
    )
    assert fit.status == "numerical"
    assert fit.estimates[0].extras["failed_resamples"] > 150


def with_treated_deaths(count):
    """The never treated, and `count` subjects who were treated from the start and died."""
    frame = sample()
    subjects = frame.groupby("id").agg(first=("A", "first"), ever=("A", "max"), died=("event", "max"))
    chosen = subjects.query("first == 1 and died == 1").index[:count]
    return frame[frame.id.isin([*chosen, *subjects.query("ever == 0").index])]


@pytest.mark.parametrize("name", ["time_updated_cox", "stacked_itt", "per_protocol", "rmst_ipw"])
def test_a_thin_arm_gives_no_interval(name):
    one, four, five = (getattr(trials, name)(with_treated_deaths(count), ROLES) for count in (1, 4, 5))
    assert one.table.estimate.notna().all() and one.table[["se", "lower", "upper"]].isna().all(axis=None)
    assert "The treated arm is one subject" in " ".join(one.notes)
    assert four.table.se.isna().all() and "The treated arm has only 4 event" in " ".join(four.notes)
    assert five.table.se.notna().all() and "only" not in " ".join(five.notes)
    anyway = getattr(trials, name)(with_treated_deaths(4), ROLES, min_events=0)
    assert anyway.table.se.notna().all() and "too narrow" in " ".join(anyway.notes)


@pytest.mark.parametrize("confounders", [1, 2])
def test_stratification_finds_no_effect_where_there_is_none(confounders):
    frame, roles = sample(40_000, null=True), ROLES
    if confounders == 2:
        part = np.random.default_rng(0).normal(size=len(frame))
        frame, roles = (
            frame.assign(L=frame.L - part, M=part),
            VisitRoles(**COLUMNS, baseline=["V"], covariates=["L", "M"]),
        )
    default, coarse = (
        estimate("sequential_stratification", frame, roles, variance="set", **options)
        for options in ({}, {"classes": 5, "censor": True})
    )
    assert abs(default.estimate) < 0.05 and coarse.estimate > 0.1
    assert default.extras["unmatched"] < 0.01 * default.extras["sets"]


@pytest.mark.parametrize("name", ["rmst_standardised", "rmst_ipw"])
def test_rmst_ends_with_the_shorter_arms_follow_up(name):
    frame = sample()
    frame = frame[
        frame.groupby("id").A.cumsum() <= 2
    ]  # nobody is followed for more than two visits on treatment
    default, two, longest = (estimate(name, frame, **h) for h in ({}, {"horizon": 2}, {"horizon": "longest"}))
    assert default == two and default.extras["horizon"] == 2
    assert longest.extras["horizon"] == 5 and longest.estimate > 2 * default.estimate


def test_the_pooled_models_sandwich_is_its_bootstrap():
    options = {"outcome_model": "pooled", "weight_controls": False, "bootstrap": 300}
    found = estimate("rmst_standardised", sample(), **options)
    assert found.se == pytest.approx(found.extras["se_bootstrap"], rel=0.12)
    assert found.estimate != estimate("rmst_standardised", sample(), weight_controls=False).estimate


def test_the_model_variance_needs_no_second_subject():
    assert estimate("stacked_itt", with_treated_deaths(1), variance="model").se > 1
