"""The model of one discrete node: the chance of a 1, or of each of several values."""

from collections.abc import Callable

import numpy as np

from samefold.causal.estimators.problem import Problem, Split
from samefold.causal.learners.built_in import Model
from samefold.causal.options.learner_names import STRAIGHT, Kind, only
from samefold.causal.solvers.multinomial import fit_multinomial, softmax
from samefold.causal.wide.formulas import Formula
from samefold.core.arrays import Floats, Mask

# From a design to the chance of the second of two values, or to numbers in proportion to each value's chance.
ChoiceModel = Callable[[Floats], list[Floats]]


def fit_choices(
    problem: Problem,
    kind: Kind,
    node: str,
    choices: tuple[float, ...],
    formula: Formula,
    design: Floats,
    eligible: Mask,
    split: Split,
) -> ChoiceModel:
    """Model a treatment with several values. A linear model cannot fit a middle value against the rest."""
    values, options = problem.sample.columns[node], problem.options

    def learn(choice: float, among: Mask) -> Model:
        return problem.learn(kind, formula, design, (values == choice) * 1.0, among, split, what=node)

    training = eligible & split.training
    if len(choices) <= 2 or not (
        options.multinomial and only(options.learners, kind, STRAIGHT) and training.any()
    ):
        models = [learn(choice, eligible) for choice in (choices[1:] if len(choices) == 2 else choices)]
        return lambda design: [model.values(design) for model in models]
    taken = values == np.array(choices)[:, None]
    if only(options.learners, kind, {"glm"}):
        weights = problem.ones if problem.learner_weights is None else problem.learner_weights
        coefficients = fit_multinomial(design[:, training], taken[:, training], weights[training])
        return lambda design: list(softmax(coefficients @ design))
    # Each value against the commonest has the multinomial's own log odds (Begg and Gray, 1984).
    commonest = int(taken[:, training].sum(axis=1).argmax())
    pairs = [
        None if position == commonest else learn(choice, eligible & (taken[position] | taken[commonest]))
        for position, choice in enumerate(choices)
    ]
    return lambda design: list(
        softmax(
            np.array([np.zeros(design.shape[1]) if pair is None else pair.logits(design) for pair in pairs])
        )
    )
