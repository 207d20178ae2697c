"""`samefold run`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from samefold.cli.env import Requests
from samefold.core.errors import InputError

if TYPE_CHECKING:
    from samefold.study.declaration import Declaration


def run(
    study: Annotated[str, typer.Argument(help="A study file, or the name of a built-in study.")],
    out: Annotated[Path | None, typer.Option(help="The run's folder. By default runs/NAME.")] = None,
    replicates: Annotated[
        int | None, typer.Option(help="Replicates for every scenario, in place of the study's.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="In place of the study's seed.")] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Processes to fit in. By default one per core.")
    ] = None,
    r: Requests = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="SCENARIO", help="Run only these scenarios; * is wild.")
    ] = None,
    reread: Annotated[
        bool, typer.Option("--reread", help="Read the scenarios again on fresh draws, as a run of its own.")
    ] = False,
    refit: Annotated[
        bool, typer.Option("--refit", help="Discard the stored fits, and make every one again.")
    ] = False,
    show_rows: Annotated[
        bool, typer.Option("--show-rows", help="Let the report hold values of single rows.")
    ] = False,
    container: Annotated[
        bool, typer.Option("--container", help="Run both languages in the pinned image.")
    ] = False,
    memory: Annotated[str | None, typer.Option(help="The container's memory limit, such as 8g.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Fit on this Dask scheduler.")
    ] = None,
) -> None:
    """Run or resume a study, and judge it."""
    from samefold.api.running import run_study
    from samefold.catalogue import declare
    from samefold.cli.run_summary import print_overviews, print_run

    declaration = declare(study, replicates=replicates, seed=seed, r=r or (), only=only or (), reread=reread)
    out = out or Path("runs", declaration.study.name + ("-reread" if reread else ""))
    if container and scheduler:
        raise InputError("A container has no network, so it cannot reach a scheduler. Use one or the other.")
    if memory and not container:
        raise InputError("--memory limits the container. Add --container, or leave it out.")
    try:
        if container:
            passed_on = (
                ["--show-rows"] * show_rows
                + ["--refit"] * refit
                + ([] if jobs is None else ["--jobs", str(jobs)])
            )
            raise typer.Exit(_in_container(study, declaration, out, passed_on, memory))
        finished = run_study(
            declaration,
            out,
            jobs=jobs,
            scheduler=scheduler,
            refit=refit,
            show_rows=show_rows,
            on_checked=print_overviews,
        )
    except KeyboardInterrupt:
        again = "the same command" + " without --refit" * refit
        typer.echo(f"Stopped. Finished fits are kept; {again} goes on from there.", err=True)
        raise typer.Exit(130) from None
    print_run(finished, out)
    raise typer.Exit(finished.exit_status)


def _in_container(
    study: str, declaration: Declaration, out: Path, passed_on: list[str], memory: str | None
) -> int:
    from samefold.execution.container import run_in_container
    from samefold.r.environment import with_on_demand

    path = declaration.catalogue.study_path(study)
    releases = declaration.setup.requests
    arguments = [
        "run",
        study if path.parent == declaration.catalogue.studies else str(path),
        "--out",
        str(out.resolve()),
        *passed_on,
    ]
    arguments += declaration.arguments(releases[len(declaration.study.r.packages) :])
    inputs = [] if path.parent == declaration.catalogue.studies else [path, *declaration.inputs]
    requests = with_on_demand(declaration.setup.needs, releases)
    return run_in_container(arguments, inputs=inputs, out=out, requests=requests, memory=memory)
