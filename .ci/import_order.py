"""Check that each package imports only from the rows below its own; see docs/architecture.md."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

ROWS = [
    {"__main__"},
    {"cli"},
    {"audit", "notebook"},
    {"fixtures", "scaffold"},
    {"api"},
    {"running", "judging", "container"},
    {"report"},
    {"explain"},
    {"study"},
    {"bridge", "estimators", "laws", "verdicts"},
    {"methods"},
    {"data", "numerics"},
    {"folder", "settings", "console", "private_log"},
    {"host"},
    {"errors", "files", "arrays", "seeds", "toml_text"},
]
LEVEL = {name: level for level, row in enumerate(ROWS) for name in row}
SOURCE = Path(__file__).parents[1] / "src" / "samefold"


def imported_packages(path: Path) -> Iterator[tuple[int, str]]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                top, *rest = f"{prefix}{alias.name}".split(".")
                if top == "samefold" and rest:
                    yield node.lineno, rest[0]


def violations(source: Path) -> Iterator[str]:
    for path in sorted(source.rglob("*.py")):
        own = path.relative_to(source).parts[0].removesuffix(".py")
        if own == "__init__":
            continue
        if own not in LEVEL:
            yield f"{path}: {own} has no row in the import order"
            continue
        for line, other in imported_packages(path):
            if other != own and LEVEL.get(other, -1) <= LEVEL[own]:
                yield f"{path}:{line}: {own} may not import {other}"


if __name__ == "__main__":
    found = list(violations(SOURCE))
    print("\n".join(found) or "The import order holds.")
    sys.exit(bool(found))
