"""A whole run: declare, check, fit or resume, judge, and publish."""

import os
import shlex
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from samefold.api.run_sections import benchmark_sections, explanation_section, fault_section, input_section
from samefold.core.console import progress_bar
from samefold.core.errors import InputError, listing
from samefold.execution.executors import Executor, InProcess, LocalJobs, usable_cores
from samefold.execution.preflight import Overview, preflight
from samefold.execution.provenance import brief_provenance, loaded_by_method, provenance
from samefold.execution.result_rows import resolved_settings, results_table
from samefold.execution.scheduling import count_fits, fit_all
from samefold.execution.store import Store
from samefold.execution.workers import Workers
from samefold.explain import Explanation, explain_live, explain_stored
from samefold.io import folder
from samefold.io.private_log import PrivateLog, brief
from samefold.r.worker import Engine
from samefold.report import Section, render, table_files
from samefold.study.declaration import Declaration
from samefold.verdicts import Verdicts, judge
from samefold.verdicts.accounting import without_answers
from samefold.verdicts.benchmark import benchmark

_GATE_UNDECIDED = "The run is too short to decide the correctness gate."


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    declaration: Declaration
    results: pd.DataFrame
    verdicts: Verdicts
    benchmark: dict[str, pd.DataFrame]
    settings: dict[str, dict[str, Any]]  # each method's options, as it resolved them
    provenance: dict[str, Any]
    fitted: int  # the fits made this time; the others were already stored
    notes: list[str] = field(default_factory=list)
    # What libraries and plug-ins said in those fits, where it may quote rows and so is withheld from `results`.
    private: list[str] = field(default_factory=list)

    @property
    def paired(self) -> pd.DataFrame:
        return self.verdicts.paired

    @property
    def truth(self) -> pd.DataFrame:
        return self.verdicts.truth

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return self.verdicts.tables() | {f"benchmark_{name}": table for name, table in self.benchmark.items()}

    @property
    def exit_status(self) -> int:
        return self.verdicts.exit_status

    @property
    def benchmark_remarks(self) -> list[str]:
        """A gate that has failed is in the headline."""
        if "gate" not in self.benchmark or self.verdicts.shortfalls:
            return []
        passed = self.benchmark["gate"]["passed"].all()
        return ["Every method passes the correctness gate." if passed else _GATE_UNDECIDED]

    def explain(
        self,
        replicate: int | None = None,
        *,
        scenario: str | None = None,
        subject: str | None = None,
        reference: str | None = None,
    ) -> Explanation:
        """Refit both sides on one replicate, by default the worst, and find where they part."""
        return explain_live(self.declaration, self.results, replicate, scenario, subject, reference)

    def __repr__(self) -> str:
        return "\n".join([repr(self.verdicts), *self.notes, *brief(self.private)])

    def _repr_html_(self) -> str:
        from html import escape

        notes = [*self.notes, *brief(self.private)]
        return self.verdicts._repr_html_() + "".join(f"<p>{escape(note)}</p>" for note in notes)


def run_study(
    declaration: Declaration,
    out: Path | None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    engine: Engine | None = None,
    refit: bool = False,
    show_rows: bool = False,
    quiet: bool = False,
    on_checked: Callable[[list[Overview]], None] = lambda overviews: None,
    object_to: Callable[[pd.DataFrame], list[str]] = lambda results: [],
) -> Run:
    """With no `out`, nothing is read from or written to disk. `object_to` may find that the results cannot pass."""
    scenarios = declaration.scenarios
    with ExitStack() as stack:
        workers = stack.enter_context(Workers(declaration.setup, engine))
        overviews = preflight(scenarios, workers)
        if out is not None:
            declaration.refuse_to_replace(stack.enter_context(folder.claim(out, "run")), out)
        on_checked(overviews)
        made_with = provenance(workers, overviews)
        if out is not None:
            folder.begin(out, declaration.describe(out))
        store, log = Store(out and out / "fits", lambda: workers.environment, refit), PrivateLog(out)
        with (
            closing(_executor(declaration, workers, 1 if engine else jobs, scheduler)) as executor,
            progress_bar("Fits", count_fits(scenarios), quiet) as advance,
        ):
            fitted = fit_all(scenarios, executor, store, advance, log.add)
        rows = fitted.rows.table()
        results = results_table(rows, scenarios)
        compared = declaration.study.benchmark if not declaration.only else None
        tables = benchmark(results, compared) if compared else {}
        objections = [*fitted.objections, *_objections(declaration, results), *object_to(results)]
        run = Run(
            declaration,
            results,
            judge(results, declaration.design).despite(objections, _gate_failures(declaration, tables)),
            tables,
            resolved_settings(rows, scenarios),
            made_with | {"loaded": loaded_by_method(rows, scenarios, store.loaded, workers)},
            fitted.made,
            declaration.remarks + fitted.remarks,
            log.lines,
        )
        if out is not None:
            _publish(
                run, out, overviews, explain_stored(declaration, results, run.paired, workers), show_rows
            )
    return run


def _objections(declaration: Declaration, results: pd.DataFrame) -> list[str]:
    objections = [f"{method} has no usable fit." for method in without_answers(results)]
    if departure := declaration.study.unreproduced:
        objections.append(f"{departure} Remove `unreproduced` from the study if it is meant to differ.")
    return objections


def _gate_failures(declaration: Declaration, tables: dict[str, pd.DataFrame]) -> list[str]:
    if "gate" not in tables or declaration.design.scaled_down:
        return []
    beyond = [f"{row.method} in {row.group}" for row in tables["gate"].itertuples() if not row.passed]
    return [f"The correctness gate fails for {listing(beyond)}."] if beyond else []


def _executor(
    declaration: Declaration, workers: Workers, jobs: int | None, scheduler: str | None
) -> Executor:
    if scheduler:
        from samefold.execution.cluster import Cluster

        return Cluster(scheduler, workers)
    jobs = min(jobs or usable_cores(), sum(scenario.replicates for scenario in declaration.scenarios))
    return InProcess(workers) if jobs == 1 else LocalJobs(jobs, declaration.setup)


def reproducing_command(declaration: Declaration, out: Path) -> str:
    study = declaration.study
    file = study.folder / f"{study.name}.toml"
    target = study.name if declaration.describe(out)["study_folder"] is None else os.path.relpath(file)
    words = [
        "samefold",
        "run",
        target,
        "--out",
        os.path.relpath(out),
        *declaration.arguments(declaration.releases),
    ]
    words += ["--container"] * ("SAMEFOLD_IMAGE_ID" in os.environ)
    with suppress(InputError):  # a study that was made in Python may only share its name with a file
        if (
            "frame" not in study.data
            and declaration.catalogue.load(file).model_copy(update={"seed": study.seed}) == study
        ):
            return shlex.join(words)
    return ""


def _publish(
    run: Run, out: Path, overviews: Sequence[Overview], explanation: Explanation | None, show_rows: bool
) -> None:
    study, command = run.declaration.study, reproducing_command(run.declaration, out)
    command += " --show-rows" * bool(command and show_rows)
    sections = [
        *([Section("About this run", remarks)] if (remarks := run.notes + run.benchmark_remarks) else []),
        *fault_section(run.results),
        *benchmark_sections(run.benchmark),
        *map(input_section, overviews),
    ]
    page = render(
        title=study.title or study.name,
        verdicts=run.verdicts,
        results=run.results,
        explanation=explanation_section(explanation, show_rows) if explanation else None,
        sections=sections,
        settings=run.settings,
        provenance=brief_provenance(run.provenance),
        command=command,
    )
    manifest = {
        **run.declaration.describe(out),
        "command": command,
        "provenance": run.provenance,
        "settings": run.settings,
        "headline": run.verdicts.headline,
        "passed": run.verdicts.passed,
    }
    files = {"results.parquet": run.results.to_parquet(index=False), "report.html": page}
    folder.publish(out, files | table_files(run.tables), manifest)
