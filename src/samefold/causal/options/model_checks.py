"""What is wrong with a method's models, found before either language fits one."""

from typing import Any

import numpy as np

from samefold.causal.learners.library import refuse_all_pairs
from samefold.causal.options.learner_names import KINDS, learner_name, library
from samefold.causal.options.node_models import node_formula
from samefold.causal.options.scale import OutcomeScale
from samefold.causal.options.switches import Options
from samefold.causal.wide.cohort import Cohort
from samefold.causal.wide.formulas import formula_width
from samefold.core.limits import refuse_design
from samefold.core.method import MethodUse


def check_models(sample: Cohort, options: Options) -> None:
    """Each formula must be of known columns, and its design within the limits."""
    OutcomeScale.of(sample, options)
    for index, visit in enumerate(sample.nodes.visits):
        modelled = zip(KINDS, (visit.treatments, filter(None, [visit.observed]), [""]), strict=True)
        for kind, node in ((kind, node) for kind, nodes in modelled for node in nodes):
            formula = node_formula(sample.nodes, options, kind, index, node)
            categorical = filter(sample.is_categorical, formula.names)
            width = formula_width(
                formula, {name: len(np.unique(sample.columns[name])) - 1 for name in categorical}
            )
            refuse_design(len(sample), width, "Use fewer terms in `formulas`.")
            if {"glm_interaction", "SL.glm.interaction"} & set(
                map(learner_name, library(options.learners, kind))
            ):
                refuse_all_pairs(len(sample), width)


def cross_fit_on_own_folds(usage: MethodUse) -> dict[str, Any]:
    return {} if usage.folds is None else {"cross_fit": usage.folds > 1}
