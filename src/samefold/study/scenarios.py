"""A study, expanded into scenarios that each have their data, plans and methods checked."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from samefold.core import limits
from samefold.causal.wide.nodes import Nodes
from samefold.causal.wide.prepare import Question
from samefold.core.errors import InputError, raise_problems, suggest
from samefold.laws import LAWS
from samefold.core.seeds import stream
from samefold.study.method_tables import Method, make_methods
from samefold.study.study_file import Origin, Study, Table, Variation
from samefold.execution.python_plugin import find_plugin
from samefold.verdicts.design import selects

Parsed = TypeVar("Parsed")
SOLE_SCENARIO = "main"
_PILOT = 2_000


@dataclass(frozen=True)
class Scenario:
    name: str
    stream: tuple[int | str, ...]  # with a replicate's number, names its random numbers
    origin: Origin
    roles: Table  # the keys of `Nodes`; a long file adds to them once it is read
    question: Question | None  # None for person-visit rows
    methods: dict[str, Method]  # a method comes after the one whose tables it takes
    folder: Path

    @property
    def replicates(self) -> int:
        return self.origin.replicates


def expand(study: Study) -> list[Scenario]:
    """Every scenario, or one error with every problem of the study file."""
    problems: list[str] = []
    scenarios, names = [], []
    for base in study.scenarios or [SOLE_SCENARIO]:
        variation, root = _inherited(study, base)
        for label, point in _grid(variation):
            scenario = _scenario(study, variation, base + label, (study.seed, root + label), point, problems)
            names.append(base + label)
            scenarios += [scenario] if scenario else []
    problems += _undeclared(study, names)
    raise_problems(list(dict.fromkeys(problems)), f"The study {study.name!r}")
    return scenarios


def _undeclared(study: Study, scenarios: list[str]) -> Iterator[str]:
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


def _inherited(study: Study, name: str, seen: tuple[str, ...] = ()) -> tuple[Variation, str]:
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
    study: Study,
    variation: Variation,
    name: str,
    stream: tuple[int | str, ...],
    point: Table,
    problems: list[str],
) -> Scenario | None:
    def attempt(parse: Callable[[], Parsed]) -> Parsed | None:
        try:
            return parse()
        except InputError as error:
            problems.append(str(error))
            return None

    found = len(problems)
    data = _laid_over(_laid_over(study.data, variation.data), point)
    keys = [*Origin.model_fields, *Nodes.model_fields, "folds"]
    problems += [f"data: unknown key {key!r}. {suggest(key, keys)}" for key in data if key not in keys]
    origin = attempt(
        lambda: _origin({key: data[key] for key in data if key in Origin.model_fields}, study.folder)
    )
    roles = {key: value for key, value in data.items() if key in Nodes.model_fields}
    question = None
    if "visits" in data:
        stray = [*roles, *(["folds"] if "folds" in data else []), *(["plans"] if study.plans else [])]
        problems += [
            f"`{key}` is for one row per subject, and has no meaning beside [data.visits]." for key in stray
        ]
    else:
        plans = study.plans if variation.plans is None else variation.plans
        asked = {"plans": plans, "contrasts": study.contrasts, "folds": data.get("folds")}
        question = attempt(lambda: Question.parse(asked, "study"))
        if "long" not in data:
            attempt(lambda: Nodes.parse(roles, "data"))
    chosen = list(study.methods) if variation.methods is None else variation.methods
    for method in [*chosen, *variation.options]:
        if method not in study.methods:
            problems.append(
                f"scenarios.{name}: there is no method {method!r}. {suggest(method, study.methods)}"
            )
    tables = {m: study.methods[m] | variation.options.get(m, {}) for m in chosen if m in study.methods}
    methods = make_methods(tables, study.folder, problems)
    if origin is None or len(problems) > found:
        return None
    return Scenario(name, stream, origin, roles, question, methods, study.folder)


def _origin(given: Table, folder: Path) -> Origin:
    origin = Origin.parse(given, "data")
    limits.refuse_beyond(origin.replicates, limits.REPLICATES, "replicates", "Split the study by seed.")
    limits.refuse_beyond(max(origin.n or 0, origin.own_limit), limits.ROWS, "rows", "Lower `n`.")
    if origin.law in LAWS:
        if model := LAWS[origin.law].parameters:
            model.parse(origin.parameters, "data.parameters")
        _refuse_large_draws(origin.law, max(origin.n or 0, origin.own_limit), origin.parameters)
    elif origin.law and not find_plugin(origin.law, folder, (".py",)):
        raise InputError(
            f'data: there is no law {origin.law!r}. {suggest(origin.law, LAWS)} Your own is "mine.py:law".'
        )
    return origin


def _refuse_large_draws(law: str, n: int, parameters: Table) -> None:
    """`n` may count clusters, or subjects with many rows each. A small draw shows how many."""
    if n > 10 * _PILOT:
        columns = LAWS[law].draw(_PILOT, stream(0, "pilot"), **parameters)
        rows = len(columns[next(iter(columns))]) * n // _PILOT
        limits.refuse_beyond(
            rows, limits.ROWS, f"rows, which is about what n = {n:,} would draw,", "Lower `n`."
        )
