"""The estimators as functions of a data frame. Keyword arguments carry the study file's names."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from samefold.api import keywords
from samefold.api.signatures import documented, split_keywords
from samefold.catalogue import CONVENTIONS
from samefold.causal.estimator_method import EstimatorMethod
from samefold.causal.wide.nodes import Nodes
from samefold.causal.wide.prepare import Question, prepare
from samefold.core.fit import Fit
from samefold.core.method import MethodUse
from samefold.io.reading import as_table

Plans = Mapping[str, Any]


@documented
def tmle(frame: Any, nodes: Nodes, plans: Plans, **options: Unpack[keywords.Tmle]) -> Fit:
    """Longitudinal targeted minimum loss-based estimation of each plan's mean (van der Laan and Gruber, 2012)."""
    return _fit("tmle", keywords.Tmle, frame, nodes, plans, dict(options))


@documented
def sdr(frame: Any, nodes: Nodes, plans: Plans, **options: Unpack[keywords.Sdr]) -> Fit:
    """The sequentially doubly robust estimator of each plan's mean (Díaz and others, 2023)."""
    return _fit("sdr", keywords.Sdr, frame, nodes, plans, dict(options))


@documented
def ipw(frame: Any, nodes: Nodes, plans: Plans, **options: Unpack[keywords.Ipw]) -> Fit:
    """Normalised inverse probability weighting."""
    return _fit("ipw", keywords.Ipw, frame, nodes, plans, dict(options))


@documented
def gcomp(frame: Any, nodes: Nodes, plans: Plans, **options: Unpack[keywords.Gcomp]) -> Fit:
    """G-computation by iterated regression (Bang and Robins, 2005), with a bootstrap standard error."""
    return _fit("gcomp", keywords.Gcomp, frame, nodes, plans, dict(options))


@documented
def survival_curve(frame: Any, nodes: Nodes, plans: Plans, **options: Unpack[keywords.Curve]) -> Fit:
    """The risk at every visit, before and after a monotone projection."""
    taken = keywords.Sdr if options.get("estimator") == "sdr" else keywords.Curve
    return _fit("survival_curve", taken, frame, nodes, plans, dict(options))


@documented
def msm(frame: Any, nodes: Nodes, plans: Plans, **options: Unpack[keywords.Msm]) -> Fit:
    """TMLE of the coefficients of a working marginal structural model."""
    return _fit("msm", keywords.Msm, frame, nodes, plans, dict(options))


@documented
def point_tmle(frame: Any, nodes: Nodes, plans: Plans, **options: Unpack[keywords.Tmle]) -> Fit:
    """In-sample TMLE for one visit, with the inverse probability as a covariate."""
    return _fit("point_tmle", keywords.Tmle, frame, nodes, plans, dict(options))


@documented
def cv_tmle(frame: Any, nodes: Nodes, plans: Plans, **options: Unpack[keywords.Tmle]) -> Fit:
    """Stacked CV-TMLE for one visit: one fluctuation and one average over all folds."""
    return _fit("cv_tmle", keywords.Tmle, frame, nodes, plans, dict(options))


@documented
def fold_cv_tmle(frame: Any, nodes: Nodes, plans: Plans, **options: Unpack[keywords.Tmle]) -> Fit:
    """Fold-evaluated CV-TMLE for one visit: the average of each fold's estimate."""
    return _fit("fold_cv_tmle", keywords.Tmle, frame, nodes, plans, dict(options))


@documented
def dr_tmle(frame: Any, nodes: Nodes, plans: Plans, **options: Unpack[keywords.DrTmle]) -> Fit:
    """Cross-fitted TMLE for one visit, with doubly robust inference (Benkeser and others, 2017)."""
    return _fit("dr_tmle", keywords.DrTmle, frame, nodes, plans, dict(options))


def _fit(name: str, taken: type, frame: Any, nodes: Nodes, plans: Plans, given: dict[str, Any]) -> Fit:
    roles = {key: given.pop(key) for key in given.keys() & Nodes.model_fields.keys()}
    call, options = split_keywords(name, nodes, Nodes, given, [*taken.__annotations__, "estimator"])
    method = EstimatorMethod(name, MethodUse(use=name), options, Path(), None, CONVENTIONS)
    nodes = (
        Nodes.parse({key: getattr(nodes, key) for key in Nodes.model_fields} | roles, name)
        if roles
        else nodes
    )
    question = Question.parse({"plans": plans, "contrasts": call.contrasts, "folds": call.folds}, name)
    sample = prepare(as_table(frame, expected=nodes.measured), nodes, question, seed=call.seed)
    return method.estimate(sample.seen_by(weighted=call.weighted, known=call.known), {}, call.stages)
