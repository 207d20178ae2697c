"""`samefold audit`."""

from pathlib import Path
from typing import Annotated

import typer


def audit(
    releases: Annotated[
        list[str],
        typer.Argument(
            help="PACKAGE==VERSION, a source folder, or `latest` for what CRAN would install today."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The audit's folder.")] = Path("runs", "audit"),
    study: Annotated[
        str | None,
        typer.Option(help="A study file or built-in study, in place of the suite of every option."),
    ] = None,
    replicates: Annotated[int, typer.Option(min=1, help="At most this many samples of each scenario.")] = 3,
) -> None:
    """Find what other releases of R packages change. Exit status: 1 for drift, or a method left unaudited."""
    from samefold.audit import audit as run_audit

    found = run_audit(releases, out, study=study, replicates=replicates)
    typer.echo(f"{found}\nReport: {out / 'report.html'}")
    raise typer.Exit(found.exit_status)
