"""`samefold fixtures`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="Record R's results on frozen samples, and check Python against them.", no_args_is_help=True
)

Root = Annotated[Path, typer.Option(help="The folder that holds fixtures/ and manifest.json.")]


@app.command()
def verify(
    root: Root = Path(),
    without_data: Annotated[
        bool, typer.Option("--without-data", help="Where a data file is not here, check only the hashes.")
    ] = False,
) -> None:
    """Check every hash, refit Python, and require its recorded numbers and its matches with R. Needs no R."""
    from samefold import fixtures

    verification = fixtures.verify(root, without_data=without_data)
    typer.echo(verification)
    raise typer.Exit(0 if verification.passed else 1)


@app.command()
def regenerate(
    studies: Annotated[
        list[str] | None, typer.Argument(help="Study files or names. By default those in the manifest.")
    ] = None,
    full: Annotated[
        bool,
        typer.Option("--full", help="Also run or resume each whole study in runs/, and store its tables."),
    ] = False,
    rows: Annotated[
        bool | None,
        typer.Option("--rows/--no-rows", help="Store the rows of a data file. The choice is remembered."),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Processes for --full. By default one per core.")
    ] = None,
    root: Root = Path(),
) -> None:
    """Refit both sides on the frozen samples, show what moved, and replace the files."""
    from samefold import fixtures

    moved = fixtures.regenerate(root, studies or (), full=full, rows=rows, jobs=jobs)
    for name, sentences in moved.items():
        typer.echo("\n  ".join([f"{name}:", *sentences]) if sentences else f"{name}: nothing moved.")
    verification = fixtures.verify(root, moved.keys())
    typer.echo(verification)
    raise typer.Exit(0 if verification.passed else 1)
