"""From a study's `[methods]` to its methods."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from samefold.core.errors import InputError, suggest
from samefold.core.method import Method, MethodUse, find_plugin
from samefold.study.offer import Catalogue
from samefold.study.study_file import Table


def make_methods(
    tables: Mapping[str, Table], folder: Path, catalogue: Catalogue, problems: list[str]
) -> dict[str, Method]:
    """The methods in an order in which each can be fitted. What is wrong is added to `problems`."""
    methods = {}
    for name, table in tables.items():
        try:
            methods[name] = _method(name, table, folder, catalogue)
        except InputError as error:
            problems.append(str(error))
    suppliers = {name: [m.usage.takes] if m.usage.takes in methods else [] for name, m in methods.items()}
    problems += [
        f"methods.{name} takes {m.usage.takes!r}, which does not run beside it. {suggest(m.usage.takes, tables)}"
        for name, m in methods.items()
        if m.usage.takes is not None and m.usage.takes not in tables
    ]
    try:
        return {name: methods[name] for name in TopologicalSorter(suppliers).static_order() if name}
    except CycleError as error:
        problems.append(
            f"The methods {', '.join(error.args[1])} take each other's tables. Remove one `takes`."
        )
        return {}


def _method(name: str, table: Table, folder: Path, catalogue: Catalogue) -> Method:
    source = f"methods.{name}"
    usage = MethodUse.parse({key: table[key] for key in table if key in MethodUse.model_fields}, source)
    own = {key: table[key] for key in table if key not in MethodUse.model_fields}
    plugin = find_plugin(usage.use, folder, tuple(catalogue.plugins))
    kind = catalogue.plugins[plugin.file.suffix.lower()] if plugin else catalogue.methods.get(usage.use)
    if kind is None:
        raise InputError(
            f"{source}: there is no method {usage.use!r}. {suggest(usage.use, catalogue.methods)} "
            'Your own is "mine.py:fit" or "mine.R:fit".'
        )
    keys = [*kind.options.model_fields, *MethodUse.model_fields]
    hint = " A plug-in's own options go in `arguments = { ... }`." if plugin else ""
    if unknown := [f"unknown key {key!r}. {suggest(key, keys)}" for key in own if key not in keys]:
        raise InputError(f"{source}: {' '.join(unknown)}{hint}")
    return kind.make(name, usage, kind.options.parse(kind.implied(usage) | own, source), folder, plugin)
