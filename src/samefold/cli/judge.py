"""`samefold judge`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from samefold.cli.read_settings import ReadSettings, read_settings
from samefold.core.errors import InputError


def judge(
    results: Annotated[
        Path,
        typer.Argument(help="A table with replicate, method, estimand, estimate and se; truth is optional."),
    ],
    subject: Annotated[str, typer.Option(help="The method to judge.")],
    reference: Annotated[str, typer.Option(help="The method to judge it against.")],
    out: Annotated[Path, typer.Option(help="The folder for the verdicts and the report.")],
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=YOURS", help="Read a column under another name, as in se=std_error."),
    ] = None,
    read: ReadSettings = None,
    require: Annotated[str, typer.Option(help="matches, equivalent or noninferior.")] = "matches",
    tolerance: Annotated[
        float | None, typer.Option(help="The largest difference that still matches.")
    ] = None,
    part: Annotated[
        list[str] | None, typer.Option(help="Compare only this: estimate, se or interval. May be repeated.")
    ] = None,
    leave_out: Annotated[
        list[str] | None,
        typer.Option(
            help="An estimand or scenario, p_value or df, not to compare. May be repeated; * is wild."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="The seed of the bootstrap.")] = 1,
) -> None:
    """Verdicts and a report from any results table, whatever software made it."""
    from samefold.api.judging import judge_file, one_comparison
    from samefold.cli.summary import print_verdicts

    stated = {"subject": subject, "reference": reference, "require": require, "tolerance": tolerance}
    design = one_comparison(stated, part, leave_out or (), seed)

    options = [*stated.items(), ("seed", seed), ("out", out)]
    options += [("column", pair) for pair in column or []] + [("part", name) for name in part or []]
    options += [("leave-out", name) for name in leave_out or []] + [("read", pair) for pair in read or []]
    words = [word for name, value in options if value is not None for word in (f"--{name}", str(value))]
    command = shlex.join(["samefold", "judge", str(results), *words])

    verdicts, judged = judge_file(
        results, design, out, columns=_mapping(column or []), read=read_settings(read), command=command
    )
    print_verdicts(verdicts, judged)
    typer.echo(f"Report: {out / 'report.html'}")
    raise typer.Exit(verdicts.exit_status)


def _mapping(pairs: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in pairs:
        name, _, source = pair.partition("=")
        if not source or name in columns:
            raise InputError(f"Cannot use --column {pair}. Give each name once, as in --column se=std_error.")
        columns[name] = source
    return columns
