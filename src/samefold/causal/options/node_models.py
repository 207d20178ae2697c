"""Which columns each node's model sees. Python builds designs from this, and R is sent the same formulas."""

import numpy as np

from samefold.causal.options.learner_names import Kind, per_kind
from samefold.causal.options.switches import Options
from samefold.causal.wide.course import Course
from samefold.causal.wide.formulas import Formula, main_terms, parse_formula
from samefold.causal.wide.nodes import Nodes
from samefold.core.arrays import Floats
from samefold.core.errors import InputError, suggest
from samefold.core.fit import Stage

Step = tuple[int, int]  # the first and last visit, from 0, that one regression covers


def regression_steps(nodes: Nodes, merge: bool) -> list[Step]:
    """One regression per visit or, merged, one per run of interventions with no measurement among them."""
    visits = nodes.visits
    if not merge:
        return [(index, index) for index in range(len(visits))]
    steps, first = [], None
    for index, visit in enumerate(visits):
        if first is None and visit.intervened:
            first = index
        if first is not None and (visit.outcome or visit.competing or visits[index + 1].covariates):
            steps.append((first, index))
            first = None
    return steps


def node_formula(nodes: Nodes, options: Options, kind: Kind, index: int, node: str = "") -> Formula:
    """The model of the regression at visit `index`, or of one treatment or observed `node` there."""
    written = per_kind(options.formulas, kind, None, "formulas")
    if written is None:
        return main_terms(_default_parents(nodes, options, kind, index, node))
    available = _parents(nodes, index, node)
    if isinstance(written, str):
        # One formula for several nodes: each takes the terms that are known by then.
        return _checked(written, nodes.whole.predictors, "a covariate or treatment").within(available)
    if not isinstance(written, list | tuple) or len(written) != len(nodes.whole.visits):
        raise InputError(
            f"formulas: give {kind} one formula, or a list with one for each of {len(nodes.visits)} visits."
        )
    if not written[index]:
        return main_terms(_default_parents(nodes, options, kind, index, node))
    return _checked(written[index], available, f"measured before the {kind} of visit {index + 1}")


def _checked(text: object, available: tuple[str, ...], requirement: str) -> Formula:
    if not isinstance(text, str):
        raise InputError(f'formulas: {text!r} is not text. Write terms like "W1 + A1 * L2".')
    formula = parse_formula(text)
    for name in formula.names:
        if name not in available:
            raise InputError(
                f"The formula {text!r} uses {name!r}, which is not {requirement}. {suggest(name, available)}"
            )
    return formula


def _parents(
    nodes: Nodes, index: int, node: str, *, covariates_from: int = 0, treatments_from: int = 0
) -> tuple[str, ...]:
    names = list(nodes.baseline)
    for earlier, visit in enumerate(nodes.visits[: index + 1]):
        names += visit.covariates if earlier >= covariates_from else ()
        names += visit.treatments if earlier >= treatments_from else ()
    own = nodes.visits[index].treatments
    return tuple(names[: names.index(node)] if node in own else names)


def _default_parents(nodes: Nodes, options: Options, kind: Kind, index: int, node: str) -> tuple[str, ...]:
    oldest = 0 if options.history is None else index - options.history
    # The mechanism sees one more treatment than the regressions: the one just before its oldest covariates.
    covariates_from, treatments_from = oldest, oldest - (kind != "outcome")
    is_current = kind != "outcome" and options.baseline_treatment == "every_visit"
    if nodes.single_treatment and (options.keep_baseline_treatment or is_current):
        treatments_from = 0
    if nodes.single_treatment and kind != "outcome" and not options.censoring_covariates:
        covariates_from = len(nodes.visits)
    names = _parents(nodes, index, node, covariates_from=covariates_from, treatments_from=treatments_from)
    if stratified(options, kind):
        return tuple(name for name in names if name not in nodes.treatments)
    return names


def stratified(options: Options, kind: Kind) -> bool:
    return options.stratify is True or options.stratify == kind


def step_stages(name: str, plan: str, step: Step, predictions: Floats, course: Course) -> dict[Stage, Floats]:
    """A step's predictions, under each visit that it covers, for those at risk there."""
    return {
        Stage(name, plan, index + 1): np.where(course.at_risk[index], predictions, np.nan)
        for index in range(step[0], step[1] + 1)
    }
