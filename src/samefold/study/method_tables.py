"""A study's methods: built in or plugged in, in Python or in R."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from graphlib import CycleError, TopologicalSorter
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

from samefold.r.r_plugin import PluginOptions
from samefold.r.r_method import R_METHODS, R_PLUGIN, RMethod
from samefold.causal.wide.folds import FOLD, RANK, fold_column
from samefold.causal.wide.nodes import Nodes
from samefold.causal.wide.cohort import GENERATED, Cohort
from samefold.core.errors import InputError, suggest
from samefold.causal.estimators.registry import PYTHON_METHODS
from samefold.core.files import PACKAGE, json_digest, source_digest
from samefold.causal.options.changed_defaults import former_defaults
from samefold.causal.options.switches import Options
from samefold.core.settings import Settings
from samefold.causal.options import user_code
from samefold.study.study_file import MethodUse, Table
from samefold.execution.python_plugin import PLUGIN_TIME_LIMIT, Plugin, find_plugin

PACKAGE_TIME_LIMIT = 6 * 3600.0
PYTHON_LIBRARIES = (
    "formulaic",
    "numba",
    "numpy",
    "pandas",
    "pyarrow",
    "scikit-learn",
    "scipy",
    "statsmodels",
)


class Arguments(Settings):
    """A plug-in's own options."""

    arguments: Table = {}


@dataclass(frozen=True)
class Method:
    name: str
    usage: MethodUse
    options: Any  # the method's own `Settings`
    folder: Path  # where the user's modules are
    plugin: Plugin | None = None

    @property
    def r(self) -> RMethod | None:
        if self.plugin:
            return R_PLUGIN if self.plugin.file.suffix.lower() == ".r" else None
        return R_METHODS.get(self.usage.use)

    @property
    def target(self) -> str:
        return PYTHON_METHODS[self.usage.use].target if self.usage.use in PYTHON_METHODS else ""

    @property
    def learners(self) -> Any:
        return getattr(self.options, "learners", None)

    @cached_property
    def loads_user_code(self) -> bool:
        """Learners from outside scikit-learn and statsmodels count, since their source decides the answer."""
        return self.plugin is not None or (self.r is None and user_code.in_python(self.learners))

    @property
    def owner(self) -> str:
        """Names its own process. Empty for a method that loads only what samefold knows, and so can share one."""
        alone = self.loads_user_code or (self.r and user_code.in_r(self.learners))
        return f"{self.name} {self._identity}" if alone else ""

    @property
    def in_own_process(self) -> bool:
        return self.r is not None or self.loads_user_code or self.usage.time_limit is not None

    @property
    def time_limit(self) -> float:
        return self.usage.time_limit or (PLUGIN_TIME_LIMIT if self.plugin else PACKAGE_TIME_LIMIT)

    @cached_property
    def lineage(self) -> str:
        """What its stored fits have in common. Empty for an R package, whose replies are known by the question."""
        if self.r and not self.plugin:
            return ""
        return json_digest([self.name, self._identity, None if self.r else python_digest()])[:32]

    @cached_property
    def _identity(self) -> str:
        usage = self.usage.model_dump(exclude={"time_limit", "takes"}, exclude_defaults=True)
        # An object such as a fitted pipeline has no reliable digest, so its fits are never reused.
        return json_digest(
            json.dumps([usage, self.given, str(self.plugin and self.plugin.file)], default=_describe)
        )

    def view(self, sample: Cohort) -> Cohort:
        return sample.seen_by(folds=self.usage.folds, weighted=self.usage.weighted, known=self.usage.known)

    @property
    def stored_as(self) -> dict[str, str]:
        return {FOLD: fold_column(self.usage.folds)}

    def columns(self, sample: Cohort) -> tuple[str, ...]:
        """The columns that can change this method's fit."""
        if not isinstance(sample.roles, Nodes):
            return tuple(sample.columns if self.plugin else sample.roles.columns)
        own = (
            (name for name in sample.columns if not name.startswith(GENERATED))
            if self.plugin
            else sample.roles.roles
        )
        return (*own, FOLD, RANK, *(name for name in sample.columns if name.startswith(f"{GENERATED}plan:")))

    @property
    def given(self) -> dict[str, Any]:
        """The options that the study sets."""
        return {name: getattr(self.options, name) for name in sorted(self.options.model_fields_set)}

    def with_options(self, **changes: Any) -> "Method":
        return replace(self, options=type(self.options)(**self.given | changes)) if changes else self

    def former_defaults(self, release: str) -> dict[str, Any]:
        """The further options under which it gives what it gave in that release of samefold."""
        return former_defaults(self.usage.use, release, self.given)


def _describe(value: object) -> object:
    return value.model_dump() if isinstance(value, Settings) else uuid4().hex


def python_sources() -> list[Path]:
    """samefold's files that decide a Python method's numbers."""
    folders = ("data", "estimators", "methods", "numerics")
    return [PACKAGE / "seeds.py", *(path for name in folders for path in (PACKAGE / name).rglob("*.py"))]


@cache
def python_versions() -> dict[str, str]:
    return {"python": sys.version.split()[0], **{name: version(name) for name in PYTHON_LIBRARIES}}


@cache
def python_digest() -> str:
    """Python's code is loaded once in a process."""
    return json_digest([source_digest(python_sources()), python_versions()])


def make_methods(tables: Mapping[str, Table], folder: Path, problems: list[str]) -> dict[str, Method]:
    """The methods in an order in which each can be fitted. What is wrong is added to `problems`."""
    methods = {}
    for name, table in tables.items():
        try:
            methods[name] = _method(name, table, folder)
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


def _method(name: str, table: Table, folder: Path) -> Method:
    source = f"methods.{name}"
    usage = MethodUse.parse(
        {key: value for key, value in table.items() if key in MethodUse.model_fields}, source
    )
    own = {key: value for key, value in table.items() if key not in MethodUse.model_fields}
    plugin = find_plugin(usage.use, folder, (".py", ".r"))
    built_in = PYTHON_METHODS.get(usage.use) or R_METHODS.get(usage.use)
    if not plugin and not built_in:
        raise InputError(
            f"{source}: there is no method {usage.use!r}. {suggest(usage.use, [*PYTHON_METHODS, *R_METHODS])} "
            'Your own is "mine.py:fit" or "mine.R:fit".'
        )
    model = built_in.options if built_in else Arguments
    keys = [*model.model_fields, *MethodUse.model_fields]
    hint = " A plug-in's own options go in `arguments = { ... }`." if plugin else ""
    if unknown := [f"unknown key {key!r}. {suggest(key, keys)}" for key in own if key not in keys]:
        raise InputError(f"{source}: {' '.join(unknown)}{hint}")
    if usage.folds is not None and issubclass(model, Options):
        own.setdefault("cross_fit", usage.folds > 1 or usage.use.startswith("r:lmtp"))
    options = model.parse(own, source)
    if plugin and plugin.file.suffix.lower() == ".r":
        options = PluginOptions(file=str(plugin.file), name=plugin.name, **own)
    return Method(name, usage, options, folder, plugin)
