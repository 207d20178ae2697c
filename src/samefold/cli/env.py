"""`samefold env`: the pinned R environment."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from samefold.core.errors import SetupError, listing
from samefold.r.environment import REnvironment, cache, ensure, pinned_sources, pins, planned_versions

app = typer.Typer(help="Install, inspect and use the pinned R environment.", no_args_is_help=True)

Requests = Annotated[
    list[str] | None,
    typer.Option("--r", metavar="PACKAGE==VERSION", help="Another release, package or source folder."),
]
HEADLINE_PACKAGES = ("lmtp", "ltmle", "survival", "SuperLearner", "ife", "arrow")


def _everything(requests: list[str] | None) -> REnvironment:
    return ensure(pinned_sources(), requests or ())


@app.command()
def install(r: Requests = None) -> None:
    """Install R and every pinned package now, rather than on first use."""
    environment = _everything(r)
    typer.echo(
        f"R {environment.r_version} and {len(environment.packages)} packages are ready in {cache.home()}"
    )


@app.command()
def info(
    r: Requests = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Install if need be, then hash every package's files again.")
    ] = False,
) -> None:
    """Show the pinned versions and where they are kept."""
    pinned, versions = pins(), planned_versions(r or ())
    lines = {"R": versions["base"]}
    lines |= {n: v for n, v in versions.items() if n in HEADLINE_PACKAGES or v != pinned["conda"].get(n)}
    lines |= {
        "others": "samefold env rscript -e 'installed.packages()[, \"Version\"]'",
        "cache": str(cache.home()),
    }
    for label, value in lines.items():
        typer.echo(f"{label:<14}{value}")
    if verify:
        environment = _everything(r)
        if altered := environment.altered():
            raise SetupError(
                f"The files of {listing([package.name for package in altered])} have changed since they were "
                f"installed. Delete {cache.home()}; it is installed again on the next run."
            )
        typer.echo(f"All {len(environment.packages)} packages are as they were installed.")


@app.command()
def lock() -> None:
    """Solve containers/pins.toml again for this platform, and rewrite the locks."""
    from samefold.r.environment.locking import write_locks

    for path in write_locks():
        typer.echo(f"Wrote {path}")


@app.command(
    add_help_option=False,
    context_settings={
        "allow_extra_args": True,
        "ignore_unknown_options": True,
        "allow_interspersed_args": False,
    },
)
def rscript(context: typer.Context, r: Requests = None) -> None:
    """Run Rscript with every pinned package. Arguments after any leading --r go to it unchanged."""
    environment = _everything(r)
    with TemporaryDirectory(prefix="samefold-") as tmp:
        command = [str(environment.rscript), "--vanilla", *context.args]
        status = subprocess.run(command, env=environment.variables(Path(tmp)), check=False).returncode
    raise typer.Exit(status if status >= 0 else 128 - status)
