"""The five methods that end in one Cox model. They differ in the rows that they give it."""

import numpy as np
import pyarrow as pa

from samefold.causal.solvers.cox import fit_cox, sandwich_se
from samefold.causal.solvers.cox_risk_sets import RiskSets
from samefold.causal.trials import stacks
from samefold.causal.trials.matched_sets import Sets, match_risk_sets, stratify
from samefold.causal.trials.stacks import Stack
from samefold.causal.trials.trial_method import Analysis, aliased_notes
from samefold.causal.trials.trial_options import (
    CoxOptions,
    MatchedOptions,
    PerProtocolOptions,
    RiskSetOptions,
    StratificationOptions,
)
from samefold.causal.visits.person_visits import PersonVisits
from samefold.core.arrays import Ints
from samefold.core.errors import FitError

Generator = np.random.Generator


def time_updated(visits: PersonVisits, options: CoxOptions, rng: Generator, copies: Ints | None) -> Analysis:
    return _cox(visits, stacks.as_observed(visits).resampled(visits, copies), options)


def intention_to_treat(
    visits: PersonVisits, options: CoxOptions, rng: Generator, copies: Ints | None
) -> Analysis:
    return _cox(visits, stacks.all_trials(visits, censor=False).resampled(visits, copies), options)


def per_protocol(
    visits: PersonVisits, options: PerProtocolOptions, rng: Generator, copies: Ints | None
) -> Analysis:
    stack = stacks.per_protocol(visits, options, copies)
    analysis = _cox(visits, stack, options)
    analysis.extras["largest_weight"] = float(stack.weight.max())
    return analysis


def sequential_stratification(
    visits: PersonVisits, options: StratificationOptions, rng: Generator, copies: Ints | None
) -> Analysis:
    return _matched(
        visits, stratify(visits, options, rng, copies), options, "Use fewer classes or covariates."
    )


def risk_set_matching(
    visits: PersonVisits, options: RiskSetOptions, rng: Generator, copies: Ints | None
) -> Analysis:
    return _matched(visits, match_risk_sets(visits, options, rng, copies), options, "Widen the caliper.")


def _matched(visits: PersonVisits, sets: Sets, options: MatchedOptions, remedy: str) -> Analysis:
    count = sets.cases.size
    if count == 0:
        raise FitError(
            f"There are no matched sets: none of {sets.unmatched:,} initiators has a control. {remedy}"
        )
    entry, stratum = (
        np.concatenate([sets.cases, sets.controls]),
        np.concatenate([np.arange(count), sets.owner]),
    )
    analysis = _cox(visits, stacks.follow(visits, entry, stratum, censor=options.censor), options)
    analysis.extras |= {"sets": count, "unmatched": sets.unmatched}
    if sets.unmatched:
        analysis.notes.append(
            f"{sets.unmatched:,} of {count + sets.unmatched:,} initiators found no control."
        )
    return analysis


def _cox(visits: PersonVisits, stack: Stack, options: CoxOptions | MatchedOptions) -> Analysis:
    matched = isinstance(options, MatchedOptions)
    covariates = () if matched else options.covariates
    treated = visits.treated[stack.entry]
    stacks.require_both_arms(treated, "in the rows that are compared")
    design = stacks.gather(visits, covariates, stack.entry, treated)
    # Treatment goes last, so that if it duplicates a covariate the fit fails rather than drop the covariate.
    names = ["treatment", *visits.terms(covariates)][::-1]
    sets = RiskSets.build(stack.start, stack.stop, stack.event, stack.stratum, options.ties)
    fit = fit_cox(sets, design[::-1], stack.weight, names)
    if not fit.kept[-1]:
        raise FitError(
            "Treatment has no effect to estimate: no risk set holds both arms, or the covariates determine "
            "it. Use fewer covariates or more data."
        )
    clusters = {"subject": visits.subject[stack.entry]} | ({"set": stack.stratum} if matched else {})

    def standard_errors() -> dict[str, float]:
        sandwiches = {kind: sandwich_se(fit.influence[-1], cluster) for kind, cluster in clusters.items()}
        return {"model": float(np.sqrt(fit.variance[-1, -1])), **sandwiches}

    def tables() -> dict[str, pa.Table]:
        columns = {name: column for name, column in stack._asdict().items() if name != "entry"}
        columns["cluster"] = clusters.get(options.variance, clusters["subject"])
        columns |= {f"x{number}": column for number, column in enumerate(design, start=1)}
        return {"cox": pa.table({name: column.astype(np.float64) for name, column in columns.items()})}

    notes = aliased_notes(names, fit.kept, "the Cox model")
    return Analysis(float(fit.coefficients[-1]), stack, standard_errors, tables, notes=notes)
