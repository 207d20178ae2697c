"""Explaining one replicate of a run: by refitting both sides, or from the stored numbers alone."""

from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np
import pandas as pd

from samefold.catalogue import CONVENTIONS
from samefold.causal.wide.cohort import Cohort
from samefold.core.errors import FitError, InputError, SamefoldError, listing, suggest
from samefold.core.fit import ESTIMATE_COLUMNS, Estimate, Fit
from samefold.core.sample import Sample
from samefold.execution.workers import Attempt, Workers
from samefold.explain.causes import Side, find_cause
from samefold.explain.explanation import Explanation
from samefold.explain.gaps import Tolerances
from samefold.explain.stages import compare_stages
from samefold.study.declaration import Declaration
from samefold.study.scenarios import Scenario
from samefold.verdicts import Comparison
from samefold.verdicts.cells import split_cells
from samefold.verdicts.design import PARTS, selects
from samefold.verdicts.matching import NOUNS, Match, in_words
from samefold.verdicts.paired import find_pairs
from samefold.verdicts.results import prepare

_SEARCH_SECONDS, _REPORT_SECONDS = 120.0, 3.0


@dataclass(frozen=True)
class Case:
    """One replicate of one comparison, as the run stored it."""

    scenario: Scenario
    replicate: int
    comparison: Comparison
    rows: pd.DataFrame
    tolerances: Tolerances
    badness: float
    matches: bool  # on this replicate, in the estimands that both have
    shortfall: str  # what the subject lacks

    @property
    def names(self) -> tuple[str, str]:
        return self.comparison.subject, self.comparison.reference

    def stored(self, method: str) -> Fit:
        rows = self.rows[self.rows["method"] == method]
        first = rows.iloc[0]
        estimates = [
            Estimate(**row, extras={"p_value": p_value})
            for row in rows.reindex(columns=[*ESTIMATE_COLUMNS, "scale", "p_value"]).to_dict("records")
            for p_value in [row.pop("p_value")]
            if np.isfinite(row["estimate"])
        ]
        return Fit(
            estimates,
            first["status"],
            first["message"].splitlines(),
            [code for code in first["faults"].split(",") if code],
        )


def unmatched(paired: pd.DataFrame) -> pd.DataFrame:
    """The rows that had to match and did not."""
    return paired[(paired["require"] == "matches") & ~paired["met"]] if len(paired) else paired


def explain_live(
    declaration: Declaration,
    results: pd.DataFrame,
    replicate: int | None,
    scenario: str | None,
    subject: str | None,
    reference: str | None,
) -> Explanation:
    case = _worst_case(
        declaration, results, _comparisons(declaration, subject, reference), replicate, scenario
    )
    with Workers(declaration.setup) as workers:
        try:
            whole = workers.sampler(case.scenario).sample(case.replicate)
        except FitError as error:
            return Explanation(*case.names, case.scenario.name, case.replicate, False, findings=[str(error)])
        if case.scenario.in_r:
            (whole,) = workers.share([whole])
        sides = [_refitted(case.scenario, name, whole, workers) for name in case.names]
        for side in sides:
            stored = case.stored(side.name)
            if (
                stored.estimates
                and side.fit.estimates
                and case.tolerances.by_estimand
                and not case.tolerances.agree(side.fit, stored)
            ):
                raise InputError(
                    f"{side.name} no longer gives the numbers that this run stored: its data or code has changed, "
                    "or it is random. Run the study again, then explain it."
                )
        explanation = _explain(case, sides[0], sides[1], whole, workers, _SEARCH_SECONDS)
    if declaration.release in (None, version("samefold")):
        return explanation
    remark = f"All this is under the defaults of samefold {declaration.release}, which made the run."
    return replace(explanation, findings=[*explanation.findings, remark])


def explain_stored(
    declaration: Declaration, results: pd.DataFrame, paired: pd.DataFrame, workers: Workers
) -> Explanation | None:
    """For the report. Neither R nor a plug-in is run again: the engine stands in where it gives the same numbers."""
    failing = unmatched(paired)
    comparisons = [
        comparison
        for comparison in declaration.design.comparisons
        if len(failing)
        and (
            (failing["subject"] == comparison.subject) & (failing["reference"] == comparison.reference)
        ).any()
    ]
    if not comparisons:
        return None
    try:
        case = _worst_case(declaration, results, comparisons, None, None)
        python = [name for name in case.names if not case.scenario.methods[name].in_own_process]
        if case.rows.loc[case.rows["method"].isin(python), "seconds"].max() > _REPORT_SECONDS:
            return None
        whole = workers.sampler(case.scenario).sample(case.replicate)
        sides = [_stood_in(case, name, whole, workers) for name in case.names]
        explanation = _explain(case, sides[0], sides[1], whole, workers, _REPORT_SECONDS)
    except SamefoldError:
        return None  # the verdict stands without it, and `samefold explain` gives the reason
    emulated = [side.name for side in sides if side.method.in_r and side.fit.stages]
    remark = (
        f"The stages of {listing(emulated)} are those of the built-in engine, which gives its numbers. "
        if emulated
        else ""
    )
    return replace(
        explanation, findings=[*explanation.findings, f"{remark}`samefold explain` refits both sides."]
    )


def _refitted(scenario: Scenario, name: str, whole: Sample, workers: Workers) -> Side:
    method = scenario.methods[name]
    sample = method.view(whole)
    if method.usage.takes:
        supplier = _refitted(scenario, method.usage.takes, whole, workers)
        if not supplier.fit.tables:
            return replace(supplier, name=name, fit=replace(supplier.fit, estimates=[], status="error"))
        sample = replace(sample, tables=supplier.fit.tables)
    return Side(
        name,
        sample,
        workers.fit(Attempt(workers, method, detail=True), sample),
        method,
        method.resolve(sample, workers.releases),
    )


def _stood_in(case: Case, name: str, whole: Sample, workers: Workers) -> Side:
    method, stored = case.scenario.methods[name], case.stored(name)
    sample = method.view(whole)
    side = Side(name, sample, stored, method, method.resolve(sample, workers.releases))
    if side.setting and isinstance(whole, Cohort) and stored.estimates and case.tolerances.by_estimand:
        with suppress(SamefoldError):
            fit = side.setting.fit(whole, {}, detail=True)
            stored.stages = fit.stages if case.tolerances.agree(fit, stored) else {}
    return side


def _explain(
    case: Case, subject: Side, reference: Side, whole: Sample, workers: Workers, seconds: float
) -> Explanation:
    where, sides = (*case.names, case.scenario.name, case.replicate), (subject, reference)
    failures = [
        f"{side.name} has no answer ({side.fit.status}). {' '.join(side.fit.messages)}"
        for side in sides
        if not side.fit.estimates
    ]
    if failures or not case.tolerances.by_estimand:
        return Explanation(*where, False, findings=failures or ["They have nothing in common to compare."])
    findings = [f"{side.name} failed numerically." for side in sides if side.fit.status == "numerical"]
    findings += filter(None, [case.shortfall])
    for code in dict.fromkeys(code for side in sides for code in side.fit.faults):
        findings.append(
            f"In {' and '.join(s.name for s in sides if code in s.fit.faults)}: {CONVENTIONS.faults[code].reading}"
        )
    checks = compare_stages(subject, reference, case.tolerances)
    if case.tolerances.agree(subject.fit, reference.fit):
        sound = all(side.fit.status == "ok" for side in sides)
        if sound and not case.matches:
            findings.append(
                "Their numbers agree as far as they go, but a standard error or interval is absent, or the run "
                "stored no answer here. What is absent cannot match."
            )
        if "interval" in case.comparison.parts and "interval" not in case.tolerances.parts:
            findings.append("Neither gives intervals, so none were compared.")
        elif case.comparison.parts != PARTS:
            findings.append(f"Only the {in_words(case.comparison.parts)} were compared.")
        return Explanation(*where, sound and case.matches and not case.shortfall, checks, findings=findings)
    cause = find_cause(subject, reference, whole, case.tolerances, workers.releases, seconds)
    return Explanation(*where, False, checks, cause.switches, cause.method, findings + cause.findings)


def _comparisons(declaration: Declaration, subject: str | None, reference: str | None) -> list[Comparison]:
    methods = list(declaration.study.methods)
    for name in {subject, reference} - {None, *methods}:
        raise InputError(f"The study has no method {name!r}. {suggest(str(name), methods)}")
    declared = [
        c
        for c in declaration.design.comparisons
        if subject in (None, c.subject) and reference in (None, c.reference)
    ]
    if declared:
        return declared
    others = [name for name in methods if name not in (subject, reference)]
    if len(others) != [subject, reference].count(None) and not (subject and reference):
        raise InputError(
            f"The study declares no such comparison. Name two of {listing(methods, 20)} with --subject and --reference."
        )
    return [
        Comparison.parse({"subject": subject or others[0], "reference": reference or others[-1]}, "explain")
    ]


def _worst_case(
    declaration: Declaration,
    results: pd.DataFrame,
    comparisons: list[Comparison],
    replicate: int | None,
    scenario: str | None,
) -> Case:
    names = [s.name for s in declaration.scenarios]
    if scenario is not None and scenario not in names:
        raise InputError(f"The run has no scenario {scenario!r}. {suggest(scenario, names)}")
    if replicate is not None:
        last, results = results["replicate"].max(), results[results["replicate"] == replicate]
        if results.empty:
            raise InputError(f"The run has no replicate {replicate}. Its replicates are 0 to {last}.")
    cases = [
        _case(chosen, comparison, rows)
        for comparison in comparisons
        for chosen in declaration.scenarios
        if scenario in (None, chosen.name) and selects(comparison.scenarios, chosen.name)
        for rows in [
            results[
                (results["scenario"] == chosen.name)
                & results["method"].isin([comparison.subject, comparison.reference])
            ]
        ]
        if rows["method"].nunique() == 2
    ]
    if not cases:
        raise InputError("Those two methods share no sample there. Choose another --scenario or --replicate.")
    return max(
        cases, key=lambda case: (case.comparison.require == "matches" and case.badness > 1, case.badness)
    )


def _case(scenario: Scenario, comparison: Comparison, rows: pd.DataFrame) -> Case:
    cells = split_cells(prepare(rows, 0.95)[0])
    pairing, replicates = find_pairs(comparison, cells), np.unique(rows["replicate"])
    # With no allowance, a replicate on which both sides failed is worth explaining too.
    matches = {one.estimand: Match(cells[one], cells[other], comparison, 0) for one, other in pairing.pairs}
    badness = np.max([np.zeros(len(replicates)), *(match.badness for match in matches.values())], axis=0)
    worst = int(np.argmax(badness))
    compared = tuple(q for q in NOUNS if any(q in match.compared for match in matches.values()))
    tolerances = {name: float(match.tolerance[worst]) for name, match in matches.items() if match.compared}
    return Case(
        scenario,
        int(replicates[worst]),
        comparison,
        rows[rows["replicate"] == replicates[worst]],
        Tolerances(tolerances, compared),
        np.inf if pairing.lacking else badness[worst],
        bool(badness[worst] <= 1),
        pairing.shortfall,
    )
