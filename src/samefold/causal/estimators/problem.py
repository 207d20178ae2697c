"""One estimation problem: a sample under resolved options, with what every stage of a fit shares."""

import math
from collections.abc import Iterable
from copy import copy
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from samefold.causal.estimators.design_matrix import Designs
from samefold.causal.inference.intervals import Inference, Mean
from samefold.causal.inference.units import Units
from samefold.causal.learners.built_in import LearningTask, Model, constant
from samefold.causal.learners.library import learner_for
from samefold.causal.options.learner_names import KINDS, Kind
from samefold.causal.options.node_models import Step, step_stages
from samefold.causal.options.scale import OutcomeScale
from samefold.causal.options.switches import Options
from samefold.causal.solvers.rowwise import rows_where, spans_less
from samefold.causal.wide.cohort import Cohort
from samefold.causal.wide.folds import RANK
from samefold.causal.wide.formulas import Formula
from samefold.causal.wide.plans import followers
from samefold.core.arrays import Floats, Ints, Mask
from samefold.core.errors import FitError
from samefold.core.fit import Fit, Stage

FLAT = 1e-4  # a response that spans less than this is taken for constant
_BARELY_POSITIVE = 1e-8
_FEWEST_FOR_BOUND = 50  # below this the bound would near the mean probability itself

Value = TypeVar("Value", bound=np.generic)


def _adaptive_bound(rows: int, share: float = 1.0) -> float:
    return 5 * share / (math.sqrt(rows) * math.log(rows))


class Split(NamedTuple):
    """Rows to fit on, and rows to keep predictions for. In-sample, both are every row."""

    training: Mask
    held_out: Ints | slice


class Problem:
    def __init__(
        self, sample: Cohort, options: Options, detail: bool = False, units: Units | None = None
    ) -> None:
        self.sample, self.options, self.detail = sample, options, detail
        self.nodes, self.course = sample.nodes, sample.course
        self.plans = list(sample.modifies)
        self.designs = Designs(sample)
        self.units = units or Units.of(sample)
        self.weights = self.units.weights
        self.fit = Fit([])
        self.keeps_trail = options.variance == "tmle"  # of predictions, for the targeted variance
        self.scale = OutcomeScale.of(sample, options)
        self._learners = {kind: learner_for(options.learners, kind) for kind in KINDS}
        self._followers: dict[str, list[Mask]] = {}
        self.ones, self.everyone = np.ones(len(sample)), np.ones(len(sample), bool)
        self.mean_weight = float(sample.weights.mean()) if self.nodes.weights else 1.0
        self.learner_weights = None
        if self.nodes.weights and options.learner_weights:
            self.learner_weights = sample.weights / (self.mean_weight if options.scale_weights else 1)
        if detail:
            self.fit.stages[Stage("folds", "")] = (
                sample.folds.astype(float) if len(self.splits) > 1 else self.ones
            )

    @cached_property
    def splits(self) -> list[Split]:
        if not self.options.cross_fit or self.sample.folds.max() == 1:
            return [Split(self.everyone, slice(None))]
        folds = self.sample.folds
        return [Split(folds != fold, np.flatnonzero(folds == fold)) for fold in range(1, folds.max() + 1)]

    @cached_property
    def outcome(self) -> Floats:
        """The final outcome on the scale that is modelled."""
        return self.scale.modelled(self.course.outcome)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """On the probability of following a plan."""
        return self.options.probability_bounds or (self._least_probability(), 1.0)

    def _least_probability(self) -> float:
        """5 / (√n ln n), of Gruber, Phillips, Lee and van der Laan (2022), for arms of half the sample each.

        A plan that fewer follow has small probabilities throughout, and that bound would flatten them all. So
        it is taken for twice as many rows as the rarest plan has followers, and scaled to their share.
        """
        if self.options.bound_rows != "followers":
            rows = len(self.sample) if self.options.bound_rows == "all" else np.isfinite(self.outcome).sum()
            return _adaptive_bound(max(int(rows), 2))
        if self.all_known:
            return _BARELY_POSITIVE
        rows = size = len(self.sample)
        for plan in self.plans:
            if self.sample.modifies[plan] is False or self.options.mtp is False:
                size = min(size, 2 * int(np.count_nonzero(self.follows_throughout(plan))))
        size = max(size, _FEWEST_FOR_BOUND)
        return _adaptive_bound(size, min(size / rows, 1.0))

    @cached_property
    def all_known(self) -> bool:
        nodes = self.nodes
        return bool(nodes.known) and len(nodes.known) == len(nodes.treatments) + len(nodes.observed_columns)

    def at_last_visit(self, by_visit: NDArray[Value]) -> NDArray[Value]:
        """Each row's value at the last visit at which it is at risk."""
        return by_visit.take(self._last_cells)

    @cached_property
    def _last_cells(self) -> Ints:
        rows = len(self.sample)
        cells = np.arange(rows)
        for at_risk in self.course.at_risk[1:]:
            cells += rows * at_risk
        return cells

    def mean(self, plug_in: Floats, influence: Floats) -> Mean:
        estimate = float(self.weights @ plug_in) / len(plug_in)
        if self.options.clip_estimate:
            estimate = min(max(estimate, 0.0), 1.0)
        natural = self.scale.natural(np.array([estimate]))[0]
        return Mean(float(natural), self.scale.natural(influence), self.scale.origin)

    def followers(self, plan: str) -> list[Mask]:
        if plan not in self._followers:
            self._followers[plan] = list(followers(plan, self.sample.columns, self.nodes, self.course))
        return self._followers[plan]

    def follows_throughout(self, plan: str) -> Mask:
        return self.at_last_visit(np.array(self.followers(plan)))

    def planned(self, plan: str, treatments: Iterable[str]) -> dict[str, Floats]:
        return {treatment: self.sample.planned(plan, treatment) for treatment in treatments}

    def learn(
        self,
        kind: Kind,
        formula: Formula,
        design: Floats,
        response: Floats,
        eligible: Mask,
        split: Split,
        *,
        what: str,
        logistic: bool = True,
    ) -> Model:
        """Fit one node's model on a split's `eligible` training rows. A design may stack two copies of the sample."""
        weights, ranks = self.learner_weights, self.sample.columns[RANK]
        rows = rows_where(eligible & split.training)
        if len(response) > len(ranks):
            rows = np.concatenate([rows, rows + len(ranks)])
            weights, ranks = None if weights is None else np.tile(weights, 2), np.tile(ranks, 2)
        if not rows.size and not eligible.any():
            return constant(0.5)  # nobody needs a prediction
        if not rows.size or (weights is not None and not weights[rows].any()):
            raise FitError(f"No rows are left to fit {what}. Use fewer folds, or do not stratify.")
        if self.options.skip_flat_responses and spans_less(response, rows, FLAT):
            largest = float(response[rows].max())
            return constant(min(max(largest, FLAT), 1 - FLAT) if kind == "outcome" else largest)
        task = LearningTask(
            design,
            response,
            weights,
            rows,
            logistic,
            formula.intercept,
            ranks,
            self.options,
            self.sample.seed,
        )
        if kind == "outcome" and self.options.ensemble_weights == "all":
            task = task._replace(ensemble_rows=rows_where(eligible))
        model = self._learners[kind](task)
        if model.diverged:
            self.fault("diverged_regression")
        elif not model.converged:
            self.note(f"The GLM for {what} stopped at its iteration limit, as it does under separation.")
        return model

    def held_out(self, by_split: Iterable[Floats]) -> Floats:
        """Each row's value from the split that held it out."""
        if len(self.splits) == 1:
            return next(iter(by_split))
        values = np.empty(len(self.sample))
        for split, predictions in zip(self.splits, by_split, strict=True):
            values[split.held_out] = predictions[split.held_out]
        return values

    def in_sample(self) -> "Problem":
        """The same problem and fit, for models that are not cross-fitted."""
        whole = copy(self)
        whole.splits, whole.inference = [Split(self.everyone, slice(None))], self.inference
        return whole

    def quietly(self) -> "Problem":
        """The same problem for side calculations, whose notes and faults are not the fit's."""
        aside = copy(self)
        aside.fit = Fit([])
        return aside

    def note(self, text: str) -> None:
        if text not in self.fit.notes:
            self.fit.notes.append(text)

    def fault(self, code: str) -> None:
        if code not in self.fit.faults:
            self.fit.faults.append(code)

    def adopt(self, others: Iterable["Problem"]) -> None:
        """Take on the notes and faults of the problems at other horizons."""
        for other in others:
            for code in other.fit.faults:
                self.fault(code)
            for text in other.fit.notes:
                self.note(text)

    def record(self, name: str, plan: str, step: Step, values: Floats) -> None:
        """Keep a step's predictions for `explain`."""
        self.fit.stages |= step_stages(name, plan, step, self.scale.natural(values), self.course)

    @cached_property
    def inference(self) -> Inference:
        return Inference(
            self.units, self.options, self.scale.span, self.sample.binary_outcome, self.fit.notes
        )
