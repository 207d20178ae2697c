"""Check the walls of docs/architecture.md: who imports whom, and that the harness names nothing above it."""

import ast
import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

USERS = [
    {"__main__", "cli"},
    {"api", "audit", "fixtures", "init", "explain", "notebook"},
    {"catalogue"},
    {"references"},
    {"causal", "laws"},
]
HARNESS = [{"report"}, {"execution"}, {"study", "r", "verdicts"}, {"io"}, {"core"}]
LEVEL = {name: level for level, row in enumerate(USERS + HARNESS) for name in row}
SOURCE = Path(__file__).parents[1] / "src" / "samefold"
# Within names, text and comments alike.
_ESTIMATORS = ("l?tmle", "sdr", "ipw", "gcomp", "msm", "cox(ph)?", "plans?")


def imported_modules(path: Path, source: Path) -> Iterator[tuple[int, str]]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                top, *rest = f"{prefix}{alias.name}".split(".")
                if top == "samefold" and rest:
                    is_module = (
                        source.joinpath(*rest).is_dir() or source.joinpath(*rest).with_suffix(".py").exists()
                    )
                    yield node.lineno, ".".join(rest if is_module else rest[:-1] or rest)


def violations(source: Path) -> Iterator[str]:
    packages = [folder.parent.name for folder in source.glob("references/*/__init__.py")]
    foreign = re.compile(rf"(?<![a-z])({'|'.join([*_ESTIMATORS, *packages])})(?![a-z])", re.IGNORECASE)
    imports: dict[str, set[str]] = {}  # between packages, and between modules
    for path in sorted(source.rglob("*.py")):
        module = ".".join(path.relative_to(source).with_suffix("").parts)
        own = module.partition(".")[0]
        if own == "__init__":
            continue
        if own not in LEVEL:
            yield f"{path}: {own} has no row in the import order"
            continue
        for line, name in imported_modules(path, source):
            other = name.partition(".")[0]
            imports.setdefault(module, set()).add(name)
            imports.setdefault(f"{own}/", set()).update({f"{other}/"} - {f"{own}/"})
            if LEVEL.get(other, -1) < LEVEL[own]:
                yield f"{path}:{line}: {own} may not import {other}"
        for line, text in enumerate(path.read_text("utf-8").splitlines(), 1):
            if LEVEL[own] >= len(USERS) and (found := foreign.search(text)):
                yield f"{path}:{line}: the harness may not name {found[0]}"
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        yield f"These import each other: {', '.join(error.args[1])}"


if __name__ == "__main__":
    found = list(violations(SOURCE))
    print("\n".join(found) or "The import order holds.")
    sys.exit(bool(found))
