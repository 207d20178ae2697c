"""A study file in the making: its settings, a comment for each, and any rows that go beside it."""

from dataclasses import dataclass, field
from textwrap import wrap
from typing import Any

import pyarrow as pa

from samefold.core.toml_text import toml_key, toml_value

_WIDTH = 108
_TABLES = ("", "data", "data.read", "data.long", "plans", "methods.python", "methods.r", "r")
_COMPARE = '[[compare]]\nsubject = "python"\nreference = "r"\nrequire = "matches"\n'


@dataclass
class Draft:
    notes: list[str] = field(default_factory=list)
    tables: dict[str, dict[str, Any]] = field(default_factory=lambda: {name: {} for name in _TABLES})
    comments: dict[tuple[str, str], str] = field(default_factory=dict)
    rows: pa.Table | None = None

    def set(self, table: str, key: str, value: Any, comment: str = "") -> None:
        """Nothing is written for a value that is unset or empty."""
        if value is not None and value != {}:
            self.tables[table][key] = value
            self.comments[table, key] = comment

    def set_role(self, key: str, names: Any, comment: str = "", table: str = "data") -> None:
        """Nothing is written for a role that no column has."""
        if names and any(names):
            self.set(table, key, names, comment)

    def set_methods(self, python: str, r: str, package: str) -> None:
        self.set("methods.python", "use", python)
        self.set(
            "methods.python",
            "conventions",
            package,
            f"Follow {package}'s own choices, so that the two should match. Without this line Python uses its "
            "own defaults.",
        )
        self.set("methods.r", "use", f"r:{r}")

    def set_option(self, key: str, value: Any, comment: str = "") -> None:
        """An option of both methods."""
        self.set("methods.python", key, value, comment)
        self.set("methods.r", key, value)

    def text(self) -> str:
        blocks = ["#\n".join(map(_comment, self.notes))]
        for name, entries in self.tables.items():
            lines = [_comment(self.comments[name, key]) + _entry(key, entries[key]) for key in entries]
            if lines:
                blocks.append((f"[{name}]\n" if name else "") + "".join(lines))
        return "\n".join([*blocks, _COMPARE])


def printable(text: str) -> str:
    """Escape control characters. A line break in a column's name would end a comment, and start a setting."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _comment(text: str) -> str:
    lines = wrap(printable(text), _WIDTH, break_long_words=False, break_on_hyphens=False)
    return "".join(f"# {line}\n" for line in lines)


def _entry(key: str, value: Any, prefix: str = "") -> str:
    name = prefix + toml_key(key)
    line = f"{name} = {toml_value(value)}\n"
    if len(line) > _WIDTH and isinstance(value, dict):
        return "".join(_entry(part, item, f"{name}.") for part, item in value.items())
    if len(line) > _WIDTH and isinstance(value, list):
        return f"{name} = [\n" + _filled([f"{toml_value(item)}," for item in value]) + "]\n"
    return line


def _filled(items: list[str]) -> str:
    lines = ["   "]
    for item in items:
        if lines[-1].strip() and len(lines[-1]) + len(item) >= _WIDTH:
            lines.append("   ")
        lines[-1] += f" {item}"
    return "".join(f"{line}\n" for line in lines)
