"""The built-in learners: each turns a `LearningTask` into a `Model`."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from samefold.causal.options.switches import Options
from samefold.causal.solvers.glm import NO_WEIGHTS, fit_on_rows, linear_predictor
from samefold.causal.solvers.logistic import expit, logit
from samefold.core.arrays import Floats, Ints
from samefold.core.errors import FitError


class LearningTask(NamedTuple):
    """Fit `response` on `design`, using `rows` only. The arrays cover every row."""

    design: Floats
    response: Floats
    weights: Floats | None
    rows: Ints
    logistic: bool
    intercept: bool
    ranks: Floats  # for inner folds
    options: Options
    seed: int
    ensemble_rows: Ints | None = None  # on which a Super Learner chooses its weights, if not on `rows`

    @property
    def features(self) -> Floats:
        """The design without its intercept."""
        return self.design[self.intercept :]

    @property
    def row_weights(self) -> Floats | None:
        return None if self.weights is None else self.weights[self.rows]


class Model:
    diverged = False
    converged = True

    def values(self, design: Floats) -> Floats:
        raise NotImplementedError

    def logits(self, design: Floats) -> Floats:
        return logit(self.values(design))


Learner = Callable[[LearningTask], Model]


@dataclass
class Function(Model):
    predict: Callable[[Floats], Floats]

    def values(self, design: Floats) -> Floats:
        return self.predict(design)


@dataclass
class Glm(Model):
    coefficients: Floats
    logistic: bool
    diverged: bool = False
    converged: bool = True

    def values(self, design: Floats) -> Floats:
        predictor = linear_predictor(self.coefficients, design)
        return expit(predictor) if self.logistic else predictor

    def logits(self, design: Floats) -> Floats:
        predictor = linear_predictor(self.coefficients, design)
        return predictor if self.logistic else logit(predictor)


def constant(value: float) -> Model:
    return Function(lambda design: np.full(design.shape[1], value))


def glm(task: LearningTask) -> Model:
    weights = NO_WEIGHTS if task.weights is None else task.weights
    iterations, halve = task.options.glm_iterations, task.options.step_halving
    coefficients, converged, diverged = fit_on_rows(
        task.design, task.response, weights, task.rows, task.intercept, task.logistic, iterations, halve
    )
    return Glm(coefficients, task.logistic, diverged, converged)


def linear(task: LearningTask) -> Model:
    return glm(task._replace(logistic=False))


def glm_interaction(task: LearningTask) -> Model:
    """Main terms and every product of two columns."""

    def expand(design: Floats) -> Floats:
        return np.vstack([design, *(a * b for a, b in combinations(design[task.intercept :], 2))])

    model = glm(task._replace(design=expand(task.design)))
    expanded = Function(lambda design: model.values(expand(design)))
    expanded.diverged, expanded.converged = model.diverged, model.converged
    return expanded


def mean(task: LearningTask) -> Model:
    return constant(_weighted_mean(task))


def cells(task: LearningTask, unseen: str = "mean") -> Model:
    """The mean response in each cell of the design: a saturated model.

    A cell with no training row takes the overall mean or, with `unseen = "fail"`, fails the fit.
    """
    # A fixed irrational combination of the columns tells cells apart with one sort.
    mixture = np.log(np.arange(len(task.design)) + np.pi)
    seen, cell = np.unique(linear_predictor(mixture, task.design)[task.rows], return_inverse=True)
    weights = np.ones(len(cell)) if task.row_weights is None else task.row_weights
    totals = np.bincount(cell, weights)
    seen, means = (
        seen[totals > 0],
        np.bincount(cell, weights * task.response[task.rows])[totals > 0] / totals[totals > 0],
    )
    overall = _weighted_mean(task)

    def predict(design: Floats) -> Floats:
        keys = linear_predictor(mixture, design)
        nearest = np.minimum(np.searchsorted(seen, keys), len(seen) - 1)
        found = seen[nearest] == keys
        if unseen == "fail" and not (found | np.isnan(keys)).all():
            raise FitError("A saturated model must predict in a cell that holds no rows.")
        return np.where(found, means[nearest], overall)

    return Function(predict)


def _weighted_mean(task: LearningTask) -> float:
    response, weights = task.response[task.rows], task.row_weights
    return float(response.sum() / len(response) if weights is None else response @ weights / weights.sum())


BUILT_IN: dict[str, Callable[..., Model]] = {
    "glm": glm,
    "linear": linear,
    "glm_interaction": glm_interaction,
    "mean": mean,
    "cells": cells,
}
