"""Random data sets and options, each for one R method and its Python counterpart. A seed decides all of it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import samefold as sf

# In turn, so that any run of consecutive seeds covers every pair.
PAIRS = [
    ("tmle", "r:ltmle"),
    ("tmle", "r:lmtp_tmle"),
    ("tmle", "r:ltmle"),
    ("sdr", "r:lmtp_sdr"),
    ("ipw", "r:ltmle"),
    ("tmle", "r:lmtp_tmle"),
    ("gcomp", "r:ltmle"),
    ("msm", "r:ltmleMSM"),
    ("survival_curve", "r:lmtp_survival"),
    ("tmle", "r:ltmle"),
]


# The packages for one visit have seeds of their own.
POINT_PAIRS = {"tmle": ("cv_tmle", "r:tmle"), "drtmle": ("dr_tmle", "r:drtmle")}


@dataclass
class Configuration:
    seed: int
    python: str
    r: str
    rng: np.random.Generator
    data: dict[str, Any] = field(default_factory=dict)
    plans: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    contrasts: list[str] = field(default_factory=lambda: ["difference"])
    features: set[str] = field(default_factory=set)

    @property
    def package(self) -> str:
        return next(name for name in ("lmtp", "ltmle", "drtmle", "tmle") if name in self.r)

    def has(self, feature: str, chance: float) -> bool:
        if self.rng.random() < chance:
            self.features.add(feature)
        return feature in self.features

    def pick(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def one_of(self, *features: str) -> str:
        self.features.add(chosen := self.pick(*features))
        return chosen

    def study(self) -> sf.Study:
        estimator = {"estimator": self.python} if self.r == "r:ltmle" else {}
        return sf.Study(
            name=f"configuration-{self.seed}",
            seed=self.seed,
            contrasts=self.contrasts,
            data=self.data,
            plans=self.plans,
            methods={
                "python": {"use": self.python, "conventions": self.package, **self.options},
                "r": {"use": self.r, **estimator, **self.options},
            },
            compare=[{"subject": "python", "reference": "r"}],
        )


def configuration(seed: int) -> Configuration:
    drawn = Configuration(seed, *PAIRS[seed % len(PAIRS)], np.random.default_rng([2027, seed]))
    drawn.features.add(f"{drawn.python} against {drawn.r}")
    cohort = _Cohort(drawn)
    _draw_plans(drawn, cohort)
    _draw_options(drawn, cohort)
    return drawn


def point_configuration(package: str, seed: int) -> Configuration:
    """One binary treatment at one visit, for a package in `POINT_PAIRS`."""
    drawn = Configuration(seed, *POINT_PAIRS[package], np.random.default_rng([2027, seed, len(package)]))
    cohort = _PointCohort(drawn)
    plans = [("untreated", 0), ("treated", 1)][:: -1 if drawn.has("treated first", 0.3) else 1]
    drawn.plans = dict(plans[: 1 if package == "tmle" and drawn.has("one plan", 0.1) else 2])
    if cohort.outcome == "binary" and drawn.has("ratios", 0.6):
        drawn.contrasts = ["difference", "ratio", "odds_ratio"]
    _draw_point_options(drawn)
    drawn.features.add(f"{drawn.python} against {drawn.r}")
    return drawn


class _Cohort:
    def __init__(self, drawn: Configuration) -> None:
        self.drawn, self.rng, lmtp = drawn, drawn.rng, drawn.package == "lmtp"
        self.n = int(self.rng.integers(400, 900))
        curve = drawn.python == "survival_curve"
        self.outcome = drawn.one_of(*(["survival"] if curve else ["binary", "continuous", "survival"]))
        self.visits = drawn.pick(2, 3) if self.outcome == "survival" else drawn.pick(1, 2, 2, 3)
        kinds = ["binary treatment"] * 3 + ["categorical treatment", "dose", "continuous treatment"] * lmtp
        self.kind = drawn.one_of(*kinds)
        self.single = self.visits > 1 and drawn.has("one baseline treatment", 0.2)
        self.several = self.kind == "binary treatment" and drawn.has("several treatments a visit", 0.12)
        self.competing = self.outcome == "survival" and drawn.has("competing risks", 0.3)
        self.censored = drawn.has("censoring", 0.75)
        self.stays_on = (
            not lmtp and self.visits > 1 and not self.single and drawn.has("deterministic treatment", 0.15)
        )
        self.cured = (
            not lmtp
            and self.visits > 1
            and self.outcome == "binary"
            and drawn.has("deterministic outcome", 0.2)
        )
        self._start()
        for visit in range(1, self.visits + 1):
            self._visit(visit)
        self._finish()

    def _start(self) -> None:
        self.columns: dict[str, Any] = {}
        self.roles: dict[str, Any] = {
            key: []
            for key in ("covariates", "treatment", "observed", "competing", "outcome", "deterministic")
        }
        self.known: dict[str, list[str]] = {"treatment_probability": [], "observed_probability": []}
        self._baseline()

    def _baseline(self) -> None:
        rng, n = self.rng, self.n
        self.columns |= {"W1": rng.normal(50, 10, n), "W2": rng.integers(0, 2, n).astype(float)}
        self.roles["baseline"] = ["W1", "W2"]
        self.state = (self.columns["W1"] - 50) / 10 + self.columns["W2"] - 0.5
        if self.drawn.has("categorical covariate", 0.4):
            codes = rng.integers(0, 3, n)
            as_text = rng.random() < 0.5
            self.columns["site name"] = (
                np.array(["north", "South", "east"])[codes] if as_text else codes + 1.0
            )
            self.roles["baseline"].append("site name")
            self.roles["categorical"] = [] if as_text else ["site name"]
            self.state += 0.5 * (codes == 1)
        self.present, self.dose = np.ones(n, bool), np.zeros(n)
        self.events = {"Y": np.zeros(n), "D": np.zeros(n)}

    def _put(self, name: str, values: Any) -> str:
        self.columns[name] = pd.Series(values).where(self.present)
        return name

    def _visit(self, visit: int) -> None:
        rng, n, roles = self.rng, self.n, self.roles
        roles["covariates"].append([])
        if visit > 1 and not (rng.random() < 0.15 and self.drawn.has("visit without covariates", 1)):
            self.state = 0.5 * self.state + 0.4 * self.dose + rng.normal(size=n)
            roles["covariates"][-1].append(self._put(f"L{visit}", self.state))
        if self.cured and visit == 2:
            cured = rng.random(n) < 0.1
            roles["covariates"][-1].append(self._put("cured", cured * 1.0))
            roles["deterministic"].append({"node": "Y", "when": "cured == 1", "value": 0})
            self.present = self.present & ~cured
        roles["treatment"].append([])
        for name in ["A", "B"][: 1 + self.several] if visit == 1 or not self.single else ():
            roles["treatment"][-1].append(self._put(f"{name}{visit}", self._treatment(name, visit)))
        roles["observed"].append("")
        if self.censored and not (rng.random() < 0.15 and self.drawn.has("visit without censoring", 1)):
            chance = expit(2.3 + 0.3 * self.state - 0.2 * self.dose)
            stays = rng.random(n) < chance
            roles["observed"][-1] = self._put(f"C{visit}", stays * 1.0)
            self.known["observed_probability"].append(self._put(f"pC{visit}", chance))
            self.present = self.present & stays
        if self.outcome == "survival":
            for name, role, rate in [("D", "competing", -2.6)] * self.competing + [("Y", "outcome", -1.5)]:
                happens = self.present & (rng.random(n) < expit(rate + 0.5 * self.state - 0.4 * self.dose))
                self.events[name] = np.maximum(self.events[name], happens)
                seen = self.present | (self.events["Y"] + self.events["D"] > 0)
                self.columns[f"{name}{visit}"] = np.where(seen, self.events[name], np.nan)
                roles[role].append(f"{name}{visit}")
                self.present = self.present & ~happens

    def _treatment(self, name: str, visit: int) -> Any:
        score = 0.5 * self.state + 0.5 * self.dose - 0.2
        if self.kind == "binary treatment":
            chance = expit(score)
            if self.stays_on and visit == 2 and name == "A":
                chance = np.where(self.columns["A1"] == 1, 1.0, chance)
                self.roles["deterministic"].append({"node": "A2", "when": "A1 == 1", "value": 1})
            self.known["treatment_probability"].append(self._put(f"p{name}{visit}", chance))
            self.dose = (self.rng.random(self.n) < chance) * 1.0
            return self.dose
        latent = 0.5 * score + self.rng.normal(size=self.n)
        level = np.digitize(latent, [-0.4, 0.5])
        self.dose = latent if self.kind == "continuous treatment" else level / 2
        return {
            "continuous treatment": latent,
            "dose": level * 1.0,
            "categorical treatment": np.array(["low", "mid", "high"])[level],
        }[self.kind]

    def _finish(self, survey: bool = True) -> None:
        drawn, rng, n, roles = self.drawn, self.rng, self.n, self.roles
        if self.outcome != "survival":
            mean = 0.6 * self.state + 0.7 * self.dose - 0.3
            values = (
                (rng.random(n) < expit(mean)) * 1.0
                if self.outcome == "binary"
                else 20 + 3 * mean + 2 * rng.normal(size=n)
            )
            roles["outcome"] = self._put(
                "Y",
                expit(values / 4 - 5)
                if self.outcome == "continuous" and drawn.has("proportion", 0.2)
                else values,
            )
        if survey and drawn.has("weights", 0.35):
            self.columns["w"], roles["weights"] = rng.uniform(0.3, 2.5, n), "w"
        if survey and drawn.has("clusters", 0.25):
            self.columns["family"], roles["cluster"] = rng.integers(0, drawn.pick(30, 150), n) * 7, "family"
        if (
            self.kind == "binary treatment"
            and not (self.stays_on or self.several)
            and drawn.has("known mechanisms", 0.2)
        ):
            roles |= self.known
        if drawn.package == "lmtp":
            roles["folds"] = drawn.pick(1, 2, 2, 3)
        drawn.data = {"frame": pd.DataFrame(self.columns), **roles}
        self.treatments = [name for names in roles["treatment"] for name in names]


class _PointCohort(_Cohort):
    def __init__(self, drawn: Configuration) -> None:
        self.drawn, self.rng, tmle = drawn, drawn.rng, drawn.package == "tmle"
        self.n = int(self.rng.integers(150, 700))
        self.outcome, self.kind = drawn.one_of("binary", "continuous"), "binary treatment"
        self.single = self.several = self.competing = self.stays_on = self.cured = False
        self.censored = tmle and drawn.has("censoring", 0.5)
        self._start()
        if drawn.has("poor overlap", 0.3):
            self.state *= 3
        self._visit(1)
        self._finish(survey=tmle)
        drawn.data["folds"] = drawn.pick(2, 3, 5)


def _draw_point_options(drawn: Configuration) -> None:
    options, tmle = drawn.options, drawn.package == "tmle"
    if drawn.has("in sample", 0.4):
        options["cross_fit"] = False
        drawn.python = "point_tmle" if tmle else drawn.python
    if drawn.has("formulas", 0.3):
        site = " + `site name` * A1" * ("categorical covariate" in drawn.features)
        options["formulas"] = {"outcome": f"W2 * A1 + I((W1 / 10)^2){site}", "treatment": "log(W1)"}
    elif drawn.has("other learners", 0.35):
        options["learners"] = drawn.pick("glm_interaction", {"treatment": "mean"}, {"outcome": "mean"})
        if tmle and drawn.has("Super Learner", 0.7):
            options |= {"learners": ["glm", "mean"], "inner_folds": 3}
    if drawn.has("probability bounds", 0.3):
        options["probability_bounds"] = drawn.pick([0.1, 1], [0.2, 0.9 if tmle else 1], [0.001, 1])
    if tmle:
        if drawn.has("weighted fluctuation", 0.3):
            options["fluctuation"] = "weight"
        if drawn.has("initial clip", 0.2):
            options["initial_clip"] = drawn.pick(0.005, 0.1)
        return
    if drawn.has("stratified", 0.25):
        options["stratify"] = "outcome"
        if "formulas" in options:
            options["formulas"]["outcome"] = "W2 * I((W1 / 10)^2)"
    if drawn.has("rounds", 0.3):
        options["dr_rounds"] = drawn.pick(1, 6)


def _draw_plans(drawn: Configuration, cohort: _Cohort) -> None:
    names = cohort.treatments
    latest = [next(iter(cohort.roles["covariates"][int(name[1]) - 1]), "W1 - 50") for name in names]
    if cohort.kind == "binary treatment":
        rule = [f"{covariate} > 0" for covariate in latest]
        if cohort.stays_on:
            rule[names.index("A2")] += f" or {rule[0]}"  # whoever the plan starts stays on
        choices = {"static plan": 1, "never": 0, "dynamic rule": rule}
        if drawn.package == "lmtp":
            choices |= {"ipsi": {"ipsi": drawn.pick(0.5, 2)}, "natural": "natural"}
    elif cohort.kind == "categorical treatment":
        choices = {
            "static plan": "'mid'",
            "shift": [f"'mid' if {name} == 'high' else {name}" for name in names],
        }
    elif cohort.kind == "dose":
        choices = {"natural": "natural", "shift": [f"{name} - 1 if {name} > 1 else {name}" for name in names]}
    else:
        choices = {"natural": "natural", "shift": [f"{name} + 0.3" for name in names]}
    count = (
        3
        if drawn.python == "msm"
        else drawn.pick(1, 2, 2)
        if drawn.package == "lmtp"
        else drawn.pick(1, 2, 3)
    )
    drawn.plans = {str(name): choices[name] for name in drawn.rng.permutation(list(choices))[:count]}
    drawn.features |= drawn.plans.keys() - {"never"}
    if count > 1 and cohort.outcome != "continuous" and drawn.python != "msm" and drawn.has("ratios", 0.5):
        drawn.contrasts = ["difference", "ratio", "odds_ratio"]


def _draw_options(drawn: Configuration, cohort: _Cohort) -> None:
    options = drawn.options
    if drawn.has("limited history", 0.2):
        options["history"] = drawn.pick(0, 1)
    if cohort.outcome == "continuous" and drawn.has("outcome range", 0.3):
        options["outcome_range"] = [-5, 50]
    if drawn.has("Super Learner", 0.12):
        options |= {"learners": ["glm", "mean"], "inner_folds": 3}
    if drawn.package == "lmtp":
        options.setdefault("inner_folds", 2)
        if (
            not drawn.plans.keys() & {"shift", "ipsi"}
            and cohort.kind != "continuous treatment"
            and drawn.has("mtp = false", 0.5)
        ):
            options["mtp"] = False
        if drawn.has("trimming", 0.25):
            options["trim"] = drawn.pick(0.95, 1.0)
        if "weights" in drawn.features and drawn.has("weighted learners", 0.3):
            options["learner_weights"] = True
        if drawn.python == "survival_curve":
            options["estimator"] = drawn.pick("tmle", "sdr")
        return
    if drawn.has("stratified", 0.25):
        options["stratify"] = True
    if drawn.has("probability bounds", 0.3):
        options["probability_bounds"] = drawn.pick([0.1, 1], [0.2, 0.9], [0.001, 1])
    if drawn.has("formulas", 0.25):
        later = " + ".join(name for names in cohort.roles["covariates"] for name in names) or "W2"
        treatments = " + ".join(cohort.treatments)
        options["formulas"] = {
            "outcome": f"W2 * ({treatments}) + {later} + I((W1 / 10)^2)",
            "treatment": f"log(W1) + {later}",
        }
    # ltmle's own targeted variance stops on a known probability that is missing after censoring.
    if (
        drawn.python not in ("tmle", "msm")
        or "known mechanisms" in drawn.features
        or not drawn.has("targeted variance", 0.6)
    ):
        options["variance"] = "ic"
    if drawn.python == "msm":
        pooled = cohort.outcome == "survival" and drawn.has("several horizons", 0.7)
        modified = options.get("variance") == "ic" and drawn.has("effect modifier", 0.5)
        options |= {
            "model": "dose" + " * W2" * modified + " + visit" * pooled,
            "summaries": {"dose": {plan: float(position) for position, plan in enumerate(drawn.plans)}},
            "plan_weights": drawn.pick("empirical", "equal"),
        }
        if pooled:
            options["horizons"] = list(range(1, cohort.visits + 1))
