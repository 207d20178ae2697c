"""The estimators as functions of a data frame. Keyword arguments carry the study file's names."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from samefold.api.arguments import check_call
from samefold.catalogue import CATALOGUE
from samefold.causal.estimator_method import EstimatorMethod
from samefold.causal.wide.nodes import Nodes
from samefold.causal.wide.prepare import Question, prepare
from samefold.core.fit import Fit
from samefold.core.method import MethodUse
from samefold.io.reading import as_table

__all__ = [
    "cv_tmle",
    "dr_tmle",
    "fold_cv_tmle",
    "gcomp",
    "ipw",
    "msm",
    "point_tmle",
    "sdr",
    "survival_curve",
    "tmle",
]


class Estimator:
    """`frame` is any Arrow-capable frame with one row per subject, and `nodes` gives its columns' roles.

    `plans` maps a name to each treatment's value or expression. `folds` is a count or a column, and `seed`
    draws them. With `stages` the fit keeps its per-row predictions. `options` are those of docs/estimators.md,
    or roles such as `weights="w"`, which replace those of `nodes`.
    """

    def __init__(self, name: str, summary: str) -> None:
        self.__name__, self.__doc__ = name, f"{summary}\n\n{inspect.cleandoc(Estimator.__doc__ or '')}"

    def __call__(
        self,
        frame: Any,
        nodes: Nodes,
        plans: Mapping[str, Any],
        *,
        folds: int | str | None = None,
        contrasts: Sequence[str] = ("difference",),
        weighted: bool = True,
        known: bool = True,
        seed: int = 0,
        stages: bool = False,
        **options: Any,
    ) -> Fit:
        check_call(self.__name__, nodes, Nodes, seed=seed, weighted=weighted, known=known, stages=stages)
        kind = CATALOGUE.methods[self.__name__]
        if roles := {key: options.pop(key) for key in Nodes.model_fields if key in options}:
            nodes = Nodes.parse(
                {key: getattr(nodes, key) for key in Nodes.model_fields} | roles, self.__name__
            )
        method = kind.make(
            self.__name__,
            MethodUse(use=self.__name__),
            kind.options.parse(options, self.__name__),
            Path(),
            None,
        )
        assert isinstance(method, EstimatorMethod)
        question = Question.parse({"plans": plans, "contrasts": contrasts, "folds": folds}, self.__name__)
        sample = prepare(as_table(frame, expected=nodes.measured), nodes, question, seed=seed)
        return method.estimate(sample.seen_by(weighted=weighted, known=known), {}, stages)


tmle = Estimator("tmle", "Longitudinal targeted minimum loss-based estimation of each plan's mean outcome.")
sdr = Estimator("sdr", "The sequentially doubly robust estimator of each plan's mean outcome.")
ipw = Estimator("ipw", "Normalised inverse probability weighting.")
gcomp = Estimator("gcomp", "G-computation by iterated regression, with a bootstrap standard error.")
survival_curve = Estimator(
    "survival_curve", "The risk at every visit, before and after a monotone projection."
)
msm = Estimator("msm", "TMLE of the coefficients of a working marginal structural model.")
point_tmle = Estimator(
    "point_tmle", "In-sample TMLE for one visit, with the inverse probability as a covariate."
)
cv_tmle = Estimator(
    "cv_tmle", "Stacked CV-TMLE for one visit: one fluctuation and one average over all folds."
)
fold_cv_tmle = Estimator(
    "fold_cv_tmle", "Fold-evaluated CV-TMLE for one visit: the average of each fold's estimate."
)
dr_tmle = Estimator("dr_tmle", "Cross-fitted TMLE for one visit, with doubly robust inference.")
