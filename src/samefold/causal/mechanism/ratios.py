"""Each plan's inverse probability weights, by whichever route the options and the plan call for."""

import numpy as np

from samefold.causal.estimators.problem import Problem
from samefold.causal.mechanism.classifier import classified_ratios
from samefold.causal.mechanism.propensity import Propensities
from samefold.causal.options.predictions import PREDICTIONS, ratio_column
from samefold.causal.wide.plans import plan_column
from samefold.causal.wide.prepare import require_followers
from samefold.core.arrays import Floats
from samefold.core.errors import InputError
from samefold.core.fit import Stage

_TOO_MANY_BEYOND = 0.05  # a share of the rows; any unbounded shift moves a few past the largest value


def probability_column(plan: str, index: int) -> str:
    """Among another method's predictions, anyone's bounded probability of following a plan through visit `index`."""
    return f"probability:{index + 1}:{plan}"


class Mechanism:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem if problem.options.cross_fit_mechanism else problem.in_sample()
        self._propensities: dict[str | None, Propensities] = {}
        self._classifiers: dict[str, Floats] = {}
        # Whether rows that are off a plan can have weight under it.
        self.modifies = {plan: self._treated_as_modifying(plan) for plan in problem.plans}
        for plan in problem.plans:
            if problem.sample.modifies[plan] is None and not self.modifies[plan]:
                require_followers(problem.sample, plan)
            if self.modifies[plan]:
                _check_extrapolation(problem, plan)
        self.ratios = {plan: self._ratios(plan) for plan in problem.plans}  # (visits, rows)
        self.cumulative = {plan: _running_product(ratios) for plan, ratios in self.ratios.items()}
        if problem.detail:
            for plan, cumulative in self.cumulative.items():
                problem.fit.stages |= {
                    Stage("mechanism", plan, i + 1): row for i, row in enumerate(cumulative)
                }

    def propensities(self, plan: str, needed_by: str = "") -> Propensities:
        if needed_by and not self.is_rule(plan):
            raise InputError(
                f"{needed_by} needs the probability of following plan {plan!r}, which a classified ratio or a "
                'shift does not give. Unset it, or use `mechanism = "propensity"` with a rule.'
            )
        stratum = plan if self._problem.options.stratify is True else None
        if stratum not in self._propensities:
            self._propensities[stratum] = Propensities(self._problem, stratum)
        return self._propensities[stratum]

    def following(self, plan: str, needed_by: str) -> Floats:
        """Per visit, anyone's bounded probability of having followed the plan so far."""
        taken = self._problem.sample.tables.get(PREDICTIONS)
        names = [probability_column(plan, index) for index in range(len(self._problem.nodes.visits))]
        if taken is not None and set(names) <= set(taken.column_names):
            return np.array([taken[name].to_numpy() for name in names])
        return self.propensities(plan, needed_by).under_plan(plan)[1]

    def is_rule(self, plan: str) -> bool:
        """Whether the plan is a function of history alone, and its probability has been modelled."""
        return not (
            self.modifies[plan] or self._classified(plan) or PREDICTIONS in self._problem.sample.tables
        )

    def final_weights(self, plan: str) -> Floats:
        """The weight that each row's outcome has under the plan."""
        weight = self._problem.at_last_visit(self.cumulative[plan])
        if self._problem.nodes.deterministic:
            weight[self._problem.course.settled[0]] = 1.0
        return weight

    def share_below(self, plan: str, probability: float) -> float:
        """The share who would, under the plan, come to a history that is less likely than this to follow it."""
        if self.is_rule(plan):
            return self.propensities(plan).share_below(plan, probability)
        # Only the weights are known here, and a row with a weight stands for that many.
        weights = self.final_weights(plan)
        heavy = weights * probability > 1 - 1e-9
        return float(self._problem.weights[heavy] @ weights[heavy]) / len(weights)

    def diagnostics(self, plan: str) -> dict[str, float]:
        cumulative = self.cumulative[plan]
        found = {"diag_max_weight": float(cumulative.max())}
        if self.is_rule(plan):
            found["diag_min_probability"] = self.propensities(plan).smallest(cumulative > 0)
        return found

    def _ratios(self, plan: str) -> Floats:
        problem, options = self._problem, self._problem.options
        if options.stratify and self.modifies[plan] and problem.sample.modifies[plan]:
            raise InputError(
                f"Plan {plan!r} shifts the natural treatment, so it has no followers to stratify on."
            )
        if PREDICTIONS in problem.sample.tables:
            taken = problem.sample.tables[PREDICTIONS]
            return np.array(
                [taken[ratio_column(plan, i)].to_numpy() for i in range(len(problem.nodes.visits))]
            )
        if self._classified(plan):
            ratios = classified_ratios(problem, plan, self.modifies[plan], self._classifiers)
            if problem.bounds[0] > 0:
                ratios = _capped(ratios, 1 / problem.bounds[0])
        else:
            ratios = self.propensities(plan).ratios(plan, self.modifies[plan])
        if options.trim < 1 and not problem.all_known:
            return np.minimum(ratios, np.quantile(ratios, options.trim))
        return ratios

    def _treated_as_modifying(self, plan: str) -> bool:
        problem, options = self._problem, self._problem.options
        reads_natural = problem.sample.modifies[plan]
        if reads_natural is None and options.mtp is None:
            _require_constant(problem, plan)
            return False
        if reads_natural is None and options.mtp is True and options.mechanism == "propensity":
            return True
        if problem.all_known or (reads_natural is False and options.mechanism == "propensity"):
            return bool(reads_natural)
        if isinstance(options.mtp, bool):
            return options.mtp
        return self._looks_like_a_shift(plan) if reads_natural is None else reads_natural

    def _looks_like_a_shift(self, plan: str) -> bool:
        """Whether a plan's columns prescribe some treatment only to those who have it already.

        A rule of history alone would have people off the plan at each value that it prescribes.
        """
        problem = self._problem
        for visit, at_risk in zip(problem.nodes.visits, problem.course.at_risk, strict=True):
            for treatment, planned in problem.planned(plan, visit.treatments).items():
                moved = at_risk & (planned != problem.sample.columns[treatment])
                if not set(planned[at_risk]) <= set(planned[moved]):
                    return True
        return False

    def _classified(self, plan: str) -> bool:
        problem = self._problem
        sample = problem.sample
        unmodelled = None in sample.choices.values() or (self.modifies[plan] and not self._enumerated(plan))
        if problem.all_known and not unmodelled:
            return False
        if sample.nodes.known and (unmodelled or problem.options.mechanism == "classifier"):
            raise InputError(
                f"Plan {plan!r} takes classified density ratios, which cannot use known probabilities. Give them "
                "for every treatment and observed node of a rule, or set `known = false`."
            )
        return unmodelled or problem.options.mechanism == "classifier"

    def _enumerated(self, plan: str) -> bool:
        """Whether the plan's answer is known for every natural value, and is always one that someone has."""
        sample = self._problem.sample
        if sample.modifies[plan] is None or any(len(visit.treatments) > 1 for visit in sample.nodes.visits):
            return False
        return all(
            np.isin(planned[~np.isnan(planned)], choices or ()).all()
            for treatment, choices in sample.choices.items()
            for planned in [sample.columns[plan_column(plan, treatment)]]
        )


def _require_constant(problem: Problem, plan: str) -> None:
    """Ask for `mtp`, unless a plan's columns give everyone the same treatment."""
    for visit, at_risk in zip(problem.nodes.visits, problem.course.at_risk, strict=True):
        if any(len(set(values[at_risk])) > 1 for values in problem.planned(plan, visit.treatments).values()):
            raise InputError(
                f"Plan {plan!r} is given as columns, which do not show whether they were computed from the "
                "treatment that they replace, and the estimate depends on that. Set `mtp = true` if they were "
                "and `mtp = false` if they read only earlier history, or write the plan as an expression."
            )


def _check_extrapolation(problem: Problem, plan: str) -> None:
    for visit, at_risk in zip(problem.nodes.visits, problem.course.at_risk, strict=True):
        for treatment, planned in problem.planned(plan, visit.treatments).items():
            seen, wanted = problem.sample.columns[treatment][at_risk], planned[at_risk]
            beyond = (wanted < seen.min(initial=np.inf)) | (wanted > seen.max(initial=-np.inf))
            if beyond.sum() <= max(1, _TOO_MANY_BEYOND * len(beyond)):
                continue
            consequence = "its interval does not show that"
            if problem.options.variance == "auto":
                problem.inference.withheld.add(plan)
                consequence = 'has no standard error unless you set `variance`, as to "refit"'
            problem.note(
                f"Plan {plan!r} moves {treatment} beyond its observed range in over {_TOO_MANY_BEYOND:.0%} of "
                f"rows. The estimate extrapolates there, and {consequence}. Bound the shift with `min` or `max`."
            )


def _running_product(ratios: Floats) -> Floats:
    cumulative = ratios.copy()
    for index in range(1, len(ratios)):
        cumulative[index] *= cumulative[index - 1]
    return cumulative


def _capped(ratios: Floats, largest: float) -> Floats:
    """Per-visit ratios whose running product is at most `largest`."""
    cumulative = _running_product(ratios)
    excess = np.maximum(cumulative / largest, 1.0)
    capped = ratios / excess
    capped[1:] *= excess[:-1]
    return capped
