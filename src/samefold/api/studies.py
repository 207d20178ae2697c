"""The Python interface to studies. Keyword arguments carry the command line's names."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from samefold.api.running import Run, run_study
from samefold.catalogue import CATALOGUE, declare
from samefold.causal.layouts import Study
from samefold.core.errors import InputError
from samefold.explain import Explanation, explain_live
from samefold.io.folder import read_manifest
from samefold.study.declaration import Declaration


def run(
    study: str | Path | Study,
    out: str | Path | None = None,
    *,
    replicates: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    r: Sequence[str] = (),
    only: Sequence[str] = (),
    reread: bool = False,
    refit: bool = False,
    scheduler: str | None = None,
    show_rows: bool = False,
    quiet: bool = False,
) -> Run:
    """Run a study and judge it. With `out` it writes that folder, and resumes from it; without, it writes nothing."""
    declaration = declare(study, replicates=replicates, seed=seed, r=r, only=only, reread=reread)
    folder = None if out is None else Path(out)
    return run_study(
        declaration, folder, jobs=jobs, scheduler=scheduler, refit=refit, show_rows=show_rows, quiet=quiet
    )


def explain(
    out: str | Path,
    replicate: int | None = None,
    *,
    scenario: str | None = None,
    subject: str | None = None,
    reference: str | None = None,
) -> Explanation:
    """Refit two methods of the run in `out` on one replicate, by default the worst, and find where they part."""
    folder = Path(out)
    manifest = read_manifest(folder)
    if manifest is None or manifest["kind"] != "run" or "passed" not in manifest:
        raise InputError(f"{folder} holds no finished run. Give a folder that `samefold run` has finished.")
    results = pd.read_parquet(folder / "results.parquet")
    return explain_live(
        Declaration.from_manifest(manifest, folder, CATALOGUE),
        results,
        replicate,
        scenario,
        subject,
        reference,
    )
