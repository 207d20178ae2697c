import tomllib

import pytest

import samefold as sf
from samefold.core.errors import InputError
from samefold.init import from_script

pytestmark = pytest.mark.r

COHORT = """
set.seed(3)
n <- 300
coin <- function(x) rbinom(n, 1, plogis(x))
W <- rnorm(n)
class <- factor(sample(c("1", "2", "NA"), n, TRUE))
C0 <- coin(3 + W)
A1 <- coin(W)
L2 <- rnorm(n, A1)
D <- coin(W - 2)
Y1 <- coin(W - 2) * (1 - D)
A2 <- pmax(coin(L2), W > 1.5 | L2 > 2, A1 & L2 > 1)
C2 <- coin(2 + L2)
Y2 <- pmax(Y1, coin(L2 - A2) * (1 - D))
d <- data.frame(W, class, C0 = ltmle::BinaryToCensoring(is.uncensored = C0), A1, L2, D, Y1, A2, C2, Y2)
fit <- function(...) {
  ltmle::ltmle(d, c("A1", "A2"), c("C0", "C2"), c("L2", "D"), c("Y1", "Y2"), surv = TRUE, var = "ic", ...)
}
sure <- function(rows) function(data, current.node, nodes) {
  if (current.node == 8) list(is.deterministic = rows(data) %in% TRUE, prob1 = 1)
}
quick <- lmtp::lmtp_control(.learners_trt_folds = 2, .learners_outcome_folds = 2)
"""
POINT = 'ltmle::ltmle(data.frame(W = sin(1:40), A = 0:1, Y = cos(1:40)), "A", Ynodes = "Y", abar = 1)\n'


@pytest.fixture
def init(tmp_path):
    def outcomes(code, **options):
        (script := tmp_path / "my script.R").write_text(code)
        found = from_script(script, tmp_path / "study.toml", runs=tmp_path / "runs", **options)
        return sorted(found, key=lambda outcome: outcome.calls)

    return outcomes


def matched(outcome):
    assert (outcome.refusal, outcome.departure) == ("", "")
    assert outcome.run.verdicts.passed, outcome.run.verdicts.headline
    return tomllib.loads(outcome.study.read_text())


def test_ltmle_arguments_are_carried_over(init):
    formulas, known, certain, flagged, merged = map(
        matched,
        init(
            COHORT
            + """
            fit(rule = list(function(row) c(1, row["L2"] > 0), function(row) c(0, 0)), gbounds = c(0.1, 1),
                Qform = c(L2 = "Q.kplus1 ~ W * A1 + class",
                          Y2 = "Q.kplus1 ~ A2 + I(pmax(L2, 0)^2) + I(L2 > 0 & !(W > 1))"),
                gform = c("C0 ~ 1", "A1 ~ W", "A2 ~ L2", "C2 ~ L2 - 1"))
            fit(abar = c(1, 1), gform = plogis(cbind(3 + W, W, L2, 2 + L2)), observation.weights = runif(n, 1, 2))
            fit(abar = c(1, 1), deterministic.g.function = sure(function(x) x$A1 == 1 & x$L2 > 1),
                deterministic.Q.function = function(data, current.node, ...) {
                  if (current.node > 6) list(is.deterministic = data$D %in% 1, Q.value = 0)
                })
            fit(abar = c(1, 1), deterministic.g.function = sure(function(x) x$W > 1.5 | x$L2 > 2))
            for (a in 0:1) fit(abar = c(a, a), gcomp = TRUE, id = rep(1:60, 5))
            """
        ),
    )
    assert formulas["data"]["treatment"] == ["", "A1", "", "A2"]
    assert formulas["plans"] == {"never": 0, "plan_2": {"columns": ["plan_2_A1", "plan_2_A2"]}}
    assert formulas["contrasts"] == ["difference", "ratio", "odds_ratio"]
    assert known["data"]["observed_probability"] == ["p_C0", "p_C2"]
    assert [rule["when"][:22] for rule in certain["data"]["deterministic"]] == [
        "`D` == 1",
        "`A1` == 1 and `L2` >= ",
    ]
    assert flagged["data"]["baseline"] == ["W", "class", "certain_A2"]
    assert merged["plans"] == {"never": 0, "always": 1}


def test_lmtp_keeps_its_folds_and_gives_the_risk(init):
    point, curve, clustered = init(
        COHORT
        + """
        library(lmtp)
        given <- list(d, "A1", c("Y1", "Y2"), "W", shift = static_binary_on, folds = 2)
        fit <- do.call(lmtp_tmle, c(given, list(outcome_type = "surv", mtp = FALSE, weights = runif(n))))
        writeLines(format(fit$estimate@x, digits = 15), "answer.txt")
        do.call(lmtp_survival, c(given, list(control = quick)))
        given[[1]]$site <- 1:30
        do.call(lmtp_tmle, c(given, list(outcome_type = "survival", id = "site", control = quick)))
        """
    )
    assert matched(point)["data"]["folds"] == "fold"
    event_free = float(point.study.with_name("answer.txt").read_text())
    assert point.run.results["estimate"].tolist() == pytest.approx([1 - event_free] * 2, abs=1e-9)
    assert matched(curve)["methods"]["r"]["use"] == "r:lmtp_survival"
    assert clustered.exit_status == 1
    assert "in the script" in clustered.departure and "split the clusters" in clustered.departure
    for run in (clustered.run, sf.run(clustered.study)):
        assert run.paired.met.all() and run.exit_status == 1 and "does not reproduce" in run.verdicts.headline
    assert 'id="conclusion" class="unmet"' in (point.study.parent / "runs/study-3/report.html").read_text()


def test_learners_that_only_r_has_are_taken_from_r(init):
    (outcome,) = init(
        COHORT
        + """
        d$dose <- rbinom(n, 2, plogis(W))
        moved <- transform(d, dose = (dose + 1) %% 3)
        lmtp::lmtp_tmle(d, "dose", "Y2", "W", shifted = moved[c("dose", "Y2", "W")], learners_outcome = "SL.step",
                        folds = 2, control = quick)
        """
    )
    assert matched(outcome)["methods"]["python"]["takes"] == "r"


def test_arguments_without_an_option_are_refused_by_name(init, tmp_path):
    outcomes = init(
        COHORT
        + """
        fit(abar = c(0, 0), Qform = c(L2 = "Q.kplus1 ~ poly(W, 2)", Y2 = "Q.kplus1 ~ 1"))
        fit(abar = c(0, 0), SL.cvControl = list(shuffle = FALSE))
        fit(abar = c(1, 1), deterministic.g.function = sure(function(x) (x$A1 == 1 & x$L2 > 1) | x$W > 1.5))
        mine <- function(...) SuperLearner::SL.mean(...)
        lmtp::lmtp_sdr(d, "A1", "Y1", "W", learners_outcome = "mine", folds = 1, control = quick)
        lmtp::lmtp_sdr(d, "A1", "Y1", "W", outcome_type = "continuous", folds = 1, control = quick)
        """
    )
    named = [outcome.refusal.split("`")[1] for outcome in outcomes]
    assert named == ["Qform", "SL.cvControl", "deterministic.g.function", "learners_outcome", "outcome_type"]
    assert not list(tmp_path.glob("study*"))


def test_one_call_is_chosen_and_the_script_stops_there(init):
    (outcome,) = init(POINT + POINT.replace("abar = 1", "abar = 0") + "stop('later')", call=2)
    assert matched(outcome)["plans"] == {"never": 0}


@pytest.mark.parametrize(
    ("code", "options", "message"),
    [
        ("x <- 1", {}, "finished no call"),
        ("library(absent)", {}, "--r absent"),
        (POINT + "stop('no plot')", {}, "(?s)no plot.*--call K"),
        ("Sys.sleep(60)", {"time_limit": 1}, "stopped after 1 s"),
        (f"for (i in 1:1000) {POINT}", {}, "more than 20 calls"),
        (POINT, {"call": 2}, "no call 2"),
    ],
    ids=["none", "package", "error", "hang", "loop", "absent"],
)
def test_a_script_that_gives_nothing_to_use(init, code, options, message):
    with pytest.raises(InputError, match=message):
        init(code, **options)
