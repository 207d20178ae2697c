"""statsmodels families as learners, and what any outside learner needs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from samefold.causal.learners.built_in import Function, LearningTask, Model
from samefold.core.arrays import Floats
from samefold.core.errors import InputError


def statsmodels_family(family: Any, task: LearningTask) -> Model:
    from statsmodels.genmod.generalized_linear_model import GLM

    fitted = GLM(
        task.response[task.rows], task.design[:, task.rows].T, family, var_weights=task.row_weights
    ).fit()
    return on_complete_rows(lambda design: fitted.predict(design.T), task.logistic)


def named_family(family: str = "Gaussian", link: str | None = None) -> Any:
    from statsmodels.genmod import families

    try:
        return getattr(families, family)(
            **({} if link is None else {"link": getattr(families.links, link)()})
        )
    except (AttributeError, TypeError):
        raise InputError(
            f"statsmodels has no family {family!r} with link {link!r}. Use its class names, such as "
            '{ use = "statsmodels", family = "Binomial", link = "Probit" }.'
        ) from None


def on_complete_rows(predict: Callable[[Floats], Any], probabilities: bool) -> Model:
    def values(design: Floats) -> Floats:
        complete = np.isfinite(design).all(axis=0)
        out = np.full(design.shape[1], np.nan)
        if complete.any():
            out[complete] = predict(design[:, complete])
        return np.clip(out, 0, 1) if probabilities else out

    return Function(values)
