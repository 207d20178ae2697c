"""The commands, and the exit status of whatever goes wrong in them."""

import signal
import sys
import traceback
from typing import Annotated

import typer

from samefold.cli import audit, env, explain, fixtures, init, judge, run
from samefold.core.errors import SamefoldError

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command()(init.init)
app.command()(run.run)
app.command()(explain.explain)
app.command()(judge.judge)
app.command()(audit.audit)
app.add_typer(fixtures.app, name="fixtures")
app.add_typer(env.app, name="env")


@app.command()
def schema() -> None:
    """Print the JSON schema of study files, for an editor."""
    from samefold.catalogue.schema import schema_text

    typer.echo(schema_text(), nl=False)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"samefold {version('samefold')}")
        raise typer.Exit


@app.callback()
def _samefold(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Run a Python causal estimator and its R reference on the same rows and folds, and judge whether they agree.

    Exit status: 0 when every requirement is met, 1 when a required verdict fails, 2 for unusable input or
    environment.
    """


def main() -> None:
    # A scheduler's SIGTERM gets the same orderly stop as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="samefold")
    except SamefoldError as error:
        _stop(str(error))
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        _stop(
            f"{error.strerror or error}{where}. Finished fits are kept; mend that, and run the same command again."
        )
    except Exception:
        # Python's own status for this is 1, which here would read as a failed verdict.
        _stop(f"samefold has a bug; please report it.\n{traceback.format_exc()}")


def _stop(message: str) -> None:
    typer.echo(f"Error: {message}", err=True)
    sys.exit(2)
