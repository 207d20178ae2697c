"""`samefold init`."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from samefold.cli.env import Requests
from samefold.cli.read_settings import ReadSettings, read_settings
from samefold.core.errors import InputError

if TYPE_CHECKING:
    from samefold.init import Outcome
    from samefold.init.asking import Doubt

_GUESSED = ("data", "data.long", "plans")


def init(
    file: Annotated[Path, typer.Argument(help="A data file, or an R script that calls ltmle or lmtp.")],
    out: Annotated[Path | None, typer.Option(help="The study file to write. By default NAME.toml.")] = None,
    treatment: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The treatment. For one at each visit: A1,A2 or A.")
    ] = None,
    outcome: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The outcome. For one status among several: status=2."),
    ] = None,
    subject: Annotated[str | None, typer.Option("--id", metavar="COLUMN", help="Whose each row is.")] = None,
    time: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="When each row was measured, or when follow-up ended; or none."),
    ] = None,
    r: Requests = None,
    read: ReadSettings = None,
    call: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="Take only a script's Kth call, and stop it there.")
    ] = None,
    time_limit: Annotated[float, typer.Option(min=1, help="Seconds for which a script may run.")] = 3600,
) -> None:
    """Write a study file for a data file, or run an R script and write a study that reproduces it."""
    from samefold.init import from_script

    out = out or Path(f"{Path(file.name.removesuffix('.gz')).stem}.toml")
    if out.suffix != ".toml":
        raise InputError(f"--out names the study file, so it ends in .toml. Try {out / 'study.toml'}.")
    is_script = file.suffix.lower() == ".r"
    roles = {"treatment": treatment, "outcome": outcome, "id": subject, "time": time}
    for flag, value in ({"read": read, **roles} if is_script else {"call": call}).items():
        if value:
            raise InputError(
                f"--{flag} is for {'a data file' if is_script else 'an R script'}. Leave it out."
            )
    if not is_script:
        return _propose(file, out, r or [], read_settings(read), roles)
    typer.echo(f"Running {file} in the pinned R.", err=True)
    statuses = []
    for result in from_script(file, out, r=r or (), call=call, time_limit=time_limit):
        _print_outcome(result)
        statuses.append(result.exit_status)
    raise typer.Exit(max(statuses))


def _ask(doubt: Doubt) -> str:
    from samefold.references.draft import printable

    return str(typer.prompt(f"{printable(str(doubt))}\n--{doubt.role}", prompt_suffix=" "))


def _propose(file: Path, out: Path, r: list[str], read: dict[str, Any], roles: dict[str, str | None]) -> None:
    from samefold.core.toml_text import toml_value
    from samefold.init import from_data
    from samefold.init.asking import Given
    from samefold.references.draft import printable

    at_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    proposal = from_data(file, out, r=r, read=read, given=Given(**roles), ask=_ask if at_terminal else None)
    if proposal.unsure:
        raise InputError(f"{out} has blanks, where a guess would be a weak one.\n{proposal.problems}")
    draft = proposal.draft
    typer.echo(f"Wrote {out}, with these guesses:")
    for table in _GUESSED:
        for key, value in draft.tables[table].items():
            line = printable(f"{'plan ' * (table == 'plans')}{key} = {toml_value(value)}")
            if key != "file":
                typer.echo(f"  {line[:150]}{'...' * bool(line[150:])}")
    for note in draft.notes[1:]:
        typer.echo(printable(note))
    if proposal.problems:
        raise InputError(
            f"{out} cannot run yet. {proposal.problems}\nMend the study or the data, then: {_run(out)}"
        )
    typer.echo(f"It passes the checks. Confirm each GUESS in it, then: {_run(out)}")


def _print_outcome(outcome: Outcome) -> None:
    from samefold.init.writing import rows_path

    if outcome.run is None or outcome.study is None or outcome.answers is None:
        typer.echo(f"\nError: {outcome.label}: {outcome.refusal}", err=True)
        return
    folder = Path("runs", outcome.study.stem)
    lines = [
        f"\n{outcome.label}: wrote {outcome.study}, and {rows_path(outcome.study)}, which holds your rows.",
        outcome.answers.to_string(float_format="{:.7g}".format),
        *outcome.remarks,
        f"The study does NOT reproduce the script: {outcome.departure}"
        if outcome.departure
        else "The study reproduces these answers of the script.",
        outcome.run.verdicts.headline,
        *[f"To see where the two sides part: samefold explain {shlex.quote(str(folder))}"]
        * outcome.run.exit_status,
        f"Report: {folder / 'report.html'}. After an edit: {_run(outcome.study)}",
    ]
    typer.echo("\n".join(lines))


def _run(study: Path) -> str:
    return shlex.join(["samefold", "run", str(study)])
