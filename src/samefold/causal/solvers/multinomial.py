"""Weighted multinomial logistic regression by Newton's method."""

import numpy as np

from samefold.core.arrays import Floats, Mask

_MOST_STEPS, _MOST_HALVINGS = 50, 30
_RELATIVE_GAIN = 1e-10
_ALIASED = 1e-7  # a singular value of the standardised design, as a share of the largest
_DAMPING = 1e-10  # keeps the step finite where a value is separated from the others


def softmax(logits: Floats) -> Floats:
    """Chances from logits, with one row per value."""
    odds = np.exp(logits - logits.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))


def fit_multinomial(design: Floats, taken: Mask, weights: Floats) -> Floats:
    """One row of coefficients per row of `taken`, of which the first is zero. `design` has one row per term."""
    to_basis = _orthonormalising(design)
    basis, weights = to_basis @ design, weights / weights.mean()
    others, size = len(taken) - 1, len(basis)

    def evaluate(coefficients: Floats) -> tuple[Floats, float]:
        chances = softmax(coefficients @ basis)
        return chances, float(weights @ np.log(np.maximum((chances * taken).sum(axis=0), 1e-300)))

    coefficients = np.zeros((others + 1, size))
    chances, likelihood = evaluate(coefficients)
    for _ in range(_MOST_STEPS):
        score = ((taken - chances)[1:] * weights) @ basis.T
        scaled = (chances[1:, None] * basis).reshape(others * size, -1)
        information = -(scaled * weights) @ scaled.T + _DAMPING * np.eye(others * size)
        for value in range(others):
            block = slice(value * size, (value + 1) * size)
            information[block, block] += (scaled[block] * weights) @ basis.T
        step = np.zeros_like(coefficients)
        step[1:] = np.linalg.solve(information, score.ravel()).reshape(others, size)
        for _ in range(_MOST_HALVINGS):
            chances, reached = evaluate(coefficients + step)
            if reached >= likelihood:
                break
            step /= 2
        coefficients, gain, likelihood = coefficients + step, reached - likelihood, reached
        if gain <= _RELATIVE_GAIN * (abs(likelihood) + 0.1):
            break
    return np.asarray(coefficients @ to_basis)


def _orthonormalising(design: Floats) -> Floats:
    """The map to orthonormal terms with the same span, so that neither units nor aliasing trouble the solver."""
    lengths = np.linalg.norm(design, axis=1)
    lengths[lengths == 0] = 1.0
    directions, sizes, _ = np.linalg.svd(design / lengths[:, None], full_matrices=False)
    kept = sizes > _ALIASED * sizes.max(initial=0.0)
    return np.asarray((directions[:, kept] / sizes[kept]).T / lengths)
