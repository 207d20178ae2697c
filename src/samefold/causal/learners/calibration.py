"""Calibration of a flexible learner's held-out probabilities (Platt, 1999).

A forest's probabilities are right on average but noisy, and noise that reaches 0 becomes a huge weight. The
weights then average far above one, which inflates SDR's error and every influence curve.
"""

from collections.abc import Callable

import numpy as np

from samefold.causal.estimators.problem import Problem
from samefold.causal.options.learner_names import PARAMETRIC, Kind, only
from samefold.causal.solvers.glm import fit_logistic
from samefold.causal.solvers.logistic import expit, logit
from samefold.core.arrays import Floats, Mask

Calibration = Callable[[Floats], Floats]
_EDGE = 0.005  # a forest of 100 trees cannot tell a smaller probability from 0


def wants_calibration(problem: Problem, kind: Kind) -> bool:
    options = problem.options
    return options.calibrate and len(problem.splits) > 1 and not only(options.learners, kind, PARAMETRIC)


def calibration(problem: Problem, held_out: Floats, happened: Mask, rows: Mask) -> Calibration:
    """A logistic regression of what `happened` on the logits. The first two may stack copies of the sample."""

    def design(probabilities: Floats) -> Floats:
        return np.array([np.ones(len(probabilities)), logit(np.clip(probabilities, _EDGE, 1 - _EDGE))])

    copies = len(held_out) // len(rows)
    rows = np.tile(rows, copies)
    if happened[rows].all() or not happened[rows].any():
        return lambda probabilities: probabilities
    weights = None if problem.learner_weights is None else np.tile(problem.weights, copies)[rows]
    coefficients = fit_logistic(design(held_out[rows]), happened[rows].astype(float), weights).coefficients
    return lambda probabilities: expit(coefficients @ design(probabilities))
