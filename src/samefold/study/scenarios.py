"""A study, expanded into scenarios that each have their data and methods checked."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from samefold.core import limits
from samefold.core.errors import InputError, raise_problems, suggest
from samefold.core.layout import BuiltInLaw, Layout
from samefold.core.method import Method, Plugin, find_plugin
from samefold.core.seeds import stream
from samefold.study.method_tables import make_methods
from samefold.study.offer import Catalogue
from samefold.study.study_file import Origin, StudyFile, Table, Variation
from samefold.verdicts.design import selects

SOLE_SCENARIO = "main"
_PILOT = 2_000


@dataclass(frozen=True)
class Scenario:
    name: str
    stream: tuple[int | str, ...]  # with a replicate's number, names its random numbers
    origin: Origin
    layout: Layout
    methods: dict[str, Method]  # a method comes after the one whose tables it takes
    folder: Path
    catalogue: Catalogue

    @property
    def replicates(self) -> int:
        return self.origin.replicates

    @property
    def law(self) -> BuiltInLaw | None:
        """A built-in one."""
        return self.catalogue.laws.get(self.origin.law or "")

    @cached_property
    def own_law(self) -> Plugin | None:
        return find_plugin(self.origin.law or "", self.folder)

    @property
    def plugins(self) -> list[Plugin]:
        return [plugin for plugin in (*(m.plugin for m in self.methods.values()), self.own_law) if plugin]

    def narrowed(self, methods: Collection[str]) -> "Scenario":
        """With only `methods`, and those whose tables they take."""
        kept = set(methods)
        for name, method in reversed(self.methods.items()):
            if name in kept and method.usage.takes:
                kept.add(method.usage.takes)
        return replace(self, methods={name: method for name, method in self.methods.items() if name in kept})

    @property
    def in_r(self) -> list[str]:
        return [name for name, method in self.methods.items() if method.in_r]

    @property
    def data_files(self) -> list[Path]:
        return [self.folder / self.origin.file] if self.origin.file and not self.origin.r_data_set else []


def expand(study: StudyFile, catalogue: Catalogue) -> list[Scenario]:
    """Every scenario, or one error with every problem of the study file."""
    problems: list[str] = []
    scenarios, names = [], []
    for base in study.scenarios or [SOLE_SCENARIO]:
        variation, root = _inherited(study, base)
        for label, point in _grid(variation):
            scenario = _scenario(
                study, catalogue, variation, base + label, (study.seed, root + label), point, problems
            )
            names.append(base + label)
            scenarios += [scenario] if scenario else []
    problems += _undeclared(study, names)
    raise_problems(list(dict.fromkeys(problems)), f"The study {study.name!r}")
    return scenarios


def _undeclared(study: StudyFile, scenarios: list[str]) -> Iterator[str]:
    """A verdict on a method or scenario that does not exist is found now, not after hours of fits."""
    references = [
        ("require_truth", (), study.require_truth),
        ("benchmark", study.benchmark.methods if study.benchmark else (), ()),
        *(("compare", (c.subject, c.reference), c.scenarios) for c in study.compare),
        *(("properties", p.methods, p.scenarios) for p in study.properties),
    ]
    for where, methods, patterns in references:
        for what, wanted, declared in (
            ("method", methods, list(study.methods)),
            ("scenario", patterns, scenarios),
        ):
            for pattern in wanted:
                if not any(selects([pattern], name) for name in declared):
                    yield f"{where}: there is no {what} {pattern!r}. {suggest(pattern, declared)}"


def _inherited(study: StudyFile, name: str, seen: tuple[str, ...] = ()) -> tuple[Variation, str]:
    """A scenario with what it inherits, and the scenario whose samples it draws."""
    own = study.scenarios.get(name, Variation())
    if own.like is None:
        return own, name
    if own.like not in study.scenarios or own.like in (*seen, name):
        others = [other for other in study.scenarios if other not in (*seen, name)]
        raise InputError(f"scenarios.{name} cannot be like {own.like!r}. {suggest(own.like, others)}")
    parent, root = _inherited(study, own.like, (*seen, name))
    changes = {key: getattr(own, key) for key in own.model_fields_set}
    changes |= {"data": _laid_over(parent.data, own.data), "options": _laid_over(parent.options, own.options)}
    return parent.model_copy(update=changes), root


def _laid_over(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Table:
    """Tables merge key by key, one level down; anything else is replaced."""
    merged = {**base, **changes}
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict) and key != "frame":
            merged[key] = base[key] | value
    return merged


def _grid(variation: Variation) -> Iterator[tuple[str, Table]]:
    for values in product(*variation.grid.values()):
        point = dict(zip(variation.grid, values, strict=True))
        label = "".join(
            f"/{key}={str(value).lower() if isinstance(value, bool) else value}"
            for key, value in point.items()
        )
        size = {"n": point.pop("n")} if "n" in point else {}
        yield label, size | ({"parameters": point} if point else {})


def _scenario(
    study: StudyFile,
    catalogue: Catalogue,
    variation: Variation,
    name: str,
    stream: tuple[int | str, ...],
    point: Table,
    problems: list[str],
) -> Scenario | None:
    found, origin = len(problems), None
    data = _laid_over(_laid_over(study.data, variation.data), point)
    keys = [*Origin.model_fields, *catalogue.layout_keys]
    problems += [f"data: unknown key {key!r}. {suggest(key, keys)}" for key in data if key not in keys]
    try:
        origin = _origin(
            {key: data[key] for key in data if key in Origin.model_fields}, study.folder, catalogue.laws
        )
    except InputError as error:
        problems.append(str(error))
    layout = catalogue.layout(study, variation, data, problems)
    chosen = list(study.methods) if variation.methods is None else variation.methods
    for method in [*chosen, *variation.options]:
        if method not in study.methods:
            problems.append(
                f"scenarios.{name}: there is no method {method!r}. {suggest(method, study.methods)}"
            )
    tables = {m: study.methods[m] | variation.options.get(m, {}) for m in chosen if m in study.methods}
    methods = make_methods(tables, study.folder, catalogue, problems)
    if origin is None or layout is None or len(problems) > found:
        return None
    return Scenario(name, stream, origin, layout, methods, study.folder, catalogue)


def _origin(given: Table, folder: Path, laws: Mapping[str, BuiltInLaw]) -> Origin:
    origin = Origin.parse(given, "data")
    limits.refuse_beyond(origin.replicates, limits.REPLICATES, "replicates", "Split the study by seed.")
    limits.refuse_beyond(max(origin.n or 0, origin.own_limit), limits.ROWS, "rows", "Lower `n`.")
    if law := laws.get(origin.law or ""):
        if law.parameters:
            law.parameters.parse(origin.parameters, "data.parameters")
        _refuse_large_draws(law, max(origin.n or 0, origin.own_limit), origin.parameters)
    elif origin.law and not find_plugin(origin.law, folder):
        raise InputError(
            f'data: there is no law {origin.law!r}. {suggest(origin.law, laws)} Your own is "mine.py:law".'
        )
    return origin


def _refuse_large_draws(law: BuiltInLaw, n: int, parameters: Table) -> None:
    """`n` may count clusters, or subjects with many rows each. A small draw shows how many."""
    if n > 10 * _PILOT:
        columns = law.draw(_PILOT, stream(0, "pilot"), **parameters)
        rows = len(columns[next(iter(columns))]) * n // _PILOT
        limits.refuse_beyond(
            rows, limits.ROWS, f"rows, which is about what n = {n:,} would draw,", "Lower `n`."
        )
