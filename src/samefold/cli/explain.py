"""`samefold explain`."""

from pathlib import Path
from typing import Annotated

import typer


def explain(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")],
    replicate: Annotated[
        int | None, typer.Option(help="By default the one where the sides are furthest apart.")
    ] = None,
    scenario: Annotated[str | None, typer.Option(help="By default that of the worst replicate.")] = None,
    subject: Annotated[
        str | None, typer.Option(help="One method. By default from the study's comparisons.")
    ] = None,
    reference: Annotated[str | None, typer.Option(help="The other method.")] = None,
) -> None:
    """Find the first stage at which two methods part, and the switches that close the gap."""
    from samefold.api import studies

    typer.echo(studies.explain(run, replicate, scenario=scenario, subject=subject, reference=reference))
