"""`--read`, for the commands that read a file with no study to hold its settings."""

import tomllib
from typing import Annotated, Any

import typer

ReadSettings = Annotated[
    list[str] | None,
    typer.Option("--read", metavar="KEY=VALUE", help="A [data.read] setting, for an ambiguous file."),
]


def read_settings(pairs: list[str] | None) -> dict[str, Any]:
    return dict(map(_setting, pairs or ()))


def _setting(text: str) -> tuple[str, Any]:
    key, _, value = text.partition("=")
    try:
        parsed = tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        parsed = value  # the shell has taken its quotes
    key = key.strip()
    if key in ("missing", "text") and not isinstance(parsed, list):
        return key, [value]
    return key, value if key in ("sheet", "object") and not isinstance(parsed, str) else parsed
