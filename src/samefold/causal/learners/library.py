"""From the `learners` option to one learner: a single one, or a Super Learner of several."""

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from samefold.causal.learners import outside_learners
from samefold.causal.learners.built_in import BUILT_IN, Function, Learner, LearningTask, Model, glm
from samefold.causal.options.learner_names import (
    SHARED_LEARNERS,
    Kind,
    learner_name,
    learner_settings,
    library,
)
from samefold.causal.wide.folds import inner_folds
from samefold.core import limits
from samefold.core.arrays import Floats
from samefold.core.errors import FitError, InputError, suggest

_FROM_R = {r_name: name for name, r_name in SHARED_LEARNERS.items()}


def learner_for(learners: Any, kind: Kind) -> Learner:
    if learners is None:
        return glm
    members = [_learner(entry) for entry in library(learners, kind)]
    return members[0] if len(members) == 1 else partial(super_learner, members)


def super_learner(members: Sequence[Learner], task: LearningTask) -> Model:
    """The combination with non-negative least-squares weights on cross-validated predictions, summing to one.

    van der Laan, Polley and Hubbard (2007).
    """
    rows = task.rows if task.ensemble_rows is None else task.ensemble_rows
    shares = _ensemble_weights(members, task._replace(rows=rows))
    models = [
        (share / shares.sum(), member(task)) for share, member in zip(shares, members, strict=True) if share
    ]
    stack = Function(lambda design: np.sum([share * model.values(design) for share, model in models], axis=0))
    stack.diverged = any(model.diverged for _, model in models)
    return stack


def _ensemble_weights(members: Sequence[Learner], task: LearningTask) -> Floats:
    from scipy.optimize import nnls

    folds = inner_folds(task.ranks[task.rows], task.options.inner_folds)
    if not folds.any():
        raise FitError("A Super Learner needs at least two units to cross-validate.")
    held_out = np.empty((len(task.rows), len(members)))
    for fold in range(folds.max() + 1):
        training, design = (
            task._replace(rows=task.rows[folds != fold]),
            task.design.take(task.rows[folds == fold], 1),
        )
        held_out[folds == fold] = np.column_stack([member(training).values(design) for member in members])
    root = np.ones(len(folds)) if task.row_weights is None else np.sqrt(task.row_weights)
    scaled, response = held_out * root[:, None], task.response[task.rows] * root
    shares: Floats = nnls(scaled, response)[0]
    if not shares.any():
        # No positive combination beats predicting zero, so take the best single learner.
        shares[np.argmin(((scaled - response[:, None]) ** 2).sum(axis=0))] = 1.0
    return shares


def _learner(entry: Any) -> Learner:
    name = learner_name(entry)
    if not isinstance(entry, str | Mapping):
        if name == "statsmodels":
            return partial(outside_learners.statsmodels_family, entry)
        return _scikit_learn(entry, name)
    settings = learner_settings(entry)
    name = _FROM_R.get(name, name)
    if name.startswith("SL."):
        raise InputError(
            f"The learner {name!r} exists only in R. Name a Python learner, or take R's predictions with "
            '`takes = "<the R method>"`.'
        )
    try:
        if name in BUILT_IN:
            if settings:
                inspect.signature(BUILT_IN[name]).bind(None, **settings)
                if settings.get("unseen", "mean") not in ("mean", "fail"):
                    raise ValueError('`unseen` is "mean" or "fail"')
            return _all_pairs if name == "glm_interaction" else partial(BUILT_IN[name], **settings)
        if name == "statsmodels":
            return partial(outside_learners.statsmodels_family, outside_learners.named_family(**settings))
        if "." not in name:
            raise InputError(
                f"There is no learner {name!r}. {suggest(name, [*BUILT_IN, 'statsmodels'])} A scikit-learn "
                'estimator takes its full name, such as "sklearn.ensemble.RandomForestRegressor".'
            )
        return _scikit_learn(resolve_name(name)(**settings), name)
    except (TypeError, ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"The learner {name!r} cannot be made: {error}. Check its name and settings."
        ) from None


def refuse_all_pairs(rows: int, columns: int) -> None:
    remedy = "`glm_interaction` has one for each pair of columns: use fewer covariates, or another learner."
    limits.refuse_design(rows, columns * (columns + 1) // 2, remedy)


def _all_pairs(task: LearningTask) -> Model:
    refuse_all_pairs(len(task.response), len(task.features))
    return BUILT_IN["glm_interaction"](task)


def _scikit_learn(estimator: Any, name: str) -> Learner:
    # A stack has no `predict` until it is fitted, though its class has.
    has_methods = all(hasattr(type(estimator), method) for method in ("fit", "predict", "get_params"))
    if isinstance(estimator, type) or not has_methods:
        raise InputError(
            f"The learner {name!r} is not an instance of a scikit-learn estimator or statsmodels family."
        )
    from samefold.causal.learners.scikit_learners import scikit_learn  # slow to import

    return partial(scikit_learn, estimator)
